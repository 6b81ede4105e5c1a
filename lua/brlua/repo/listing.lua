-- Interprets a repository's records: each backup's date and state, the runs, and which backup is the latest.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local result_members = require("brlua.run.result")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")

---A backup's result as its repository lists it. `custom` and `families` are read from the backup when first used.
---@class brlua.ListedBackup: brlua.Result
---@field state "good"|"damaged"|"unreadable"|"future"
---@field problem? string why it is not good
---@field time number when it began, in Unix seconds
---@field pinned boolean
---@field archived? string an object that it needs, and that must first be restored from an archive class
---@field held? brlua.Hold
---@field committed_at string by the storage's clock

---@class brlua.ListedRun: brlua.Result
---@field time number when it began, in Unix seconds

local listing = {}

---Clocks that differ by fewer seconds than this are taken to agree.
local CLOCK_TOLERANCE = 600

---When a run began, by its result or else by its id.
---@param id string
---@param started_at? string
---@return number? seconds
function listing.start_of(id, started_at)
  local valid, seconds = pcall(time.parse, started_at or (id:gsub("^(....)(..)(..T..)(..)(..Z).*", "%1-%2-%3:%4:%5")))
  return valid and seconds or nil
end

---The results that match a query, newest first. An unreadable backup matches every series and job.
---@generic T
---@param results T[] each with its `time`
---@param query table checked
---@return T[]
function listing.select(results, query)
  local chosen = json.array()
  for _, result in ipairs(results) do
    local named = result.state == "unreadable"
      or (query.series or result.series) == result.series and (query.job or result.job) == result.job
    if named and result.time >= (query.since or -math.huge) and result.time < (query.before or math.huge) then
      table.insert(chosen, result)
    end
  end
  table.sort(chosen, function(a, b)
    if a.time ~= b.time then return a.time > b.time end
    return a.id > b.id
  end)
  return chosen
end

---@param result table from a record that matched its hash
---@return string? problem
local function check_shape(result)
  local member = result_members.flaw(result)
  return member and "its record has no proper " .. member
end

---@param entry table as the engine's survey gives it
---@param now number
---@return brlua.ListedBackup
function listing.backup(entry, now)
  local problem = entry.unreadable or check_shape(entry.result)
  local listed = problem and { id = entry.id } or entry.result
  -- The storage's timestamp is only the last resort, since copying a repository may reset it.
  listed.time = listing.start_of(entry.id, listed.started_at) or entry.committed_at
  listed.pinned, listed.committed_at = entry.pinned, time.format(entry.committed_at)
  local damage = listed.damaged_files and "its source was damaged, in " .. table.concat(listed.damaged_files, ", ")
    or entry.damaged
  listed.archived = entry.archived
  listed.state = problem and "unreadable" or damage and "damaged"
    or listed.time > now + CLOCK_TOLERANCE and "future" or "good"
  listed.problem = problem or damage
    or listed.state == "future" and "it is dated in the future, so some clock is wrong" or nil
  return listed
end

---@param records table[] the repository's records of runs
---@param backups table[] as the engine's survey gives them
---@return brlua.ListedRun[]
function listing.runs(records, backups)
  local runs, known = {}, {}
  local function add(result)
    local problem = result.unreadable or check_shape(result)
    if problem then return log.warn("run %s is left out: %s", result.id, problem) end
    -- A run that continued a backup has that backup's id and start, but a place of its own in the history.
    result.time = listing.start_of(result.id, result.resumed_at or result.started_at) or 0
    known[result.id .. (result.resumed_at or "")] = true
    table.insert(runs, result)
  end
  for _, record in ipairs(records) do add(record) end
  -- A run that was killed just after its commit left only its backup.
  for _, entry in ipairs(backups) do
    if entry.result and not known[entry.id .. tostring(entry.result.resumed_at or "")] then add(entry.result) end
  end
  return runs
end

---@param url string
---@param listed brlua.ListedBackup[]
local function require_one_series(url, listed)
  local newest, lines = {}, {}
  for _, result in ipairs(listed) do
    if result.series then newest[result.series] = newest[result.series] or result end
  end
  for _, name in ipairs(text.sorted_keys(newest)) do
    table.insert(lines, ("%s (%s)"):format(name, newest[name].source or "no source"))
  end
  if #lines > 1 then
    errors.raise("argument", "%s holds %d series; choose one with --series: %s", url, #lines,
      table.concat(lines, ", "))
  end
end

---The latest backup. The newest by date may have reached the storage before another, if the host's clock was ahead or
---the storage's behind. Either clock may be wrong, so the source's own point in time (backup_ts) then decides.
---@param good brlua.ListedBackup[] newest first
---@param warn fun(warning: string)
---@return brlua.ListedBackup?
local function newest_despite_clock_skew(good, warn)
  local newest, last_committed = good[1], good[1]
  if not newest or newest.time <= time.parse(newest.committed_at) + CLOCK_TOLERANCE then return newest end
  for _, backup in ipairs(good) do
    if backup.committed_at > last_committed.committed_at then last_committed = backup end
  end
  if last_committed == newest then return newest end
  local has_later_data = (tonumber(last_committed.backup_ts) or 0) > (tonumber(newest.backup_ts) or math.huge)
  local chosen = has_later_data and last_committed or newest
  warn(("some clock was wrong: backup %s is dated after %s, but reached the storage before it; %s counts as the latest")
    :format(newest.id, last_committed.id, chosen.id))
  return chosen
end

---The newest good backup, or nil. Raises if the backups are of several series.
---@param url string of the repository
---@param listed brlua.ListedBackup[] newest first
---@param warn fun(warning: string)
---@return brlua.ListedBackup?
function listing.latest(url, listed, warn)
  local good = {}
  require_one_series(url, listed)
  for _, result in ipairs(listed) do
    if result.state == "good" then table.insert(good, result) end
    if not good[1] then warn(("backup %s does not count as the latest: %s"):format(result.id, result.problem)) end
  end
  return newest_despite_clock_skew(good, warn)
end

return listing
