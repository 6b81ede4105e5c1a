-- Sends a series' segments of changes to another repository.
--
-- They go one at a time, in order. So the destination's last segment, which its prune never removes, tells how far
-- earlier syncs came, and a hole before it is one that its prune made. The exception is a segment that was damaged in
-- the source: a note in its place asks later syncs to try again.
local errors = require("brlua.util.errors")
local prune_history = require("brlua.repo.prune_history")
local segments = require("brlua.repo.segments")
local side = require("brlua.repo.side")

local sync_changes = {}

---@param listed brlua.Segments
---@param segment brlua.ListedSegment
---@return string name from the repository's root
function sync_changes.name_of(listed, segment)
  local span = segment.first == segment.last and "" or ("-%012d"):format(segment.last)
  return ("changes/%s/%012d%s.seg"):format(listed.tag, segment.first, span)
end

---The copy of a listed segment.
---@param from brlua.Side
---@param listed brlua.Segments
---@param segment brlua.ListedSegment
---@return brlua.ObjectCopy
function sync_changes.copy_of(from, listed, segment)
  local name = sync_changes.name_of(listed, segment)
  return { name = name, size = segment.size, first = segment.first, last = segment.last, from = from.handle }
end

---@param listed brlua.ListedSegment[]
---@param serial integer
---@return integer? index of the segment that holds that number
local function index_of(listed, serial)
  local low, high = 1, #listed
  while low <= high do
    local middle = (low + high) // 2
    if listed[middle].last < serial then
      low = middle + 1
    elseif listed[middle].first > serial then
      high = middle - 1
    else
      return middle
    end
  end
end

---Whether the listed segments hold every number of another.
---@param listed brlua.ListedSegment[] in order
---@param segment brlua.ListedSegment
---@return boolean
function sync_changes.covers(listed, segment)
  local serial = segment.first
  while serial <= segment.last do
    local index = index_of(listed, serial)
    if not index then return false end
    serial = listed[index].last + 1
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
function sync_changes.have_diverged(from, listed, to, had, series)
  if not (listed[1] and had[1]) then return false end
  local serial = math.min(listed[#listed].last, had[#had].last)
  local ours, theirs = index_of(listed, serial), index_of(had, serial)
  local one, other = ours and listed:header(ours), theirs and had:header(theirs)
  if one and other then return one.stretch ~= other.stretch or one.writer ~= other.writer end
  -- A prune has left nothing to compare. One history remains if either side knows the other's newest followed backup.
  -- Only the side that is ahead can have made that backup and since removed its record.
  local function is_known(holder, knower, is_ahead)
    for _, backup in ipairs(holder.backups) do
      if backup.stretch and backup.series == series then
        return knower.by_id[backup.id] or knower.objects[side.finishing_run(backup)]
          or is_ahead and prune_history.has_forgotten(knower, backup)
      end
    end
    return true
  end
  local lead = listed[#listed].last - had[#had].last
  return not (is_known(to, from, lead > 0) or lead < 0 and is_known(from, to, true))
end

---@param to brlua.Side
---@param tag string
---@return { first: integer, last: integer, name: string }[]
local function notes_of_unsent(to, tag)
  local notes = {}
  for file, size in pairs(to.handle and to.handle:names("changes", tag) or {}) do
    local first, last = file:match("^(%d+)%-(%d+)%.unsent$")
    if first then
      local name = ("changes/%s/%s"):format(tag, file)
      to.objects[name] = { size = size }
      table.insert(notes, { first = tonumber(first), last = tonumber(last), name = name })
    end
  end
  return notes
end

---@param from brlua.Side
---@param to brlua.Side
---@param series string
---@param fills_holes? boolean also send what the destination has pruned
---@return integer sent how many segments
---@return brlua.Error? problem of the source, for which some were not sent
function sync_changes.send(from, to, series, fills_holes)
  local sent, done, problem = 0, 0, nil
  local notes = notes_of_unsent(to, segments.tag(series))

  ---@param listed brlua.Segments
  ---@param segment brlua.ListedSegment
  local function send_one(listed, segment)
    local copy = sync_changes.copy_of(from, listed, segment)
    to:write({ copy })
    -- A follower has merged it, or a prune has removed it. This error makes `segments.with` list them again.
    if copy.finding == "missing" then errors.raise("not_found", "%s", copy.problem) end
    if copy.finding then
      problem = problem or errors.new(copy.finding == "damaged" and "damaged" or "io", "%s", copy.problem)
      local name = ("changes/%s/%012d-%012d.unsent"):format(listed.tag, segment.first, segment.last)
      return to:ensure({ [name] = "a sync could not read these changes, and will try again\n" })
    end
    sent = sent + 1
    for _, note in ipairs(notes) do
      if note.first >= segment.first and note.last <= segment.last then to:discard(note.name) end
    end
  end

  segments.with(to.repo:access(), series, function(had)
    segments.with(from.repo:access(), series, function(listed)
      if sync_changes.have_diverged(from, listed, to, had, series) then
        problem = errors.new("refused", "the changes of the series %s are not sent, since another follower has written "
          .. "its own into %s; sync to a new repository, or follow with another --series", series, to.repo.url)
        return
      end
      for _, segment in ipairs(listed) do
        local is_wanted = fills_holes or not had[1] or segment.last > had[#had].last
        for _, note in ipairs(notes) do
          is_wanted = is_wanted or note.first <= segment.last and segment.first <= note.last
        end
        if is_wanted and segment.last > done and not sync_changes.covers(had, segment) then
          send_one(listed, segment)
          done = segment.last
        end
      end
    end)
  end)
  return sent, problem
end

return sync_changes
