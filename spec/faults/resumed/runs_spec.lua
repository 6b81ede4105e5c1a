-- Each scenario begins with what a killed run has left, so the faults strike the run that continues it.
local br = require("brlua")
local crash = require("spec.support.crash")
local fixtures = require("spec.support.fixtures")
local interrupted = require("spec.support.interrupted")
local promises = require("spec.support.crash.promises")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local source = interrupted.database()

local function back_up(mode)
  local storage = fixtures.path()
  br.backup({ source = source, storage = storage, mode = mode, file_size = mode == "scan" and "512KiB" or nil })
  return storage
end

local backups = { file = back_up("file"), scan = back_up("scan") }

local function resumed_restore(mode)
  local function command(root)
    return { "restore", "--storage", backups[mode], "--target", root .. "/target", "--concurrency=1" }
  end
  return {
    prepare = function(root) interrupted.kill_at(command(root), interrupted.late_in_restore(mode)) end,
    command = command,
    check = function(root, outcome)
      local target = root .. "/target"
      if outcome ~= "succeeded" and not shell.exists(target .. "/CURRENT") then
        br.restore({ storage = backups[mode], target = target })
        assert.same({ "target" }, shell.list(root))
      end
      promises.holds(target, source)
    end,
  }
end

crash.describe("a resumed restore in file mode", resumed_restore("file"))
crash.describe("a resumed restore in scan mode", resumed_restore("scan"))

local function copy_command(root)
  return { "copy", "--storage", backups.scan, "--to", root .. "/copy", "--concurrency=1" }
end

crash.describe("a resumed copy", {
  prepare = function(root)
    interrupted.kill_at(copy_command(root), table.remove(fixtures.tables(backups.scan)):match("[^/]*$"))
  end,
  command = copy_command,
  check = function(root, outcome)
    local to = root .. "/copy"
    promises.directory(to, source, outcome, function() br.copy({ storage = backups.scan, to = to }) end)
  end,
})

describe("with a cluster,", function()
  local cluster, totals

  lazy_setup(function()
    cluster = standin.start({ kind = "txn", stores = 1, piece_bytes = 1 << 20 })
    local borders = {}
    for number = 1, 10 do
      borders[number] = ("key-%02d"):format(number)
      cluster:put({ [borders[number]] = interrupted.noise(number < 10 and 1 << 20 or 1) })
    end
    cluster:split(borders)
    totals = cluster:totals(cluster:pairs())
  end)
  lazy_teardown(function() cluster:close() end)

  local function command(root)
    return { "backup", "--source", cluster.url, "--kind", "txn", "--concurrency=1", "--repo", root .. "/repo" }
  end

  crash.describe("a resumed backup", {
    others_write = "_stores/%d+$",
    prepare = function(root)
      cluster:fault({ on = "piece", does = "stall", after = 10 })
      interrupted.stop_at_checkpoint(command(root), root .. "/repo", "KILL")
      cluster:clear_faults()
    end,
    command = command,
    check = function(root, outcome)
      local repo = root .. "/repo"
      local count = #br.repo(repo):list()
      if outcome ~= "died" then assert.equal(outcome == "succeeded" and 1 or 0, count) end
      if count == 0 then br.backup({ source = cluster.url, kind = "txn", repo = repo }) end
      assert.equal(totals.crc64xor, br.verify({ repo = repo }).crc64xor)
    end,
  })
end)
