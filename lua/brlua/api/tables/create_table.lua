-- The text of SHOW CREATE TABLE, from TiDB's definition of a table.
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local native = require("brlua.native")
local text = require("brlua.util.text")

local create_table = {}

local identifier, has = formats.identifier, columns.has

local DEFAULT_COLLATIONS = { gbk = "gbk_chinese_ci", gb18030 = "gb18030_chinese_ci", binary = "binary" }
local ESCAPES = { ["'"] = "''", ["\\"] = "\\\\", ["\0"] = "\\0", ["\n"] = "\\n", ["\r"] = "\\r" }
local REFERENCE_ACTIONS = { "RESTRICT", "CASCADE", "SET NULL", "NO ACTION", "SET DEFAULT" }
local TIME_UNITS = {
  "MICROSECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR", "SECOND_MICROSECOND",
  "MINUTE_MICROSECOND", "MINUTE_SECOND", "HOUR_MICROSECOND", "HOUR_SECOND", "HOUR_MINUTE", "DAY_MICROSECOND",
  "DAY_SECOND", "DAY_MINUTE", "DAY_HOUR", "YEAR_MONTH",
}
local CONTROL_ESCAPES = { ["\0"] = "\\0", ["\t"] = "\\t", ["\n"] = "\\n", ["\r"] = "\\r", ["\26"] = "\\Z" }
local DISTANCES = { L2 = "VEC_L2_DISTANCE", COSINE = "VEC_COSINE_DISTANCE" }
local PARTITIONINGS = { "RANGE", "HASH", "LIST", "KEY" }
local DEFAULT_WIDTHS = {
  tinyint = 4, smallint = 6, mediumint = 9, int = 11, bigint = 20, bit = 1, char = 1, binary = 1,
}
local LAST_PLAIN_INDEX_TYPE = 3

---@param content string
---@return string
function create_table.literal(content)
  return "'" .. content:gsub(".", ESCAPES) .. "'"
end

---The format filled with the value, or nothing if that is absent, false, empty or 0.
---@param format string
---@param value any
---@param change? fun(value: any): string
---@return string
local function clause(format, value, change)
  if not value or value == "" or value == 0 then return "" end
  return format:format(change and change(value) or value)
end

---@param name table
local function named(name)
  return identifier(name.O)
end

---@param names table[]
local function name_list(names)
  return table.concat(formats.map(names, named), ",")
end

---@param what string
---@param number any
local function refuse(what, number)
  errors.raise("unsupported", "%s is of the type %s, which brlua does not know", what, number)
end

---@param owner table a database, a table or a partition
---@return string
function create_table.placement(owner)
  return clause(" /*T![placement] PLACEMENT POLICY=%s */", owner.policy_ref_info and owner.policy_ref_info.name, named)
end

---@param column table
local function type_text(column)
  local name, kind = columns.type_of(column)
  if not name then return refuse("column " .. text.quote(column.name.O), column.type and column.type.Tp) end
  local length, scale, size = column.type.Flen, column.type.Decimal, nil
  if kind == "enum" or kind == "set" then
    size = table.concat(formats.map(column.type.Elems, create_table.literal), ",")
  elseif kind == "datetime" or kind == "time" then
    size = math.max(scale, 0)
  elseif kind == "decimal" or (kind == "float" or kind == "double") and scale >= 0 and length > 0 then
    size = ("%d,%d"):format(length < 0 and 10 or length, math.max(scale, 0))
  elseif kind == "year" then
    size = 4
  elseif kind == "vector" then
    size = length >= 0 and tostring(length) or nil
  elseif DEFAULT_WIDTHS[name] or name:find("^var") then
    size = tostring(length < 0 and DEFAULT_WIDTHS[name] or length)
  end
  local is_number = kind ~= "bit" and kind ~= "year"
  return name .. clause("(%s)", size) .. clause(" unsigned", is_number and has(column, "unsigned"))
    .. clause(" zerofill", is_number and has(column, "zerofill"))
end

