-- Restores TiDB's tables: makes each through SQL under a temporary name, fills it, and then gives it its name.
local accounts = require("brlua.api.tables.restore.accounts")
local catalog = require("brlua.api.tables.catalog")
local counters = require("brlua.api.tables.restore.counters")
local create_table = require("brlua.api.tables.create_table")
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local ingest = require("brlua.databases.tikv.ingest")
local inserts = require("brlua.api.tables.restore.inserts")
local json = require("brlua.util.json")
local layout = require("brlua.api.tables.restore.layout")
local login = require("brlua.api.tables.restore.login")
local log = require("brlua.run.log")
local native = require("brlua.native")
local options = require("brlua.util.options")
local plan = require("brlua.api.tables.restore.plan")
local sessions = require("brlua.api.tables.restore.sessions")
local source = require("brlua.api.source")
local staging = require("brlua.api.tables.restore.staging")
local table_filter = require("brlua.databases.tikv.table_filter")

---@class brlua.TidbOptions: brlua.LoginOptions
---@field tables? string|string[] BR's table filter; all but TiDB's own tables by default
---@field case_sensitive? boolean of the filter
---@field into? string another name for the one table that is chosen
---@field with_sys_table? boolean also users, roles and grants
---@field placement? boolean whether to keep placement policies; true by default

---@class brlua.TableRestore
---@field started brlua.Operation
---@field checked table
---@field chain brlua.Catalog[]
---@field sessions brlua.Sessions
---@field warn fun(warning: string)
---@field items brlua.PlannedObject[]
---@field staged brlua.CatalogTable[] what this run may have made under a temporary name

local restore = {}

---@type brlua.Schema
restore.schema = options.join(login.schema, {
  tables = table_filter.rule,
  case_sensitive = options.boolean,
  into = options.rule("a name of at most 64 characters, with no space at its end", function(value)
    local name = options.text(value)
    return name and (utf8.len(name) or 65) <= 64 and not name:find(" $") and not staging.owns(name) and name or nil
  end),
  with_sys_table = options.boolean,
  placement = options.boolean,
})

---A session may learn only half a second later that its CREATE TABLE is done, so many tables need many sessions.
---TiDB can also merge the CREATE TABLEs that wait at one time.
local FEW_SESSIONS, MANY_SESSIONS, MANY_TABLES = 16, 48, 100
local LOCK_SECONDS = 30

local SETTINGS = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00', autocommit = 1, "
  .. "foreign_key_checks = 0, wait_timeout = 2592000, max_execution_time = 0, tidb_opt_write_row_id = 1, "
  .. "allow_auto_random_explicit_insert = 1, tidb_skip_utf8_check = 1, tidb_skip_ascii_check = 1"
---Not every release has these, or lets every user set them. What TiDB then makes differently is found on reading back.
local NEWER_SETTINGS = {
  "default_collation_for_utf8mb4 = 'utf8mb4_bin'", "sql_require_primary_key = 0", "tidb_enable_global_index = 1",
  "tidb_enable_auto_increment_in_generated = 1", "tidb_shard_row_id_bits = 0", "tidb_pre_split_regions = 0",
}

local UNKNOWN_VARIABLE = 1193
local ALREADY_THERE = { [1007] = true, [8238] = true }
---The errors for a missing database, column or table, and for a view that reads one.
local READS_WHAT_IS_MISSING = { [1049] = true, [1054] = true, [1146] = true, [1356] = true }

---@param session brlua.Session
local function configure(session)
  local reply = session:try(SETTINGS, true)
  if reply.code then session:fail(reply, reply.code == UNKNOWN_VARIABLE and "it is no TiDB" or "set up the session") end
  for _, setting in ipairs(NEWER_SETTINGS) do
    reply = session:try("SET " .. setting, true)
    if sessions.is_cut_off(reply) then session:fail(reply, "set up the session") end
  end
end

---The cluster's definitions as they are now, from TiDB's own keys: SQL does not show the ids of columns.
---@param checked table
---@return brlua.Catalog
local function read_cluster(checked)
  local live <close> = source.open_checked(checked.target, options.join(checked, { kind = "tidb" }))
  return catalog.chain(live)[1]
end

---@param self brlua.TableRestore
---@param ... string
---@return brlua.PlannedObject[] those of these kinds that are still to be made
local function pending(self, ...)
  local kinds, found = {}, {}
  for _, kind in ipairs({ ... }) do kinds[kind] = true end
  for _, item in ipairs(self.items) do
    if kinds[item.kind] and item.action ~= "done" and item.action ~= "keep" then table.insert(found, item) end
  end
  return found
end

---@param work fun(session: brlua.Session, item: brlua.PlannedObject)
---@return fun(session: brlua.Session, item: brlua.PlannedObject) work whose errors name the object
local function naming(work)
  return function(session, item) errors.within(item.db .. "." .. item.name, work, session, item) end
end

