-- SQL sessions with one server, and work that is shared out among them.
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local log = require("brlua.run.log")
local native = require("brlua.native")

---@class brlua.Reply: { [integer]: (string?)[] } the rows, in which NULL is nil
---@field code? integer MySQL's number for the error
---@field message? string
---@field affected_rows integer
---@field warning_count integer

---@class brlua.Session
---@field place integer among its fellows, from 1
---@field package login brlua.Login
---@field package connection? brlua.native.Connection
---@field package db? string the current database
---@field package is_working? boolean inside `share`, where it waits by yielding
local Session = {}
Session.__index = Session

---@class brlua.Sessions
---@field [integer] brlua.Session
---@field package prepare fun(session: brlua.Session)
local Sessions = {}
Sessions.__index = Sessions

local sessions = {}

---By MySQL's number for an error. Those from 2000 to 2999 are the client's own.
local KINDS = {
  [1044] = "denied", [1045] = "denied", [1142] = "denied", [1143] = "denied", [1227] = "denied", [8121] = "denied",
  [2026] = "denied", [2059] = "denied", [3159] = "denied", [1050] = "exists",
}
local SHOWN_BYTES = 60

---@param reply brlua.Reply
---@return boolean
function sessions.is_cut_off(reply)
  return reply.code ~= nil and reply.code // 1000 == 2
end

---@param self brlua.Session
---@return brlua.Reply
local function await(self)
  if self.is_working then return coroutine.yield() end
  return (select(2, native.mysql_await(self.connection)))
end

---@param reply brlua.Reply one that failed
---@param action string
function Session:fail(reply, action)
  errors.raise(KINDS[reply.code] or "unavailable", "TiDB at %s: %s: %s (error %d)", self.login.address, action,
    reply.message, reply.code)
end

---Gives the reply even if it is an error.
---@param statement string
---@param is_harmless? boolean it changes nothing that outlasts the session, so a dry run may send it
---@return brlua.Reply
function Session:try(statement, is_harmless)
  self.connection:send(statement, is_harmless)
  return await(self)
end

---@param statement string
---@param is_harmless? boolean
---@return brlua.Reply
function Session:run(statement, is_harmless)
  local reply = self:try(statement, is_harmless)
  -- What follows the first bracket can be a row's data, such as a password's hash.
  if reply.code then self:fail(reply, (statement:match("^[^(\n]*"):sub(1, SHOWN_BYTES):gsub("[ \128-\255]+$", ""))) end
  return reply
end

---@param statement string that changes nothing beyond the session
---@return brlua.Reply
function Session:ask(statement)
  return self:run(statement, true)
end

---@param db string
function Session:use(db)
  if self.db ~= db then self:ask("USE " .. formats.identifier(db)) end
  self.db = db
end

---@param self brlua.Session
---@param prepare fun(session: brlua.Session)
local function connect(self, prepare)
  if self.connection then self.connection:close() end
  self.connection, self.db = native.mysql_connect(self.login), nil
  local reply = await(self)
  if reply.code then self:fail(reply, "log in as " .. self.login.user) end
  prepare(self)
end

---Runs `work` once on each session, all at the same time. After a failure it lets the others end, and then raises.
---@param self brlua.Sessions
---@param work fun(session: brlua.Session, has_failed: fun(): boolean)
local function on_each(self, work)
  local busy, threads, failure = {}, {}, nil
  local function has_failed() return failure ~= nil end
  local function step(session, ...)
    local resumed, problem = coroutine.resume(threads[session], ...)
    if not resumed then
      failure = failure or problem
      coroutine.close(threads[session])
    end
    session.is_working = coroutine.status(threads[session]) == "suspended"
    if session.is_working then table.insert(busy, session) end
  end
  for _, session in ipairs(self) do
    threads[session], session.is_working = coroutine.create(work), true
    step(session, session, has_failed)
  end
  while busy[1] do
    local connections = {}
    for place, session in ipairs(busy) do connections[place] = session.connection end
    local place, reply = native.mysql_await(table.unpack(connections))
    step(table.remove(busy, place), reply)
  end
  if failure then error(failure, 0) end
end

---Gives each task to a session that is free.
---@generic T
---@param tasks T[]|fun(): T?
---@param work fun(session: brlua.Session, task: T)
---@param most? integer how many sessions take part; all by default
function Sessions:share(tasks, work, most)
  local taken = 0
  local next_task = type(tasks) == "function" and tasks or function()
    taken = taken + 1
    return tasks[taken]
  end
  on_each(self, function(session, has_failed)
    while session.place <= (most or #self) and not has_failed() do
      local task = next_task()
      if task == nil then return end
      work(session, task)
    end
  end)
end

---Connects again where a proxy or a restart has cut a session off, as may happen while they are idle for hours.
function Sessions:revive()
  on_each(self, function(session)
    if not session:try("DO 1", true).code then return end
    log.debug("connecting to TiDB at %s again", session.login.address)
    connect(session, self.prepare)
  end)
end

function Sessions:close()
  for _, session in ipairs(self) do
    if session.connection then session.connection:close() end
  end
end

Sessions.__close = Sessions.close

---The first logs in alone, so that a wrong password counts once against the account.
---@param login brlua.Login
---@param count integer
---@param prepare fun(session: brlua.Session) is called for each new connection
---@return brlua.Sessions
function sessions.open(login, count, prepare)
  local self = setmetatable({ prepare = prepare }, Sessions)
  for place = 1, count do self[place] = setmetatable({ place = place, login = login }, Session) end
  local opened, problem = pcall(function()
    connect(self[1], prepare)
    on_each(self, function(session)
      if not session.connection then connect(session, prepare) end
    end)
  end)
  if opened then return self end
  self:close()
  error(problem, 0)
end

return sessions
