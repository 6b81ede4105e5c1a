-- Which backups to keep, and why. It only decides: it reads no clock and no storage.
local holds = require("brlua.repo.holds")
local options = require("brlua.util.options")
local units = require("brlua.util.units")

---@class brlua.RetentionRules
---@field keep_last? integer
---@field keep_hourly? integer the newest backup of each of so many hours that have one, in UTC
---@field keep_daily? integer
---@field keep_weekly? integer
---@field keep_monthly? integer
---@field keep_yearly? integer
---@field keep_within? number|string counted back from the newest good backup
---@field keep? fun(result: brlua.ListedBackup): any true, or a reason, keeps it

---@class brlua.Decision
---@field id string
---@field series? string
---@field keep boolean
---@field reasons string[]

local retention = {}

local HOUR, DAY = 3600, 86400

---How far the changes after a kept backup stay.
---@alias brlua.ChangesKept "all"|"until the next backup"|"none"

---`pattern`, for os.date, names a backup's period, and is the reason shown for keeping it. `changes` says whether the
---changes after that backup stay too: not under the longer rules, or keep_yearly would keep a year of changes.
local PERIODS = {
  { rule = "keep_hourly", pattern = "!hourly %Y-%m-%d %Hh", length = HOUR, changes = "all" },
  { rule = "keep_daily", pattern = "!daily %Y-%m-%d", length = DAY, changes = "all" },
  { rule = "keep_weekly", pattern = "!weekly %G-W%V", length = 7 * DAY, changes = "none" },
  { rule = "keep_monthly", pattern = "!monthly %Y-%m", length = 28 * DAY, changes = "none" },
  { rule = "keep_yearly", pattern = "!yearly %Y", length = 360 * DAY, changes = "none" },
}

---By the first word of a reason. Any other reason keeps all the changes.
---@type table<string, brlua.ChangesKept>
local CHANGES_KEPT = { pinned = "until the next backup", held = "until the next backup", damaged = "none" }
for _, period in ipairs(PERIODS) do CHANGES_KEPT[period.pattern:match("%a+")] = period.changes end

local WITHIN = "within the window"

local count = options.integer(0, 1000000000)

---@type brlua.Schema
retention.schema = {
  keep_last = count,
  keep_within = options.rule('a duration such as "36h" or "30d"', function(value)
    -- As text, a bare "30" more likely means days than the seconds that it would give.
    if type(value) == "string" and (tonumber(value) or 0) ~= 0 then return nil end
    return units.parse_duration(value) == 0 and 0 or options.duration(value)
  end),
  keep = options.callback,
}
for _, period in ipairs(PERIODS) do retention.schema[period.rule] = count end

---@param rules brlua.RetentionRules checked
---@return boolean
function retention.has_rule(rules)
  for name in pairs(retention.schema) do
    if (rules[name] or 0) ~= 0 then return true end
  end
  return false
end

---@alias brlua.Keeper fun(backup: brlua.ListedBackup, reason: string)

local LONG_GAP_FACTOR = 5

---A gap between two backups that is over five times the previous interval may be a pause, or a clock that jumped
---ahead. Since the clock may be wrong, the rules discount such a gap, so that it does not expire the older backups.
---@param backups brlua.ListedBackup[] newest first
---@param index integer
---@return number seconds by which the gap after that backup exceeds the previous interval; 0 for an ordinary gap
local function excess_gap_after(backups, index)
  if index == 1 then return 0 end
  local gap = backups[index - 1].time - backups[index].time
  local usual = backups[index + 1] and backups[index].time - backups[index + 1].time or 7 * DAY
  return gap > LONG_GAP_FACTOR * usual and gap - usual or 0
end

---@param backups brlua.ListedBackup[]
---@param window number
---@param keep brlua.Keeper
local function keep_within(backups, window, keep)
  local longest_excess = 0
  for index, backup in ipairs(backups) do
    longest_excess = math.max(longest_excess, excess_gap_after(backups, index))
    local age = backups[1].time - backup.time
    if age - longest_excess > window then return end
    keep(backup, age > window and WITHIN .. ", not counting a long gap" or WITHIN)
  end
end

