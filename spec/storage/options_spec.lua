local br = require("brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local native = require("brlua.native")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")
local store = require("spec.support.storage.store")

describe("a local backup", function()
  it("is for its owner only, unless asked", function()
    local private, readable = fixtures.backup(), fixtures.backup({ readable = true })
    assert.equal("rwx------", lfs.attributes(private, "permissions"))
    assert.equal("rw-------", lfs.attributes(private .. "/backupmeta", "permissions"))
    local usual = fixtures.path()
    shell.write_file(usual, "")
    assert.equal(lfs.attributes(usual, "permissions"):sub(7, 7),
      lfs.attributes(readable .. "/backupmeta", "permissions"):sub(7, 7))
  end)
end)

-- A loaded machine can only be slower. `make bench` measures how close to the limit it comes.
describe("ratelimit", function()
  it("holds all workers together, in backup, verify and restore", function()
    local values, storage = {}, fixtures.path()
    for number = 1, 400 do values[("%04d"):format(number)] = store.noise(10000) end
    local source = rocks.create(fixtures.path(), { default = values })
    for _, step in ipairs({
      { br.backup, { source = source } }, { br.verify, {} }, { br.restore, { target = fixtures.path() } },
    }) do
      local options, began = step[2], native.monotonic()
      options.storage, options.ratelimit, options.concurrency = storage, 8, 4
      local result = step[1](options)
      assert.equal(400, result.total_kvs)
      assert.is_true(native.monotonic() - began >= 4000000 / (8 << 20), result.operation)
    end
  end)

  it("is refused when it is no rate", function()
    expect.raises("argument", "MiB a second", fixtures.backup, { ratelimit = "fast" })
    expect.raises("argument", "MiB a second", fixtures.backup, { ratelimit = -1 })
  end)
end)
