-- Keeps a second follower from taking over a series that is already followed. This only spares the first follower:
-- should both start, the engine still lets only one write (engine/job/follow/shipper.h).
local errors = require("brlua.util.errors")
local native = require("brlua.native")
local time = require("brlua.tools.time")

local writer = {}

---A follower stores a segment every minute. One on another host counts as dead after this long without one.
local SILENT_SECONDS = 150

---@param pid string
---@return string? name "HOST PID START", where the start time tells it from a later process with that id
local function name_of(pid)
  local file <close> = io.open(("/proc/%s/stat"):format(pid))
  local number, state, rest = (file and file:read("a") or ""):match("^(%d+) .*%) (%a) (.*)$")
  if not number or state == "Z" then return nil end
  return ("%s %s %s"):format(native.host, number, rest:match(("%S+ "):rep(18) .. "(%d+)"))
end

---This process, as a segment names it.
---@return string
function writer.name()
  return name_of("self") or native.host .. " 0 0"
end

---Raises if the writer of a series' last segment seems to be at work.
---@param listed brlua.Segments
---@param series string
function writer.check_vacant(listed, series)
  local header = listed[1] and listed:header(#listed)
  if not header or header.writer == writer.name() then return end
  local host, pid = header.writer:match("^(.*) (%d+) %d+$")
  if host == native.host then
    if name_of(pid) ~= header.writer then return end
    errors.raise("locked", "the series %s already has a follower, process %s on this host; stop that one first",
      series, pid)
  end
  local left = listed[#listed].modified + SILENT_SECONDS - time.now()
  if header["end"] ~= "stopped" and left > 0 then
    errors.raise("locked", "the series %s already has a follower, on the host %q; stop that one first. If it has died, "
      .. "its claim ends in %d s", series, host or "", math.ceil(math.min(left, SILENT_SECONDS)))
  end
end

---Raises if the series' newest segment is another follower's. That this process could store a segment does not prove it
---the only writer: the other follower may have used that segment's name, and freed it by merging segments.
---@param listed brlua.Segments as they are after this process has stored a segment
---@param series string
function writer.check_alone(listed, series)
  local header = listed:header(#listed)
  if header and header.writer ~= writer.name() then
    errors.raise("locked", "another follower has taken over the series %s", series)
  end
end

return writer
