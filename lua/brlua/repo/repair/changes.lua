-- Checks a series' segments of changes, and takes the damaged and missing ones from the other repository.
local divergence = require("brlua.repo.sync.divergence")
local errors = require("brlua.util.errors")
local segments = require("brlua.repo.segments")
local sync_changes = require("brlua.repo.sync.changes")
local windows = require("brlua.repo.windows")

local repair_changes = {}

---@param self brlua.Repairing
---@param listed brlua.Segments
---@return brlua.ListedSegment[] sound
---@return brlua.ObjectCopy[] failed checks
local function check(self, listed)
  local checks, sound, failed = {}, {}, {}
  for index, segment in ipairs(listed) do
    checks[index] = sync_changes.copy_of(self.side, listed, segment)
    checks[index].only_check = true
  end
  self.side:run(checks)
  for index, one in ipairs(checks) do
    -- A follower has merged it meanwhile. This error makes `segments.with` list them again.
    if one.finding == "missing" then errors.raise("not_found", "%s", one.problem) end
    local is_sound = not one.finding or one.finding == "archived"
    table.insert(is_sound and sound or failed, is_sound and listed[index] or one)
    if not one.finding then self.settle(one.name) end
  end
  return sound, failed
end

---Whether the segment continues a backup of the repository that is being repaired. Others were pruned there.
---@param self brlua.Repairing
---@param header? brlua.SegmentHeader
---@return boolean
local function continues_a_backup(self, header)
  for _, backup in ipairs(header and self.side.backups or {}) do
    local base = header and backup.stretch == header.stretch and windows.base(backup)
    if header and base and (header.to_position > base.position or header.to_time >= base.time) then return true end
  end
  return false
end

---@param self brlua.Repairing
---@param theirs brlua.Segments
---@param sound brlua.ListedSegment[] gains those that are taken
---@param failed brlua.ObjectCopy[]
---@param note fun(name: string, finding: string, from?: string)
local function take(self, theirs, sound, failed, note)
  local other, had = self.sides[2], table.move(sound, 1, #sound, 1, {})
  for index, segment in ipairs(theirs) do
    local replaces = false
    for _, one in ipairs(failed) do replaces = replaces or one.first <= segment.last and segment.first <= one.last end
    if not sync_changes.covers(had, segment) and (replaces or continues_a_backup(self, theirs:header(index))) then
      local copy = sync_changes.copy_of(other, theirs, segment)
      copy.only_check = self.side.dry_run
      self.side:write({ copy })
      if not copy.finding then table.insert(sound, segment) end
      if not copy.finding and not replaces then note(copy.name, "missing", other.repo.url) end
    end
  end
end

---The segments that none of the others holds, in order.
---@param all brlua.ListedSegment[]
---@return brlua.ListedSegment[]
local function widest(all)
  table.sort(all, function(a, b) return a.first < b.first or a.first == b.first and a.last > b.last end)
  local kept = {}
  for _, segment in ipairs(all) do
    if not kept[1] or segment.last > kept[#kept].last then table.insert(kept, segment) end
  end
  return kept
end

---@param self brlua.Repairing
---@param series string
---@param note fun(name: string, finding: string, from?: string) takes what was repaired, or without `from` is lost
function repair_changes.run(self, series, note)
  local here, other = self.side, self.sides[2]
  segments.with(here.repo:access(), series, function(listed)
    local sound, failed = check(self, listed)
    for _, one in ipairs(failed) do here.objects[one.name] = { size = one.size } end
    if other then
      segments.with(other.repo:access(), series, function(theirs)
        if not divergence.exists(other, theirs, here, listed, series) then
          return take(self, theirs, sound, failed, note)
        end
        self.warn(("%s has other changes for the series %s, so none were taken from it"):format(other.repo.url, series))
      end)
    end
    local is_sound = {}
    for _, segment in ipairs(sound) do is_sound[sync_changes.name_of(listed, segment)] = true end
    sound = widest(sound)
    for _, one in ipairs(failed) do
      local is_mended = sync_changes.covers(sound, one --[[@as brlua.ListedSegment]])
      -- Readers take the widest segment, so a merged one would hide the parts that now stand in for it.
      if is_mended and not is_sound[one.name] then here:discard(one.name) end
      note(one.name, one.finding, is_mended and other.repo.url or nil)
    end
    self.checked_objects = self.checked_objects + #listed
  end)
end

return repair_changes
