-- The operation that sends another repository what it lacks.
--
-- The record of the run that finished a backup is sent only after the backup, and no prune removes a record that a sync
-- brought. So a destination that has the record but not the backup has pruned that backup, which is not sent again.
--
-- Records of checks are not sent: they say what was read back from the source's storage, not the destination's.
local divergence = require("brlua.repo.sync.divergence")
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local prune_history = require("brlua.repo.prune_history")
local side = require("brlua.repo.side")
local succession = require("brlua.repo.succession")
local sync_backup = require("brlua.repo.sync.backup")
local sync_changes = require("brlua.repo.sync.changes")
local text = require("brlua.util.text")
local windows = require("brlua.repo.windows")

---@class brlua.SyncOptions
---@field to string|brlua.Repo the other repository; a URL is reached with this one's options
---@field series? string only this one
---@field id? string|string[] only these backups, even if the destination has pruned them
---@field all? boolean also send what the destination has pruned
---@field must_exist? boolean refuse to create the destination
---@field concurrency? integer
---@field dry_run? boolean

---@class brlua.Syncing
---@field from brlua.Side
---@field to brlua.Side
---@field checked table
---@field warn fun(warning: string)
---@field counts { sent_backups: integer, skipped_backups: integer, sent_segments: integer }
---@field problems brlua.Error[] of the source; they fail the sync once all else is sent
---@field refills table<string, true> the series that got a backup older than the destination's newest

local sync = {}

sync.schema = {
  to = side.rule,
  series = options.text,
  id = options.texts,
  all = options.boolean,
  must_exist = options.boolean,
  concurrency = side.concurrency,
  dry_run = options.boolean,
}

---@param holder brlua.Side
---@param checked { series?: string, id?: string[] }
---@return brlua.ListedBackup[] oldest first, so that they reach the storage in their own order
local function chosen_backups(holder, checked)
  local chosen, named, known = {}, {}, {}
  for _, id in ipairs(checked.id or {}) do
    named[id] = holder.by_id[id]
      or errors.raise("not_found", "%s has no backup %s; brlua list shows those that it has", holder.repo.url, id)
  end
  for index = #holder.backups, 1, -1 do
    local backup = holder.backups[index]
    if backup.series then known[backup.series] = true end
    if (not checked.id or named[backup.id]) and (checked.series or backup.series) == backup.series then
      table.insert(chosen, backup)
    end
  end
  if checked.series and not known[checked.series] and not dry_run.backups_in(holder.repo.url)[1] then
    errors.raise("not_found", "%s has no series %s; %s", holder.repo.url, text.quote(checked.series),
      text.suggest(checked.series, text.sorted_keys(known)))
  end
  return chosen
end

---@param self brlua.Syncing
---@return string
local function pin_text(self)
  return ("prune keeps this backup, which was pinned in %s\n"):format(self.from.repo.url)
end

---@param self brlua.Syncing
---@param backup brlua.ListedBackup
---@return boolean sent
local function send_backup(self, backup)
  local from = self.from
  local problem
  if backup.state == "unreadable" or backup.state == "damaged" and not backup.damaged_files then
    problem = errors.new("damaged", "%s", backup.problem)
  else
    problem = sync_backup.send(from, self.to, backup, self.warn)
  end
  if not problem then return true end
  if not backup.pinned and not from:still_has(backup.id) then
    self.warn(("backup %s was pruned before it could be sent"):format(backup.id))
    return false
  end
  local advice = problem.kind == "damaged" and ("; run brlua repair --repo %s"):format(from.repo.url)
    or problem.kind == "denied" and "; its record does not have the hashes to check it by" or ""
  table.insert(self.problems,
    errors.new(problem.kind, "backup %s is not sent: %s%s", backup.id, problem.message:gsub("; brlua repair .*", ""),
      advice))
  return false
end

