-- Moves a new table's counters past the ids that its rows use. A definition holds each counter's next value, as a
-- negative integer if it is unsigned and 2^63 or more. CREATE TABLE sets most, so this adds DDL only where it must.
local columns = require("brlua.api.tables.columns")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local layout = require("brlua.api.tables.restore.layout")

local counters = {}

---@param definition table
---@return table? column
local function auto_increment_column(definition)
  for _, column in ipairs(definition.cols or {}) do
    if columns.has(column, "auto_increment") then return column end
  end
end

---The next value of each counter that the table uses. Under AUTO_ID_CACHE 1 the row ids have their own.
---@param definition table
---@return table<string, integer?>
local function next_values(definition)
  if (definition.temp_table_type or 0) ~= 0 then return {} end
  return {
    AUTO_INCREMENT = auto_increment_column(definition) and definition.auto_inc_id,
    AUTO_RANDOM_BASE = (definition.auto_random_bits or 0) > 0 and definition.auto_rand_id or nil,
    _tidb_rowid = layout.has_row_ids(definition) and (definition.auto_inc_id_extra or definition.auto_inc_id) or nil,
  }
end

---@param found? integer
---@param wanted? integer
local function is_behind(found, wanted)
  return wanted ~= nil and math.ult(found or 1, wanted)
end

---Moves the counter of row ids past `last`. Under AUTO_ID_CACHE 1 no statement sets it, but an INSERT moves it even if
---it fails or is rolled back. The row's other columns get values that draw on no counter or sequence.
---@param session brlua.Session
---@param item brlua.PlannedObject
---@param last integer
local function use_row_id(session, item, last)
  local names, values = { "_tidb_rowid" }, { last }
  for _, column in ipairs(item.origin.definition.cols) do
    if columns.has(column, "auto_increment") or column.default_is_expr then
      names[#names + 1], values[#values + 1] = formats.identifier(column.name.O), 0
    end
  end
  session:run("BEGIN OPTIMISTIC")
  session:try(("INSERT IGNORE INTO %s (%s) VALUES (%s)")
    :format(item.staged_sql, table.concat(names, ", "), table.concat(values, ", ")))
  session:run("ROLLBACK")
end

---Inserting rows takes a counter beyond the backup's, perhaps past the end of a small type, so it is put back.
---@param session brlua.Session
---@param item brlua.PlannedObject a table whose rows are in place
function counters.set(session, item)
  local wanted, found = next_values(item.origin.definition), next_values(assert(item.made))
  local shares_row_ids = wanted.AUTO_INCREMENT and not item.made.auto_inc_id_extra
  for _, name in ipairs({ "AUTO_INCREMENT", "AUTO_RANDOM_BASE" }) do
    local has_moved = item.action == "insert" and is_behind(1, wanted[name])
      and (name == "AUTO_INCREMENT" or item.made.pk_is_handle)
    if has_moved or is_behind(found[name], wanted[name]) then
      session:run(("ALTER TABLE %s FORCE %s = %u"):format(item.staged_sql, name, wanted[name]))
    end
  end
  if not shares_row_ids and is_behind(found._tidb_rowid, wanted._tidb_rowid) then
    use_row_id(session, item, wanted._tidb_rowid - 1)
  end
end

---Whether a sequence that does not cycle has reserved its last value, though it may have used few: TiDB 8.1 reserves
---all values at once if their number overflows 64 bits, as from a negative start with no MAXVALUE.
---@param definition table of a sequence
---@return boolean
function counters.has_run_out(definition)
  local sequence = definition.sequence
  local last = sequence.sequence_increment > 0 and sequence.sequence_max_value or sequence.sequence_min_value
  return not sequence.sequence_cycle and definition.auto_inc_id - 1 == last
end

---Raises if a table or a sequence would hand out a value again.
---@param item brlua.PlannedObject
---@param made table its definition, as the cluster has it now
function counters.check(item, made)
  local old = item.origin.definition
  local function refuse(name)
    errors.raise("unsupported", "TiDB did not move the %s of %s.%s past the values in use", name, item.db, item.name)
  end
  if old.sequence then
    local from, to = made.auto_inc_id, old.auto_inc_id or made.auto_inc_id
    if old.sequence.sequence_increment < 0 then from, to = to, from end
    return not old.sequence.sequence_cycle and from - 1 < to - 1 and refuse("position") or nil
  end
  local found = next_values(made)
  for name, wanted in pairs(next_values(old)) do
    if is_behind(found[name], wanted) then refuse(name) end
  end
end

return counters
