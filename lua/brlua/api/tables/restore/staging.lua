-- What a restore keeps in the cluster while it runs, so that it can be killed at any moment.
--
-- A restore has an id, which depends only on the backup and on what is chosen. Each run of it makes its tables as
-- _brlua_ID_CONNECTION_RANDOM_N, in their final database, since TiDB keeps a table's counters under the database
-- that it was made in. Before any gets its name, the run notes it in the journal, the table _brlua_ID. So the
-- next run can tell what is finished from a user's own tables. Dropping the journal ends the restore.
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local log = require("brlua.run.log")
local native = require("brlua.native")

local staging = {}

local ID = ("%x"):rep(12)
local JOURNAL, STAGED = "^_brlua_" .. ID .. "$", "^_brlua_(" .. ID .. ")_(%d+)_%x+_%d+$"
local AT_ONCE = 256
local RENAMING_LOCK, RENAMING_WAIT = "_brlua_renaming", 600

---@param db string
---@param name string
---@return string
function staging.qualified(db, name)
  return formats.identifier(db) .. "." .. formats.identifier(name)
end

---@param description string of all that decides what the restore makes
---@return string
function staging.id(description)
  return native.hex(native.sha256(description)):sub(1, 12)
end

---@param name string
---@return boolean
function staging.is_staged(name)
  return name:find(STAGED) ~= nil
end

---Whether a table is some restore's, not a user's.
---@param name string
---@return boolean
function staging.owns(name)
  return staging.is_staged(name) or name:find(JOURNAL) ~= nil
end

---What the names of one run's tables start with.
---@param session brlua.Session the first
---@param id string
---@return string
function staging.prefix(session, id)
  local connection = session:ask("SELECT CONNECTION_ID()")[1][1]
  return ("_brlua_%s_%s_%s_"):format(id, connection, native.hex(native.random_bytes()):sub(1, 8))
end

---@param session brlua.Session
---@param name string
---@param seconds number
local function lock(session, name, seconds)
  return session:ask(("SELECT GET_LOCK('%s', %d)"):format(name, math.ceil(seconds)))[1][1] == "1"
end

---@param session brlua.Session
---@param name string
local function unlock(session, name)
  session:ask(("DO RELEASE_LOCK('%s')"):format(name))
end

---@param id string
---@param place integer
local function session_lock(id, place)
  return ("_brlua_%s_%d"):format(id, place)
end

---Takes this session's lock for the restore `id`, or raises after `seconds`. TiDB frees a lock only when its session's
---last statement is over, so once all sessions have theirs, no statement of a killed run is still running.
---@param session brlua.Session
---@param id string
---@param seconds number
function staging.claim(session, id, seconds)
  if lock(session, session_lock(id, session.place), seconds) then return end
  errors.raise("locked", "the same restore is running, or TiDB is still at a statement of one that was killed; "
    .. "try again later")
end

---@param sessions brlua.Sessions
---@param tables { db: string, name: string, definition: table }[]
function staging.drop(sessions, tables)
  sessions:share(tables, function(session, entry)
    session:run(("DROP %s IF EXISTS %s"):format(entry.definition.sequence and "SEQUENCE" or "TABLE",
      staging.qualified(entry.db, entry.name)))
  end)
end

---Whether the connection with that id is open, or the query fails. TiDB shows other users' connections only to some,
---and lets a lock lapse after an hour, so a run counts as dead only if its connection is gone and its lock is free.
---@param session brlua.Session
---@param connection string
local function is_connected(session, connection)
  local reply = session:try("SELECT 1 FROM information_schema.cluster_processlist WHERE id <> CONNECTION_ID() AND id = "
    .. connection, true)
  return reply.code ~= nil or reply[1] ~= nil
end

