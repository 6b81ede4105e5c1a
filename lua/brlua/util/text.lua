-- Bytes as text that is safe to print, and text as bytes.
local errors = require("brlua.util.errors")
local native = require("brlua.native")

local text = {}

text.hex = native.hex

---Each byte as \xNN. With a table, gsub makes no call into Lua for a byte, which counts when `scan` prints values.
local HEX_ESCAPES = {}
for byte = 0, 255 do HEX_ESCAPES[string.char(byte)] = ("\\x%02x"):format(byte) end

---@param bytes string
local function escape_all(bytes)
  return (bytes:gsub(".", HEX_ESCAPES))
end

---Escapes what a terminal would obey or could not show, and keeps other UTF-8 as it is.
---@param bytes string
---@return string
function text.printable(bytes)
  if not utf8.len(bytes) then return (bytes:gsub("[^ -~]", HEX_ESCAPES)) end
  return (bytes:gsub("[\0-\31\127]", HEX_ESCAPES):gsub("\194[\128-\159]", escape_all))
end

---Valid UTF-8: a stray byte becomes \xNN.
---@param bytes string
---@return string
function text.valid(bytes)
  local parts, at = {}, 1
  while true do
    local _, stray = utf8.len(bytes, at)
    table.insert(parts, bytes:sub(at, stray and stray - 1))
    if not stray then return table.concat(parts) end
    table.insert(parts, escape_all(bytes:sub(stray, stray)))
    at = stray + 1
  end
end

---Shortens UTF-8 to at most `limit` bytes, between characters, and ends it with "..." if it had to.
---@param content string
---@param limit integer
---@return string
function text.cut(content, limit)
  if #content <= limit then return content end
  local size = math.max(limit - 3, 0)
  for _ = 1, 3 do
    if size > 0 and content:byte(size + 1) & 0xc0 == 0x80 then size = size - 1 end
  end
  return content:sub(1, size) .. ("."):rep(math.min(limit, 3))
end

---Quotes bytes for a message. Secrets are masked first, since one that is cut or escaped would no longer be found.
---@param bytes string
---@return string
function text.quote(bytes)
  return '"' .. text.printable(text.cut(native.mask(bytes), 123)) .. '"'
end

---Without the white space around it.
---@param content string
---@return string
function text.trim(content)
  return content:match("^.*%S", content:find("%S") or #content + 1) or ""
end

---@alias brlua.KeyFormat "raw"|"escaped"|"hex"

---Writes bytes as one printable line. Different bytes always give different lines.
---@param bytes string
---@param format brlua.KeyFormat
---@return string
function text.encode(bytes, format)
  if format == "hex" then return native.hex(bytes) end
  if not bytes:find("[^ -[%]^-~]") then return bytes end
  bytes = bytes:gsub("\\", "\\\\")
  return format == "raw" and text.printable(bytes) or (bytes:gsub("[^ -~]", HEX_ESCAPES))
end

local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }

---@param escaped string
local function unescape(escaped)
  local parts, at = {}, 1
  while true do
    local backslash = escaped:find("\\", at, true)
    table.insert(parts, escaped:sub(at, backslash and backslash - 1))
    if not backslash then return table.concat(parts) end
    local hex, octal = escaped:match("^x(%x%x)", backslash + 1), escaped:match("^[0-3][0-7][0-7]", backslash + 1)
    local letter = escaped:sub(backslash + 1, backslash + 1)
    local byte = (hex or octal) and string.char(hex and tonumber(hex, 16) or tonumber(octal, 8))
    byte = byte or ESCAPES[letter] or letter:match("[\\'\"]")
    if not byte then errors.raise("argument", "%s has a bad escape; write a byte as \\xHH", text.quote(escaped)) end
    table.insert(parts, byte)
    at = backslash + ((hex or octal) and 4 or 2)
  end
end

---@param written string
---@param format brlua.KeyFormat
---@return string
function text.decode(written, format)
  if format == "raw" then return written end
  if format == "escaped" then return unescape(written) end
  if #written % 2 == 1 or written:find("%X") then
    errors.raise("argument", "%s is not hex: it needs two digits for each byte", text.quote(written))
  end
  return (written:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end))
end

---@param a string
---@param b string
local function edit_distance(a, b)
  local previous = {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local current = { [0] = i }
    for j = 1, #b do
      local change = previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
      current[j] = math.min(previous[j] + 1, current[j - 1] + 1, change)
    end
    previous = current
  end
  return previous[#b]
end

---The end of a message about an unknown name: the nearest known one, or else all of them.
---@param name string
---@param known string[]
---@return string
function text.suggest(name, known)
  local nearest, least = nil, math.min(3, #name - 1) + 1
  for _, candidate in ipairs(#name < 100 and known or {}) do
    local distance = edit_distance(name:lower(), candidate:lower())
    if distance < least and distance * 2 <= #candidate then nearest, least = candidate, distance end
  end
  if nearest then return ("did you mean %s?"):format(text.quote(nearest)) end
  if #known == 0 then return "there are none" end
  local listed = table.concat(known, ", ", 1, math.min(#known, 24)) .. (#known > 24 and ", ..." or "")
  return "choose from " .. text.printable(listed)
end

---@param map table<string, any>
---@return string[]
function text.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do table.insert(keys, key) end
  table.sort(keys)
  return keys
end

---The path of a canonical URL that has no host.
---@param url string
---@return string
function text.path_of(url)
  return (url:gsub("^%a+://", ""):gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

return text
