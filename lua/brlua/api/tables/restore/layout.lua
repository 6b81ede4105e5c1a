-- Whether the pairs of one table mean the same under another's definition. A mismatch passes both the checksum
-- and ADMIN CHECK TABLE, so this comparison is all that protects the rows. When in doubt it reports a difference.
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local formats = require("brlua.api.tables.formats")
local options = require("brlua.util.options")
local primary_key = require("brlua.api.tables.primary_key")
local text = require("brlua.util.text")

local layout = {}

local STORED_FLAGS = columns.FLAGS.not_null | columns.FLAGS.primary | columns.FLAGS.unsigned
local COLLATED = { text = true, enum = true, set = true }
local FIRST_VERSION_WITH_OWN_ROW_IDS = 5

local function is_same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for name, member in pairs(a) do
    if not is_same(member, b[name]) then return false end
  end
  for name in pairs(b) do
    if a[name] == nil then return false end
  end
  return true
end

---@param list? table[] columns or indexes
---@return table[]
local function public(list)
  local found = {}
  for _, item in ipairs(list or {}) do
    if item.state == catalog.PUBLIC then table.insert(found, item) end
  end
  return found
end

---What decides a column's bytes. A display width does not, and TiDB records its default in several ways.
---@param column table
local function encoding(column)
  local name, kind = columns.type_of(column)
  local type = column.type
  local is_sized = not kind or kind == "decimal" or kind == "bit" or name == "binary"
  return {
    number = type.Tp, flags = type.Flag & STORED_FLAGS, is_array = type.Array or false, kind = kind,
    length = is_sized and type.Flen, scale = (is_sized or kind == "datetime" or kind == "time")
      and math.max(type.Decimal or 0, 0),
    collation = COLLATED[kind] and { type.Charset, type.Collate }, members = type.Elems or {},
    expression = column.generated_expr_string or "", is_stored = column.generated_stored or false,
  }
end

---An expression index has a hidden column, whose name says nothing.
---@param column table
local function identity(column)
  return column.hidden and "" or column.name.L
end

---@param old table
---@param new table
---@return string?
local function column_difference(old, new)
  local by_id, old_columns = {}, public(old.cols)
  for _, column in ipairs(public(new.cols)) do by_id[column.id] = column end
  for _, column in ipairs(old_columns) do
    local other, name = by_id[column.id], text.quote(column.name.O)
    if not other or identity(other) ~= identity(column) then
      return "columns were dropped, moved or retyped, so their ids differ"
    elseif not is_same(encoding(column), encoding(other)) then
      return ("column %s is stored differently"):format(name)
    elseif column.origin_default ~= other.origin_default or column.origin_default_bit ~= other.origin_default_bit then
      return ("older rows may lack column %s, which was added with a default"):format(name)
    end
  end
  if #old_columns ~= #public(new.cols) then return "the columns differ" end
  -- The next ADD COLUMN would get the id of a dropped column, and with it the values that rows still hold.
  if (old.max_col_id or 0) > (new.max_col_id or 0) then return "rows may hold values of a dropped column" end
end

---Those that have entries of their own. A clustered key has none, and TiFlash builds a vector index itself.
---@param definition table
---@return table[]
local function stored_indexes(definition)
  local found = {}
  for _, index in ipairs(public(definition.index_info)) do
    if not (index.is_primary and definition.is_common_handle or index.vector_index) then table.insert(found, index) end
  end
  return found
end

---@param definition table
---@return table<string, table> by name
local function index_shapes(definition)
  local shapes = {}
  for _, index in ipairs(public(definition.index_info)) do
    shapes[index.idx_name.L] = {
      is_unique = index.is_unique or false, is_primary = index.is_primary or false,
      is_global = index.is_global or false, is_multi_valued = index.mv_index or false,
      condition = index.condition_expr_string or "",
      parts = formats.map(index.idx_cols, function(part)
        return { definition.cols[part.offset + 1].id, math.max(part.length, 0) }
      end),
    }
  end
  return shapes
end

---@param definition table
local function partition_shape(definition)
  local scheme = definition.partition
  return scheme and scheme.enable and {
    type = scheme.type, by = scheme.expr, state = scheme.ddl_state or 0,
    columns = formats.map(scheme.columns or {}, function(name) return name.L end),
    parts = formats.map(scheme.definitions, function(part)
      return { part.name.L, part.less_than or {}, part.in_values or {} }
    end),
  } or nil
end

---@param definition table
local function key_shape(definition)
  return { definition.pk_is_handle or false, definition.is_common_handle and (definition.common_handle_version or 0) }
end

---@param definition table
---@return boolean
function layout.has_row_ids(definition)
  return not (definition.pk_is_handle or definition.is_common_handle)
