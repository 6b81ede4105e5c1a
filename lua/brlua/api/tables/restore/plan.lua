-- Decides what a restore of tables makes, and with which statements. It changes nothing.
local accounts = require("brlua.api.tables.restore.accounts")
local catalog = require("brlua.api.tables.catalog")
local columns = require("brlua.api.tables.columns")
local create_table = require("brlua.api.tables.create_table")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local inserts = require("brlua.api.tables.restore.inserts")
local layout = require("brlua.api.tables.restore.layout")
local options = require("brlua.util.options")
local staging = require("brlua.api.tables.restore.staging")
local statements = require("brlua.api.tables.statements")
local text = require("brlua.util.text")

---@class brlua.PlannedObject
---@field kind "policy"|"database"|"sequence"|"table"|"view"|"accounts"
---@field db string absent for a policy or a database, as is all from `key` on
---@field name string the one that it gets
---@field action "create"|"ingest"|"insert"|"merge"|"keep"|"done"|"skip"
---@field reason? string for "insert" and "skip"
---@field sql string[] the statements that make it
---@field key string its database and name, as TiDB compares them
---@field origin brlua.CatalogTable
---@field staged brlua.CatalogTable as it is to be made
---@field staged_sql string the name of that
---@field afterwards string[] clauses of ALTER TABLE, for when the rows are in place
---@field made? table the definition that TiDB gave it

---@class brlua.TableChoice
---@field id string of the restore
---@field objects brlua.PlannedObject[] the tables, sequences and views
---@field accounts brlua.PlannedObject[]
---@field databases string[]

local plan = {}

local SYSTEM_PREFIX = "^__tidb_br_temporary_"
local MOST_NAMED = 3
local LONGEST_NAME = 64

---@param defined brlua.Catalog
---@param db string
---@return string folded
---@return boolean is_system
local function fold(defined, db)
  local folded, prefixes = defined.databases[db].db_name.L:gsub(SYSTEM_PREFIX, "")
  return folded, prefixes > 0 or folded == "mysql"
end

---@param defined brlua.Catalog
---@param entry brlua.CatalogTable
local function key_of(defined, entry)
  return fold(defined, entry.db) .. "\0" .. entry.definition.name.L
end

---@param defined brlua.Catalog
---@return table<string, table> definitions of its tables, by the key of a brlua.PlannedObject
function plan.by_key(defined)
  local found = {}
  for _, entry in ipairs(defined.tables) do found[key_of(defined, entry)] = entry.definition end
  return found
end

---@param last brlua.Catalog
---@param entry brlua.CatalogTable
---@param into? string
---@return brlua.PlannedObject
local function object_of(last, entry, into)
  local definition = entry.definition
  return {
    kind = definition.view and "view" or definition.sequence and "sequence" or "table",
    db = entry.db, name = into or entry.name, origin = entry, action = "create", sql = {}, afterwards = {},
    key = into and fold(last, entry.db) .. "\0" .. into:lower() or key_of(last, entry),
  }
end

