-- Chooses a table's rows and columns, and reads them through the engine's decoder.
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local native = require("brlua.native")
local options = require("brlua.util.options")
local primary_key = require("brlua.api.tables.primary_key")
local text = require("brlua.util.text")

---@class brlua.RowsOptions
---@field columns? string|string[] all but the virtual ones by default
---@field primary_key? string|integer|(string|integer)[] one value for each of its columns
---@field limit? integer
---@field incremental? brlua.StoredBackup[] those that follow the backup, oldest first

---@class brlua.RowsQuery: brlua.RowsOptions
---@field as? string a format
---@field where? string a Lua expression
---@field row_id? integer only the partition with this id
---@field in_hex? boolean whether `primary_key` gives bytes in hex

---@class brlua.RowsSpec
---@field name string
---@field sources brlua.native.Source[]
---@field from string
---@field to string
---@field columns brlua.Column[] those that are shown come first
---@field format string
---@field leads string[] one for each column that is shown
---@field line_end string

---@class brlua.Rows
---@field package name string
---@field package visible brlua.Column[]
---@field package places table<brlua.Column, integer> in the decoder's list
---@field package names string[] of the columns that are shown
---@field package format brlua.RowFormat
---@field package unread brlua.RowsSpec[] one for each partition, last first
---@field package reader? brlua.native.Rows
---@field package tests (fun(reader: brlua.native.Rows): any)[] that a row must pass
---@field package lookup? brlua.KeyLookup
---@field package left integer
local Rows = {}
Rows.__index = Rows

local rows = {}

rows.schema = {
  columns = options.texts,
  limit = options.integer(1, math.maxinteger),
  primary_key = options.rule("a string or an integer, or a list of them", function(value)
    local list = type(value) == "table" and value or { value }
    for _, part in ipairs(list) do
      if type(part) ~= "string" and math.type(part) ~= "integer" then return nil end
    end
    return list
  end),
}

---@param self brlua.Rows
---@param name string
---@return brlua.Column?
local function find_column(self, name)
  for _, column in ipairs(self.visible) do
    if column.name:lower() == name:lower() then return column end
  end
end

---@param self brlua.Rows
---@param column? brlua.Column
---@param name string
---@return brlua.Column
local function decodable(self, column, name)
  if not column then
    local names = formats.map(self.visible, function(other) return other.name end)
    error(errors.new("not_found", "%s has no column %s; %s", self.name, text.quote(name), text.suggest(name, names)))
  elseif column.is_virtual then
    errors.raise("argument", "column %s of %s is virtual, so it has no stored values", text.quote(name), self.name)
  elseif not column.kind then
    errors.raise("unsupported", "column %s of %s has the type %s, which brlua cannot decode; choose the other columns",
      text.quote(name), self.name, column.type.Tp)
  end
  return column
end

---@param self brlua.Rows
---@param wanted? string[]
---@return brlua.Column[] decoded those that are shown, and then the others that a test may ask for
local function arrange_columns(self, wanted)
  local decoded = {}
  local function add(column)
    if self.places[column] then return end
    table.insert(decoded, column)
    self.places[column] = #decoded
  end
  for _, name in ipairs(wanted or {}) do add(decodable(self, find_column(self, name), name)) end
  for _, column in ipairs(wanted and {} or self.visible) do
    local is_computed = column.is_virtual or column.is_generated and self.format.is_loaded
    if not is_computed then add(decodable(self, column, column.name)) end
  end
  self.names = formats.map(decoded, function(column) return column.name end)
  for _, column in ipairs(self.visible) do
    if column.kind and not column.is_virtual then add(column) end
  end
  return decoded
end

---@param self brlua.Rows
---@param primary brlua.Column[]
---@param values string[]
local function key_test(self, primary, values)
  for _, column in ipairs(primary) do decodable(self, column, column.name) end
  return function(reader)
    for index, column in ipairs(primary) do
      local found, is_real = reader:value(self.places[column], true), column.kind == "float" or column.kind == "double"
      if found ~= values[index] and not (is_real and tonumber(found) == tonumber(values[index])) then return false end
    end
    return true
  end
end

