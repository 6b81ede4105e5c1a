---Tables for a real TiDB, each with types, keys, partitions and a history of ALTERs that follow from its seed.
---They have no global index, which br 8.1 cannot back up.

local types = require("spec.support.seeded_tables.types")

local seeded = {}

local pick, random = types.pick, math.random

---Zero dates are allowed, and a TIMESTAMP is converted.
seeded.SESSION = "SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+05:30';"

---Each database needs this first.
seeded.PARENT = "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);"

-- A table never gets more rows than a type has values.
local FIRST_ROWS, MOST_ALTERS, LATER_ROWS = 3, 3, 2

local CHARSETS = { "", "", " COLLATE=utf8mb4_general_ci", " COLLATE=utf8mb4_0900_ai_ci", " CHARSET=gbk" }
local INTEGER_PARTITIONS = {
  "HASH (%s) PARTITIONS 3",
  "KEY (%s) PARTITIONS 2",
  "RANGE (%s) (PARTITION p0 VALUES LESS THAN (2) COMMENT 'it''s low', PARTITION high VALUES LESS THAN (MAXVALUE))",
  "LIST (%s) (PARTITION p0 VALUES IN (0, 1, 42), PARTITION rest DEFAULT)",
}
local TEXT_PARTITIONS = {
  "KEY (%s) PARTITIONS 2",
  "RANGE COLUMNS (%s) (PARTITION p0 VALUES LESS THAN ('c'), PARTITION high VALUES LESS THAN (MAXVALUE))",
  "LIST COLUMNS (%s) (PARTITION p0 VALUES IN ('Alpha', 'd''q\"'), PARTITION rest DEFAULT)",
}

local function one_in(count) return random(count) == 1 end

---@class spec.SeededColumn
---@field name string
---@field type spec.ColumnType
---@field is_required? boolean NOT NULL
---@field default? string
---@field computed? string the clause by which TiDB gives it its values
---@field unused? string[] for a unique column, the values that no row has had
---@field is_indexed? boolean
---@field is_fixed? boolean a key or an expression depends on it, so no ALTER touches it

local Table = {}
Table.__index = Table

function Table:name_for(prefix)
  self.names = self.names + 1
  return prefix .. self.names
end

---@param column table what is known of a spec.SeededColumn
function Table:add(column)
  column.name = self:name_for("c")
  table.insert(self.columns, column)
  return column
end

local function choose_default(column)
  column.default = column.type.defaults[1] and one_in(2) and pick(column.type.defaults) or nil
end

function Table:add_plain()
  local column = self:add({ type = types.any(), is_required = one_in(3) })
  choose_default(column)
  return column
end

function Table:add_fixed(type) return self:add({ type = type, is_required = true, is_fixed = true }) end

function Table:add_unique(type)
  local column = self:add_fixed(type)
  column.unused = { table.unpack(type.values) }
  return column
end

local function definition(column)
  if column.computed then return ("%s %s %s"):format(column.name, column.type.sql, column.computed) end
  return ("%s %s %s%s%s"):format(column.name, column.type.sql, column.is_required and "NOT NULL" or "NULL",
    column.default and " DEFAULT " .. column.default or "", one_in(10) and [[ COMMENT 'it''s a\\b\n']] or "")
end

local function index_part(column)
  local has_prefix = column.type.index == "prefix" or column.type.index == "either" and one_in(3)
  return column.name .. (has_prefix and ("(%d)"):format(random(2, 9)) or "")
end