---@param last brlua.Catalog
---@param checked table
---@param warn fun(warning: string)
---@return brlua.TableChoice
function plan.choose(last, checked, warn)
  local entries, databases = catalog.choose(last, checked.tables or next(last.databases) and { "*.*" },
    checked.case_sensitive)
  local chosen, left_out = { objects = {}, accounts = {}, databases = {} }, 0
  if checked.into and #entries ~= 1 then
    errors.raise("argument", "--into names one table, but %d are chosen", #entries)
  end
  for _, entry in ipairs(entries) do
    local db, is_system = fold(last, entry.db)
    local item = object_of(last, entry, checked.into)
    if checked.into or not (is_system or staging.owns(entry.name)) then
      table.insert(chosen.objects, item)
    elseif checked.with_sys_table and db == "mysql" and accounts.TABLES[entry.definition.name.L] ~= nil then
      item.kind, item.action = "accounts", "merge"
      table.insert(chosen.accounts, item)
    elseif is_system then
      left_out = left_out + 1
    end
  end
  for _, db in ipairs(databases) do
    if checked.into or not select(2, fold(last, db)) then table.insert(chosen.databases, db) end
  end
  if not (chosen.databases[1] or chosen.accounts[1]) then
    errors.raise("not_found", "%s has nothing to restore%s", last.source, left_out == 0 and ""
      or " but TiDB's own tables; --with-sys-table brings users and grants back, and --into copies one table")
  elseif checked.with_sys_table and not chosen.accounts[1] then
    warn("no users or grants were restored: the backup or the filter leaves the tables of mysql out")
  end
  local keys = formats.map(chosen.objects, function(item) return item.key .. "\0" .. item.origin.definition.id end)
  chosen.id = staging.id(("%s %s %s"):format(last.cluster, last.ts, table.concat(keys, "\0")))
  return chosen
end

---@param objects brlua.PlannedObject[]
---@param existing table<string, table>
---@param journal brlua.Journal
local function refuse_existing(objects, existing, journal)
  local names = {}
  for _, item in ipairs(objects) do
    local found = existing[item.key]
    if found and journal:has(item.key, found) then
      item.action = "done"
    elseif found then
      table.insert(names, item.db .. "." .. item.name)
    end
  end
  if not names[1] then return end
  errors.raise("exists", "nothing was restored: the cluster already has %s%s. Rename or drop what is there, leave it "
    .. "out with --filter, or restore one table beside it with --into",
    table.concat(names, ", ", 1, math.min(#names, MOST_NAMED)),
    #names > MOST_NAMED and (" and %d more"):format(#names - MOST_NAMED) or "")
end

---@class brlua.Planning
---@field chain brlua.Catalog[]
---@field live brlua.Catalog
---@field existing table<string, table> the cluster's tables, by key
---@field check_names table<string, true> each after its database
---@field checked table
---@field warn fun(warning: string)

---The foreign keys to create with the table. A key to a live table waits in `item.afterwards`, or that table's deletes
---would reach the rows being restored. A key on the integer handle cannot wait: ALTER TABLE would add an index for it.
---@param self brlua.Planning
---@param item brlua.PlannedObject
---@return table[] keys for CREATE TABLE
local function foreign_keys(self, item)
  local old, at_once = item.origin.definition, {}
  local handle = old.pk_is_handle and select(2, columns.of(old, false))[1].name
  for _, key in ipairs(old.fk_info or {}) do
    local db = key.ref_schema and key.ref_schema.L ~= "" and key.ref_schema.L or item.key:match("^[^\0]*")
    local parent = db .. "\0" .. key.ref_table.L
    local function leave_out(why)
      self.warn(("%s.%s lacks the foreign key %s, %s"):format(item.db, item.name, text.quote(key.fk_name.O), why))
    end
    if key.state ~= catalog.PUBLIC or (key.version or 0) < 1 then
      leave_out("which was not in force")
    elseif parent == key_of(self.chain[#self.chain], item.origin) then
      table.insert(at_once, options.join(key, { ref_table = { O = item.name } }))
    elseif self.checked.into then
      leave_out("so that the copy has no effect on the live tables")
    elseif self.existing[parent] and not (#key.cols == 1 and key.cols[1].O == handle) then
      table.insert(item.afterwards, "ADD " .. text.trim(create_table.foreign_key(key, item.db)))
    else
      table.insert(at_once, key)
    end
  end
  return at_once
end

---The name of a CHECK must be unique in its database, where the live table or an old copy may have it.
---@param self brlua.Planning
---@param item brlua.PlannedObject
---@return table[]
local function checks(self, item)
  local db = item.key:match("^[^\0]*\0")
  return formats.map(item.origin.definition.constraint_info or {}, function(check)
    local name, number = check.constraint_name, 0
    while self.check_names[db .. name.L] do
      number = number + 1
      local suffix = "_chk_" .. number
      local stem = item.name:sub(1, (utf8.offset(item.name, LONGEST_NAME - #suffix + 1) or 0) - 1)
      name = { O = stem .. suffix, L = stem:lower() .. suffix }
    end
    self.check_names[db .. name.L] = true
    if number > 0 and not self.checked.into then
      self.warn(("the check %s of %s.%s is now named %s, since another table has that name")
        :format(text.quote(check.constraint_name.O), item.db, item.name, text.quote(name.O)))
    end
    return options.join(check, { constraint_name = name })
  end)
end

---@param owner table a definition
---@return table
local function without_policy(owner)
  local copy = options.join(owner)
  copy.policy_ref_info = nil
  if owner.partition then
    copy.partition = options.join(owner.partition, {
      definitions = formats.map(owner.partition.definitions or {}, without_policy),
    })
  end
  return copy
end

---@param self brlua.Planning
---@param item brlua.PlannedObject
---@return table definition to make the table by
local function adapt(self, item)
  local old = item.origin.definition
  local new = options.join(self.checked.placement == false and without_policy(old) or old,
    { fk_info = foreign_keys(self, item), constraint_info = checks(self, item) })
  if old.ttl_info and old.ttl_info.enable then
    new.ttl_info = options.join(old.ttl_info, { enable = false })
    if self.checked.into then
      self.warn(("%s.%s has its TTL turned off, so that the copy keeps its rows"):format(item.db, item.name))
    else
      table.insert(item.afterwards, "TTL_ENABLE = 'ON'")
    end
  end
  -- A table would otherwise inherit the policy of its database.
  local database = self.live.databases[item.db] or self.checked.placement ~= false
    and self.chain[#self.chain].databases[item.db]
  if database and database.policy_ref_info and not new.policy_ref_info and (old.temp_table_type or 0) == 0 then
    new.policy_ref_info = { name = { O = "default" } }
  end
  return new
end

---Raises now what reading the rows would raise later, where the definitions tell.
---@param self brlua.Planning
---@param item brlua.PlannedObject
local function foresee_rows(self, item)
  local old = item.origin.definition
  if (old.temp_table_type or 0) ~= 0 then return end
  for _, id in ipairs(catalog.row_ids(old)) do catalog.holders(self.chain, item.origin, id) end
  item.reason = layout.difference(self.chain, old, layout.foreseen(old), self.live.new_collations)
  item.action = item.reason and "insert" or "ingest"
  if item.reason then inserts.of(self.chain, item.origin) end
end

---Gives each object its statements, and adds the policies and databases.
---@param self brlua.Planning
---@param chosen brlua.TableChoice
---@return brlua.PlannedObject[] in an order that runs
local function in_order(self, chosen)
  local last, keeps_placement = self.chain[#self.chain], self.checked.placement ~= false
  local wanted = options.join(last, { databases = {}, tables = {}, policies = keeps_placement and last.policies or {} })
  local by_name, present, ordered, list = {}, {}, {}, {}
  -- Without a filter every policy comes back, and with one only those that are used.
  if not self.checked.tables then list, wanted.policies = statements.of(wanted), {} end
  for _, db in ipairs(chosen.databases) do
    wanted.databases[db] = keeps_placement and last.databases[db] or without_policy(last.databases[db])
  end
  for _, item in ipairs(chosen.objects) do
    table.insert(item.staged and wanted.tables or ordered, item.staged or item)
    if item.staged then by_name[item.db .. "\0" .. item.staged.name] = item end
  end
  for db in pairs(self.live.databases) do present["database" .. fold(self.live, db)] = true end
  for _, policy in ipairs(self.live.policies) do present["policy" .. policy.name.O:lower()] = true end
  for _, statement in ipairs(chosen.databases[1] and statements.of(wanted, { "*.*" }) or {}) do
    table.insert(list, statement)
  end
  for _, statement in ipairs(list) do
    local kind, name = statement.kind, statement.name
    local item = statement.db and by_name[statement.db .. "\0" .. name] or { kind = kind, name = name, sql = {} }
    item.action = item.action
      or present[kind .. (kind == "database" and fold(last, name) or name:lower())] and "keep" or "create"
    if not item.sql[1] then table.insert(ordered, item) end
    table.insert(item.sql, statement.sql)
  end
  return table.move(chosen.accounts, 1, #chosen.accounts, #ordered + 1, ordered)
end

---@class brlua.PlanContext
---@field live brlua.Catalog the cluster, without the staged tables that are gone
---@field journal brlua.Journal
---@field prefix string of this run's staged tables
---@field checked table
---@field warn fun(warning: string)

---Raises if a name is taken.
---@param chain brlua.Catalog[]
---@param chosen brlua.TableChoice
---@param context brlua.PlanContext
---@return brlua.PlannedObject[] in an order that runs
function plan.make(chain, chosen, context)
  local live = context.live
  local self = options.join(context, { chain = chain, existing = plan.by_key(live), check_names = {} })
  refuse_existing(chosen.objects, self.existing, context.journal)
  for _, entry in ipairs(live.tables) do
    for _, check in ipairs(entry.definition.constraint_info or {}) do
      self.check_names[fold(live, entry.db) .. "\0" .. check.constraint_name.L] = true
    end
  end
  for place, item in ipairs(chosen.objects) do
    if item.action ~= "done" then
      local name = item.kind == "view" and item.name or context.prefix .. place
      local definition = item.kind == "table" and adapt(self, item) or item.origin.definition
      item.staged = { db = item.db, name = name, definition = definition, is_remade = true }
      item.staged_sql = staging.qualified(item.db, name)
      if item.kind == "table" then foresee_rows(self, item) end
    end
  end
  for _, item in ipairs(chosen.accounts) do
    accounts.check(item.origin, self.existing[item.key])
    catalog.holders(chain, item.origin, item.origin.definition.id)
  end
  return in_order(self, chosen)
end

return plan