---@param self brlua.Syncing
---@param chosen brlua.ListedBackup[] oldest first
local function send_backups(self, chosen)
  local from, to, counts, newest = self.from, self.to, self.counts, {}
  for _, backup in ipairs(to.backups) do
    if backup.state == "good" and backup.series then newest[backup.series] = newest[backup.series] or backup.time end
  end
  for _, backup in ipairs(chosen) do
    local id, is_older = backup.id, backup.time < (newest[backup.series or ""] or -math.huge)
    -- Prune keeps a series' newest backup. If that is gone too, something else removed them.
    local was_pruned = is_older and to.objects[side.finishing_run(backup)]
    if to.objects[id .. "/backupmeta"] then
      -- A hold arrives before the backup that placed it, which would let a prune remove the held one.
      sync_backup.send_holds(from, to, id)
    elseif was_pruned and not (backup.pinned or self.checked.id or self.checked.all) then
      counts.skipped_backups = counts.skipped_backups + 1
    elseif send_backup(self, backup) then
      counts.sent_backups = counts.sent_backups + 1
      if is_older then self.refills[backup.series] = true end
    end
    local pin = side.own_name(id, "pinned")
    if backup.pinned and to.objects[id .. "/backupmeta"] and not to.objects[pin] then
      to:ensure({ [pin] = pin_text(self) })
    end
  end
end

local RUNS_AT_ONCE = 1000

