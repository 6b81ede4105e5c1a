-- The operation that removes backups from a repository: by rules of retention, or by id.
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local holds = require("brlua.repo.holds")
local json = require("brlua.util.json")
local keepers = require("brlua.repo.keepers")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local prune_changes = require("brlua.repo.prune_changes")
local prune_history = require("brlua.repo.prune_history")
local retention = require("brlua.repo.retention")
local secret = require("brlua.util.secret")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")
local units = require("brlua.util.units")

---@class brlua.PruneOptions: brlua.RetentionRules
---@field series? string only this one; by default every series, each on its own
---@field remove? string|string[] instead of rules, the ids of the backups to remove
---@field hold_for? number|string how long holds last, instead of the time that each was placed for; 0 ignores them
---@field keep_runs? integer keep the records of only this many runs, of all series together
---@field dry_run? boolean

---@class brlua.PruneResult: brlua.Result
---@field decisions brlua.Decision[] newest first

local prune = {}

prune.schema = options.join(retention.schema, {
  series = options.text,
  remove = options.texts,
  hold_for = holds.duration,
  keep_runs = options.integer(1, 1000000000),
  dry_run = options.boolean,
})

---Raises unless the options say which backups to remove, either by rule or by id.
---@param checked table
function prune.check_combination(checked)
  if checked.remove and retention.has_rule(checked) then
    errors.raise("argument", "--remove names the backups to remove, so it cannot go with a rule")
  end
  local has_zero_rule = next(options.among(checked, retention.schema)) ~= nil
  if not (checked.remove or retention.has_rule(checked) or checked.keep_runs and not has_zero_rule) then
    errors.raise("argument", "prune needs a rule that keeps something, such as --keep-last 7 or --keep-daily 14")
  end
end

local SINGLE_BACKUP_SERIES_LIMIT = 4

---Each series always keeps its newest backup, so if the derived name changes with every run, nothing is ever pruned.
---@param started brlua.Operation
---@param backups brlua.ListedBackup[]
local function warn_of_single_backup_series(started, backups)
  local sizes, lone = {}, {}
  for _, backup in ipairs(backups) do sizes[backup.series or ""] = (sizes[backup.series or ""] or 0) + 1 end
  for name, size in pairs(sizes) do
    local job = size == 1 and name:match("^(.*)%-%x%x%x%x%x%x$")
    if job then lone[job] = (lone[job] or 0) + 1 end
  end
  for _, job in ipairs(text.sorted_keys(lone)) do
    if lone[job] >= SINGLE_BACKUP_SERIES_LIMIT then
      started.handle:warn(("the job %s has %d series of one backup each, which no rule removes; if its host's name or "
        .. "its source's path changes from run to run, back up with --series"):format(job, lone[job]))
    end
  end
end

---@param backups brlua.ListedBackup[]
---@param name string
---@param url string
---@return brlua.ListedBackup[]
local function backups_of_series(backups, name, url)
  local members, known = {}, {}
  for _, backup in ipairs(backups) do
    if backup.series then known[backup.series] = true end
    if backup.series == name then table.insert(members, backup) end
  end
  if not members[1] then
    errors.raise("not_found", "%s has no series %s; %s", url, text.quote(name),
      text.suggest(name, text.sorted_keys(known)))
  end
  return members
end

---@param backups brlua.ListedBackup[]
---@param checked table
---@param url string
---@return brlua.Decision[]
local function decide_by_id(backups, checked, url)
  local decisions, named, newest = {}, {}, {}
  for _, id in ipairs(checked.remove or {}) do named[id] = true end
  for index, backup in ipairs(backups) do
    local id, series = backup.id, backup.series or ""
    newest[series] = newest[series] or backup.state == "good" and backup
    if named[id] and backup.pinned then errors.raise("refused", "backup %s is pinned; unpin it first", id) end
    if named[id] and newest[series] == backup and not checked.series then
      errors.raise("refused", "backup %s is the newest good one of its series; to remove it, add --series %s", id,
        series)
    end
    local reasons = { named[id] and "named for removal" or checked.remove and "not named" or "no rule was given" }
    decisions[index], named[id] = { id = id, series = backup.series, keep = not named[id], reasons = reasons }, nil
  end
  if next(named) then
    errors.raise("not_found", "%s has no backup %s%s", url, text.quote(text.sorted_keys(named)[1]),
      checked.series and " in that series" or "")
  end
  return decisions