---@param column table
---@param definition table
local function collation_text(column, definition)
  local charset, collation = column.type.Charset, column.type.Collate
  local _, kind = columns.type_of(column)
  if kind ~= "text" and kind ~= "enum" and kind ~= "set" then return "" end
  local is_implied = collation == definition.collate and collation == (DEFAULT_COLLATIONS[charset] or charset .. "_bin")
  return clause(" CHARACTER SET %s", charset ~= definition.charset and charset)
    .. clause(" COLLATE %s", not is_implied and collation)
end

---@param bytes string
local function bit_literal(bytes)
  local bits = {}
  for at = 0, #bytes * 8 - 1 do bits[at + 1] = bytes:byte(at // 8 + 1) >> 7 - at % 8 & 1 end
  return ("b'%s'"):format(table.concat(bits):match("1.*") or "0")
end

---@param column table
local function now(column)
  return "CURRENT_TIMESTAMP" .. clause("(%d)", math.max(column.type.Decimal, 0))
end

---@param column table
local function default_text(column)
  local name, kind = columns.type_of(column)
  local default = column.default
  if has(column, "no_default") or (column.generated_expr_string or "") ~= "" then return "" end
  if kind == "bit" and (column.default_bit or default) and not column.default_is_expr then
    return " DEFAULT " .. bit_literal(column.default_bit and native.from_base64(column.default_bit) or default)
  end
  if default == nil then
    return has(column, "not_null") and "" or clause(" NULL", name == "timestamp") .. " DEFAULT NULL"
  end
  default = tostring(default)
  if kind == "datetime" and default:upper():find("^CURRENT_TIMESTAMP") then return " DEFAULT " .. now(column) end
  if column.default_is_expr or (kind == "date" or kind == "datetime") and default == "CURRENT_DATE" then
    return (default:find("^nextval%(") and " DEFAULT %s" or " DEFAULT (%s)"):format(default)
  end
  return " DEFAULT " .. create_table.literal(default)
end

---@param column table
---@param definition table
---@param is_random boolean
local function column_line(column, definition, is_random)
  local line = ("  %s %s%s"):format(named(column.name), type_text(column), collation_text(column, definition))
    .. clause(" GENERATED ALWAYS AS (%s) " .. (column.generated_stored and "STORED" or "VIRTUAL"),
      column.generated_expr_string)
  if has(column, "auto_increment") then
    line = line .. " NOT NULL AUTO_INCREMENT"
  else
    line = line .. clause(" NOT NULL", has(column, "not_null")) .. default_text(column)
      .. clause(" ON UPDATE %s", has(column, "on_update") and column, now)
  end
  if is_random then
    local range = definition.auto_random_range_bits
    line = line .. (" /*T![auto_rand] AUTO_RANDOM(%d%s) */"):format(definition.auto_random_bits,
      clause(", %d", range ~= 64 and range))
  end
  return line .. clause(" COMMENT %s", column.comment, create_table.literal)
end

---@param index table
---@param definition table
local function index_line(index, definition)
  local distance = index.vector_index and DISTANCES[index.vector_index.distance_metric]
  if not distance and (index.index_type or 0) > LAST_PLAIN_INDEX_TYPE then
    refuse("index " .. text.quote(index.idx_name.O), index.index_type)
  end
  local parts = formats.map(index.idx_cols, function(part)
    local column = definition.cols[part.offset + 1]
    if column.hidden then return "(" .. column.generated_expr_string .. ")" end
    return named(part.name) .. clause("(%d)", math.max(part.length, 0))
  end)
  local kind = index.is_primary and "PRIMARY KEY"
    or clause("UNIQUE ", index.is_unique) .. "KEY " .. named(index.idx_name)
  local head = distance and ("  VECTOR INDEX %s((%s(%s)))"):format(named(index.idx_name), distance, parts[1])
    or ("  %s (%s)"):format(kind, table.concat(parts, ","))
  return head .. clause(" WHERE %s", index.condition_expr_string)
    .. clause(" /*!80000 INVISIBLE */", index.is_invisible)
    .. clause(" COMMENT %s", index.comment, create_table.literal)
    .. clause(" /*T![clustered_index] %s */",
      index.is_primary and (definition.is_common_handle and "CLUSTERED" or "NONCLUSTERED"))
    .. clause(" /*T![global_index] GLOBAL */", index.is_global)
