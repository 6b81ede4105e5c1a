-- Sends a series' segments of changes to another repository.
--
-- They go one at a time, in order. So the destination's last segment, which its prune never removes, tells how far
-- earlier syncs came, and a hole before it is one that its prune made. The exception is a segment that was damaged in
-- the source: a note in its place asks later syncs to try again.
local divergence = require("brlua.repo.sync.divergence")
local errors = require("brlua.util.errors")
local segments = require("brlua.repo.segments")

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

---Whether the listed segments hold every number of another.
---@param listed brlua.ListedSegment[] in order
---@param segment brlua.ListedSegment
---@return boolean
function sync_changes.covers(listed, segment)
  local serial = segment.first
  while serial <= segment.last do
    local index = segments.index_of(listed, serial)
    if not index then return false end
    serial = listed[index].last + 1
  end
  return true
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
      if divergence.exists(from, listed, to, had, series) then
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