---@param backups brlua.ListedBackup[]
---@param period { pattern: string, length: number }
---@param slots integer
---@param keep brlua.Keeper
local function keep_periodic(backups, period, slots, keep)
  local last_slot, extra_used = nil, false
  for index, backup in ipairs(backups) do
    if slots == 0 then return end
    local slot = os.date(period.pattern, backup.time // 1) --[[@as string]]
    if slot ~= last_slot then
      local is_extra = not extra_used and excess_gap_after(backups, index) > period.length
      keep(backup, is_extra and slot .. ", an extra one before a long gap" or slot)
      last_slot, extra_used, slots = slot, extra_used or is_extra, is_extra and slots or slots - 1
    end
  end
end

---@param backups brlua.ListedBackup[]
---@param rules brlua.RetentionRules
---@param keep brlua.Keeper
local function apply_rules(backups, rules, keep)
  for index = 1, math.min(rules.keep_last or 0, #backups) do keep(backups[index], "last " .. index) end
  if (rules.keep_within or 0) ~= 0 then keep_within(backups, rules.keep_within --[[@as number]], keep) end
  for _, period in ipairs(PERIODS) do keep_periodic(backups, period, rules[period.rule] or 0, keep) end
end

---@param backup brlua.ListedBackup
---@param wanted function
---@param keep brlua.Keeper
local function apply_keep_function(backup, wanted, keep)
  -- The function gets a copy, so that changing its argument cannot change which backup is removed.
  local returned, verdict = pcall(wanted, setmetatable(options.join(backup), getmetatable(backup)))
  if not returned and backup.state == "good" then error(verdict, 0) end
  if not returned then verdict = "the keep function failed on it" end
  if verdict then keep(backup, type(verdict) == "string" and verdict or "the keep function") end
end

---@param series brlua.ListedBackup[] newest first
---@param rules brlua.RetentionRules
---@param keep brlua.Keeper
local function decide_series(series, rules, keep)
  local good, dated, last_committed = {}, {}, nil
  for _, backup in ipairs(series) do
    if backup.pinned then keep(backup, "pinned") end
    if backup.held then keep(backup, holds.describe(backup.held)) end
    if backup.state == "unreadable" then keep(backup, "its record is unreadable") end
    if backup.state == "future" then keep(backup, "dated in the future") end
    if backup.state == "damaged" and not good[1] then keep(backup, "no good backup is newer") end
    if backup.state == "good" then
      table.insert(good, backup)
      if not last_committed or backup.committed_at > last_committed.committed_at then last_committed = backup end
    end
    -- A damaged backup that is newer than every good one is already kept. Its date may be wrong, so rules skip it.
    if backup.state == "good" or backup.state == "damaged" and good[1] then table.insert(dated, backup) end
  end
  if not last_committed then return end
  keep(good[1], "the newest")
  if last_committed ~= good[1] then keep(last_committed, "the last to reach the storage") end
  apply_rules(good, rules, keep)
  -- Rules keep damaged backups too, beside the good ones: most of one is readable, and its day may have no other.
  apply_rules(dated, rules, function(backup, reason)
    if backup.state == "damaged" then keep(backup, reason) end
  end)
  for _, backup in ipairs(rules.keep and dated or {}) do apply_keep_function(backup, rules.keep, keep) end
end

---@param backups brlua.ListedBackup[] newest first
---@param rules brlua.RetentionRules checked
---@return brlua.Decision[] decisions one for each backup, in the same order
function retention.decide(backups, rules)
  local decisions, decision_of, members, all_series = {}, {}, {}, {}
  for index, backup in ipairs(backups) do
    local name = backup.series or ""
    local reasons = { "no rule keeps it" }
    decisions[index] = { id = backup.id, series = backup.series, keep = false, reasons = reasons }
    decision_of[backup] = decisions[index]
    if not members[name] then
      members[name] = {}
      table.insert(all_series, members[name])
    end
    table.insert(members[name], backup)
  end
  local function keep(backup, reason)
    local decision = decision_of[backup]
    if not decision.keep then decision.reasons = { backup.state == "damaged" and "damaged" or nil } end
    decision.keep = true
    table.insert(decision.reasons, reason)
  end
  for _, series in ipairs(all_series) do decide_series(series, rules, keep) end
  return decisions
end

---@param decision brlua.Decision
---@return brlua.ChangesKept furthest that any of its reasons asks for
function retention.changes_kept_by(decision)
  local kept = "none"
  for _, reason in ipairs(decision.keep and decision.reasons or {}) do
    local extent = CHANGES_KEPT[reason:match("^%a*")] or "all"
    if extent == "all" then return extent end
    if extent ~= "none" then kept = extent end
  end
  return kept
end

---@param decision brlua.Decision
---@return boolean whether `keep_within` is among the rules that keep the backup
function retention.is_within(decision)
  return (";" .. table.concat(decision.reasons, ";")):find(";" .. WITHIN, 1, true) ~= nil
end

return retention
