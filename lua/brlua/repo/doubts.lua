-- Finds what is doubtful about a backup, such as a fall in its keys, by comparing its result with the one before. It
-- does no I/O, and uses only members that are stored unencrypted. A member that either result lacks raises no doubt.
local options = require("brlua.util.options")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")
local units = require("brlua.util.units")

---@class brlua.Doubt
---@field reason string
---@field topic? string set if a database may do this as a matter of routine
---@field precedents? string[] the topics that can make it routine; by default only its own

local doubts = {}

---A doubt that has come up ROUTINE_AFTER times within ROUTINE_WINDOW seconds is routine from then on.
local ROUTINE_AFTER, ROUTINE_WINDOW = 2, 30 * 86400
---A family that keeps less than this share of its keys has lost most of them.
local COUNTED_SHARE = 0.5
---An estimate also falls when a compaction drops the old versions of keys, so it has to fall further.
local ESTIMATED_SHARE = 0.1

local MOST_DIGITS = #tostring(math.maxinteger)

---A fall is remembered with its order of magnitude, so that losing a few keys does not make losing millions routine.
---@param name string
---@param digits integer of the number of keys that the family had
local function fall_topic(name, digits)
  return ("family %s, %d-digit"):format(name, digits)
end

---@param name string
---@param digits integer
---@return string[] topics of that family's falls from a number with so many digits, or more
local function falls_from(name, digits)
  local topics = {}
  for each = digits, MOST_DIGITS do table.insert(topics, fall_topic(name, each)) end
  return topics
end

---@param recent table<string, integer[]>
---@param topics string[]
local function times_seen(recent, topics)
  local count = 0
  for _, topic in ipairs(topics) do count = count + #(recent[topic] or {}) end
  return count
end

---@param result brlua.Result
---@return table<string, integer>? keys of each family, without those that only live as long as an etcd lease
local function lasting_keys(result)
  local only = result.leased_kvs and result.family_kvs and next(result.family_kvs)
  return only and { [only] = result.family_kvs[only] - result.leased_kvs } or result.family_kvs
end

---The families in which a fall in keys raises a doubt: all, except in Kvrocks. There "pubsub" is left out, since every
---compaction empties it. And after a recent fall in "metadata", which has the keys, only that family is watched: the
---others hold the keys' fields, which outlive a FLUSHALL until a later compaction, so their fall is no second loss.
---@param previous brlua.Result
---@param families table<string, integer>
---@return string[]
local function watched_families(previous, families)
  if not (families.zset_score and families.propagate) then return text.sorted_keys(families) end
  if times_seen(previous.recent_doubts or {}, falls_from("metadata", 1)) > 0 then return { "metadata" } end
  local lasting = options.join(families)
  lasting.pubsub = nil
  return text.sorted_keys(lasting)
end

---@param previous brlua.Result
---@param result brlua.Result
---@param found brlua.Doubt[]
local function compare_families(previous, result, found)
  local counted = previous.family_kvs and result.family_kvs
  local before = counted and lasting_keys(previous) or previous.family_entries
  local after = counted and lasting_keys(result) or result.family_entries
  if not (before and after) then return end
  local share, about = counted and COUNTED_SHARE or ESTIMATED_SHARE, counted and "" or "about "
  for _, name in ipairs(watched_families(previous, before)) do
    local had, has = before[name] or 0, after[name]
    if (has or 0) < had * share then
      local fate = has and ("fell from %s%s to %s"):format(about, units.counted(had, "key"), units.count(has))
        or ("is gone, with its %s%s"):format(about, units.counted(had, "key"))
      local digits = #("%d"):format(had)
      table.insert(found, {
        reason = ("the family %s %s"):format(text.quote(name), fate),
        topic = fall_topic(name, digits), precedents = falls_from(name, digits - 1),
      })
    end
  end
end

---@param previous brlua.Result
---@param result brlua.Result
---@param member string
local function differs(previous, result, member)
  return previous[member] and result[member] and previous[member] ~= result[member]
end

---Positions are decimal text, since they may not fit an integer.
---@param position string
---@param other string
local function is_before(position, other)
  return #position < #other or #position == #other and position < other
end

---@param previous brlua.Result
---@param result brlua.Result
---@return brlua.Doubt?
local function compare_history(previous, result)
  if differs(previous, result, "database_id") or differs(previous, result, "cluster_id") then
    return { reason = "the source is now another database", topic = "database" }
  end
  if differs(previous, result, "backup_ts") and is_before(result.backup_ts, previous.backup_ts) then
    return { reason = ("the source went back from position %s to %s"):format(previous.backup_ts, result.backup_ts) }
  end
end

---@param previous brlua.Result
---@param result brlua.Result
---@return brlua.Doubt?
local function compare_keys(previous, result)
  if previous.key_id == result.key_id then return nil end
  local from, to = previous.key_id or "none", result.key_id or "none"
  return { reason = ("the encryption key changed from %s to %s"):format(from, to) }
end

---@param previous brlua.Result
---@param result brlua.Result
---@return brlua.Doubt[]
local function compare(previous, result)
  local found = {}
  compare_families(previous, result, found)
  found[#found + 1] = compare_history(previous, result)
  found[#found + 1] = compare_keys(previous, result)
  if result.may_lack_writes and not previous.may_lack_writes then
    table.insert(found, { reason = "the source shows signs of lost or unlogged writes", topic = "lost writes" })
  end
  return found
end

---@param previous brlua.Result
---@param now number
---@return table<string, integer[]>
local function still_recent(previous, now)
  local recent = {}
  for topic, times in pairs(previous.recent_doubts or {}) do
    for _, at in ipairs(times) do
      if now - at <= ROUTINE_WINDOW then
        recent[topic] = recent[topic] or {}
        table.insert(recent[topic], at)
      end
    end
  end
  return recent
end

---@param previous brlua.Result
---@param result brlua.Result of the new backup
---@return string[] reasons to hold the previous backup
---@return string[] routine the doubts that this series raises too often to hold a backup for
---@return table<string, integer[]> recent_doubts for the new result. Each backup hands them on, so they outlast prune
function doubts.find(previous, result)
  local now = math.floor(time.parse(result.started_at))
  local reasons, routine, recent = {}, {}, still_recent(previous, now)
  for _, doubt in ipairs(compare(previous, result)) do
    local times = recent[doubt.topic] or {}
    local is_routine = times_seen(recent, doubt.precedents or { doubt.topic }) >= ROUTINE_AFTER
    table.insert(is_routine and routine or reasons, doubt.reason)
    if #times >= ROUTINE_AFTER then table.remove(times, 1) end
    table.insert(times, now)
    if doubt.topic then recent[doubt.topic] = times end
  end
  return reasons, routine, recent
end

return doubts