end

local DAY = 86400

---`--keep-within 7m` is minutes here and months in restic. Nobody keeps minutes of a series whose backups are days old.
---@param backups brlua.ListedBackup[]
---@param rules table checked
---@param window any `keep_within` as it was written
---@param warn fun(warning: string)
---@return brlua.Decision[]
local function decide_by_rule(backups, rules, window, warn)
  local decisions, months = retention.decide(backups, rules), units.parse_as_months(window)
  for index, backup in ipairs(months and backups or {}) do
    if not decisions[index].keep and time.now() - backup.time > DAY then
      warn(('--keep-within %s counts minutes, and would remove backups over a day old, so prune keeps what months '
        .. 'would; write "mo" for months, or "min" for minutes'):format(window))
      return retention.decide(backups, options.join(rules, { keep_within = months }))
    end
  end
  return decisions
end

---@param started brlua.Operation
---@param backups brlua.ListedBackup[]
---@param decisions brlua.Decision[] in the same order
local function record_holds(started, backups, decisions)
  local held = {}
  for index, backup in ipairs(backups) do held[#held + 1] = decisions[index].keep and backup.held or nil end
  if held[1] then started.handle:set_json("held", json.encode(held)) end
end

---@param started brlua.Operation
---@param decisions brlua.Decision[]
---@return string[] ids of the backups to remove
local function record(started, decisions)
  local to_remove = {}
  for _, decision in ipairs(decisions) do
    if not decision.keep then table.insert(to_remove, decision.id) end
    for index, reason in ipairs(decision.reasons) do decision.reasons[index] = text.valid(secret.mask(reason)) end
  end
  started.handle:set_json("kept_backups", json.encode(#decisions - #to_remove))
  started.handle:set_json("decisions", json.encode(json.array(decisions)))
  return to_remove
end

---@param backups brlua.ListedBackup[]
---@param decisions brlua.Decision[] on some of them
---@return brlua.ListedBackup[]
local function remaining(backups, decisions)
  local is_removed, kept = {}, {}
  for _, decision in ipairs(decisions) do is_removed[decision.id] = not decision.keep end
  for _, backup in ipairs(backups) do kept[#kept + 1] = not is_removed[backup.id] and backup or nil end
  return kept
end

---@param repo brlua.Repo
---@param given? brlua.PruneOptions
---@return brlua.PruneResult
function prune.run(repo, given)
  return operation.perform("prune", function(started)
    started:set_location("repo", repo.url)
    local checked = options.check("repo:prune", given, prune.schema)
    prune.check_combination(checked)
    checked.dry_run = checked.dry_run or dry_run.active
    started:add_trait(("%s %s"):format(checked.series, checked.dry_run or false))
    started.handle:set_json("dry_run", json.encode(checked.dry_run or false))
    if checked.series then started.handle:set_text("series", checked.series) end
    local handle = started:own(repo:connect())
    if not checked.dry_run then
      started:record_in(handle)
      handle:lock()
    end
    local backups = repo:survey(handle, { hold_for = checked.hold_for })
    local all_backups = backups
    warn_of_single_backup_series(started, backups)
    if checked.series then backups = backups_of_series(backups, checked.series, repo.url) end
    local function warn(warning) started.handle:warn(warning) end
    local by_rule = retention.has_rule(checked)
    local decisions = by_rule and decide_by_rule(backups, checked, given and given.keep_within, warn)
      or decide_by_id(backups, checked, repo.url)
    if by_rule then prune_changes.keep_window_starts(repo:access(), backups, decisions) end
    -- The other series are still pruned. The first failure then fails the prune, unless it is a dry run.
    local failures = keepers.prove(handle, backups, decisions, warn)
    for index = checked.dry_run and 1 or 2, #failures do warn(failures[index].message) end
    record_holds(started, backups, decisions)
    handle:prune(started.handle, record(started, decisions), checked.dry_run)
    if failures[1] and not checked.dry_run then error(failures[1]) end
    if by_rule or checked.remove then
      prune_changes.run(started, handle, repo:access(), all_backups, decisions, checked.dry_run)
    end
    prune_history.run(started, handle, repo.url, remaining(all_backups, decisions), checked)
  end) --[[@as brlua.PruneResult]]
end

return prune
