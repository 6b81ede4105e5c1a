-- Describes a table's columns to the engine's decoder.
local catalog = require("brlua.api.tables.catalog")
local native = require("brlua.native")

---@class brlua.Column as engine/format/tidb/datum.h explains it
---@field name string
---@field id integer
---@field kind? string nil for a type that brlua does not know
---@field scale integer
---@field members string[]
---@field is_handle? boolean
---@field key_part? integer
---@field key_length? integer of the prefix, if the primary key has only that
---@field refusal? string
---@field fallback? string
---@field type table TiDB's description
---@field is_generated boolean
---@field is_virtual boolean

local columns = {}

columns.FLAGS = {
  not_null = 1, primary = 2, unsigned = 32, zerofill = 64, auto_increment = 512, no_default = 4096, on_update = 8192,
}

---By MySQL's number for a type: its name, the kind of its values, and its name when its character set is binary.
columns.TYPES = {
  [1] = { "tinyint", "signed" }, [2] = { "smallint", "signed" }, [3] = { "int", "signed" },
  [4] = { "float", "float" }, [5] = { "double", "double" }, [7] = { "timestamp", "datetime" },
  [8] = { "bigint", "signed" }, [9] = { "mediumint", "signed" }, [10] = { "date", "date" }, [11] = { "time", "time" },
  [12] = { "datetime", "datetime" }, [13] = { "year", "year" }, [15] = { "varchar", "text", "varbinary" },
  [16] = { "bit", "bit" }, [225] = { "vector", "vector" }, [245] = { "json", "json" },
  [246] = { "decimal", "decimal" }, [247] = { "enum", "enum" }, [248] = { "set", "set" },
  [249] = { "tinytext", "text", "tinyblob" }, [250] = { "mediumtext", "text", "mediumblob" },
  [251] = { "longtext", "text", "longblob" }, [252] = { "text", "text", "blob" },
  [253] = { "varchar", "text", "varbinary" }, [254] = { "char", "text", "binary" },
}

---The collations whose sort key is the text itself, at most without its trailing spaces.
columns.PLAIN_COLLATIONS = {
  binary = true, ascii_bin = true, latin1_bin = true, utf8_bin = true, utf8mb4_bin = true, utf8mb4_0900_bin = true,
}

---@param column table TiDB's definition, or a brlua.Column
---@param flag string
---@return boolean
function columns.has(column, flag)
  return column.type.Flag & columns.FLAGS[flag] ~= 0
end

---@param column table as for `has`
---@return string? name nil for a type that brlua does not know
---@return string? kind
function columns.type_of(column)
  local known = column.type and columns.TYPES[column.type.Tp]
  if not known then return nil end
  if known[3] and column.type.Charset == "binary" then return known[3], "bytes" end
  return known[1], known[2] == "signed" and columns.has(column, "unsigned") and "unsigned" or known[2]
end

---@param whole? string
---@param fraction string with its point, or empty
---@param scale integer
---@return string? text nil if digits would be lost
local function with_scale(whole, fraction, scale)
  if not (whole and (fraction == "" or fraction:find("^%.%d*$"))) then return nil end
  if fraction:find("[1-9]", scale + 2) then return nil end
  return whole .. (scale > 0 and "." .. (fraction:sub(2) .. ("0"):rep(scale)):sub(1, scale) or "")
end

local function number(written, column)
  local sign, whole, fraction = written:match("^([-+]?)0*(%d+)(.*)$")
  local digits = with_scale(whole, fraction, column.kind == "decimal" and column.scale or 0)
  return digits and (sign == "-" and digits:find("[1-9]") and "-" or "") .. digits
end

local function real(written)
  return written:find("^[-+%d.eE]+$") and tonumber(written) and written or nil
end

---TiDB reads one or two digits as a year from 1970 to 2069, so only four zeros are the year 0.
local function year(written)
  local short = tonumber(written:match("^%d%d?$") or "")
  return short and tostring(short + (short < 70 and 2000 or 1900)) or written:match("^%d%d%d%d$")
end

local DATE = "^%d%d%d%d%-%d%d%-%d%d"

