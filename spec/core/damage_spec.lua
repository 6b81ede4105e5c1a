local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local function assert_damaged(storage, path)
  local parent = shell.scratch()
  expect.refusal(4, path, { "verify", "--storage", storage })
  expect.refusal(4, path, { "restore", "--storage", storage, "--target", parent .. "/db" })
  assert.same({}, shell.list(parent))
end

local function tiny_backup()
  local storage = fixtures.backup({ source = fixtures.tiny() })
  return storage, fixtures.tables(storage)[1], storage .. "/backupmeta"
end

describe("a flipped byte", function()
  it("in any file makes verify and restore exit 4, name the file and leave no target", function()
    local storage = fixtures.backup({ file_size = "32KiB", compression = "none" })
    local paths = fixtures.tables(storage)
    assert.is_true(#paths >= 4)
    for _, path in ipairs({ storage .. "/backupmeta", table.unpack(paths) }) do
      fixtures.flip(path)
      assert_damaged(storage, path)
      fixtures.flip(path)
    end
    brlua.output({ "verify", "--storage", storage })
  end)

  it("is found at every offset of a table and of backupmeta", function()
    local storage, table_path, meta_path = tiny_backup()
    for _, path in ipairs({ table_path, meta_path }) do
      for offset = 0, lfs.attributes(path, "size") - 1 do
        fixtures.flip(path, offset)
        expect.raises("damaged", path, br.verify, { storage = storage })
        expect.raises("damaged", path, br.restore, { storage = storage, target = storage .. "-db", dry_run = true })
        fixtures.flip(path, offset)
      end
    end
  end)

  it("leaves an existing target's pairs as they were", function()
    local storage, target = fixtures.backup(), fixtures.copy(fixtures.tiny())
    local paths = fixtures.tables(storage)
    fixtures.flip(paths[#paths])
    expect.raises("damaged", paths[#paths], br.restore, { storage = storage, target = target, existing = "keep" })
    assert.same(rocks.dump(fixtures.tiny()), rocks.dump(target))
  end)

  it("stops scan too", function()
    local storage, path = tiny_backup()
    fixtures.flip(path, 5)
    expect.refusal(4, path, { "scan", "--storage", storage })
  end)
end)

describe("a backup is damaged", function()
  for name, spoil in pairs({
    ["is empty"] = function() return "" end,
    ["is cut short"] = function(bytes) return bytes:sub(1, -2) end,
    ["has grown"] = function(bytes) return bytes .. "\0" end,
  }) do
    it("when a table or backupmeta " .. name, function()
      for index = 2, 3 do
        local made = { tiny_backup() }
        shell.write_file(made[index], spoil(shell.read_file(made[index])))
        assert_damaged(made[1], made[index])
      end
    end)
  end

  it("when backupmeta is a link", function()
    local storage, _, path = tiny_backup()
    assert(os.rename(path, storage .. "-meta"))
    assert(lfs.link(storage .. "-meta", path, true))
    assert_damaged(storage, path)
  end)

  it("when a table is missing", function()
    local storage, path = tiny_backup()
    assert(os.remove(path))
    assert_damaged(storage, path)
  end)

  it("when a table is a sound one from another backup", function()
    local storage, path = tiny_backup()
    local other = fixtures.backup({ source = fixtures.tiny(), map = function() return "9" end })
    shell.write_file(path, shell.read_file(fixtures.tables(other)[1]))
    assert_damaged(storage, path)
  end)
end)

describe("a backup that has lost its seal", function()
  it("still verifies, with a warning", function()
    local storage, result = fixtures.backup()
    assert(os.remove(storage .. "/backupmeta.seal." .. result.id))
    expect.contains("seal", br.verify({ storage = storage }).warnings[1])
  end)
end)
