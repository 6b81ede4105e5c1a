-- br.follow: while the engine ships a database's changes, this decides when to back up, prune and start again.
local access = require("brlua.api.access")
local backup = require("brlua.api.backup")
local backups = require("brlua.api.follow.backups")
local databases = require("brlua.databases")
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local guard = require("brlua.api.guard")
local hooks = require("brlua.run.hooks")
local log = require("brlua.run.log")
local monitor = require("brlua.api.follow.monitor")
local native = require("brlua.native")
local options = require("brlua.util.options")
local repository = require("brlua.repo")
local retention = require("brlua.repo.retention")
local run = require("brlua.run")
local second_copy = require("brlua.api.follow.second_copy")
local segments = require("brlua.repo.segments")
local series = require("brlua.repo.series")
local source = require("brlua.api.source")
local succession = require("brlua.repo.succession")
local time = require("brlua.tools.time")
local windows = require("brlua.repo.windows")
local writer = require("brlua.api.follow.writer")

---@class brlua.FollowOptions: brlua.OpenOptions, brlua.AccessOptions, brlua.RetentionRules
---@field source brlua.Text
---@field repo string|brlua.Repo
---@field series? string
---@field interval? number|string within which a write is sent; "1s" by default
---@field backup_every? number|string "6h" by default
---@field max_replay? integer|string back up sooner after this many bytes of changes; "1GiB" by default
---@field max_held? integer|string bytes of deleted logs to keep open while the storage is down; "1GiB" by default
---@field max_lag? number|string alert when the stored changes are further behind; "2m" by default
---@field max_shrink? number|string 30 percent by default
---@field max_growth? number|string
---@field accept_change? boolean
---@field must_exist? boolean
---@field hold_for? number|string
---@field sync_to? string|brlua.Repo a second repository
---@field sync_every? number|string how often it is sent the new changes; "1m" by default
---@field no_count? boolean
---@field include? string|string[]
---@field ignore? string|string[]
---@field concurrency? integer

---@class brlua.Following
---@field checked table
---@field mode "file"|"scan"
---@field repo brlua.Repo
---@field series string
---@field derived_series? string the name that this spelling of the source gives, if `series` was found by another
---@field follower brlua.native.Follower
---@field outcomes integer how many operations the run had recorded before this
---@field backup_due number by the monotonic clock, like the next three
---@field prune_due number
---@field tried_at number
---@field pause number the least time from one try to the next
---@field bytes_at_backup integer the follower's count of bytes at the last backup
---@field previous? brlua.Result the last backup that the guard accepted
---@field based_stretch? string the stretch that continues the last backup
---@field is_running? boolean
---@field has_claimed? boolean
---@field heartbeat number how often an idle follower stores a segment
---@field last_sent? { serial: integer, at: number } the last segment after which it was the only writer, and the time
---@field second_copy? brlua.SecondCopy
---@field monitor brlua.FollowMonitor

local follow = {}

local DEFAULTS =
  { interval = 1, backup_every = 6 * 3600, max_replay = 1 << 30, max_held = 1 << 30, max_lag = 120, max_shrink = 30 }
local LONGEST_PAUSE = 300
local LONGEST_HEARTBEAT = 60
local STOP_SECONDS = 20
local FLUSH_WAIT_SECONDS = 6

---@param given any
---@return brlua.Schema
function follow.schema(given)
  return options.join(databases.driver_in(given, "source").source_schema or {}, access.schema, retention.schema, {
    source = options.text,
    repo = repository.rule,
    series = options.text,
    interval = options.rule('a duration from "10ms" to "1m"', function(value)
      local seconds = options.duration(value)
      return seconds and seconds >= 0.01 and seconds <= 60 and seconds or nil
    end),
    backup_every = options.duration,
    max_replay = options.size,
    max_held = options.size,
    max_lag = options.duration,
    max_shrink = guard.percent,
    max_growth = guard.percent,
    accept_change = succession.schema.accept_change,
    must_exist = succession.schema.must_exist,
    hold_for = succession.schema.hold_for,
    sync_to = repository.rule,
    sync_every = options.duration,
    no_count = options.boolean,
    include = options.texts,
    ignore = options.texts,
    concurrency = backup.concurrency,
  })
