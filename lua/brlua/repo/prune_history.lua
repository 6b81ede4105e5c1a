-- Prunes what a repository records beside its backups: old records of runs, and outdated records of checks.
local checks = require("brlua.repo.checks")
local errors = require("brlua.util.errors")
local native = require("brlua.native")
local side = require("brlua.repo.side")
local text = require("brlua.util.text")

local prune_history = {}

local BATCH = 500

---@param names string[]
---@return fun(): string[]?
local function batches(names)
  local last = 0
  return function()
    local first = last + 1
    last = math.min(last + BATCH, #names)
    return names[first] and table.move(names, first, last, 1, {})
  end
end

---The records of runs beyond the newest `count`, but for those of the backups that are here.
---@param handle brlua.native.Repository
---@param count integer
---@param backups brlua.ListedBackup[]
---@return string[] names newest first
local function older_runs(handle, count, backups)
  local files, has_backup, older, seen = text.sorted_keys(handle:names("runs")), {}, {}, 0
  for _, backup in ipairs(backups) do has_backup[backup.id] = true end
  for index = #files, 1, -1 do
    local id = files[index]:match("^(%d%d%d%d%d%d%d%dT%d%d%d%d%d%dZ%-%x%x%x%x%x%x)%.jsonl$")
    seen = seen + (id and 1 or 0)
    if id and seen > count and not has_backup[id] then table.insert(older, side.run_name(id)) end
  end
  return older
end

---Two kinds of record stay whatever their age. That of a backup that a sync brought tells the next sync not to send
---it again. The last of a series that has no backup left tells `restore --if-missing` that it once had one.
---@param handle brlua.native.Repository
---@param url string of the repository
---@param count integer
---@param backups brlua.ListedBackup[] those that stay
---@return string[] names
local function runs_to_remove(handle, url, count, backups)
  local is_remembered, names = {}, {}
  for _, backup in ipairs(backups) do is_remembered[backup.series or ""] = true end
  for batch in batches(older_runs(handle, count, backups)) do
    local records = handle:read(batch)
    for _, name in ipairs(batch) do
      local run, stays = side.parse_record(records[name]), false
      if run and run.operation == "backup" and run.status == "success" then
        local series = run.series or ""
        stays = not is_remembered[series] or (run.repo or url):gsub("/$", "") ~= url:gsub("/$", "")
        is_remembered[series] = true
      end
      if not stays then table.insert(names, name) end
    end
  end
  return names
end

---Call it under the exclusive lock, unless it is a dry run.
---@param started brlua.Operation
---@param handle brlua.native.Repository
---@param url string of the repository
---@param backups brlua.ListedBackup[] those that stay
---@param checked { keep_runs?: integer, dry_run?: boolean }
function prune_history.run(started, handle, url, backups, checked)
  local function remove(names)
    for batch in batches(checked.dry_run and {} or names) do handle:remove({ names = batch }) end
  end
  if checked.keep_runs then
    local names = runs_to_remove(handle, url, checked.keep_runs, backups)
    remove(names)
    started.handle:set_json("removed_runs", tostring(#names))
  end
  local cleared, problem = pcall(function() remove(checks.outdated(handle)) end)
  if cleared then return end
  if native.cancellation() or errors.from(problem).kind == "locked" then error(problem, 0) end
  started.handle:warn("outdated records of checks were not removed: " .. errors.from(problem).message)
end

return prune_history
