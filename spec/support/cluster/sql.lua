---Stands in for TiDB's SQL port, inside the specs' own process, and keeps TiDB's keys in a stand-in cluster.
---It parses no table's statement: the Nth object of a restore gets the Nth definition that it was given, with the
---ids that CREATE TABLE would choose. So it shows what a restore sends and when, not that TiDB would accept it.

local br = require("brlua")
local native = require("brlua.native")

local sql = {}

local LOST = { code = 2013, message = "Lost connection to server during query" }

local function comparable(bytes)
  local groups = {}
  for at = 1, #bytes + 1, 8 do
    local group = bytes:sub(at, at + 7)
    table.insert(groups, string.pack("c8B", group, 247 + #group))
  end
  return table.concat(groups)
end

local function meta_key(hash, field)
  return "m" .. comparable(hash) .. string.pack(">i8", ("h"):byte()) .. comparable(field)
end

local function named(name) return { O = name, L = name:lower() } end
local function copy(value) return br.json.decode(br.json.encode(value)) end

---The names in a statement, in their order.
local function names_in(statement)
  local names = {}
  for name in statement:gsub("``", "\1"):gmatch("`(.-)`") do table.insert(names, (name:gsub("\1", "`"))) end
  return names
end

---@class spec.Sql
---@field definitions table[] of the objects that the next restore chooses
---@field log string[] the statements that changed something
---@field tables table<string, table> definitions, by "db.name"
---@field locks table<string, table> the connection that holds each
---@field connected table<string, true> the ids of other clients' connections
---@field cut_after? integer all connections end once the log is this long, before the reply
---@field intercept? fun(statement: string): table? may give the reply
local Sql = {}
Sql.__index = Sql

function Sql:new_id()
  self.last_id = self.last_id + 1
  return self.last_id
end

function Sql:store(db, field, value)
  self.cluster:put({ [meta_key("DB:" .. self.databases[db], field)] = value })
end

function Sql:create_database(db)
  self.databases[db] = self:new_id()
  local definition = { id = self.databases[db], db_name = named(db), state = 5 }
  self.cluster:put({ [meta_key("DBs", "DB:" .. definition.id)] = br.json.encode(definition) })
end

function Sql:create(db, name, model)
  local made = copy(model)
  made.id, made.name, made.max_col_id = self:new_id(), named(name), #(made.cols or {})
  made.auto_inc_id_extra = nil
  for id, column in ipairs(made.cols or {}) do column.id, column.origin_default = id, nil end
  for id, index in ipairs(made.index_info or {}) do index.id = id end
  for _, partition in ipairs(made.partition and made.partition.definitions or {}) do partition.id = self:new_id() end
  self.tables[db .. "." .. name] = made
  self:store(db, "Table:" .. made.id, br.json.encode(made))
  return made
end

function Sql:drop(db, name)
  local made = self.tables[db .. "." .. name]
  self.tables[db .. "." .. name] = nil
  if made then self:store(db, "Table:" .. made.id, false) end
end

local function set_counters(self, db, made, statement)
  local labels = { AUTO_INCREMENT = made.auto_id_cache == 1 and "IID:" or "TID:", AUTO_RANDOM_BASE = "TARID:" }
  for option, label in pairs(labels) do
    local value = statement:match(option .. " ?= ?(%d+)")
    if value then self:store(db, label .. made.id, tostring(tonumber(value) - 1)) end
  end
end

local function create_object(self, connection, statement)
  local names = names_in(statement)
  local view = statement:match("^CREATE ALGORITHM.- VIEW `(.-)`")
  if view then
    self:create(connection.db, view, { state = 5, view = { view_select = "" } })
  elseif statement:find("^CREATE TABLE IF NOT EXISTS") then
    self:create(names[1], names[2], { state = 5, is_common_handle = true })
    self.marks = {}
  else
    local model = copy(self.definitions[tonumber(names[1]:match("%d+$"))])
    if model.ttl_info then model.ttl_info.enable = statement:find("TTL_ENABLE='ON'") ~= nil end
    local made = self:create(connection.db, names[1], model)
    if made.sequence then self:store(connection.db, "SID:" .. made.id, tostring(made.sequence.sequence_start - 1)) end
    set_counters(self, connection.db, made, statement)
  end
end

local function rename(self, names)
  for at = 1, #names, 4 do
    if self.tables[names[at + 2] .. "." .. names[at + 3]] then return { code = 1050, message = "Table exists" } end
  end
  for at = 1, #names, 4 do
    local made = self.tables[names[at] .. "." .. names[at + 1]]
    made.name = named(names[at + 3])
    self.tables[names[at] .. "." .. names[at + 1]], self.tables[names[at + 2] .. "." .. made.name.O] = nil, made
    self:store(names[at], "Table:" .. made.id, br.json.encode(made))
  end
end

local function change(self, connection, statement)
  local names = names_in(statement)
  local made = names[2] and self.tables[names[1] .. "." .. names[2]]
  if statement:find("^CREATE DATABASE") then return self:create_database(names[1]) end
  if statement:find("^CREATE PLACEMENT") then return end
  if statement:find("^CREATE") then return create_object(self, connection, statement) end
  if statement:find("^DROP") then return self:drop(names[1], names[2]) end
  if statement:find("^RENAME") then return rename(self, names) end
  if statement:find("^ALTER") then return set_counters(self, names[1], made, statement) end
  local row_id = statement:match("^INSERT IGNORE .- VALUES %((%d+)")
  if row_id then return self:store(names[1], "TID:" .. made.id, row_id) end
  if statement:find("^INSERT") then return { affected_rows = select(2, statement:gsub("%b()", "")) - 1 } end
  if statement:find("^DO SETVAL") then
    local db = names[2] and names[1] or connection.db
    return self:store(db, "SID:" .. self.tables[db .. "." .. names[#names]].id, statement:match("(%-?%d+)%)$"))
  end
  if statement:find("^REPLACE INTO `") then
    for mark in statement:gmatch("%('(%x+)'%)") do table.insert(self.marks, { mark }) end
  end
end

local function answer(self, connection, statement)
  local lock = statement:match("_LOCK%('(.-)'")
  if statement:find("^USE") then connection.db = names_in(statement)[1] end
  if statement:find("^SELECT CONNECTION_ID") then return { { tostring(connection.id) } } end
  if statement:find("^SELECT mark") then return copy(self.marks) end
  if statement:find("^SELECT User") then return { { "root", "%", "" } } end
  if statement:find("cluster_processlist") then return { self.connected[statement:match("%d+$")] and { "1" } } end
  if statement:find("RELEASE_LOCK") then self.locks[lock] = nil end
  if not statement:find("GET_LOCK") then return end
  if self.locks[lock] and not self.locks[lock].is_closed then return { { "0" } } end
  self.locks[lock] = connection
  return { { "1" } }
end

local function is_cut(self)
  return self.cut_after and #self.log >= self.cut_after
end

local function connect(self)
  local connection = { id = self:new_id(), reply = is_cut(self) and LOST or {} }
  function connection.close() connection.is_closed = true end
  function connection.send(_, statement, is_harmless)
    connection.reply = is_cut(self) and LOST or self.intercept and self.intercept(statement)
    if connection.reply then return end
    if not is_harmless then table.insert(self.log, statement) end
    local reply = (is_harmless and answer or change)(self, connection, statement) or {}
    reply.affected_rows, reply.warning_count = reply.affected_rows or 0, reply.warning_count or 0
    connection.reply = is_cut(self) and LOST or reply
  end
  return connection
end

---The names of the tables in the cluster, in order.
---@return string[]
function Sql:names()
  local names = {}
  for name in pairs(self.tables) do table.insert(names, name) end
  table.sort(names)
  return names
end

function Sql:__close()
  native.mysql_connect, native.mysql_await = self.real_connect, self.real_await
end

---Takes the place of the SQL client until it is closed.
---@param cluster spec.Cluster of the kind "tidb"
---@return spec.Sql
function sql.attach(cluster)
  local self = setmetatable({
    cluster = cluster, databases = {}, tables = {}, locks = {}, connected = {}, log = {}, last_id = 5000,
    real_connect = native.mysql_connect, real_await = native.mysql_await,
  }, Sql)
  native.mysql_connect = function() return connect(self) end
  native.mysql_await = function(first) return 1, first.reply end
  return self
end

return sql
