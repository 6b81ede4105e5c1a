---Seeded random histories of a repository: writes, backups, kills, prunes, restores, and backups of restored copies.
---What each backup must hold comes from librocksdb. The seed fixes the steps, though not where a kill lands.

local assert = require("luassert")
local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local locks = require("spec.support.repo_locks")
local new_random = require("spec.support.workload.random")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local histories = {}

local STEPS, MOST_DATABASES = 16, 3
local LOCKED, KILLED = 5, 137

local function open(history, dir)
  local database = { dir = dir, db = rocks.open(dir, history.options) }
  table.insert(history.databases, database)
  return database
end

---Equal steps give files of equal names and sizes, so that a restored copy and its original are easily confused.
local function write(history, database)
  local random = history.random
  database.db:write(function(batch)
    for number = 1, 40 do batch:put(("key%03d"):format(number * 3), random:bytes(300)) end
    batch:put(("extra%03d"):format(random:between(1, 200)), "")
    batch:delete(("extra%03d"):format(random:between(1, 200)))
  end)
  if random:percent(80) then database.db:flush() end
  if random:percent(25) then database.db:compact() end
end

local function command(history, name, ...)
  local words = { name, "--repo", history.url, "--lock-lease", locks.SHORT_LEASE, ... }
  if history.key then table.move({ "--crypter.key", history.key }, 1, 2, #words + 1, words) end
  return words
end

---The job's name says what the backup must hold, even if its run is killed before it can tell its id.
local function backup_command(history, database)
  table.insert(history.contents, rocks.dump(database.dir))
  return command(history, "backup", "--source", database.dir, "--job", #history.contents,
    "--series", history.random:pick({ "one", "two" }), "--mode", history.random:percent(85) and "file" or "scan")
end

local function prune_command(history)
  return command(history, "prune", "--keep-last", history.random:between(1, 3))
end

local function expect_end(ran, other_code)
  assert(ran.code == 0 or ran.code == other_code, ("exit %d: %s"):format(ran.code, ran.stderr))
  return ran.code == 0
end

---A killed run's lock may still be there.
local function complete(words)
  shell.wait_until("the lock to end", function() return expect_end(brlua.run(words), LOCKED) end)
end

---Kills it as one of its threads is about to change the storage for the nth time.
local function kill(history, words)
  local calls = history.random:pick(history.changing_calls)
  local ran = shell.run({ "strace", "-f", "-o", "/dev/null", "-E", "LSAN_OPTIONS=detect_leaks=0",
    "-e", "trace=" .. calls, "-e", ("inject=%s:signal=KILL:when=%d"):format(calls, history.random:between(1, 9)),
    brlua.path, table.unpack(words) })
  if ran.code == KILLED then history.kills = history.kills + 1 else expect_end(ran, LOCKED) end
end

local steps = { write = write }

function steps.backup(history, database) complete(backup_command(history, database)) end
function steps.prune(history) complete(prune_command(history)) end
function steps.kill_backup(history, database) kill(history, backup_command(history, database)) end
function steps.kill_prune(history) kill(history, prune_command(history)) end

function steps.race(history, database)
  local commands, processes = { backup_command(history, database) }, {}
  table.insert(commands, history.random:between(1, 2), prune_command(history))
  if history.random:percent(50) then table.insert(commands, backup_command(history, database)) end
  for index, words in ipairs(commands) do processes[index] = brlua.spawn(words) end
  for _, process in ipairs(processes) do expect_end(process:wait(), LOCKED) end
end

function steps.restore_and_diverge(history, database)
  local target, listed = fixtures.path("copy"), history.repo:list()
  br.restore({ repo = history.repo, id = history.random:pick(listed).id, target = target })
  if #history.databases == MOST_DATABASES then
    local retired = table.remove(history.databases, 1)
    retired.db:close()
    database = history.databases[1]
  end
  for _, each in ipairs({ database, open(history, target) }) do
    write(history, each)
    steps.backup(history, each)
  end
end

local MENU = {
  "write", "write", "write", "write", "backup", "backup", "prune", "kill_backup", "kill_backup", "kill_prune", "race",
  "race", "restore_and_diverge",
}

---Each backup is restored when it is first listed, and all of them when `again` is set.
local function check(history, again)
  local listed, series = history.repo:list(), {}
  for _, backup in ipairs(listed) do
    assert.equal("good", backup.state, backup.problem)
    if again or not history.checked[backup.id] then
      assert.same(history.contents[tonumber(backup.job)], repos.restored(history.repo, backup.id))
    end
    history.checked[backup.id], series[backup.series] = true, true
  end
  for name in pairs(history.series) do assert(series[name], "the series " .. name .. " has lost its last backup") end
  history.series = series
end

---@param seed integer
---@param url string where there is no repository yet
---@return integer kills how many runs were killed before their end
function histories.play(seed, url)
  local random = new_random(seed)
  local history = { random = random, url = url, databases = {}, contents = {}, checked = {}, series = {}, kills = 0 }
  history.key = random:percent(30) and ("5c"):rep(32) or nil
  history.repo = br.repo(url, { crypter = history.key and { key = history.key } })
  history.options = { disable_auto_compactions = true, enable_blob_files = random:percent(50), min_blob_size = 100 }
  history.changing_calls = url:find("://") and { "sendto" }
    or { "fsync,fdatasync", "link,linkat,rename,renameat,renameat2,unlink,unlinkat,rmdir" }
  local _ <close> = setmetatable({}, { __close = function()
    for _, database in ipairs(history.databases) do database.db:close() end
  end })

  write(history, open(history, fixtures.path("db")))
  steps.backup(history, history.databases[1])
  for _ = 1, STEPS do
    local name = random:pick(MENU)
    steps[name](history, random:pick(history.databases))
    if name ~= "write" then check(history) end
  end
  steps.prune(history)
  check(history, true)
  br.verify({ repo = history.repo, all = true })
  return history.kills
end

return histories
