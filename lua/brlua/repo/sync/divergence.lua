-- Tells whether two repositories hold one history of a series' changes, or those of two followers.
--
-- Segments decide where they can. After a prune, a backup stands in for them: the side that is ahead must know the
-- backup that the other side's last segment continues. A sync that refuses changes still sends backups, which prove
-- nothing about the history where they arrive, so it first leaves a note there for each.
local prune_history = require("brlua.repo.prune_history")
local segments = require("brlua.repo.segments")
local side = require("brlua.repo.side")
local windows = require("brlua.repo.windows")

---What one repository has of a series.
---@class brlua.FollowedHistory
---@field side brlua.Side
---@field listed brlua.Segments
---@field foreign table<string, true> the ids of the backups that came without their changes
---@field backups brlua.ListedBackup[] its other followed backups, newest first

local divergence = {}

---@param series string
---@param id string of a backup
---@return string
local function note_name(series, id)
  return ("changes/%s/%s.foreign"):format(segments.tag(series), id)
end

---@param holder brlua.Side
---@param listed brlua.Segments
---@param series string
---@return brlua.FollowedHistory
local function history_of(holder, listed, series)
  -- Between its backups, a follower sends changes without listing either side.
  if not holder.backups[1] then holder = side.new(holder.repo, holder.handle, {}):survey() end
  local foreign, backups = {}, {}
  for file in pairs(holder.handle:names("changes", listed.tag)) do
    local id = file:match("^(.+)%.foreign$")
    if id then foreign[id] = true end
  end
  for _, backup in ipairs(holder.backups) do
    if backup.stretch and backup.series == series and not foreign[backup.id] then table.insert(backups, backup) end
  end
  return { side = holder, listed = listed, foreign = foreign, backups = backups }
end

---@param holder brlua.Side
---@param backup brlua.ListedBackup
---@return boolean
local function knows(holder, backup)
  return holder.by_id[backup.id] ~= nil or holder.objects[side.finishing_run(backup)] ~= nil
end

---The newest backup of the last segment's stretch, or else the newest before that segment's end.
---@param history brlua.FollowedHistory
---@return brlua.ListedBackup?
local function last_base(history)
  local last, earlier = history.listed:header(#history.listed), nil
  for _, backup in ipairs(history.backups) do
    if not last or backup.stretch == last.stretch then return backup end
    local base = windows.base(backup)
    earlier = earlier or base and base.time <= last.to_time and backup or nil
  end
  return earlier
end

---Whether the backup was made in that repository, whose prune has since removed its record. The follower's own record
---says where it writes, so the URL by which this run reaches the repository need not be the same.
---@param history brlua.FollowedHistory
---@param backup brlua.ListedBackup
---@return boolean
local function has_forgotten(history, backup)
  local own = last_base(history)
  return prune_history.has_forgotten(history.side, backup, history.side.repo.url)
    or own ~= nil and own.repo ~= nil and prune_history.has_forgotten(history.side, backup, own.repo)
end

---Whether the last segment of `behind` belongs to the history of `ahead`, which has no copy of it to compare.
---@param ahead brlua.FollowedHistory
---@param behind brlua.FollowedHistory
---@return boolean
local function continues(ahead, behind)
  local serial, last = behind.listed[#behind.listed].last, behind.listed:header(#behind.listed)
  for index, segment in ipairs(last and ahead.listed or {}) do
    local later = segment.last > serial and ahead.listed:header(index)
    if last and later then
      if later.stretch_first <= serial and later.stretch ~= last.stretch then return false end
      if later.stretch == last.stretch and later.writer == last.writer then return true end
      break
    end
  end
  local base = last_base(behind)
  if base then
    return not ahead.foreign[base.id] and (knows(ahead.side, base) or has_forgotten(ahead, base))
  end
  -- Its own backups are pruned, so only an earlier refusal can tell.
  for _, backup in ipairs(ahead.backups) do
    if behind.foreign[backup.id] then return false end
  end
  return true
end

---Whether followers have written different changes under the same numbers into the two repositories.
---@param from brlua.Side
---@param listed brlua.Segments of `from`
---@param to brlua.Side
---@param had brlua.Segments of `to`
---@param series string
---@return boolean
function divergence.exists(from, listed, to, had, series)
  if not (listed[1] and had[1]) then return false end
  local serial = math.min(listed[#listed].last, had[#had].last)
  local ours, theirs = segments.index_of(listed, serial), segments.index_of(had, serial)
  local one, other = ours and listed:header(ours), theirs and had:header(theirs)
  if one and other then return one.stretch ~= other.stretch or one.writer ~= other.writer end
  local source, destination = history_of(from, listed, series), history_of(to, had, series)
  if had[#had].last > serial then return not continues(destination, source) end
  return not continues(source, destination)
end

---Call it before backups are sent. If the histories differ, it notes the backups that are new to the destination as
---foreign. If they are one, it withdraws such notes.
---@param from brlua.Side
---@param to brlua.Side
---@param series string
function divergence.note_foreign(from, to, series)
  if not to.handle then return end
  segments.with(to.repo:access(), series, function(had)
    if not had[1] then return end
    segments.with(from.repo:access(), series, function(listed)
      local differs, notes = divergence.exists(from, listed, to, had, series), {}
      local foreign = history_of(to, had, series).foreign
      if not (listed[1] and (differs or next(foreign))) then return end
      for _, backup in ipairs(history_of(from, listed, series).backups) do
        local name = note_name(series, backup.id)
        if differs and not foreign[backup.id] and not knows(to, backup) then
          notes[name] = "a sync brought this backup, and refused the changes of its follower\n"
        elseif not differs and foreign[backup.id] then
          to.objects[name] = { size = 0 }
          to:discard(name)
        end
      end
      to:ensure(notes)
    end)
  end)
end

return divergence
