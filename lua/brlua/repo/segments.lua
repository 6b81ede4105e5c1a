-- A series' stored segments of changes, as one listing showed them. Headers are read only where a search needs them.
local errors = require("brlua.util.errors")
local native = require("brlua.native")
local text = require("brlua.util.text")

---@class brlua.ListedSegment
---@field first integer its serial numbers
---@field last integer
---@field size integer
---@field modified integer by the storage's clock
---@field redundant boolean a merged segment holds all that it does

---docs/storage-format.md explains the members. Times are in Unix milliseconds.
---@class brlua.SegmentHeader
---@field first integer
---@field stretch string
---@field stretch_first integer
---@field from_position integer
---@field to_position integer
---@field from_time integer
---@field to_time integer
---@field writer string
---@field end string
---@field end_time integer

---Consecutive segments of one stretch.
---@class brlua.SegmentRun
---@field low integer the index of its first segment
---@field high integer and of its last
---@field first brlua.SegmentHeader
---@field last brlua.SegmentHeader

---@class brlua.Segments
---@field [integer] brlua.ListedSegment in order, without the redundant ones
---@field redundant brlua.ListedSegment[]
---@field tag string
---@field handle brlua.native.Segments
---@field package headers table<integer, brlua.SegmentHeader|false>
---@field damage? brlua.Error of the first header that could not be read
local Segments = {}
Segments.__index = Segments

local segments = {}

---Names a series' folder. The recipe is part of the stored format.
---@param series string
---@return string
function segments.tag(series)
  return text.hex(native.sha256(series)):sub(1, 16)
end

---@param listed brlua.ListedSegment[]
---@param serial integer
---@return integer? index of the segment that holds that number
function segments.index_of(listed, serial)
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

local LISTINGS = 5

---Calls `work` with the series' segments. If a follower merges one away meanwhile, it starts again.
---@generic T
---@param access brlua.Access of the repository
---@param series string
---@param work fun(listed: brlua.Segments): T?
---@return T
function segments.with(access, series, work)
  local tag = segments.tag(series)
  local handle <close> = native.open_segments(access, tag)
  for try = 1, LISTINGS do
    local listed = setmetatable({ tag = tag, handle = handle, headers = {}, redundant = {} }, Segments)
    for _, segment in ipairs(handle:list()) do
      table.insert(segment.redundant and listed.redundant or listed, segment)
    end
    local done, outcome = pcall(work, listed)
    if done then return outcome end
    local err = errors.from(outcome)
    if try == LISTINGS or not (err.kind == "not_found" and err.message:find(".seg", 1, true)) then error(err) end
  end
  error("unreachable")
end

---@param index integer
---@return brlua.SegmentHeader? header nil if it is damaged
function Segments:header(index)
  if self.headers[index] == nil then
    local read, header = pcall(self.handle.header, self.handle, self[index])
    if not read and errors.from(header).kind ~= "damaged" then error(header, 0) end
    self.headers[index], self.damage = read and header, self.damage or not read and errors.from(header) or nil
  end
  return self.headers[index] or nil
end

---Bisects a run for the first segment that `reaches` accepts, or else its last. It passes over damaged headers.
---@param run brlua.SegmentRun
---@param reaches fun(header: brlua.SegmentHeader): boolean false for all segments before one for which it is true
---@return integer index
function Segments:find(run, reaches)
  local low, high, found = run.low, run.high - 1, run.high
  while low <= high do
    local middle = (low + high) // 2
    local probe = middle
    while probe <= high and not self:header(probe) do probe = probe + 1 end
    local header = probe <= high and self:header(probe)
    if header and not reaches(header) then
      low = probe + 1
    else
      high, found = middle - 1, header and probe or found
    end
  end
  return found
end

---Every header names the serial number at which its stretch began, so a run costs two reads however long it is.
---@return brlua.SegmentRun[] runs oldest first
function Segments:runs()
  local runs, high = {}, #self
  while high > 0 do
    local last, low = self:header(high), high
    if last then
      while low > 1 and self[low].first > last.stretch_first and self[low - 1].last + 1 >= self[low].first do
        low = low - 1
      end
      while not self:header(low) do low = low + 1 end
      table.insert(runs, 1, { low = low, high = high, first = self:header(low), last = last })
    end
    high = low - 1
  end
  return runs
end

return segments
