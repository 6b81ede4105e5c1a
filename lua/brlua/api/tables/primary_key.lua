-- Finds one row by its primary key.
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local key_parts = require("brlua.api.tables.key_parts")
local native = require("brlua.native")
local options = require("brlua.util.options")
local text = require("brlua.util.text")

---Narrows the range of a table or a partition to where the row can be. False if it is not there at all.
---@alias brlua.KeyLookup fun(spec: brlua.RowsSpec): boolean

local primary_key = {}

primary_key.ordered = key_parts.ordered

local TABLE_PREFIX_SIZE, SHORTEST_CLUSTERED_KEY, LONGEST_PLAIN_INDEX_VALUE = 9, 9, 9
local RANGE, HASH, LIST = 1, 2, 3

---@param name string of the table
---@param primary brlua.Column[]
---@param given (string|integer)[]
---@param in_hex? boolean whether bytes and bits are given in hex
---@return string[] values as the decoder spells them
function primary_key.values(name, primary, given, in_hex)
  if #primary == 0 then errors.raise("argument", "%s has no primary key", name) end
  if #given ~= #primary then
    errors.raise("argument", "the primary key of %s is (%s); give one value for each column, in that order", name,
      table.concat(formats.map(primary, function(column) return column.name end), ", "))
  end
  return formats.map(primary, function(column, index)
    local written = tostring(given[index])
    local is_hex = in_hex and (column.kind == "bytes" or column.kind == "bit")
    local value = is_hex and text.decode(written, "hex") or not is_hex and written
    return value and columns.spell(column, value)
      or error(errors.new("argument", "%s is no value of column %s", text.quote(written), text.quote(column.name)))
  end)
end

---@param spec brlua.RowsSpec
---@param key string what follows the table's id
---@param is_whole boolean if not, all keys that start with it are meant
---@return true
local function narrow(spec, key, is_whole)
  spec.from = spec.from:sub(1, TABLE_PREFIX_SIZE) .. key
  local head, last = spec.from:match("^(.*)([^\255])\255*$")
  spec.to = is_whole and spec.from .. "\0" or head .. string.char(last:byte() + 1)
  return true
end

---An entry of a unique index has the row's id. Where it has more, its first byte counts the bytes from that id on.
---@param key string of the entry, after the table's id
---@return brlua.KeyLookup
local function through_index(key)
  return function(spec)
    local entry = options.join(spec) --[[@as brlua.RowsSpec]]
    narrow(entry, key, true)
    local reader <close> = native.open_rows(entry)
    local value = reader:next_stored_value()
    -- An index that is newer than a chain's first backup may be in the chain only in part.
    if not value then return #spec.sources > 1 end
    local at = #value <= LONGEST_PLAIN_INDEX_VALUE and 1 or #value + 1 - value:byte()
    if at < 1 or at + 7 > #value then errors.raise("corrupt", "the primary key of %s has a bad entry", spec.name) end
    return narrow(spec, "_r" .. key_parts.ordered((string.unpack(">i8", value, at))), true)
  end
end

---@param definition table
---@param primary brlua.Column[]
---@param values string[]
---@param new_collations boolean
---@return brlua.KeyLookup? lookup nil if all rows must be read
function primary_key.lookup(definition, primary, values, new_collations)
  local key, is_whole = "", true
  if definition.pk_is_handle then
    key = key_parts.ordered(key_parts.bits_of(values[1]))
    return function(spec) return narrow(spec, "_r" .. key, true) end
  end
  for index, column in ipairs(primary) do
    local part
    part, is_whole = key_parts.encode(column, values[index], new_collations)
    key = key .. part
    if not is_whole then break end
  end
  if definition.is_common_handle then
    key = key .. ("\0"):rep(is_whole and SHORTEST_CLUSTERED_KEY - #key or 0)
    return function(spec) return narrow(spec, "_r" .. key, is_whole) end
  end
  local index = assert(columns.primary_index(definition))
  return is_whole and not index.is_global and through_index("_i" .. key_parts.ordered(index.id) .. key) or nil
end

---@param scheme table
---@param number integer
---@return integer? place of the partition that takes the number
local function partition_of(scheme, number)
  if scheme.type == HASH then return math.abs(number) % #scheme.definitions + 1 end
  for place, partition in ipairs(scheme.definitions) do
    if scheme.type == RANGE and number < (tonumber(partition.less_than[1]) or math.huge) then return place end
    for _, tuple in ipairs(scheme.type == LIST and partition.in_values or {}) do
      if tonumber(tuple[1]) == number then return place end
    end
  end
end

---The ids under which a table's rows are stored: its own, or its partitions'. If an integer column of `primary` picks
---the partition, the one for the key `values` comes first. That only saves reading: the others are still tried.
---@param definition table
---@param primary brlua.Column[]
---@param values string[]
---@return integer[]
function primary_key.likeliest_first(definition, primary, values)
  local ids, scheme = catalog.row_ids(definition), definition.partition
  if #ids < 2 then return ids end
  local by = scheme.columns and scheme.columns[1] and formats.identifier(scheme.columns[1].O) or scheme.expr
  for index, column in ipairs(primary) do
    local is_meant = formats.identifier(column.name):lower() == by:lower()
    local number = is_meant and (column.kind == "signed" or column.kind == "unsigned") and math.tointeger(values[index])
    local place = number and partition_of(scheme, number)
    if place then table.insert(ids, 1, table.remove(ids, place)) end
  end
  return ids
end

return primary_key