end

---@type table<brlua.Catalog, table<integer, table>>
local definitions_by_id = setmetatable({}, {
  __mode = "k",
  __index = function(known, defined)
    known[defined] = {}
    for _, entry in ipairs(defined.tables) do known[defined][entry.definition.id] = entry.definition end
    return known[defined]
  end,
})

---An index that was being built at one backup has entries that no later incremental repeats.
---@param chain brlua.Catalog[]
---@param definition table
---@return table? index
local function index_newer_than_rows(chain, definition)
  for place = 1, #chain - 1 do
    local earlier, known = definitions_by_id[chain[place]][definition.id], {}
    for _, index in ipairs(earlier and public(earlier.index_info) or {}) do known[index.id] = true end
    for _, index in ipairs(earlier and stored_indexes(definition) or {}) do
      if not known[index.id] then return index end
    end
  end
end

---Why the backup's pairs cannot be ingested into a new table, or nil if they can.
---@param chain brlua.Catalog[]
---@param old table the definition in the last backup
---@param new table
---@param new_collations boolean of the cluster that has `new`
---@return string?
function layout.difference(chain, old, new, new_collations)
  if not is_same(key_shape(old), key_shape(new)) then return "its rows have another kind of key" end
  local of_columns = column_difference(old, new)
  if of_columns then return of_columns end
  if not is_same(index_shapes(old), index_shapes(new)) then return "the indexes differ" end
  if not is_same(partition_shape(old), partition_shape(new)) then return "the partitions differ" end
  for _, index in ipairs(public(old.index_info)) do
    if index.is_global then return ("the global index %s names old partitions"):format(text.quote(index.idx_name.O)) end
  end
  for _, column in ipairs(chain[#chain].new_collations ~= new_collations and old.cols or {}) do
    if COLLATED[select(2, columns.type_of(column))] then return "the clusters differ in new_collation_enabled" end
  end
  local added = index_newer_than_rows(chain, old)
  if added then return ("index %s is newer than the full backup"):format(text.quote(added.idx_name.O)) end
  if layout.has_row_ids(old) and old.auto_id_cache == 1 and (old.version or 0) >= FIRST_VERSION_WITH_OWN_ROW_IDS
    and not old.auto_inc_id_extra then
    return "the backup lacks the counter of its row ids"
  end
end

---The definition that CREATE TABLE is expected to give. Only a plan may rely on it.
---@param old table
---@return table
function layout.foreseen(old)
  local ordered, ids, new = {}, {}, options.join(old, { cols = {} })
  for _, is_hidden in ipairs({ false, true }) do
    for _, column in ipairs(public(old.cols)) do
      if (column.hidden or false) == is_hidden then table.insert(ordered, column) end
    end
  end
  for id, column in ipairs(ordered) do ids[column] = id end
  for place, column in ipairs(old.cols) do
    new.cols[place] = options.join(column, { id = ids[column] })
    new.cols[place].origin_default, new.cols[place].origin_default_bit = nil, nil
  end
  new.max_col_id, new.common_handle_version = #ordered, 1
  return new
end

---Maps the key prefixes of `entry` to those of `new`, a definition with the same layout. Each move costs the stores an
---ingest and a checksum, so a table or partition is one move if its indexes keep their ids. That is safe only if a
---single backup holds it, since an earlier backup may hold the entries of an index that was dropped.
---@param chain brlua.Catalog[]
---@param entry brlua.CatalogTable in the last backup
---@param new table
---@return brlua.Move[]
function layout.moves(chain, entry, new)
  local old, moves, new_ids, index_ids = entry.definition, {}, catalog.row_ids(new), {}
  for _, index in ipairs(stored_indexes(new)) do index_ids[index.idx_name.L] = index.id end
  local parts, keeps_ids = { { "_r", "_r" } }, true
  for _, index in ipairs(stored_indexes(old)) do
    local new_id = index_ids[index.idx_name.L]
    table.insert(parts, { "_i" .. primary_key.ordered(index.id), "_i" .. primary_key.ordered(new_id) })
    keeps_ids = keeps_ids and new_id == index.id
  end
  for place, old_id in ipairs(catalog.row_ids(old)) do
    local from, to = "t" .. primary_key.ordered(old_id), "t" .. primary_key.ordered(new_ids[place])
    local sources = catalog.holders(chain, entry, old_id)
    for _, part in ipairs(keeps_ids and #sources == 1 and { { "_", "_" } } or parts) do
      table.insert(moves, { old_prefix = from .. part[1], new_prefix = to .. part[2], sources = sources })
    end
  end
  return moves
end

return layout