end

---@param key table
---@param db string
---@return string
function create_table.foreign_key(key, db)
  local schema = key.ref_schema and key.ref_schema.O:lower() ~= db:lower() and key.ref_schema.O
  return ("  CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s%s (%s)"):format(named(key.fk_name), name_list(key.cols),
    clause("%s.", schema, identifier), named(key.ref_table), name_list(key.ref_cols))
    .. clause(" ON DELETE %s", REFERENCE_ACTIONS[key.on_delete])
    .. clause(" ON UPDATE %s", REFERENCE_ACTIONS[key.on_update])
    .. clause(" /* FOREIGN KEY INVALID */", (key.version or 0) < 1)
end

---@param list? table[]
---@return table[] those that are neither half made nor half dropped
local function public(list)
  local found = {}
  for _, item in ipairs(list or {}) do
    if item.state == catalog.PUBLIC and not item.hidden then table.insert(found, item) end
  end
  return found
end

---SHOW CREATE puts a second pair of brackets around a CHECK, which TiDB would keep as part of the expression.
---@param entry brlua.CatalogTable
local function body(entry)
  local definition, db = entry.definition, entry.db
  local check_format = entry.is_remade and "CONSTRAINT %s CHECK (%s)" or "CONSTRAINT %s CHECK ((%s))"
  local _, primary = columns.of(definition, false)
  local random = (definition.auto_random_bits or 0) > 0 and primary[1].id
  local lines = formats.map(public(definition.cols), function(column)
    return column_line(column, definition, column.id == random)
  end)
  if definition.pk_is_handle then
    table.insert(lines, ("  PRIMARY KEY (%s) /*T![clustered_index] CLUSTERED */"):format(identifier(primary[1].name)))
  end
  for _, index in ipairs(public(definition.index_info)) do table.insert(lines, index_line(index, definition)) end
  for _, key in ipairs(public(definition.fk_info)) do table.insert(lines, create_table.foreign_key(key, db)) end
  for _, check in ipairs(public(definition.constraint_info)) do
    table.insert(lines, check_format:format(named(check.constraint_name), check.expr_string)
      .. clause(" /*!80016 NOT ENFORCED */", not check.enforced))
  end
  return table.concat(lines, ",\n")
end