---The collation of the session that made a table's expression indexes, where their keys depend on it. SHOW CREATE
---does not show it.
---@param definition table
---@return string?
local function session_collation(definition)
  for _, column in ipairs(definition.cols or {}) do
    local call = column.hidden and column.type.Charset == "utf8mb4" and column.generated_expr_string or ""
    if call:find("%f[%w_]cast%(.* as char[%d()]*%)") or call:find("%f[%w_]md5%(") then return column.type.Collate end
  end
end

---@param session brlua.Session
---@param item brlua.PlannedObject a table or a sequence
local function create_staged(session, item)
  local collation = session_collation(item.staged.definition)
  session:use(item.db)
  if collation then
    session:ask("SET @usual = @@collation_connection, collation_connection = " .. create_table.literal(collation))
  end
  for _, statement in ipairs(item.sql) do session:run(statement) end
  if collation then session:ask("SET collation_connection = @usual") end
end

---@param self brlua.TableRestore
local function create(self)
  for _, kind in ipairs({ "policy", "database" }) do
    self.sessions:share(pending(self, kind), function(session, item)
      local reply = session:try(item.sql[1])
      if reply.code and not ALREADY_THERE[reply.code] then session:fail(reply, "create " .. item.name) end
    end)
  end
  local items = pending(self, "sequence", "table")
  if #items >= MANY_TABLES and staging.fast_create(self.sessions[1]) == "OFF" then
    log.info("creating %d tables one at a time; with tidb_enable_fast_create_table on, TiDB would batch them", #items)
  end
  self.sessions:share(items, naming(function(session, item)
    table.insert(self.staged, item.staged)
    create_staged(session, item)
  end))
end

---Gives each staged table and sequence the definition that the cluster has for it.
---@param self brlua.TableRestore
---@param take fun(item: brlua.PlannedObject, made: table, live: brlua.Catalog)
local function read_back(self, take)
  local live, by_name = read_cluster(self.checked), {}
  for _, entry in ipairs(live.tables) do by_name[entry.name] = entry.definition end
  for _, item in ipairs(pending(self, "sequence", "table")) do
    local made = by_name[item.staged.name]
    if not made and not item.made then
      errors.raise("argument", "a new table is missing from the cluster of --pd; is --tidb of another cluster?")
    elseif not made or item.made and item.made.id ~= made.id then
      errors.raise("in_use", "somebody dropped or emptied %s, which was to become %s; restore again", item.staged_sql,
        item.name)
    end
    take(item, made, live)
  end
end

---TiDB leaves out some of a statement with a mere warning, such as a CHECK while it has those turned off.
---@param self brlua.TableRestore
---@param item brlua.PlannedObject
local function warn_of_changes(self, item)
  local function lines_of(definition)
    local bare = options.join(definition, { auto_inc_id = 0, auto_rand_id = 0, policy_ref_info = false })
    return create_table.statement(options.join(item.staged, { definition = bare })):gmatch("%s*([^\n]-),?%f[\n\0]")
  end
  local made = {}
  for line in lines_of(item.made) do made[line] = true end
  for line in lines_of(item.staged.definition) do
    if not made[line] then
      local is_check = line:find("^CONSTRAINT .* CHECK ")
      self.warn(("TiDB made %s.%s without this%s: %s"):format(item.db, item.name,
        is_check and "; set tidb_enable_check_constraint and add it" or ", or changed it", line))
    end
  end
  local collations = {}
  for _, column in ipairs(item.made.cols or {}) do
    if column.hidden then collations[column.generated_expr_string] = column.type.Collate end
  end
  for _, column in ipairs(item.staged.definition.cols) do
    local found = column.hidden and collations[column.generated_expr_string]
    if found and found ~= column.type.Collate then
      self.warn(("the index of %s.%s on %s now has the collation %s, not %s")
        :format(item.db, item.name, column.generated_expr_string, found, column.type.Collate))
    end
  end
end

---Ingests the tables whose layouts match, and inserts the rows of the rest.
---@param self brlua.TableRestore
local function fill(self)
  local moves, inserted = {}, {}
  read_back(self, function(item, made, live)
    item.made = made
    if item.kind == "table" then warn_of_changes(self, item) end
    if item.kind == "sequence" and counters.has_run_out(item.origin.definition) then
      self.warn(("the sequence %s.%s has run out, since TiDB had reserved all its values; find the last that was used, "
        .. "and run ALTER SEQUENCE ... RESTART WITH the next"):format(item.db, item.name))
    end
    if item.action == "create" then return end
    local old = item.origin.definition
    item.reason = layout.difference(self.chain, old, made, live.new_collations)
    item.action = item.reason and "insert" or "ingest"
    if item.reason then return table.insert(inserted, item) end
    for _, move in ipairs(layout.moves(self.chain, item.origin, made)) do table.insert(moves, move) end
  end)
  if moves[1] then
    ingest.run(self.started, formats.map(self.chain, function(link) return link.source end), moves, self.checked)
    self.sessions:revive()
  end
  self.started.handle:set_json("inserted_rows", tostring(inserts.fill(self.sessions, self.chain, inserted, self.warn)))
end

---A replica comes after the rows, so that no TiFlash store takes part in the ingest.
---@param self brlua.TableRestore
---@param session brlua.Session
---@param item brlua.PlannedObject
local function add_tiflash_replica(self, session, item)
  local replica = item.origin.definition.tiflash_replica
  if not replica or replica.Count == 0 then return end
  local labels = table.concat(formats.map(replica.LocationLabels or {}, create_table.literal), ", ")
  local reply = session:try(("ALTER TABLE %s SET TIFLASH REPLICA %d%s"):format(item.staged_sql, replica.Count,
    labels ~= "" and " LOCATION LABELS " .. labels or ""))
  if sessions.is_cut_off(reply) then session:fail(reply, "add the TiFlash replica") end
  if reply.code then self.warn(("%s.%s has no TiFlash replica: %s"):format(item.db, item.name, reply.message)) end
end

---@param self brlua.TableRestore
local function complete(self)
  self.sessions:share(pending(self, "table"), naming(function(session, item)
    counters.set(session, item)
    for _, clause in ipairs(item.afterwards) do session:run(("ALTER TABLE %s %s"):format(item.staged_sql, clause)) end
    add_tiflash_replica(self, session, item)
  end))
  read_back(self, counters.check)
end

---@param self brlua.TableRestore
local function stage(self)
  local staged, problem = pcall(function()
    create(self)
    if not self.staged[1] then return end
    fill(self)
    complete(self)
  end)
  if staged then return end
  local dropped = not self.staged[1] or not native.cancellation() and pcall(function()
    self.sessions:revive()
    staging.drop(self.sessions, self.staged)
  end)
  if not dropped then self.warn("unfinished tables named _brlua_... are left; the next restore drops them") end
  error(problem, 0)
end

---SQL cannot make a view that reads what is not there, though TiDB keeps one whose table was dropped.
---@param self brlua.TableRestore
---@param journal brlua.Journal
---@param is_alone boolean nothing else was asked for
local function create_views(self, journal, is_alone)
  local create_view = naming(function(session, item)
    journal:note({ item })
    session:use(item.db)
    local reply = session:try(item.sql[1])
    if not reply.code then return end
    if is_alone or not READS_WHAT_IS_MISSING[reply.code] then session:fail(reply, "create the view") end
    item.action, item.reason = "skip", reply.message
    self.warn(("the view %s.%s was not restored: %s. brlua schema prints its statement")
      :format(item.db, item.name, reply.message))
  end)
  for _, item in ipairs(pending(self, "view")) do create_view(self.sessions[1], item) end
end

---@param self brlua.TableRestore
---@param chosen brlua.TableChoice
---@return brlua.Journal
local function make_plan(self, chosen)
  local first, live = self.sessions[1], read_cluster(self.checked)
  local dropped, kept = not self.checked.dry_run and staging.clear(self.sessions, chosen.id, live), {}
  for _, entry in ipairs(live.tables) do
    local is_gone = dropped and dropped[entry] or not dropped and staging.is_staged(entry.name)
    if not is_gone then table.insert(kept, entry) end
  end
  live = options.join(live, { tables = kept })
  local journal = staging.journal(first, chosen.id, chosen.objects[1] and chosen.objects[1].db or "mysql", live)
  self.items = plan.make(self.chain, chosen, {
    live = live, journal = journal, prefix = staging.prefix(first, chosen.id), checked = self.checked, warn = self.warn,
  })
  return journal
end

---@param started brlua.Operation
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
function restore.run(started, stored, checked)
  local function warn(warning) started.handle:warn(warning) end
  local backups = ingest.open_backups(started, stored, checked)
  local chain = catalog.chain(stored, table.move(backups, 2, #backups, 1, {}))
  local chosen = plan.choose(chain[#chain], checked, warn)
  started:add_trait(chosen.id)
  started.handle:set_json("partial", tostring(checked.tables ~= nil or stored:info().partial))
  -- Every run of one restore has as many sessions, so that it waits for the locks of all that a killed run had.
  local count = checked.dry_run and 1 or #chosen.objects >= MANY_TABLES and MANY_SESSIONS or FEW_SESSIONS
  local opened <close> = sessions.open(login.of(checked), count, function(session)
    configure(session)
    if not checked.dry_run then staging.claim(session, chosen.id, checked.retry_for or LOCK_SECONDS) end
  end)
  local self = { started = started, checked = checked, chain = chain, sessions = opened, warn = warn, staged = {} }
  local journal = make_plan(self, chosen)
  if pending(self, "table")[1] then ingest.run(started, backups, {}, checked) end
  if not checked.dry_run then
    stage(self)
    journal:publish(pending(self, "sequence", "table"))
    create_views(self, journal, #chosen.objects == 1)
    if chosen.accounts[1] then accounts.merge(opened[1], chain, chosen.accounts, warn) end
    journal:finish()
  end
  started.handle:set_json("plan", json.encode(json.array(formats.map(self.items, function(item)
    return { kind = item.kind, db = item.db, name = item.name, action = item.action, reason = item.reason }
  end))))
end

return restore