end

---Raises if another follower has taken the series. It looks after the first segment, and after a long silence, when a
---prune may have freed the segment name whose clash would have stopped this follower. If it cannot look, the next call
---tries again. Silence is timed by the wall clock, which goes on while a machine is suspended.
---@param self brlua.Following
---@param state brlua.FollowerState
local function check_alone(self, state)
  local last = self.last_sent
  if not self.has_claimed or state.send_error or last and last.serial == state.sent_serial then return end
  if not last or time.now() - last.at > 2 * self.heartbeat then
    local checked, problem = pcall(segments.with, self.repo:access(), self.series, function(listed)
      return writer.check_alone(listed, self.series)
    end)
    self.has_claimed = checked or errors.from(problem).kind ~= "locked"
    if not self.has_claimed then error(problem, 0) end
    if not checked then return end
  end
  self.last_sent = { serial = state.sent_serial, at = time.now() }
end

---The follower's state. Raises if the follower cannot go on.
---@param self brlua.Following
---@return brlua.FollowerState
local function watch(self)
  local state = self.monitor:look()
  if state.has_failed then error(state.send_error) end
  if state.gap_error and (state.gap_error.kind == "unsupported" or state.gap_error.kind == "denied") then
    error(state.gap_error)
  end
  check_alone(self, state)
  return state
end

---@param self brlua.Following
---@param is_reached fun(state: brlua.FollowerState): boolean
---@return brlua.FollowerState
local function wait_for(self, is_reached)
  while true do
    local state = watch(self)
    if is_reached(state) then return state end
    time.sleep(math.min(self.checked.interval, 0.2))
  end
end

---@param self brlua.Following
---@param how { files_only?: boolean, few_unflushed?: boolean }
---@return brlua.Source
local function open_source(self, how)
  return source.open_checked(self.checked.source, options.join(self.checked, how))
end

---Opens the source. Counting keys takes the unflushed writes into memory, so it first waits a little for them to be
---few. A busy application flushes within seconds, and beside an idle one the follower itself holds little memory.
---@param self brlua.Following
---@return brlua.Source
local function open_for_backup(self)
  local deadline = native.monotonic() + FLUSH_WAIT_SECONDS
  while self.mode == "file" and not self.checked.no_count and native.monotonic() < deadline do
    local is_open, outcome = pcall(open_source, self, { few_unflushed = true })
    if is_open then return outcome end
    if errors.from(outcome).kind ~= "in_use" then error(outcome, 0) end
    watch(self)
    time.sleep(0.25)
  end
  return open_source(self, { files_only = self.checked.no_count })
end

---Waits until this process's first segment is stored, which makes it the series' writer.
---@param self brlua.Following
local function claim(self)
  if self.has_claimed then return end
  local state = wait_for(self, function(now) return now.sent_serial > 0 or now.send_error ~= nil end)
  if state.sent_serial == 0 then error(state.send_error) end
  self.has_claimed = true
  check_alone(self, state)
end

---Starts a stretch and takes its first backup. While the source cannot be followed, it still gets its backups.
---@param self brlua.Following
local function begin_stretch(self)
  local opened <close> = open_for_backup(self)
  local begun, problem = pcall(self.follower.follow, self.follower, opened:handle())
  if begun then
    local state = self.follower:state()
    self.backup_due = -math.huge
    self.monitor:say("source", nil)
    claim(self)
    return backups.take(self, opened, state)
  end
  if errors.from(problem).kind ~= "in_use" then error(problem, 0) end
  self.monitor:say("source", "no window can start yet: " .. errors.from(problem).message)
  if self.based_stretch or native.monotonic() >= self.backup_due then backups.take(self, opened) end
end

