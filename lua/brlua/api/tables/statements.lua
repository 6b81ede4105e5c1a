-- The statements that make a catalog's policies, databases, sequences, tables and views, in an order that runs.
local catalog = require("brlua.api.tables.catalog")
local create_table = require("brlua.api.tables.create_table")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")

---@class brlua.Statement
---@field kind "policy"|"database"|"sequence"|"position"|"table"|"view"
---@field db? string the database to run it in; none for a policy or a database
---@field name string
---@field sql string with no semicolon

local statements = {}

local identifier = formats.identifier

local POLICY_SETTINGS = {
  "primary_region", "regions", "schedule", "constraints", "leader_constraints", "voters", "voter_constraints",
  "followers", "follower_constraints", "learners", "learner_constraints", "survival_preferences",
}
local VIEW_ALGORITHMS = { [0] = "UNDEFINED", "MERGE", "TEMPTABLE" }

---@param policy table
local function create_policy(policy)
  local words = { "CREATE PLACEMENT POLICY", identifier(policy.name.O) }
  for _, name in ipairs(POLICY_SETTINGS) do
    local value = policy[name]
    if value and value ~= 0 and value ~= "" then
      table.insert(words, name:upper() .. "=" .. (type(value) == "string" and create_table.literal(value) or value))
    end
  end
  return table.concat(words, " ")
end

---@param name string
---@param database table
local function create_database(name, database)
  local charset, collation = database.charset or "", database.collate or ""
  local defaults = (" /*!40100 DEFAULT CHARACTER SET %s%s */"):format(charset,
    collation ~= "" and " COLLATE " .. collation or "")
  return "CREATE DATABASE " .. identifier(name) .. (charset ~= "" and defaults or "")
    .. create_table.placement(database)
end

---@param entry brlua.CatalogTable
local function create_sequence(entry)
  local sequence = entry.definition.sequence
  local comment = sequence.sequence_comment or ""
  return ("CREATE SEQUENCE %s start with %d minvalue %d maxvalue %d increment by %d %s %s ENGINE=InnoDB%s"):format(
    identifier(entry.name), sequence.sequence_start, sequence.sequence_min_value, sequence.sequence_max_value,
    sequence.sequence_increment, sequence.sequence_cache and "cache " .. sequence.sequence_cache_value or "nocache",
    sequence.sequence_cycle and "cycle" or "nocycle",
    comment ~= "" and " COMMENT=" .. create_table.literal(comment) or "")
end

---The statements that move a new sequence past every value that the backed-up one had reserved.
---@param entry brlua.CatalogTable
---@return string[] none for a sequence that was never used
function statements.positions(entry)
  local sequence, name = entry.definition.sequence, identifier(entry.db) .. "." .. identifier(entry.name)
  local step, start = sequence.sequence_increment, sequence.sequence_start
  local low, high = sequence.sequence_min_value, sequence.sequence_max_value
  local first, last, reserved = step > 0 and low or high, step > 0 and high or low, entry.definition.auto_inc_id - 1
  if reserved == start - (step > 0 and 1 or -1) then return {} end
  local function set(value) return ("DO SETVAL(%s, %d)"):format(name, value) end
  local take = ("DO NEXTVAL(%s)"):format(name)
  -- No backup records whether a sequence has cycled. If it has, it counts from its first value, not from its start.
  local is_behind = step > 0 and reserved < start or step < 0 and reserved > start
  local has_cycled = is_behind or reserved % step ~= start % step and reserved % step == first % step
  local list = sequence.sequence_cycle and has_cycled and { set(last), take, set(reserved) } or { set(reserved) }
  -- Until a sequence gives a value, TiDB takes it to be at 0, and ignores a SETVAL that would go back from there.
  if step > 0 and reserved <= 0 or step < 0 and reserved >= 0 then table.insert(list, 1, take) end
  return list
end

---@param entry brlua.CatalogTable
local function create_view(entry)
  local view = entry.definition.view
  local definer = view.view_definer or {}
  local user, host = definer.AuthUsername or "", definer.AuthHostname or ""
  if user == "" or host == "" then user, host = definer.Username or "", definer.Hostname or "" end
  local names = formats.map(entry.definition.cols, function(column) return identifier(column.name.O) end)
  return ("CREATE ALGORITHM=%s DEFINER=%s@%s SQL SECURITY %s VIEW %s (%s) AS %s"):format(
    VIEW_ALGORITHMS[view.view_algorithm], identifier(user), identifier(host),
    view.view_security == 1 and "INVOKER" or "DEFINER", identifier(entry.name), table.concat(names, ", "),
    view.view_select)
end

---TiDB stores a view's query with each table's name in full, so a search finds the views that it reads.
---@param views brlua.CatalogTable[]
---@return brlua.CatalogTable[]
local function after_their_sources(views)
  local ordered, seen = {}, {}
  local function visit(view)
    if seen[view] then return end
    seen[view] = true
    local query = view.definition.view.view_select:lower()
    for _, other in ipairs(views) do
      if query:find((identifier(other.db) .. "." .. identifier(other.name)):lower(), 1, true) then visit(other) end
    end
    table.insert(ordered, view)
  end
  for _, view in ipairs(views) do visit(view) end
  return ordered
end

local CREATORS = { sequence = create_sequence, table = create_table.statement, view = create_view }

---With a filter, only the policies that the chosen databases and tables name are included.
---@param defined brlua.Catalog
---@param filter? string[]
---@param case_sensitive? boolean
---@return brlua.Statement[]
function statements.of(defined, filter, case_sensitive)
  local chosen, databases = catalog.choose(defined, filter, case_sensitive)
  local list, by_kind = {}, { sequence = {}, table = {}, view = {} }
  for _, name in ipairs(databases) do
    table.insert(list, { kind = "database", name = name, sql = create_database(name, defined.databases[name]) })
  end
  for _, entry in ipairs(chosen) do
    local kind = entry.definition.view and "view" or entry.definition.sequence and "sequence" or "table"
    table.insert(by_kind[kind], entry)
  end
  by_kind.view = after_their_sources(by_kind.view)
  for _, kind in ipairs({ "sequence", "table", "view" }) do
    for _, entry in ipairs(by_kind[kind]) do
      local sql = errors.within(entry.db .. "." .. entry.name, CREATORS[kind], entry)
      table.insert(list, { kind = kind, db = entry.db, name = entry.name, sql = sql })
      for _, setting in ipairs(kind == "sequence" and statements.positions(entry) or {}) do
        table.insert(list, { kind = "position", db = entry.db, name = entry.name, sql = setting })
      end
    end
  end
  local all = table.concat(formats.map(list, function(statement) return statement.sql end)):lower()
  for _, policy in ipairs(defined.policies) do
    if not filter or all:find(create_table.placement({ policy_ref_info = policy }):lower(), 1, true) then
      table.insert(list, 1, { kind = "policy", name = policy.name.O, sql = create_policy(policy) })
    end
  end
  return list
end

return statements
