-- The key counts and sizes of ranges, which each backup hands to the next so that a count reads only what has changed.
-- With them go the tags of the files that had to be hashed (engine/job/backup/known_files.h).
--
-- They are an attachment, since they hold keys and must be encrypted. engine/job/backup/count_ranges.h has their form.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local native = require("brlua.native")
local recheck = require("brlua.repo.recheck")
local shape = require("brlua.util.shape")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")

local counts = {}

counts.ATTACHMENT = "brlua-counts.json"

local is_count = shape.object_of({
  pace = recheck.is_pace,
  ranges = shape.list_of(shape.object_of({ at = shape.seconds, total_bytes = shape.count })),
}, { files = shape.map_of(shape.object_of({ at = shape.seconds, size = shape.count })) })

---@param repo brlua.Repo
---@param id string
---@return table?
local function read(repo, id)
  local stored <close> = repo:load(id)
  local count = json.decode(stored:attachment(counts.ATTACHMENT) or "{}")
  return is_count(count) and count or nil
end

---A damaged backup's totals may be what is wrong with it, and another release may count in another way.
---@param repo brlua.Repo
---@param previous? brlua.ListedBackup
---@param result brlua.Result of the new backup
---@return table?
local function read_earlier(repo, previous, result)
  if not (previous and previous.counted_kvs and previous.state == "good" and previous.key_id == result.key_id
    and previous.brlua_version == result.brlua_version) then
    return nil
  end
  local succeeded, outcome = pcall(read, repo, previous.id)
  if succeeded then return outcome end
  if native.cancellation() or errors.from(outcome).kind == "memory" then error(outcome, 0) end
  log.info("all keys are counted, since the last count cannot be read: %s", errors.from(outcome).message)
end

---The ranges of `previous` whose totals may be reused. Those due for rereading (repo/recheck.lua) are left out, since
---counting finds damage in the source's older files. A file that is due loses its stamp, and so is hashed again.
---@param repo brlua.Repo
---@param previous? brlua.ListedBackup
---@param result brlua.Result of the new backup
---@param limit number seconds
---@return string reusable as JSON, for the engine
---@return brlua.RecheckPace pace
function counts.reusable(repo, previous, result, limit)
  local earlier, items, kept = read_earlier(repo, previous, result), {}, json.array()
  for index, range in ipairs(earlier and earlier.ranges or {}) do
    items[index] = { at = range.at, size = range.total_bytes, range = range }
  end
  local files = earlier and earlier.files or {}
  for _, name in ipairs(text.sorted_keys(files)) do
    table.insert(items, { at = files[name].at, size = files[name].size, file = files[name] })
  end
  local due, pace = recheck.choose(items, limit, earlier and earlier.pace, math.floor(time.now()))
  for _, item in ipairs(items) do
    if due[item] and item.file then item.file.stamp = nil end
    kept[#kept + 1] = not due[item] and item.range or nil
  end
  return json.encode({ ranges = kept, files = files }), pace
end

---@param counted { ranges: table[], files: table } as the engine gives it: what it has just read has no time yet
---@param pace brlua.RecheckPace
---@return string attachment
function counts.encode(counted, pace)
  for _, range in ipairs(counted.ranges) do range.at = range.at or pace.at end
  for _, file in pairs(counted.files) do file.at = file.at or pace.at end
  return json.encode({ pace = pace, ranges = counted.ranges, files = next(counted.files) and counted.files })
end

return counts
