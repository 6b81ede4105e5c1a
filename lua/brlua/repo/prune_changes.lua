-- Which segments of changes a prune removes: those that no kept window needs.
local native = require("brlua.native")
local retention = require("brlua.repo.retention")
local segments = require("brlua.repo.segments")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")
local windows = require("brlua.repo.windows")

local prune_changes = {}

---A follower that has stored nothing for this long is taken to be gone.
local SILENT_SECONDS = 3600

---@param access brlua.Access
---@param backup brlua.ListedBackup
---@return boolean
local function is_being_continued(access, backup)
  local span = segments.with(access, backup.series or "", function(listed)
    return table.remove(windows.spans(listed, { backup }))
  end)
  return span ~= nil and not span.gap and time.now() - span.to / 1000 < SILENT_SECONDS
end

---Changes `decisions` to keep the backups from which changes are replayed: the last one before `keep_within` begins, so
---that the window reaches back that far, and a running follower's last, even if newer backups are in the series.
---@param access brlua.Access
---@param backups brlua.ListedBackup[] newest first
---@param decisions brlua.Decision[] one for each backup
function prune_changes.keep_window_starts(access, backups, decisions)
  local needs_start = {}
  for index, backup in ipairs(backups) do
    local decision, series = decisions[index], backup.series or ""
    if backup.state == "good" and backup.stretch then
      local is_within = retention.is_within(decision)
      local is_followed = needs_start[series] == nil and retention.changes_kept_by(decision) ~= "all"
        and is_being_continued(access, backup)
      if is_followed or needs_start[series] and not is_within then
        decision.reasons = decision.keep and decision.reasons or {}
        decision.keep = true
        table.insert(decision.reasons, "starts the window of changes")
      end
      needs_start[series] = is_within
    end
  end
end

---@param listed brlua.Segments
---@param backups brlua.ListedBackup[] of the series, newest first
---@param decision_of table<string, brlua.Decision>
---@return brlua.ListedSegment[] oldest first
local function unneeded(listed, backups, decision_of)
  local runs, kept = listed:runs(), {}
  local function keep(low, high)
    for index = low, high do kept[index] = true end
  end
  -- The last segment holds the series' serial number, and a stretch that is still open may be waiting for its backup.
  local last_run, next_start = runs[#runs], #listed
  local awaits_backup = last_run and last_run.last["end"] == ""
  keep(#listed, #listed)
  for _, backup in ipairs(backups) do
    local base, extent = windows.base(backup), retention.changes_kept_by(decision_of[backup.id])
    local start = base and windows.first_needed(listed, runs, base)
    if start and extent ~= "none" then keep(start, extent == "all" and #listed or next_start) end
    if start and backup.stretch == last_run.last.stretch then awaits_backup = false end
    next_start = start or next_start
  end
  if awaits_backup then keep(last_run.low, #listed) end
  -- A search passes over a damaged header, so that segment may be the true start of what is kept.
  for index = #listed - 1, 1, -1 do
    if kept[index + 1] and not kept[index] and not listed:header(index) then kept[index] = true end
  end

  local removed = {}
  for index, segment in ipairs(listed) do
    if not kept[index] then table.insert(removed, segment) end
  end
  return table.move(listed.redundant, 1, #listed.redundant, #removed + 1, removed)
end

---Removes them once their backups are gone, and adds them to the result.
---@param started brlua.Operation
---@param handle brlua.native.Repository locked, unless it is a dry run
---@param access brlua.Access
---@param backups brlua.ListedBackup[] of every series, as they were before the prune, newest first
---@param decisions brlua.Decision[]
---@param dry_run? boolean
function prune_changes.run(started, handle, access, backups, decisions, dry_run)
  local decision_of, decided, count, bytes = {}, {}, 0, 0
  for _, decision in ipairs(decisions) do decision_of[decision.id] = decision end
  for _, backup in ipairs(backups) do decided[#decided + 1] = decision_of[backup.id] and backup or nil end
  local followed = windows.followed_series(decided)
  if not next(followed) then return end
  for _, backup in ipairs(backups) do
    if backup.state == "unreadable" then
      return started.handle:warn(("no changes were removed, since it is unknown which ones backup %s needs")
        :format(backup.id))
    end
  end
  for _, series in ipairs(text.sorted_keys(followed)) do
    local removed = segments.with(access, series, function(listed)
      return unneeded(listed, followed[series], decision_of)
    end)
    if not dry_run then native.prune_changes(handle, segments.tag(series), removed) end
    for _, segment in ipairs(removed) do count, bytes = count + 1, bytes + segment.size end
  end
  local so_far = started:result()
  started.handle:set_json("removed_segments", tostring(count))
  started.handle:set_json("removed_files", tostring(so_far.removed_files + count))
  started.handle:set_json("removed_bytes", tostring(so_far.removed_bytes + bytes))
end

return prune_changes
