-- Sends a table's decoded rows to TiDB as SQL.
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local layout = require("brlua.api.tables.restore.layout")
local log = require("brlua.run.log")
local native = require("brlua.native")
local primary_key = require("brlua.api.tables.primary_key")
local text = require("brlua.util.text")

---@class brlua.Insertion
---@field name string of the table in the backup
---@field columns brlua.Column[] those that get values
---@field has_generated boolean
---@field package chain brlua.Catalog[]
---@field package entry brlua.CatalogTable
local Insertion = {}
Insertion.__index = Insertion

local inserts = {}

---Once TiDB has parsed a statement, it takes many times its size in memory.
local STATEMENT_BYTES, STATEMENTS_AT_ONCE = 256 * 1024, 16
local DATA_TRUNCATED = 1265
local ROW_ID = { name = "_tidb_rowid", id = 0, kind = "signed", scale = 0, members = {}, is_handle = true }

---Raises if a column cannot be decoded.
---@param chain brlua.Catalog[]
---@param entry brlua.CatalogTable
---@param keeps_row_ids? boolean new ones would come from the counter that AUTO_INCREMENT shares, and could use it up
---@return brlua.Insertion
function inserts.of(chain, entry, keeps_row_ids)
  local self = { name = entry.db .. "." .. entry.name, columns = {}, chain = chain, entry = entry }
  for _, column in ipairs((columns.of(entry.definition, chain[#chain].new_collations))) do
    if not (column.kind or column.is_generated) then
      errors.raise("unsupported", "column %s of %s has the type %s, which brlua cannot decode; use br for this table",
        text.quote(column.name), self.name, column.type.Tp)
    end
    if not column.is_generated then table.insert(self.columns, column) end
  end
  self.has_generated = #self.columns < #entry.definition.cols
  if keeps_row_ids and layout.has_row_ids(entry.definition) then table.insert(self.columns, ROW_ID) end
  return setmetatable(self, Insertion)
end

---Each line of the reader is a comma and a row in brackets.
---@param id integer of the table, or of a partition
---@return brlua.native.Rows
function Insertion:open(id)
  local prefix = "t" .. primary_key.ordered(id)
  return native.open_rows({
    name = self.name, sources = catalog.holders(self.chain, self.entry, id), from = prefix .. "_r",
    to = prefix .. "_s", columns = self.columns, format = "sql", line_end = ")",
    leads = formats.map(self.columns, function(_, place) return place == 1 and ",(" or "," end),
  })
end

---Whether to accept an INSERT's warning. The session is not strict, since a table may hold what strict mode refuses: an
---ENUM's invalid value, or a row whose generated column warns. Any other warning means that a value was changed.
---@param self brlua.Insertion
---@param code integer?
---@param message string
local function is_harmless(self, code, message)
  for _, column in ipairs(self.columns) do
    if message:lower():find(("column '%s'"):format(column.name:lower()), 1, true) then
      return column.kind == "enum" and code == DATA_TRUNCATED
    end
  end
  return self.has_generated
end

---@param session brlua.Session
---@param command string such as "INSERT INTO `shop`.`orders`"
---@param lines string
---@return integer affected_rows
function Insertion:send(session, command, lines)
  local names = formats.map(self.columns, function(column) return formats.identifier(column.name) end)
  local reply = session:run(("%s (%s) VALUES "):format(command, table.concat(names, ",")) .. lines:sub(2))
  for _, warning in ipairs(reply.warning_count > 0 and session:ask("SHOW WARNINGS") or {}) do
    if not is_harmless(self, tonumber(warning[2]), warning[3]) then
      errors.raise("unsupported", "TiDB would change a value of %s: %s", self.name, warning[3])
    end
  end
  return reply.affected_rows
end

---@param reader brlua.native.Rows
---@return string lines
---@return integer count 0 at the end
local function next_batch(reader)
  local chunks, size, total = {}, 0, 0
  repeat
    local lines, count = reader:next_lines(math.maxinteger)
    chunks[#chunks + 1], size, total = lines, size + #lines, total + count
  until count == 0 or size >= STATEMENT_BYTES
  return table.concat(chunks), total
end

---Fills staged tables, with many sessions at once.
---@param sessions brlua.Sessions
---@param chain brlua.Catalog[]
---@param items brlua.PlannedObject[]
---@param warn fun(warning: string)
---@return integer rows
function inserts.fill(sessions, chain, items, warn)
  local total = 0
  local batches = coroutine.wrap(function()
    for _, item in ipairs(items) do
      local insertion, inexact = inserts.of(chain, item.origin, true), nil
      log.info("inserting the rows of %s, since %s", insertion.name, item.reason)
      for _, id in ipairs(catalog.row_ids(item.origin.definition)) do
        local reader <close> = insertion:open(id)
        local lines, count = next_batch(reader)
        while count > 0 do
          coroutine.yield({ insertion = insertion, into = item.staged_sql, lines = lines, count = count })
          lines, count = next_batch(reader)
        end
        inexact = inexact or reader:inexact_column()
      end
      if inexact then
        warn(("the JSON in column %s of %s had dates, times or binary strings, which are now JSON strings; "
          .. "br keeps their types"):format(text.quote(inexact), insertion.name))
      end
    end
    while true do coroutine.yield(nil) end
  end)
  sessions:share(batches, function(session, batch)
    local taken = batch.insertion:send(session, "INSERT INTO " .. batch.into, batch.lines)
    if taken ~= batch.count then
      errors.raise("unavailable", "TiDB took %d of %d rows of %s", taken, batch.count, batch.insertion.name)
    end
    total = total + taken
  end, STATEMENTS_AT_ONCE)
  return total
end

return inserts
