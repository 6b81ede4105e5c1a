-- The records of checks: when each shared file of a series was last read back from this repository.
--
-- A record only ever saves reading. So one that is lost, unreadable, damaged or forged is ignored, and the files are
-- read.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local native = require("brlua.native")
local recheck = require("brlua.repo.recheck")
local shape = require("brlua.util.shape")
local side = require("brlua.repo.side")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")

---@class brlua.CheckPlan
---@field skipped? string[] the shared objects not to read; nil if all is to be verified in full
---@field oldest_at number when the object that has waited longest was read
---@field package name string of the next record
---@field package record? table nil if it would hold nothing new

local checks = {}

local FOLDER = "checks"

local is_record = shape.object_of({
  pace = recheck.is_pace,
  objects = shape.map_of(shape.object_of({ at = shape.seconds, modified = shape.text, sha256 = shape.hex })),
})

---@param name string from the repository's root
---@return string? tag of its series and key; nil unless it is a record of checks
---@return string? serial
function checks.parse_name(name)
  return name:match("^" .. FOLDER .. "/(" .. ("%x"):rep(16) .. ")%-(" .. ("%d"):rep(12) .. ")%.jsonl$")
end

---@param handle brlua.native.Repository
---@return table<string, string> newest the name of each tag's last record
---@return string[] older
local function list(handle)
  local newest, older = {}, {}
  for _, file in ipairs(text.sorted_keys(handle:names(FOLDER))) do
    local name = FOLDER .. "/" .. file
    local tag = checks.parse_name(name)
    if tag then older[#older + 1], newest[tag] = newest[tag], name end
  end
  return newest, older
end

---A record holds its content as text, so that the MAC covers exactly the bytes that are decoded.
---@param stored? table
---@return table?
local function content_of(stored)
  local decoded, content = pcall(json.decode, stored and stored.checks)
  return decoded and is_record(content) and content or nil
end

---@param handle brlua.native.Repository
---@param content string
---@return string
local function mac_of(handle, content)
  return text.hex(handle:digest("checks", content))
end

---@param handle brlua.native.Repository
---@param name string
---@return table? stored
local function read_record(handle, name)
  local succeeded, outcome = pcall(handle.read, handle, { name })
  if succeeded then return side.parse_record(outcome[name]) end
  if native.cancellation() or errors.from(outcome).kind == "memory" then error(outcome, 0) end
  log.info("all files are read, since the last record of checks cannot be: %s", errors.from(outcome).message)
end

---@param handle brlua.native.Repository
---@param series string
---@return table? record
---@return string next_name
local function read_last(handle, series)
  local tag = text.hex(handle:digest("checks name", series)):sub(1, 16)
  local name = list(handle)[tag]
  local serial = name and tonumber((select(2, checks.parse_name(name)))) or 0
  local stored = name and read_record(handle, name)
  local content = content_of(stored)
  local is_trusted = stored and content and stored.mac == mac_of(handle, stored.checks)
  return is_trusted and content or nil, ("%s/%s-%012d.jsonl"):format(FOLDER, tag, serial + 1)
end

---The checks of the series' other backups stay in the record for as long as they could save a reading.
---@param known table<string, table>
---@param since number
---@return table<string, table>
local function checks_since(known, since)
  local recent = {}
  for name, check in pairs(known) do recent[name] = check.at > since and check or nil end
  return recent
end

---Decides which of a backup's shared objects a verify reads.
---@param handle brlua.native.Repository
---@param stored brlua.StoredBackup
---@param limit number seconds
---@return brlua.CheckPlan
function checks.plan(handle, stored, limit)
  local now, objects = math.floor(time.now()), native.confirm_shared(stored:handle())
  if not objects[1] then return { skipped = limit > 0 and {} or nil, oldest_at = now, name = "" } end
  local last, name = read_last(handle, stored.result.series or "")
  local known, items, in_full = last and last.objects or {}, {}, limit == 0
  for _, object in ipairs(objects) do
    local check = known[object.name]
    -- An object that was written since its check, as by a repair, is read again. So is a copy of it, which tools such
    -- as rsync give the original's time and put beside the original's records.
    if check and check.sha256 == object.sha256 and check.modified == object.modified
      and check.inode == object.inode then
      object.at, items[#items + 1] = check.at, object
    end
    in_full = in_full or not object.modified
  end
  local due, pace = recheck.choose(items, limit, last and last.pace, now)
  local plan = { skipped = not in_full and {} or nil, oldest_at = now, name = name }
  for _, object in ipairs(objects) do
    if plan.skipped and object.at and not due[object] then
      table.insert(plan.skipped, object.name)
      plan.oldest_at = math.min(plan.oldest_at, object.at)
    elseif object.modified then
      plan.record = plan.record or { pace = pace, objects = checks_since(known, now - limit) }
      plan.record.objects[object.name] =
        { at = now, modified = object.modified, inode = object.inode, sha256 = object.sha256 }
    end
  end
  return plan
end

---Records the checks of a verify that has passed.
---@param handle brlua.native.Repository
---@param plan brlua.CheckPlan
---@param warn fun(warning: string)
function checks.record(handle, plan, warn)
  if not plan.record then return end
  local content = json.encode(plan.record)
  local bytes = side.as_record(json.encode({ checks = content, mac = mac_of(handle, content) }))
  local written, problem = pcall(handle.put, handle, plan.name, bytes)
  -- If the name is taken, another verify has just recorded its own checks.
  if written or errors.from(problem).kind == "exists" then return end
  if native.cancellation() then error(problem, 0) end
  warn("the next verify will read these files again, since their checks were not recorded: "
    .. errors.from(problem).message)
end

---The records that a prune removes: all but each series' last, and that too once none of its files is left.
---@param handle brlua.native.Repository
---@return string[] names
function checks.outdated(handle)
  local newest, outdated = list(handle)
  local names = {}
  for _, name in pairs(newest) do table.insert(names, name) end
  local shared = names[1] and handle:names("shared")
  for name, bytes in pairs(handle:read(names)) do
    local content, is_used = content_of(side.parse_record(bytes)), false
    for object in pairs(content and content.objects or {}) do is_used = is_used or shared[object] ~= nil end
    if not is_used then table.insert(outdated, name) end
  end
  return outdated
end

return checks