---A counter is recorded as a signed number, whatever its column.
---@param value? integer
---@return string?
local function counter(value)
  if not value or value == 0 or value == 1 then return nil end
  return value > 0 and tostring(value) or ("%d%d"):format((value >> 1) // 5, value - (value >> 1) // 5 * 10)
end

---@param ttl table
local function ttl_text(ttl)
  local unit = TIME_UNITS[ttl.interval_time_unit] or refuse("its TTL's unit", ttl.interval_time_unit)
  return (" /*T![ttl] TTL=%s + INTERVAL %s %s */"):format(named(ttl.column), ttl.interval_expr, unit)
    .. (" /*T![ttl] TTL_ENABLE='%s' */"):format(ttl.enable and "ON" or "OFF")
    .. (" /*T![ttl] TTL_JOB_INTERVAL='%s' */"):format((ttl.job_interval or ""):match(".+") or "1h")
end

---In a table with no such column, AUTO_INCREMENT sets the counter of row ids, though SHOW CREATE leaves it out.
---@param entry brlua.CatalogTable
local function table_options(entry)
  local definition = entry.definition
  local counts = entry.is_remade and not (definition.pk_is_handle or definition.is_common_handle)
    and definition.auto_id_cache ~= 1 and (definition.temp_table_type or 0) == 0
  for _, column in ipairs(definition.cols) do counts = counts or has(column, "auto_increment") end
  local splitting = clause("SHARD_ROW_ID_BITS=%d ", definition.ShardRowIDBits)
  local is_sharded = splitting ~= "" or (definition.auto_random_bits or 0) > 0
  splitting = splitting .. clause("PRE_SPLIT_REGIONS=%d ", is_sharded and definition.pre_split_regions)
  return clause(" DEFAULT CHARSET=%s", definition.charset)
    .. clause(" COLLATE=%s", definition.collate ~= "binary" and definition.collate)
    .. clause(" COMPRESSION='%s'", definition.compression)
    .. clause(" AUTO_INCREMENT=%s", counts and counter(definition.auto_inc_id))
    .. clause(" /*T![auto_id_cache] AUTO_ID_CACHE=%d */", definition.auto_id_cache)
    .. clause(" /*T![auto_rand_base] AUTO_RANDOM_BASE=%s */", counter(definition.auto_rand_id))
    .. clause(" /*T! %s*/", splitting) .. clause(" COMMENT=%s", definition.comment, create_table.literal)
    .. clause(" ON COMMIT DELETE ROWS", definition.temp_table_type) .. create_table.placement(definition)
    .. clause("%s", definition.ttl_info, ttl_text)
end

---A partition's bounds are stored as SQL, but with control characters as they are, which a client would change.
---@param bounds string[]
local function bounds_text(bounds)
  return table.concat(formats.map(bounds, function(bound)
    local escaped = bound:gsub("%c", CONTROL_ESCAPES)
    local quoted = escaped:find("%c") and bound:match("^'(.*)'$")
    return quoted and "0x" .. text.hex((quoted:gsub("''", "'"):gsub("\\\\", "\\"))) or escaped
  end), ",")
end

---@param partition table
---@param kind string
local function partition_line(partition, kind)
  local values = table.concat(formats.map(partition.in_values or {}, function(tuple)
    return (#tuple > 1 and "(%s)" or "%s"):format(bounds_text(tuple))
  end), ",")
  local is_default = kind == "LIST" and (values == "" or values:upper() == "DEFAULT")
  return "PARTITION " .. named(partition.name)
    .. clause(" VALUES LESS THAN (%s)", bounds_text(partition.less_than or {}))
    .. (is_default and " DEFAULT" or clause(" VALUES IN (%s)", values))
    .. clause(" COMMENT %s", partition.comment, create_table.literal) .. create_table.placement(partition)
end

---@param scheme table
local function partitioning(scheme)
  if scheme.type == 0 then return "" end -- ALTER TABLE is adding or removing the partitioning.
  local kind = PARTITIONINGS[scheme.type]
  if not kind then return refuse("its partitioning", scheme.type) end
  local lines = formats.map(scheme.definitions, function(partition) return partition_line(partition, kind) end)
  local by = ("%s (%s)"):format(kind, scheme.expr)
  if kind == "KEY" then
    by = ("KEY (%s)"):format(scheme.is_empty_columns and "" or name_list(scheme.columns or {}))
  elseif scheme.columns and scheme.columns[1] then
    by = ("%s COLUMNS(%s)"):format(kind, name_list(scheme.columns))
  end
  local is_numbered = true
  for index, line in ipairs(lines) do is_numbered = is_numbered and line == ("PARTITION `p%d`"):format(index - 1) end
  if is_numbered then return ("\nPARTITION BY %s PARTITIONS %d"):format(by, #lines) end
  return ("\nPARTITION BY %s\n(%s)"):format(by, table.concat(lines, ",\n "))
end

---@param entry brlua.CatalogTable
---@return string
function create_table.statement(entry)
  local definition = entry.definition
  return ("CREATE %sTABLE %s (\n%s\n) ENGINE=InnoDB%s%s"):format(
    clause("GLOBAL TEMPORARY ", definition.temp_table_type), identifier(entry.name),
    body(entry), table_options(entry),
    clause("%s", definition.partition and definition.partition.enable and definition.partition, partitioning))
end

return create_table
