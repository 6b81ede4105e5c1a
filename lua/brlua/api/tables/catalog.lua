-- The databases and tables that a backup or a live TiDB defines, and how a chain of backups fits together.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local native = require("brlua.native")
local table_filter = require("brlua.databases.tikv.table_filter")
local text = require("brlua.util.text")

---@class brlua.CatalogTable
---@field db string
---@field name string
---@field definition table TiDB's JSON, without its nulls
---@field is_remade? boolean its statement is to give the same definition, rather than to read as SHOW CREATE does

---@class brlua.Catalog
---@field source brlua.Source
---@field databases table<string, table> their definitions, by name
---@field tables brlua.CatalogTable[] with views and sequences, by database and name
---@field owners table<integer, integer> the table's id for each id that rows are kept under
---@field policies table[]
---@field new_collations boolean
---@field ddls string[] JSON
---@field cluster? string this and the rest are known only of a backup
---@field since? integer 0 unless it is incremental
---@field ts? integer

local catalog = {}

catalog.PUBLIC = 5

local SYSTEM_PREFIX = "^__TiDB_BR_Temporary_"
local USERS_TABLES = { "*.*", "!mysql.*", "!sys.*" }

local function without_nulls(value)
  if value == json.null then return nil end
  if type(value) ~= "table" then return value end
  for key, member in pairs(value) do value[key] = without_nulls(member) end
  return value
end

---@param encoded string
---@return table
local function decode(encoded)
  return without_nulls(json.decode(encoded)) or {}
end

---The ids that a table's rows are kept under: its own, or those of its partitions.
---@param definition table
---@return integer[]
function catalog.row_ids(definition)
  if definition.view or definition.sequence then return {} end
  if not (definition.partition and definition.partition.enable) then return { definition.id } end
  local ids = {}
  for index, partition in ipairs(definition.partition.definitions) do ids[index] = partition.id end
  return ids
end

---@param source brlua.Source
---@return table
local function describe(source)
  local kind = source:info().kind
  if not kind and rawget(source, "tables") then return source:query({ definitions = "1" }) end
  if kind ~= "tidb" then
    errors.raise("argument", "%s holds no TiDB tables; only what backup full, db or table wrote does", source)
  end
  local described, meta = native.stored_schemas(source:handle()), source --[[@as brlua.StoredBackup]].meta
  if described.in_keyspace then errors.raise("unsupported", "%s has its tables in a keyspace of API V2", source) end
  described.new_collations, described.policies = meta.new_collations_enabled, {}
  for index, policy in ipairs(meta.policies) do described.policies[index] = policy.info end
  described.cluster = meta.cluster_id
  described.since, described.ts = tonumber(meta.start_version), tonumber(meta.end_version)
  return described
end

---@param source brlua.Source
---@return brlua.Catalog
local function read(source)
  local described = describe(source)
  local self = {
    source = source, databases = {}, tables = {}, owners = {}, policies = {}, ddls = described.ddls or {},
    new_collations = described.new_collations == "True",
    cluster = described.cluster, since = described.since, ts = described.ts,
  }
  for index, policy in ipairs(described.policies) do self.policies[index] = decode(policy) end
  for _, schema in ipairs(described.schemas) do
    local database = decode(schema.db)
    local db = database.db_name.O:gsub(SYSTEM_PREFIX, "")
    self.databases[db] = database
    if schema.table ~= "" then
      local definition = decode(schema.table)
      table.insert(self.tables, { db = db, name = definition.name.O, definition = definition })
      for _, id in ipairs(catalog.row_ids(definition)) do self.owners[id] = definition.id end
    end
  end
  table.sort(self.tables, function(a, b) return a.db .. "\0" .. a.name < b.db .. "\0" .. b.name end)
  return self
end

---@type table<brlua.Source, brlua.Catalog>
local known = setmetatable({}, { __mode = "k" })

---@param before brlua.Catalog
---@param after brlua.Catalog
local function check_link(before, after)
  local earlier, later = before.source, after.source
  if not (before.ts and after.ts) then errors.raise("argument", "a chain is made of backups, not of live sources") end
  if after.since == 0 then errors.raise("argument", "%s is a full backup, not an incremental one", later) end
  if after.cluster ~= before.cluster then
    errors.raise("argument", "%s and %s are backups of different clusters", earlier, later)
  end
  if after.ts <= before.ts then
    errors.raise("argument", "%s is not newer than %s; name the backups oldest first", later, earlier)
  end
  if after.since > before.ts then
    errors.raise("argument", "the chain has a gap: %s ends at %d, and %s starts at %d; name the backups between them",
      earlier, before.ts, later, after.since)
  end