local function next_value(column)
  if column.unused then return table.remove(column.unused, random(#column.unused)) end
  if column.default and one_in(4) then return "DEFAULT" end
  return not column.is_required and one_in(4) and "NULL" or pick(column.type.values)
end

function Table:insert(count)
  local names, tuples = {}, {}
  for row = 1, count do
    local values = {}
    for _, column in ipairs(self.columns) do
      if not column.computed then names[#values + 1], values[#values + 1] = column.name, next_value(column) end
    end
    tuples[row] = "(" .. table.concat(values, ", ") .. ")"
  end
  return ("SET tidb_row_format_version = %d; INSERT INTO %s (%s) VALUES %s;"):format(
    one_in(3) and 1 or 2, self.name, table.concat(names, ", "), table.concat(tuples, ", "))
end

---A unique key must hold the column that the table is partitioned by.
function Table:unique_parts(parts)
  table.insert(parts, self.partitioned_by and self.partitioned_by.name or nil)
  return table.concat(parts, ", ")
end

function Table:partition(column, schemes)
  self.partitioned_by, self.partitioning = column, " PARTITION BY " .. pick(schemes):format(column.name)
end

function Table:perhaps_partition()
  if not one_in(4) then return end
  if one_in(2) then return self:partition(self:add_fixed(types.integer()), INTEGER_PARTITIONS) end
  local collation = pick({ "utf8mb4_bin", "utf8mb4_general_ci", "utf8mb4_unicode_ci" })
  self:partition(self:add_fixed(types.text("VARCHAR", collation)), TEXT_PARTITIONS)
end

function Table:add_counter(clause)
  local column = self:add_fixed(types.integer(clause == "AUTO_INCREMENT" and pick({ 4, 8 }) or 8))
  column.computed = "NOT NULL " .. clause
  if clause == "AUTO_INCREMENT" then
    table.insert(self.options, pick({ "", "AUTO_ID_CACHE 1", "AUTO_ID_CACHE 100", "AUTO_INCREMENT = 5000" }))
  end
  return column
end

function Table:add_integer_key()
  local column = one_in(2) and self:add_unique(types.integer())
    or self:add_counter(pick({ "AUTO_INCREMENT", "AUTO_INCREMENT", "AUTO_RANDOM(5)", "AUTO_RANDOM(3, 54)" }))
  table.insert(self.clauses, ("PRIMARY KEY (%s) CLUSTERED"):format(column.name))
  if one_in(4) then self:partition(column, INTEGER_PARTITIONS) end
end

function Table:add_key(layout)
  self:perhaps_partition()
  local first = one_in(5) and self:add_counter("AUTO_INCREMENT") or self:add_unique(types.indexable())
  local parts = { index_part(first) }
  for _ = 1, random(0, 2) do table.insert(parts, index_part(self:add_fixed(types.indexable()))) end
  table.insert(self.clauses, ("PRIMARY KEY (%s) %s"):format(self:unique_parts(parts), layout))
end

local FEATURES = {
  function(self)
    local part = index_part(self:add_unique(types.indexable()))
    table.insert(self.clauses, ("UNIQUE KEY %s (%s)"):format(self:name_for("i"), self:unique_parts({ part })))
  end,
  function(self)
    local first, second = self:add_fixed(types.indexable()), self:add_fixed(types.indexable())
    table.insert(self.clauses, ("KEY %s (%s, %s)%s"):format(self:name_for("i"), index_part(first), index_part(second),
      pick({ "", " INVISIBLE", " COMMENT 'two'" })))
  end,
  function(self)
    local from = self:add_fixed(types.integer(2, false))
    local column = self:add_fixed(types.integer(8, false))
    column.computed = ("AS (%s * 2) %s"):format(from.name, pick({ "VIRTUAL", "STORED" }))
    table.insert(self.clauses, ("KEY %s (%s)"):format(self:name_for("i"), column.name))
  end,
  function(self)
    local from = self:add_fixed(types.text("VARCHAR", "utf8mb4_bin"))
    table.insert(self.clauses, ("KEY %s ((LOWER(%s)))"):format(self:name_for("i"), from.name))
  end,
  function(self)
    local column = self:add_fixed(types.integer(1))
    table.insert(self.clauses, ("CHECK (%s < 1000)%s"):format(column.name, pick({ "", " NOT ENFORCED" })))
  end,
  function(self)
    if self.partitioned_by then return end
    local column = self:add({ type = { sql = "INT", values = { "1", "2" } }, is_fixed = true })
    table.insert(self.clauses, ("FOREIGN KEY (%s) REFERENCES parent (id)%s"):format(column.name,
      pick({ "", " ON DELETE SET NULL", " ON DELETE RESTRICT ON UPDATE CASCADE" })))
  end,
  function(self)
    -- TiDB refuses TTL where a clustered key has a FLOAT or a DOUBLE.
    if self.partitioned_by or self.layout == "CLUSTERED" then return end
    local column = self:add_fixed({ sql = "DATETIME", values = { "'2025-01-01'" } })
    table.insert(self.options, ("TTL = %s + INTERVAL 100 YEAR TTL_ENABLE = '%s'"):format(column.name,
      pick({ "ON", "OFF" })))
  end,
}

function Table:create()
  self:add_plain()
  self.layout = pick({ "no key", "integer", "integer", "CLUSTERED", "CLUSTERED", "CLUSTERED", "NONCLUSTERED" })
  if self.layout == "integer" then
    self:add_integer_key()
  elseif self.layout == "no key" then
    self:perhaps_partition()
  else
    self:add_key(self.layout)
  end
  if (self.layout == "no key" or self.layout == "NONCLUSTERED") and one_in(3) then
    table.insert(self.options, "SHARD_ROW_ID_BITS = 3")
  end
  for _ = 1, random(3, 6) do self:add_plain() end
  for _, add_feature in ipairs(FEATURES) do
    if one_in(7) then add_feature(self) end
  end
  local parts = {}
  for index, column in ipairs(self.columns) do parts[index] = definition(column) end
  table.move(self.clauses, 1, #self.clauses, #parts + 1, parts)
  return ("CREATE TABLE %s (%s)%s %s%s;"):format(self.name, table.concat(parts, ", "), pick(CHARSETS),
    table.concat(self.options, " "), self.partitioning or "")
end

local function add_column(self, column)
  return "ADD COLUMN " .. definition(self:add_plain()) .. pick({ "", "", " FIRST", " AFTER " .. column.name })
end

local function retype(column, make)
  local type = make and make()
  if not type or type.changes_collation and column.is_indexed then return nil end
  column.type = type
  choose_default(column)
  return "MODIFY " .. definition(column)
end

local function widen(_, column) return retype(column, column.type.wider) end
local function convert(self, column) return not self.partitioned_by and retype(column, column.type.other) end

---Each is given a column that is not fixed, and gives nothing if it does not apply.
local ALTERS = {
  add_column, add_column, add_column, add_column, widen, widen, convert, convert, convert, convert,
  function(self, column, place)
    table.remove(self.columns, place)
    return "DROP COLUMN " .. column.name
  end,
  function(self)
    local column = self.columns[#self.columns] -- Often one that older rows lack.
    if column.is_fixed or not column.type.defaults[1] then return nil end
    column.default = column.type.defaults[random(2)]
    return ("ALTER COLUMN %s SET DEFAULT %s"):format(column.name, column.default)
  end,
  function(self, column)
    local old = column.name
    column.name = "`" .. self:name_for("C é ") .. "`"
    return ("RENAME COLUMN %s TO %s"):format(old, column.name)
  end,
  function(self, column)
    if not column.type.index then return nil end
    column.is_indexed = true
    local part = column.type.index == "prefix" and index_part(column) or column.name
    return ("ADD INDEX %s (%s)"):format(self:name_for("i"), part)
  end,
  function(self) return self.partitioned_by and "TRUNCATE PARTITION p0" end,
}

function Table:alter()
  local place = random(#self.columns)
  local column = self.columns[place]
  local change = not column.is_fixed and pick(ALTERS)(self, column, place)
  return change and ("ALTER TABLE %s %s;"):format(self.name, change) or self:alter()
end

---@class spec.SeededTable
---@field name string
---@field history string statements that make it in the current database, on lines that stand alone
---@field later string an INSERT of rows that it does not have yet
---@field later_count integer

---@param seed integer
---@return spec.SeededTable
function seeded.table(seed)
  math.randomseed(seed)
  local self = setmetatable({ name = "t" .. seed, names = 0, columns = {}, clauses = {}, options = {} }, Table)
  local history = { self:create(), self:insert(FIRST_ROWS) }
  for _ = 1, random(0, MOST_ALTERS) do
    table.insert(history, self:alter())
    table.insert(history, self:insert(1))
  end
  if one_in(4) then table.insert(history, ("DELETE FROM %s LIMIT 1;"):format(self.name)) end
  local later = self:insert(LATER_ROWS)
  math.randomseed()
  return { name = self.name, history = table.concat(history, "\n"), later = later, later_count = LATER_ROWS }
end

return seeded