---A backup belongs to the running stretch only if the stretch is seen to be unbroken after its snapshot was taken.
---@param self brlua.Following
local function back_up_in_stretch(self)
  local opened <close> = open_for_backup(self)
  local position, observations = tonumber(opened:info().backup_ts), watch(self).observations
  -- The first observation to end from now on may have begun before the snapshot.
  local state = wait_for(self, function(now)
    local is_confirmed = now.observations >= observations + 2 and now.position >= position
    return is_confirmed or not now.following or now.send_error ~= nil
  end)
  if state.following and not state.send_error then backups.take(self, opened, state) end
end

---Runs a step, which may fail. Steps that follow each other closely are spaced further and further apart.
---@param self brlua.Following
---@param step fun(self: brlua.Following)
local function attempt(self, step)
  local now = native.monotonic()
  self.pause = now - self.tried_at > 4 * self.pause and self.checked.interval or math.min(2 * self.pause, LONGEST_PAUSE)
  self.tried_at = now
  run.forget_outcomes_after(self.outcomes)
  local succeeded, problem = pcall(step, self)
  self.monitor.failure = not succeeded and errors.from(problem) or nil
  if succeeded then return self.monitor:say("step", nil) end
  local err, is_result = errors.from(problem), run.count_outcomes() > self.outcomes
  if native.cancellation() or not self.has_claimed and not is_result then error(err) end
  if is_result and err.kind == "unsupported" and not self.checked.no_count then
    log.warn("from now on the keys are not counted, and the guard compares the tables' entry counts")
    self.checked.no_count = true
  elseif not is_result then
    self.monitor:say("step", "no backup can be taken now: " .. err.message)
  end
end

