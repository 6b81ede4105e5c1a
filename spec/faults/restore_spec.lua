local br = require("brlua")
local crash = require("spec.support.crash")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local promises = require("spec.support.crash.promises")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local source = fixtures.shop()

local function restore_command(root, ...)
  return { "restore", "--storage", root .. "/backup", "--target", root .. "/target", "--concurrency=1", ... }
end

---A new database is there whole, or not at all.
local function into_new_database(mode, prepare_target)
  return {
    prepare = function(root)
      br.backup({ source = source, storage = root .. "/backup", mode = mode, concurrency = 1 })
      if prepare_target then assert(prepare_target(root .. "/target")) end
    end,
    always = mode == "scan" and "write .*/LOG$" or nil,
    command = restore_command,
    check = function(root, outcome)
      local target = root .. "/target"
      if outcome ~= "succeeded" and not shell.exists(target .. "/CURRENT") then
        br.restore({ storage = root .. "/backup", target = target })
        assert.same({ "backup", "target" }, shell.list(root))
      end
      promises.holds(target, source)
    end,
  }
end

crash.describe("a restore into a new directory", into_new_database("scan"))
crash.describe("a file-mode restore into an empty directory", into_new_database("file", lfs.mkdir))

crash.describe("a restore into a database", {
  prepare = function(root)
    br.backup({ source = fixtures.tiny(), storage = root .. "/backup" })
    rocks.create(root .. "/target", { default = { own = "kept" } })
  end,
  always = "sync /target/MANIFEST",
  command = function(root) return restore_command(root, "--existing=keep") end,
  check = function(root, outcome)
    local target = root .. "/target"
    local whole = { { "a", "1" }, { "b", "2" }, { "c", "3" }, { "own", "kept" } }
    if outcome ~= "succeeded" and #rocks.dump(target)[1].pairs < #whole then
      assert.same({ { "own", "kept" } }, rocks.dump(target)[1].pairs)
      br.restore({ storage = root .. "/backup", target = target, existing = "keep" })
    end
    assert.same(whole, rocks.dump(target)[1].pairs)
  end,
})
