-- Whether a cluster's backup continues an interrupted one, or starts over.
local databases = require("brlua.databases")
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local native = require("brlua.native")
local options = require("brlua.util.options")
local scan = require("brlua.api.scan")
local source = require("brlua.api.source")
local time = require("brlua.tools.time")
local units = require("brlua.util.units")

---@class brlua.Unfinished
---@field id string
---@field started_at string
---@field stopped_at integer in Unix seconds, by the storage's clock
---@field backup_ts? string

local resume = {}

local DEFAULT_SECONDS = 3600

---With the source, its selection and the series, these decide what a backup's files hold.
local DECISIVE = {
  "backupts", "timeago", "lastbackupts", "stale", "api_version", "dst_api_version", "case_sensitive",
  "compression", "compression_level", "file_size",
}

resume.within = options.rule('a duration such as "1h", or 0', function(value)
  return units.parse_duration(value) == 0 and 0 or options.duration(value)
end)

---The text that two runs must share for one to continue the other, or nil if this run cannot be continued: as with a
---filter, map or rekey, which may change between runs, or an already open source, which has its own point in time.
---@param checked table
---@param selected? string the selection, if the backup is written in one step
---@param result brlua.Result so far
---@return string?
function resume.plan(checked, selected, result)
  if not selected or not databases.driver_in(checked, "source").resumes or dry_run.active then return nil end
  if checked.resume_within == 0 or checked.mode == "file" or scan.has_steps(checked) then return nil end
  local plan = { result.brlua_version, result.source, result.series, selected }
  for _, name in ipairs(DECISIVE) do table.insert(plan, tostring(checked[name])) end
  return json.encode(plan)
end

---@param found brlua.Unfinished
---@param checked table
---@param series? string
---@param backups brlua.ListedBackup[]
---@return string? reason
local function outdated(found, checked, series, backups)
  local age, limit = os.time() - found.stopped_at, checked.resume_within or DEFAULT_SECONDS
  if age > limit then
    return ("it stopped %s ago, and --resume-within is %s"):format(units.duration(age), units.duration(limit))
  end
  for _, backup in ipairs(backups) do
    if backup.series == series and backup.time > time.parse(found.started_at) then
      return ("backup %s is newer"):format(backup.id)
    end
  end
end

---Opens the source at the point of an unfinished backup. If the cluster no longer has that, it says why.
---@param found brlua.Unfinished
---@param checked table
---@return brlua.Source? opened
---@return string? reason
local function reopen(found, checked)
  local at_point, opened = options.join(checked), nil
  at_point.backupts, at_point.timeago = found.backup_ts, nil
  local succeeded, problem = pcall(function()
    opened = source.open_checked(checked.source, at_point)
    native.confirm_unfinished(json.encode(found), opened:handle())
  end)
  if succeeded then return opened end
  if opened then opened:close() end
  local failure = errors.from(problem)
  if failure.kind ~= "not_found" and failure.kind ~= "argument" then error(problem, 0) end
  return nil, failure.message:match("^[^;]*")
end

---Looks for a backup of this plan to continue. If there is one, it gives the source at that backup's point in time.
---@param started brlua.Operation
---@param checked table
---@param destination brlua.Access
---@param plan string
---@param backups brlua.ListedBackup[] of the repository
---@return brlua.Source? opened
---@return string? id
function resume.find(started, checked, destination, plan, backups)
  -- If the storage fails here, the backup will say so in its own words.
  local searched, found = pcall(native.find_unfinished, destination, plan)
  if not searched and native.cancellation() then error(found, 0) end
  if not (searched and found) then return nil end
  local opened, reason = nil, outdated(found, checked, started:result().series, backups)
  if not reason then opened, reason = reopen(found, checked) end
  if opened then
    started.handle:warn(("this continues the backup that was interrupted, so its data is of %s, not of now; "
      .. "--resume-within 0 starts over instead"):format(found.started_at))
    return opened, found.id
  end
  started.handle:warn(("starting over, since the interrupted backup %s cannot be continued: %s")
    :format(found.id, reason))
  if checked.repo then pcall(native.disown_unfinished, destination, found.id) end
  return nil
end

return resume