---@type table<string, fun(written: string, column: brlua.Column): string?>
local SPELLINGS = {
  signed = number, unsigned = number, decimal = number, float = real, double = real, year = year,
  text = function(written, column) return columns.type_of(column) == "char" and written:gsub(" +$", "") or written end,
  vector = function(written) return written == "[]" and written or nil end,
  json = function(written) return written == "null" and written or nil end,
  date = function(written) return (written:gsub(" 00:00:00$", ""):match(DATE .. "$")) end,
  bytes = function(written, column)
    return written .. ("\0"):rep(columns.type_of(column) == "binary" and column.type.Flen - #written or 0)
  end,
  bit = function(written, column)
    local bytes = written:gsub("^\0+", "")
    return #bytes <= column.scale and ("\0"):rep(column.scale - #bytes) .. bytes or nil
  end,
  datetime = function(written, column)
    local full = written:gsub(DATE .. "$", "%0 00:00:00")
    local whole, fraction = full:match("^(" .. DATE:sub(2) .. " %d%d:%d%d:%d%d)(.*)$")
    return with_scale(whole, fraction, column.scale)
  end,
  time = function(written, column)
    local whole, fraction = written:match("^(%-?%d%d+:%d%d:%d%d)(.*)$")
    return with_scale(whole, fraction, column.scale)
  end,
  enum = function(written, column)
    for _, member in ipairs(column.members) do
      if member == written then return written end
    end
  end,
  set = function(written, column)
    local named, found = {}, {}
    for member in written:gmatch("[^,]+") do named[member] = true end
    for _, member in ipairs(column.members) do
      if named[member] then found[#found + 1], named[member] = member, nil end
    end
    return not next(named) and table.concat(found, ",") or nil
  end,
}

---The text that the decoder gives for a value, or nil where only TiDB's rules of conversion could tell.
---@param column brlua.Column
---@param written string
---@return string?
function columns.spell(column, written)
  return column.kind and SPELLINGS[column.kind](written, column)
end

---A row that is older than a column has the default with which the column was added.
---@param column brlua.Column
---@param defined table
local function set_fallback(column, defined)
  local origin = defined.origin_default
  if column.kind == "bit" and defined.origin_default_bit then
    origin = native.from_base64(defined.origin_default_bit)
  end
  if origin == nil then
    column.refusal = columns.has(column, "not_null") and "which is NOT NULL and has no default for older rows" or nil
    return
  end
  column.fallback = columns.spell(column, tostring(origin))
  if not column.fallback then
    column.refusal = ("and brlua cannot convert its default for older rows, %q"):format(origin)
  elseif columns.type_of(column) == "timestamp" and (defined.version or 0) == 0 and column.fallback:find("[1-9]") then
    column.refusal = "whose default for older rows is in a time zone that TiDB did not record"
  end
end

---@param defined table
---@return brlua.Column
local function describe(defined)
  local _, kind = columns.type_of(defined)
  local type, is_generated = defined.type or { Flag = 0 }, (defined.generated_expr_string or "") ~= ""
  local column = {
    name = defined.name.O, id = defined.id, kind = kind, type = type, members = type.Elems or {},
    scale = kind == "bit" and (type.Flen + 7) // 8 or math.max(type.Decimal or 0, 0),
    is_generated = is_generated, is_virtual = is_generated and not defined.generated_stored,
  }
  set_fallback(column, defined)
  return column
end

---@param definition table
---@return table? index of the primary key, where that is not the integer in the row's key
function columns.primary_index(definition)
  for _, index in ipairs(definition.index_info or {}) do
    if index.is_primary and index.state == catalog.PUBLIC then return index end
  end
end

---@param definition table
---@param new_collations boolean
---@return brlua.Column[] visible in their order
---@return brlua.Column[] primary the columns of the primary key
function columns.of(definition, new_collations)
  local visible, by_offset, primary = {}, {}, {}
  for _, defined in ipairs(definition.cols or {}) do
    local column = describe(defined)
    by_offset[defined.offset] = column
    if defined.state == catalog.PUBLIC and not defined.hidden then table.insert(visible, column) end
    if definition.pk_is_handle and columns.has(column, "primary") then column.is_handle, primary[1] = true, column end
  end
  local index = columns.primary_index(definition)
  for place, part in ipairs(index and index.idx_cols or {}) do
    local column = by_offset[part.offset]
    primary[place], column.key_length = column, part.length >= 0 and part.length or nil
    if definition.is_common_handle then
      local is_sort_key = new_collations and column.kind == "text" and not columns.PLAIN_COLLATIONS[column.type.Collate]
      column.key_part = part.length == -1 and not is_sort_key and place or nil
      column.refusal = "and its key has only a prefix or a sort key of it"
    end
  end
  return visible, primary
end

return columns
