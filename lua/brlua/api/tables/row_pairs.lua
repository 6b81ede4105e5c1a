-- A table's rows as ordered pairs, so that br.diff can compare two states of the table in one pass.
local catalog = require("brlua.api.tables.catalog")
local rows = require("brlua.api.tables.rows")
local selection = require("brlua.api.selection")

local row_pairs = {}

local TABLE_PREFIX_SIZE = 11

---Iterates over a table's rows. A key is the partition's name and the row's key without the table id, which changes if
---the table is remade. A value is the row in jsonl, then in tsv: jsonl rounds some FLOATs, and writes SQL's NULL
---and JSON's null alike.
---@param source brlua.Source
---@param db string
---@param name string
---@return brlua.Pairs
function row_pairs.of(source, db, name)
  local chain = catalog.chain(source)
  local entry, parts = catalog.find(chain[1], db, name), {}
  local partitions = entry.definition.partition and entry.definition.partition.definitions or {}
  for index, id in ipairs(catalog.row_ids(entry.definition)) do
    parts[index] = { name = partitions[index] and partitions[index].name.O or "", id = id }
  end
  table.sort(parts, function(a, b) return selection.precedes(b.name, a.name) end)
  return function()
    for index = #parts, 1, -1 do
      local part = parts[index]
      part.rows = part.rows or rows.open(chain, entry, { row_id = part.id })
      local reader = part.rows:next()
      if reader then
        return part.name .. "\0" .. reader:key():sub(TABLE_PREFIX_SIZE + 1), reader:line() .. reader:line("tsv")
      end
      parts[index] = nil
    end
  end
end

---The JSON object in such a value.
---@param value? string
---@return string?
function row_pairs.json(value)
  return value and value:match("^[^\n]*")
end

return row_pairs