end

---The catalogs of a source and of the incremental backups that follow it. The last one defines the tables.
---@param source brlua.Source
---@param incrementals? brlua.Source[]
---@return brlua.Catalog[]
function catalog.chain(source, incrementals)
  local chain = {}
  for index, member in ipairs({ source, table.unpack(incrementals or {}) }) do
    known[member] = known[member] or read(member)
    chain[index] = known[member]
    if index > 1 then check_link(chain[index - 1], chain[index]) end
  end
  return chain
end

---The types of TiDB's DDL jobs that give a table a new id, under which it has no older rows.
local CREATES = { [3] = true, [11] = true, [60] = true, [71] = true, [72] = true }
local EXCHANGES_PARTITION = 42

---Whether an incremental backup saw all the rows of an id being written. Its base may simply have left them out.
---@param before brlua.Catalog
---@param after brlua.Catalog
---@param db string
---@param id integer
---@return boolean
local function began_in(before, after, db, id)
  local owner, began = after.owners[id], false
  for _, other in pairs(before.owners) do began = began or other == owner end
  for _, encoded in ipairs(after.ddls) do
    local decoded = decode(encoded)
    for _, job in ipairs(decoded.type and { decoded } or decoded) do
      if job.recovered and job.schema_id == (after.databases[db] or {}).id then return true end
      local history = job.binlog or {}
      for _, made in ipairs(history.MultipleTableInfos or { history.TableInfo }) do
        if made.id == owner and job.type == EXCHANGES_PARTITION then return false end
        began = began or made.id == owner and CREATES[job.type] == true
      end
    end
  end
  return began
end

---The sources that together hold the rows under one id of a table. Raises if the chain may lack some.
---@param chain brlua.Catalog[]
---@param entry brlua.CatalogTable
---@param id integer
---@return brlua.native.Source[]
function catalog.holders(chain, entry, id)
  local first = #chain
  while first > 1 and chain[first - 1].owners[id] do first = first - 1 end
  if first == 1 and (chain[1].since or 0) ~= 0 then
    errors.raise("argument", "%s is incremental, so it lacks the older rows; start from its full backup, "
      .. "and name this one as an incremental", chain[1].source)
  end
  if first > 1 and not began_in(chain[first - 1], chain[first], entry.db, id) then
    errors.raise("not_found", "%s lacks the rows that %s.%s had then, and %s has only later changes",
      chain[first - 1].source, entry.db, entry.name, chain[first].source)
  end
  local handles = {}
  for index = first, #chain do table.insert(handles, chain[index].source:handle()) end
  return handles
end

---@param self brlua.Catalog
---@param filter? string[] BR's table filter; all but the system's tables by default
---@param case_sensitive? boolean
---@return brlua.CatalogTable[] chosen
---@return string[] databases those of the tables, and those that are chosen whole
function catalog.choose(self, filter, case_sensitive)
  local names, qualified, chosen, databases = text.sorted_keys(self.databases), {}, {}, {}
  for index, entry in ipairs(self.tables) do
    names[#names + 1], qualified[index] = entry.name, entry.db .. "." .. entry.name
  end
  local matches, unmatched = table_filter.compile(filter or USERS_TABLES, case_sensitive, function(pattern)
    return native.match_names({ pattern = pattern, names = names })
  end)
  for db in pairs(self.databases) do databases[db] = matches(db) or nil end
  for _, entry in ipairs(self.tables) do
    if matches(entry.db, entry.name) then chosen[#chosen + 1], databases[entry.db] = entry, true end
  end
  if filter and not next(databases) then
    local written = table.concat(filter, " "):gsub("`", "")
    errors.raise("not_found", "%s has no table %s; %s", self.source, text.quote(written),
      text.suggest(written, qualified))
  end
  for _, rule in ipairs(filter and unmatched() or {}) do
    log.warn("the filter %s matches no table", text.quote(rule))
  end
  return chosen, text.sorted_keys(databases)
end

---One table with rows. As in TiDB, the case of its names does not matter.
---@param self brlua.Catalog
---@param db string
---@param name string
---@return brlua.CatalogTable
function catalog.find(self, db, name)
  local entry = catalog.choose(self, { table_filter.naming(db, name) })[1]
  if entry.definition.view or entry.definition.sequence then
    errors.raise("argument", "%s.%s is a %s, so no rows are stored for it", entry.db, entry.name,
      entry.definition.view and "view" or "sequence")
  end
  return entry
end

return catalog
