-- Reports a running follower's state to the log, the "changes" hook and the alert targets.
local changes = require("brlua.repo.changes")
local errors = require("brlua.util.errors")
local hooks = require("brlua.run.hooks")
local log = require("brlua.run.log")
local native = require("brlua.native")
local run = require("brlua.run")
local units = require("brlua.util.units")
local windows = require("brlua.repo.windows")

---@alias brlua.WriteCounts { puts: integer, merges: integer, deletes: integer, range_deletes: integer }

---What the hook "changes" receives for each stored segment that has writes.
---@class brlua.ChangesEvent
---@field series string
---@field from_ts string the position before its writes
---@field to_ts string and after them
---@field from string the time of its first write
---@field to string and of its last
---@field puts integer
---@field merges integer
---@field deletes integer
---@field range_deletes integer
---@field families table<string, brlua.WriteCounts>
---@field writes fun(): fun(): brlua.Write? starts an iteration

---@class brlua.FollowMonitor
---@field failure? brlua.Error of the last try to start a window or take a backup
---@field private follower brlua.native.Follower
---@field private series string
---@field private max_lag number
---@field private cursor brlua.ChangeCursor
---@field private delivered? integer the position up to which the hook has been told
---@field private first_unread integer the serial number after those
---@field private said table<string, string?> the last message on each topic
---@field private sample { at: number, observations: integer, position: integer } waits to be stored
---@field private stored_at number all that was written before this monotonic time is stored
---@field private reported_at number
---@field private was_lagging? boolean
local Monitor = {}
Monitor.__index = Monitor

local monitor = {}

local REPORT_SECONDS = 60
local COUNTS = { put = "puts", merge = "merges", delete = "deletes", delete_range = "range_deletes" }

---@param follower brlua.native.Follower
---@param access brlua.Access
---@param given { series: string, serial: integer, max_lag: number } `serial` is that of its first segment
---@return brlua.FollowMonitor
function monitor.new(follower, access, given)
  local now = native.monotonic()
  return setmetatable({
    follower = follower, series = given.series, max_lag = given.max_lag, said = {}, stored_at = now, reported_at = now,
    cursor = changes.cursor(access, given.series, given.serial, 0), first_unread = given.serial,
    sample = { at = now, observations = 0, position = 0 },
  }, Monitor)
end

---Warns once for as long as the message on a topic stays the same.
---@param topic string
---@param message? string
function Monitor:say(topic, message)
  if message and message ~= self.said[topic] then log.warn(message) end
  self.said[topic] = message
end

---@return table counts
local function no_writes()
  return { puts = 0, merges = 0, deletes = 0, range_deletes = 0 }
end

---@private
function Monitor:deliver_segment()
  local header, writes = self.cursor:read()
  local event, first, last = no_writes(), nil, nil
  event.families = {}
  for time, _, cf, kind in writes() do
    local family, count = event.families[cf] or no_writes(), COUNTS[kind]
    event.families[cf], family[count], event[count] = family, family[count] + 1, event[count] + 1
    first, last = first or time, time
  end
  -- A segment that was merged before it could be read also holds writes that the hook has heard of.
  local from = header.first < self.first_unread and self.delivered or header.from_position
  self.delivered, self.first_unread = header.to_position, self.cursor.serial
  if not first then return end
  event.series, event.from_ts, event.to_ts = self.series, tostring(from), tostring(header.to_position)
  event.from, event.to = windows.format_time(first), windows.format_time(last)
  function event.writes()
    local next_write = writes()
    return function()
      local time, position, cf, kind, key, value = next_write()
      return time and changes.write_of(time, position, cf, kind, key, value)
    end
  end
  hooks.emit("changes", function() return event end)
end

---The segments are read back, so that a slow hook holds up neither the shipping nor its memory.
---@private
---@param state brlua.FollowerState
function Monitor:deliver(state)
  if state.sent_position == self.delivered then
    self.first_unread = state.sent_serial + 1
    return self.cursor:skip_to(self.first_unread, state.sent_position)
  end
  while self.cursor.serial <= state.sent_serial and not native.cancellation() do
    local delivered, problem = pcall(self.deliver_segment, self)
    local err = not delivered and not native.cancellation() and errors.from(problem) or nil
    self:say("hook", err and 'the "changes" hook cannot be told of a segment: ' .. err.message)
    if err and (err.kind == "not_found" or err.kind == "damaged") then
      self.delivered, self.first_unread = state.sent_position, state.sent_serial + 1
      self.cursor:skip_to(self.first_unread, state.sent_position)
    end
    if err then return end
  end
end

---Tells the alert targets and metrics how the follower and its last operations are doing.
function Monitor:report()
  local lag = native.monotonic() - self.stored_at
  local cause = self.said.storage or self.said.source or self.said.step or self.said.gap
  self.reported_at, self.was_lagging = native.monotonic(), lag > self.max_lag
  run.report(self.was_lagging and errors.new("unavailable", "the stored changes of the series %s are %s behind%s",
    self.series, units.duration(lag), cause and ": " .. cause or "") or self.failure,
    { lag_seconds = lag * 1000 // 1 / 1000 })
end

---@private
---@param state brlua.FollowerState
function Monitor:measure_lag(state)
  local now, sample = native.monotonic(), self.sample
  local is_observed = state.following and state.observations > sample.observations
  if is_observed and not state.send_error and state.sent_position >= math.min(sample.position, state.position) then
    self.stored_at, self.sample = sample.at, { at = now, observations = state.observations, position = state.position }
    -- Lua may have been busy for a while. If nothing waits to be sent, that was no lag.
    if state.sent_position == state.position then self.stored_at = now end
  end
  local has_changed = (now - self.stored_at > self.max_lag) ~= (self.was_lagging or false)
  if has_changed or now - self.reported_at >= REPORT_SECONDS then self:report() end
end

---Tells of what is new. Call it often.
---@return brlua.FollowerState
function Monitor:look()
  local state = self.follower:state()
  if state.has_failed then return state end
  if state.send_error and not self.said.storage then
    self:say("storage", "changes cannot be stored, and will be sent when they can: " .. state.send_error.message)
  elseif self.said.storage and not state.send_error then
    self.said.storage = nil
    log.info("changes are being stored again")
  end
  self:say("gap", state.gap and ("the window ends at position %d, since %s (%s)"):format(state.position,
    windows.explain(state.gap), state.gap_error and state.gap_error.message or state.gap))
  if hooks.has_listeners("changes") and state.sent_serial > 0 and not state.send_error then self:deliver(state) end
  self:measure_lag(state)
  return state
end

function Monitor:__close()
  self.cursor:__close()
end

return monitor