---Drops the staged tables of runs that are dead, whichever restore they were of.
---@param sessions brlua.Sessions
---@param id string of this restore, whose locks are held
---@param live brlua.Catalog
---@return table<brlua.CatalogTable, true> dropped
function staging.clear(sessions, id, live)
  local runs, dropped, first = {}, {}, sessions[1]
  for _, entry in ipairs(live.tables) do
    local owner, connection = entry.name:match(STAGED)
    if owner then
      local run = runs[owner .. connection] or { owner = owner, connection = connection }
      runs[owner .. connection], run[#run + 1] = run, entry
    end
  end
  for _, run in pairs(runs) do
    local name = run.owner ~= id and session_lock(run.owner, 1)
    if not is_connected(first, run.connection) and (not name or lock(first, name, 0)) then
      log.info("dropping what an interrupted restore left: %d unfinished tables", #run)
      staging.drop(sessions, run)
      for _, entry in ipairs(run) do dropped[entry] = true end
      if name then unlock(first, name) end
    end
  end
  return dropped
end

---@param session brlua.Session
---@return "ON"|"OFF"|nil setting nil before TiDB 8.0
function staging.fast_create(session)
  local row = session:ask("SHOW GLOBAL VARIABLES LIKE 'tidb_enable_fast_create_table'")[1]
  return row and row[2]
end

---@param items brlua.PlannedObject[]
---@param by_database boolean
---@return brlua.PlannedObject[][]
local function in_batches(items, by_database)
  local batches, open = {}, {}
  for _, item in ipairs(items) do
    local group = by_database and item.db or ""
    if not open[group] or #open[group] == AT_ONCE then
      open[group] = {}
      table.insert(batches, open[group])
    end
    table.insert(open[group], item)
  end
  return batches
end

---@class brlua.Journal
---@field package session brlua.Session
---@field package sql string its name
---@field package exists boolean
---@field package marks table<string, true>
local Journal = {}
Journal.__index = Journal

---A table keeps its id when it is renamed. A view is noted before it is made, so by its name alone.
---@param key string
---@param definition table
local function mark(key, definition)
  return native.hex(native.sha256(key .. "\0" .. (definition.view and "view" or definition.id)))
end

---Reads the journal, if an earlier run left one.
---@param session brlua.Session
---@param id string
---@param db string where a new one goes
---@param live brlua.Catalog
---@return brlua.Journal
function staging.journal(session, id, db, live)
  local name = "_brlua_" .. id
  local self = { session = session, sql = staging.qualified(db, name), exists = false, marks = {} }
  for _, entry in ipairs(live.tables) do
    if entry.name == name then self.sql, self.exists = staging.qualified(entry.db, name), true end
  end
  for _, row in ipairs(self.exists and session:ask("SELECT mark FROM " .. self.sql) or {}) do
    self.marks[row[1]] = true
  end
  return setmetatable(self, Journal)
end

---Whether an earlier run made this table, sequence or view.
---@param key string its name, as in the plan
---@param definition table in the cluster
---@return boolean
function Journal:has(key, definition)
  return self.marks[mark(key, definition)] == true
end

---@param items brlua.PlannedObject[]
function Journal:note(items)
  if not self.exists then
    self.session:run(("CREATE TABLE IF NOT EXISTS %s (mark CHAR(64) PRIMARY KEY) COMMENT = '%s'")
      :format(self.sql, "A restore by brlua is unfinished. Repeat its command."))
    self.exists = true
  end
  local rows = formats.map(items, function(item)
    return ("('%s')"):format(mark(item.key, item.made or item.origin.definition))
  end)
  self.session:run(("REPLACE INTO %s VALUES %s"):format(self.sql, table.concat(rows, ",")))
end

---Renames finished tables and sequences to their final names. Restores take turns, since TiDB checks that the names of
---a multi-table RENAME are free only before it queues the job. With fast creation on, each RENAME keeps to one
---database, since TiDB 8.1's index of names would file all its tables under the last table's database.
---@param items brlua.PlannedObject[]
function Journal:publish(items)
  if not items[1] then return end
  if not lock(self.session, RENAMING_LOCK, RENAMING_WAIT) then
    errors.raise("locked", "another restore is still renaming its tables; try again later")
  end
  for _, batch in ipairs(in_batches(items, staging.fast_create(self.session) == "ON")) do
    self:note(batch)
    self.session:run("RENAME TABLE\n" .. table.concat(formats.map(batch, function(item)
      return item.staged_sql .. " TO " .. staging.qualified(item.db, item.name)
    end), ", "))
  end
  unlock(self.session, RENAMING_LOCK)
end

function Journal:finish()
  if self.exists then self.session:run("DROP TABLE IF EXISTS " .. self.sql) end
end

return staging
