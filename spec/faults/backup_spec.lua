local br = require("brlua")
local crash = require("spec.support.crash")
local fixtures = require("spec.support.fixtures")
local promises = require("spec.support.crash.promises")
local shell = require("spec.support.shell")

local source = fixtures.shop()

local function leaves_no_unfinished_file(root)
  assert.equal("", shell.output({ "find", root, "-name", "*.brlua-unfinished" }))
end

local function backup_into_directory(mode, prepare)
  return {
    prepare = prepare,
    command = function(root)
      return { "backup", "--source", source, "--storage", root .. "/new/backup", "--mode", mode, "--concurrency=1" }
    end,
    check = function(root, outcome)
      local storage = root .. "/new/backup"
      promises.directory(storage, source, outcome, function()
        br.backup({ source = source, storage = storage, mode = mode })
        leaves_no_unfinished_file(root)
      end)
    end,
  }
end

crash.describe("a backup", backup_into_directory("scan"))

crash.describe("a file-mode backup, where an earlier try has failed,", backup_into_directory("file", function(root)
  local function refuse() error("no") end
  assert.is_false(pcall(br.backup, { source = source, storage = root .. "/new/backup", guard = refuse }))
end))

crash.describe("a copy out of a repository", {
  prepare = function(root) br.backup({ source = source, repo = root .. "/repo", mode = "file" }) end,
  command = function(root) return { "copy", "--repo", root .. "/repo", "--to", root .. "/copy", "--concurrency=1" } end,
  check = function(root, outcome)
    promises.directory(root .. "/copy", source, outcome, function()
      br.copy({ repo = root .. "/repo", to = root .. "/copy" })
      leaves_no_unfinished_file(root .. "/copy")
    end)
    br.verify({ repo = root .. "/repo" })
  end,
})
