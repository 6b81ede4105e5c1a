-- A follower's backups: each is guarded as in the policy `nightly`, and then the series is synced and pruned.
local errors = require("brlua.util.errors")
local guard = require("brlua.api.guard")
local native = require("brlua.native")
local operations = require("brlua.api.operations")
local options = require("brlua.util.options")
local retention = require("brlua.repo.retention")
local windows = require("brlua.repo.windows")

local backups = {}

---Pruning is preceded by reading the new backup back, so backups that come in quick succession share one.
local PRUNE_SPACING = 3600

---@param self brlua.Following
---@param result brlua.Result
---@return string? objection
local function check_change(self, result)
  local checked = self.checked
  if checked.accept_change then return nil end
  local limits = { previous = self.previous, max_shrink = checked.max_shrink, max_growth = checked.max_growth }
  local passed, refusal = pcall(guard.like_previous(limits), result)
  return not passed and refusal.message .. "; if that is right, restart with --accept-change" or nil
end

---@param self brlua.Following
---@param id string of the backup that is to outlive the others
local function prune(self, id)
  local began, checked = native.monotonic(), self.checked
  if not retention.has_rule(checked) or began < self.prune_due then return end
  operations.verify({ repo = self.repo, id = id, concurrency = checked.concurrency })
  local rules = options.among(checked, retention.schema)
  self.repo:prune(options.join(rules, { series = self.series, hold_for = checked.hold_for }))
  self.prune_due = began + math.min(checked.backup_every / 2, PRUNE_SPACING)
end

---Backs up `opened`, then syncs and prunes. If the guard objects, nothing is pruned, and the changes go on from the
---backup before: the new backup is kept only if its stretch of changes has no other, and so could not be restored.
---@param self brlua.Following
---@param opened brlua.Source
---@param state? brlua.FollowerState of the stretch that continues the backup
function backups.take(self, opened, state)
  local checked, began, objection = self.checked, native.monotonic(), nil
  local is_first = not state or state.stretch ~= self.based_stretch
  local function schedule_next()
    self.backup_due = began + checked.backup_every
    self.bytes_at_backup = self.follower and self.follower:state().bytes or 0 -- A dry run has no follower.
  end
  local result = operations.backup_with({
    source = opened, repo = self.repo, series = self.series, mode = self.mode, concurrency = checked.concurrency,
    count = self.mode == "file" and not checked.no_count or nil, must_exist = checked.must_exist,
    hold_for = checked.hold_for, accept_change = checked.accept_change,
    include = checked.include, ignore = checked.ignore,
  }, function(started)
    if state then
      started.handle:set_text("stretch", state.stretch)
      started.handle:set_text("at", windows.format_time(state.time))
    end
    if self.derived_series then started.handle:set_text("derived_series", self.derived_series) end
    objection = check_change(self, started:result())
    if objection and is_first then return started.handle:warn("nothing is pruned, since " .. objection) end
    if objection then
      schedule_next()
      errors.raise("refused", objection)
    end
  end)
  opened:close()
  schedule_next()
  self.based_stretch = state and state.stretch
  if self.second_copy then self.second_copy:sync(self.series) end
  if objection then return end
  self.previous, checked.accept_change = result, nil
  -- A failure is an operation's result, and the next backup prunes again. A damaged backup is taken again at once.
  local pruned, problem = pcall(prune, self, result.id)
  if not pruned and errors.from(problem).kind == "damaged" then self.backup_due = -math.huge end
end

return backups