---Goes on with the last stretch if its logs are still there. If they turn out not to be, that ends it as a gap.
---@param self brlua.Following
---@param head brlua.ListedSegment
---@param span brlua.Span
---@param bytes integer of the segments after its last backup
local function resume(self, head, span, bytes)
  local opened <close> = open_source(self, { files_only = true })
  local resumed, problem = pcall(self.follower.follow, self.follower, opened:handle(), head)
  if not resumed then return log.warn("a new window starts: %s", errors.from(problem).message) end
  local age = time.now() - span.bases[#span.bases].time / 1000
  self.based_stretch, self.bytes_at_backup = span.run.last.stretch, -bytes
  self.backup_due = self.checked.accept_change and -math.huge
    or native.monotonic() + self.checked.backup_every - math.max(age, 0)
  claim(self)
end

---What an earlier follower has left.
---@param self brlua.Following
---@param members brlua.ListedBackup[] of the series
---@return { head?: brlua.ListedSegment, span?: brlua.Span, bytes: integer } found `span` is the window to go on with
local function survey(self, members)
  return segments.with(self.repo:access(), self.series, function(listed)
    writer.check_vacant(listed, self.series)
    local found, span = { head = listed[#listed], bytes = 0 }, table.remove(windows.spans(listed, members))
    if span and span.run.high == #listed and (span.gap or "stopped") == "stopped" then
      local position = span.bases[#span.bases].position
      for index = listed:find(span.run, function(header) return header.to_position > position end), #listed do
        found.bytes = found.bytes + listed[index].size
      end
      found.span = span
    end
    return found
  end)
end

---@param self brlua.Following
---@param found table what `survey` gave
local function keep_following(self, found)
  if found.span then resume(self, found.head, found.span, found.bytes) end
  local function needs_step(now)
    local is_due = native.monotonic() >= self.backup_due or now.bytes - self.bytes_at_backup >= self.checked.max_replay
    local has_work = now.following and is_due or not now.following and not now.unsent
    return has_work and not now.send_error and native.monotonic() >= self.tried_at + self.pause
  end
  local copy = self.second_copy
  while true do
    local state = wait_for(self, function(now)
      return needs_step(now) or copy ~= nil and self.based_stretch ~= nil and copy:is_due()
    end)
    if needs_step(state) then
      attempt(self, state.following and back_up_in_stretch or begin_stretch)
      self.monitor:report()
    elseif copy and copy:catch_up(self.series) then
      self.monitor:report()
    end
  end
end

---Finds the series, and the backup that the guard compares with. Raises if the series is encrypted and the run has no
---key (unless `accept_change`): changes are sent before the first backup, whose own check would come too late.
---@param self brlua.Following
---@param url string
---@return brlua.ListedBackup[] members of the series, newest first
local function join_series(self, url)
  local checked = self.checked
  local handle, created = succession.connect(self.repo, checked.must_exist)
  handle:close()
  if created then log.info("created the repository %s", self.repo.url) end
  if not self.series then
    local name, derived = series.find(self.repo:list(), run.job, url, { [backup.describe_selection(checked)] = true })
    self.series, self.derived_series = name, derived ~= name and derived or nil
  end
  local members = self.repo:list({ series = self.series })
  for _, listed in ipairs(members) do
    local is_comparable = (listed.state == "good" or listed.state == "damaged") and not listed.damaged_files
    self.previous = self.previous or is_comparable and listed or nil
  end
  if not (self.repo:access().key or checked.accept_change) then succession.refuse_clear_after(self.previous) end
  return members
end

---Follows a database until the run is stopped, so it returns only in a dry run, after the first backup and its prune.
---A signal ends the run as a success, once the last changes are stored.
---@param given brlua.FollowOptions
function follow.run(given)
  local checked = options.join(DEFAULTS, options.check("br.follow", given, follow.schema(given), { "source", "repo" }))
  if checked.keep_within ~= 0 then checked.keep_within = given.keep_within end -- Prune must see a "7m" as written.
  local url, mode = databases.locate(checked.source), databases.driver(checked.source).follow_mode
  if not mode then errors.raise("unsupported", "%s cannot be followed; only RocksDB and etcd can", url) end
  ---@type brlua.Following
  local self = options.join({ backup_due = -math.huge, prune_due = -math.huge, tried_at = -math.huge, pause = 0 }, {
    checked = checked, mode = mode, repo = repository.named_in(checked), series = checked.series,
    outcomes = run.count_outcomes(), bytes_at_backup = 0,
    heartbeat = math.min(LONGEST_HEARTBEAT * checked.interval, LONGEST_HEARTBEAT),
  })
  self.second_copy = second_copy.new(self.repo, checked)
  open_source(self, { files_only = true }):close() -- A wrong source must not create a repository.
  local members = join_series(self, url)
  if dry_run.active then
    local opened <close> = open_source(self, { files_only = checked.no_count })
    backups.take(self, opened)
    return log.info("would follow %s into %s, as the series %s", url, self.repo.url, self.series)
  end
  local found = survey(self, members)
  local serial = found.head and found.head.last + 1 or 1
  local follower <close> = native.open_follower(self.repo:access(), {
    tag = segments.tag(self.series), writer = writer.name(), serial = serial,
    interval = checked.interval, heartbeat = self.heartbeat, max_held = checked.max_held,
  })
  local watching <close> =
    monitor.new(follower, self.repo:access(), { series = self.series, serial = serial, max_lag = checked.max_lag })
  self.follower, self.monitor = follower, watching
  -- Changes keep flowing during a backup, and so must the news of them.
  hooks.subscribe("progress", "watching the changes", function()
    if self.is_running then watching:look() end
  end)
  log.info("following %s into %s, as the series %s", url, self.repo.url, self.series)

  self.is_running = true
  local _, problem = pcall(keep_following, self, found)
  self.is_running = false
  local is_stored = (self.has_claimed or native.cancellation()) and follower:stop(STOP_SECONDS)
  local state = follower:state()
  if not native.signal() then error(problem, 0) end
  if not is_stored then
    log.error("the changes after position %d were not stored%s", state.sent_position,
      state.send_error and ": " .. state.send_error.message or "")
    error(problem, 0)
  end
  log.info("stopped at position %d", state.sent_position)
  run.forget_outcomes_after(self.outcomes)
  run.accept_signal()
end

return follow