---@param self brlua.Syncing
---@param listed table<string, integer> the source's folder of runs, as it was before its backups were listed
local function send_runs(self, listed)
  local from, to, names, pruned_up_to = self.from, self.to, {}, ""
  for name in pairs(self.checked.all and {} or to.objects) do
    local id = prune_history.pruned_up_to(name)
    if id and id > pruned_up_to then pruned_up_to = id end
  end
  local finished = {}
  for _, backup in ipairs(from.backups) do finished[side.finishing_run(backup)] = backup end
  for _, file in ipairs(text.sorted_keys(listed)) do
    local id, backup = file:match("^(%d+T%d+Z%-%x+)%.jsonl$"), finished["runs/" .. file]
    local waits = backup and not to.objects[backup.id .. "/backupmeta"]
    local is_wanted = id and (id > pruned_up_to or backup)
    if is_wanted and not waits and not to.objects["runs/" .. file] then table.insert(names, "runs/" .. file) end
  end
  for first = 1, #names, RUNS_AT_ONCE do
    local records = from.handle:read(table.move(names, first, math.min(first + RUNS_AT_ONCE - 1, #names), 1, {}))
    for _, name in ipairs(text.sorted_keys(records)) do
      if not side.parse_record(records[name]) then
        self.warn(("%s is damaged, so it is not sent; run brlua repair --repo %s"):format(name, from.repo.url))
        records[name] = nil
      end
    end
    to:ensure(records)
  end
  -- A run that was killed just after its commit left no record of its own.
  for _, backup in ipairs(from.backups) do
    local name = side.finishing_run(backup)
    if to.objects[backup.id .. "/backupmeta"] and not to.objects[name] then
      local record = side.parse_record(from:get(side.own_name(backup.id, "record.jsonl")))
      if record then to:ensure({ [name] = side.as_record(json.encode(record.result)) }) end
    end
  end
end

---Tells of what the destination has, and a sync will not change.
---@param self brlua.Syncing
local function warn_of_destination(self)
  local from, to, damaged = self.from, self.to, {}
  for _, backup in ipairs(to.backups) do
    local original = from.by_id[backup.id]
    if (self.checked.series or backup.series) == backup.series then
      local was_unpinned = backup.pinned and not (original and original.pinned)
        and to:get(side.own_name(backup.id, "pinned")) == pin_text(self)
      if was_unpinned then
        self.warn(("backup %s is no longer pinned here, but a sync removes no pin; run brlua unpin --repo %s --id %s")
          :format(backup.id, to.repo.url, backup.id))
      end
      local is_bad = backup.state == "damaged" and not backup.damaged_files or backup.state == "unreadable"
      if is_bad then table.insert(damaged, backup.id) end
    end
  end
  if damaged[1] then
    self.warn(("backup %s%s is damaged in the destination; run brlua repair --repo %s --from %s"):format(damaged[1],
      damaged[2] and (", like %d more,"):format(#damaged - 1) or "", to.repo.url, from.repo.url))
  end
end

---@param self brlua.Syncing
---@param runs table<string, integer>
---@param chosen brlua.ListedBackup[]
local function send_all(self, runs, chosen)
  warn_of_destination(self)
  local followed = text.sorted_keys(windows.followed_series(chosen))
  for _, series in ipairs(followed) do divergence.note_foreign(self.from, self.to, series) end
  send_backups(self, chosen)
  for _, series in ipairs(followed) do
    local sent, problem = sync_changes.send(self.from, self.to, series, self.checked.all or self.refills[series])
    self.counts.sent_segments = self.counts.sent_segments + sent
    self.problems[#self.problems + 1] = problem
  end
  send_runs(self, runs)
end

---@param started brlua.Operation
---@param destination brlua.Repo
---@param checked table
---@return brlua.Side
local function open_destination(started, destination, checked)
  local handle, created
  if checked.dry_run and not checked.must_exist then
    handle = destination:connect_if_present()
    created = not handle
  else
    handle, created = succession.connect(destination, checked.must_exist)
  end
  if created then started.handle:set_json("new_repository", "true") end
  local to = side.new(destination, handle and started:own(handle), checked)
  -- The lock keeps a prune from taking the files of a backup that is not committed yet.
  if not checked.dry_run then to.handle:lock_shared() end
  return handle and to:survey() or to
end

---@param repo brlua.Repo
---@param given brlua.SyncOptions
---@return brlua.Result
function sync.run(repo, given)
  return operation.perform("sync", function(started)
    started:set_location("repo", repo.url)
    local checked = options.check("repo:sync", given, sync.schema, { "to" })
    local destination = repo:other(checked.to)
    started:set_location("destination", destination.url)
    started:add_trait(("%s %s %s"):format(checked.series, table.concat(checked.id or {}, " "), checked.dry_run))
    side.check_apart(repo, destination)
    checked.started, checked.dry_run = started, checked.dry_run or dry_run.active
    if checked.dry_run then started.handle:set_json("dry_run", "true") end
    if checked.series then started.handle:set_text("series", checked.series) end

    local from = side.new(repo, started:own(repo:connect()), checked)
    if not checked.dry_run then started:record_in(from.handle, "if allowed") end
    -- The runs are listed first, so that each successful backup among them is in the later listing too.
    local runs = from.handle:names("runs")
    local chosen = chosen_backups(from:survey(), checked)
    local to, said = open_destination(started, destination, checked), {}
    local self = {
      from = from, to = to, checked = checked, problems = {}, refills = {},
      counts = { sent_backups = #dry_run.backups_in(repo.url), skipped_backups = 0, sent_segments = 0 },
      warn = function(warning)
        if not said[warning] then started.handle:warn(warning) end
        said[warning] = true
      end,
    }
    local finished, failure = pcall(send_all, self, runs, chosen)
    for name, count in pairs(options.join(self.counts, { sent_bytes = to.written_bytes })) do
      started.handle:set_json(name, tostring(count))
    end
    for index = finished and 2 or 1, #self.problems do self.warn(self.problems[index].message) end
    if not finished or self.problems[1] then error(failure or self.problems[1], 0) end
  end)
end

---Sends only a series' new changes, which takes a few requests and makes no result. For a follower, between backups.
---@param repo brlua.Repo
---@param destination brlua.Repo that a whole sync has just been sent to
---@param series string
function sync.send_changes(repo, destination, series)
  local from <close> = repo:connect()
  local to <close> = destination:connect()
  local _, problem = sync_changes.send(side.new(repo, from, {}), side.new(destination, to, {}), series)
  if problem then error(problem) end
end

return sync
