-- Prunes what a repository records beside its backups: old records of runs, and outdated records of checks.
local checks = require("brlua.repo.checks")
local errors = require("brlua.util.errors")
local native = require("brlua.native")
local side = require("brlua.repo.side")
local text = require("brlua.util.text")

local prune_history = {}

local BATCH = 500
local ID = "%d%d%d%d%d%d%d%dT%d%d%d%d%d%dZ%-%x%x%x%x%x%x"

---Reads the note that a prune leaves in the folder of runs, so that a sync does not send the removed records again.
---@param name string from the repository's root
---@return string? id of the newest run whose record was removed; nil unless it is such a note
function prune_history.pruned_up_to(name)
  return name:match("^runs/(" .. ID .. ")%.pruned$")
end

---Whether a run's record came with a sync, and was not made in this repository.
---@param run { repo?: string }
---@param url string of the repository
---@return boolean
local function was_brought(run, url)
  return (run.repo or url):gsub("/$", "") ~= url:gsub("/$", "")
end

---Whether a prune of this repository has reached the record of a backup that was made in it.
---@param pruned brlua.Side
---@param backup brlua.ListedBackup as another repository lists it
---@param url string by which a run has reached `pruned`
---@return boolean
function prune_history.has_forgotten(pruned, backup, url)
  if was_brought(backup, url) then return false end
  for name in pairs(pruned.objects) do
    local id = prune_history.pruned_up_to(name)
    if id and side.run_name(id) >= side.finishing_run(backup) then return true end
  end
  return false
end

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
---@param files string[] in the folder of runs, in order
---@param count integer
---@param backups brlua.ListedBackup[]
---@return string[] names newest first
local function older_runs(files, count, backups)
  local has_backup, older, seen = {}, {}, 0
  for _, backup in ipairs(backups) do has_backup[side.finishing_run(backup)] = true end
  for index = #files, 1, -1 do
    local id = files[index]:match("^(" .. ID .. ")%.jsonl$")
    seen = seen + (id and 1 or 0)
    local name = id and side.run_name(id)
    if name and seen > count and not has_backup[name] then table.insert(older, name) end
  end
  return older
end

---Two kinds of record stay whatever their age. That of a backup that a sync brought tells the next sync not to send
---it again. The last of a series that has no backup left tells `restore --if-missing` that it once had one.
---@param handle brlua.native.Repository
---@param url string of the repository
---@param older string[] newest first
---@param backups brlua.ListedBackup[] those that stay
---@return string[] names newest first
local function runs_to_remove(handle, url, older, backups)
  local is_remembered, names = {}, {}
  for _, backup in ipairs(backups) do is_remembered[backup.series or ""] = true end
  for batch in batches(older) do
    local records = handle:read(batch)
    for _, name in ipairs(batch) do
      local run, stays = side.parse_record(records[name]), false
      if run and run.operation == "backup" and run.status == "success" then
        local series = run.series or ""
        stays = not is_remembered[series] or was_brought(run, url)
        is_remembered[series] = true
      end
      if not stays then table.insert(names, name) end
    end
  end
  return names
end

---Writes the note that reaches to this record, unless one reaches further.
---@param handle brlua.native.Repository
---@param files string[] in the folder of runs, in order
---@param name string
---@return string[] outdated the names of the notes that it replaces
local function leave_note(handle, files, name)
  local note, notes = name:gsub("jsonl$", "pruned"), {}
  for _, file in ipairs(files) do
    if prune_history.pruned_up_to("runs/" .. file) then table.insert(notes, "runs/" .. file) end
  end
  if notes[1] and notes[#notes] >= note then return {} end
  handle:put(note, "prune has removed records of runs up to this one\n")
  return notes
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
    local files = text.sorted_keys(handle:names("runs"))
    local names = runs_to_remove(handle, url, older_runs(files, checked.keep_runs, backups), backups)
    if names[1] and not checked.dry_run then remove(leave_note(handle, files, names[1])) end
    remove(names)
    started.handle:set_json("removed_runs", tostring(#names))
  end
  local cleared, problem = pcall(function() remove(checks.outdated(handle)) end)
  if cleared then return end
  if native.cancellation() or errors.from(problem).kind == "locked" then error(problem, 0) end
  started.handle:warn("outdated records of checks were not removed: " .. errors.from(problem).message)
end

return prune_history