---A name is a column, or else one of Lua's globals. Any other is an error, since a typo would look like NULL.
---@param self brlua.Rows
---@param expression string
local function expression_test(self, expression)
  local places = {}
  local function value(_, name)
    places[name] = places[name] or self.places[decodable(self, find_column(self, name), name)]
    return self.reader:value(places[name])
  end
  local row = setmetatable({}, { __index = value })
  local scope = setmetatable({}, {
    __index = function(scope, name)
      local other = not (places[name] or find_column(self, name)) and (name == "row" and row or _G[name])
      if not other then return value(row, name) end
      scope[name] = other
      return other
    end,
  })
  local test, problem = load("return " .. expression, "=the condition", "t", scope)
  if not test then error(errors.new("argument", "%s; it is Lua, as in: id == 7 and name ~= nil", problem)) end
  return function()
    local ran, outcome = pcall(test)
    if ran then return outcome end
    if type(outcome) ~= "string" then error(outcome) end
    errors.raise("argument", "%s; NULL is nil, and a decimal is text until tonumber converts it", outcome)
  end
end

---Checks the query. Nothing is read yet.
---@param chain brlua.Catalog[]
---@param entry brlua.CatalogTable
---@param query brlua.RowsQuery
---@return brlua.Rows
function rows.open(chain, entry, query)
  local visible, primary = columns.of(entry.definition, chain[#chain].new_collations)
  local self = setmetatable({
    name = entry.db .. "." .. entry.name, visible = visible, places = {}, format = formats.by_name[query.as or "jsonl"],
    unread = {}, tests = {}, left = query.limit or math.maxinteger,
  }, Rows)
  local decoded = arrange_columns(self, query.columns --[[@as string[] ]])
  local ids = query.row_id and { query.row_id } or catalog.row_ids(entry.definition)
  if query.primary_key then
    local values = primary_key.values(self.name, primary, query.primary_key --[[@as table]], query.in_hex)
    self.tests[1], self.left = key_test(self, primary, values), 1
    self.lookup = primary_key.lookup(entry.definition, primary, values, chain[#chain].new_collations)
    ids = query.row_id and ids or primary_key.likeliest_first(entry.definition, primary, values)
  end
  if query.where then table.insert(self.tests, expression_test(self, query.where)) end
  local leads = self.format.leads(self.names, entry.name)
  for _, id in ipairs(ids) do
    local prefix = "t" .. primary_key.ordered(id)
    table.insert(self.unread, 1, {
      name = self.name, sources = catalog.holders(chain, entry, id), from = prefix .. "_r", to = prefix .. "_s",
      columns = decoded, format = query.as or "jsonl", leads = leads, line_end = self.format.line_end,
    })
  end
  return self
end

function Rows:close()
  if self.reader then self.reader:close() end
  self.reader = nil
end

Rows.__close = Rows.close

---@param self brlua.Rows
---@return brlua.native.Rows? reader of the partition that is being read; nil at the end
local function current(self)
  if self.left == 0 then return self:close() end
  while not self.reader and self.unread[1] do
    local spec = self.unread[#self.unread]
    if not self.lookup or self.lookup(spec) then self.reader = native.open_rows(spec) end
    table.remove(self.unread)
  end
  return self.reader
end

---@param self brlua.Rows
---@param reader brlua.native.Rows
local function passes(self, reader)
  for _, test in ipairs(self.tests) do
    if not test(reader) then return false end
  end
  return true
end

---Moves to the next chosen row.
---@return brlua.native.Rows? reader nil at the end
function Rows:next()
  for reader in current, self do
    if not reader:next() then
      self:close()
    elseif passes(self, reader) then
      self.left = self.left - 1
      return reader
    end
  end
end

---Passes all chosen rows to `write` as text.
---@param write fun(text: string)
---@return integer count
function Rows:write(write)
  local most = self.left
  if self.format.header then write(self.format.header(self.names)) end
  if self.tests[1] then
    for reader in self.next, self do write(reader:line()) end
  end
  for reader in current, self do
    local lines, count = reader:next_lines(self.left)
    write(lines)
    self.left = self.left - count
    if count == 0 then self:close() end
  end
  write(self.format.footer or "")
  return most - self.left
end

return rows
