-- A column's value as TiDB encodes it in a key.
local columns = require("brlua.api.tables.columns")
local sort_keys = require("brlua.api.tables.sort_keys")

local key_parts = {}

local BYTES, SIGNED, UNSIGNED, REAL, DECIMAL, DURATION = "\1", "\3", "\4", "\5", "\6", "\7"

---Eight bytes that sort as the signed numbers do.
---@param number integer
---@return string
function key_parts.ordered(number)
  return string.pack(">i8", number ~ math.mininteger)
end

---The bits of a number of either sign. One that is too large wraps, and then fails the comparison with the row.
---@param digits string
---@return integer
function key_parts.bits_of(digits)
  local bits = 0
  for digit in digits:gmatch("%d") do bits = bits * 10 + tonumber(digit) end
  return digits:find("^%-") and -bits or bits
end

local ordered, bits_of = key_parts.ordered, key_parts.bits_of

local function signed(value) return SIGNED .. ordered(bits_of(value)) end
local function unsigned(bits) return UNSIGNED .. string.pack(">i8", bits) end

---@param bytes string
---@param is_whole boolean if not, the result is only what the encodings of all longer strings start with
local function memcomparable(bytes, is_whole)
  local groups = { BYTES }
  for at = 1, #bytes + 1, 8 do
    local group = bytes:sub(at, at + 7)
    table.insert(groups, (is_whole or #group == 8) and string.pack("c8B", group, 247 + #group) or group)
  end
  return table.concat(groups), is_whole
end

local function real(number)
  local bits = string.unpack(">i8", string.pack(">d", number))
  return REAL .. string.pack(">i8", number >= 0 and bits | math.mininteger or ~bits)
end

---Groups of nine digits, counted outwards from the point, each in as few bytes as its digits need.
local function decimal(value, column)
  local sign, whole, fraction = value:match("^(%-?)0*(%d*)%.?(%d*)$")
  local width, packed = column.type.Flen - column.scale, ""
  whole = (("0"):rep(width) .. whole):sub(#whole + 1)
  local function add(digits)
    for group in digits:gmatch("%d" .. ("%d?"):rep(8)) do
      packed = packed .. string.pack(">I" .. (#group == 9 and 4 or (#group + 1) // 2), bits_of(group))
    end
  end
  add(whole:sub(1, width % 9))
  add(whole:sub(width % 9 + 1))
  add(fraction)
  packed = packed:gsub("().", function(at)
    return string.char(packed:byte(at) ~ (sign == "-" and 0xff or 0) ~ (at == 1 and 0x80 or 0))
  end)
  return DECIMAL .. string.char(column.type.Flen, column.scale) .. packed
end

---@param value string
local function microseconds(value)
  return bits_of(((value:match("%.(%d+)") or "") .. "000000"):sub(1, 6))
end

local function moment(value)
  local year, month, day, hour, minute, second = value:match("^(%d+)%-(%d+)%-(%d+) ?(%d*):?(%d*):?(%d*)")
  return unsigned(bits_of(year) * 13 + bits_of(month) << 46 | bits_of(day) << 41 | bits_of(hour) << 36
    | bits_of(minute) << 30 | bits_of(second) << 24 | microseconds(value))
end

local function duration(value)
  local sign, hours, minutes, seconds = value:match("^(%-?)(%d+):(%d+):(%d+)")
  local length = ((bits_of(hours) * 60 + bits_of(minutes)) * 60 + bits_of(seconds)) * 1000000 + microseconds(value)
  return DURATION .. ordered(length * (sign == "-" and -1000 or 1000))
end

---An empty member has the same text as no member, so its number is not known.
local function members(value, column)
  local named, bits = "," .. value .. ",", 0
  for place, member in ipairs(column.members) do
    if member == "" and (value == "" or column.kind == "set") then return nil end
    if column.kind == "enum" and member == value then return unsigned(place) end
    if column.kind == "set" and named:find("," .. member .. ",", 1, true) then bits = bits | 1 << place - 1 end
  end
  return unsigned(bits)
end

---@type table<string, fun(value: string, column: brlua.Column): string?>
local ENCODERS = {
  signed = signed, year = signed, decimal = decimal, date = moment, datetime = moment, time = duration,
  enum = members, set = members,
  unsigned = function(value) return unsigned(bits_of(value)) end,
  bit = function(value) return UNSIGNED .. ("\0"):rep(8 - #value) .. value end,
  double = function(value) return real(tonumber(value)) end,
  -- With an exponent, a FLOAT's text is rounded.
  float = function(value)
    return not value:find("[eE]") and real((string.unpack("f", string.pack("f", value)))) or nil
  end,
}

---@param column brlua.Column
---@param value string
---@return string? prefix nil if the characters cannot be counted
local function indexed_prefix(column, value)
  local length = column.key_length
  if not length then return value end
  if column.kind == "bytes" or column.type.Charset == "ascii" then return value:sub(1, length) end
  local count = utf8.len(value)
  return count and (count <= length and value or value:sub(1, utf8.offset(value, length + 1) - 1))
end

---@param column brlua.Column
---@param value string as the decoder spells it
---@param new_collations boolean false also where a backup does not say
---@return string encoded
---@return boolean is_whole if not, brlua can compute only this much of the start
function key_parts.encode(column, value, new_collations)
  if column.kind ~= "text" and column.kind ~= "bytes" then
    local encoded = ENCODERS[column.kind] and ENCODERS[column.kind](value, column)
    return encoded or "", encoded ~= nil
  end
  local prefix, collation = indexed_prefix(column, value), column.type.Collate
  if not prefix then return "", false end
  if column.kind == "bytes" then return memcomparable(prefix, true) end
  if new_collations then return memcomparable(sort_keys.of(prefix, collation)) end
  if not columns.PLAIN_COLLATIONS[collation] then return "", false end
  return memcomparable((prefix:gsub(" +$", "")), not prefix:find(" $"))
end

return key_parts
