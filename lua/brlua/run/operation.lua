-- One backup, restore, verification, copy, prune, sync or repair, from its start to its one result.
local console = require("brlua.run.console")
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local hooks = require("brlua.run.hooks")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local native = require("brlua.native")
local remedies = require("brlua.run.remedies")
local results = require("brlua.run.result")
local run = require("brlua.run")
local secret = require("brlua.util.secret")
local summary = require("brlua.report.summary")

---@class brlua.Operation
---@field name string
---@field handle brlua.native.Result
---@field began number
---@field next_progress number
---@field finished boolean
---@field private is_reported? boolean
---@field scope brlua.Scope in which it started
---@field repo? brlua.Repo that a backup goes into
---@field private traits string[] an operation with the same traits is a retry of this one
---@field private steps string[]
---@field private resources { close: fun(self) }[]
---@field private where? string
---@field private history? { handle: brlua.native.Repository, optional: boolean }
local Operation = {}
Operation.__index = Operation

local operation = {}

---@param caller string
function operation.refuse_in_callback(caller)
  if native.in_callback() then
    errors.raise("argument", "%s cannot be called from filter, map or another callback of a running operation", caller)
  end
end

---@param name brlua.OperationName
---@return brlua.Operation
function operation.start(name)
  operation.refuse_in_callback("br." .. name)
  return run.register(function()
    local handle = native.new_result(name, results)
    handle:set_text("job", run.job)
    handle:set_text("host", native.host)
    if dry_run.active then handle:set_json("dry_run", "true") end
    local fields = { name = name, handle = handle, finished = false, traits = { name }, resources = {} }
    fields.steps, fields.began, fields.next_progress = {}, native.monotonic(), 0
    return setmetatable(fields, Operation)
  end)
end

---Adds a trait, such as a URL or a range. Two operations count as tries of one thing only if all traits are equal.
---@param trait string
function Operation:add_trait(trait)
  table.insert(self.traits, trait)
end

---Notes a step. A successful retry makes up for a failure only if it took every step that the failed try took.
---@param step string
function Operation:add_step(step)
  table.insert(self.steps, step)
end

---Records in the result a URL that the operation reads or writes, and adds it as a trait.
---@param member "source"|"storage"|"repo"|"target"|"destination"
---@param url string
function Operation:set_location(member, url)
  self.handle:set_text(member, secret.mask(url))
  self:add_trait(url)
end

---Closes `resource` when the operation finishes, before the result is printed or given to hooks.
---@generic T
---@param resource T
---@return T
function Operation:own(resource)
  table.insert(self.resources, resource)
  return resource
end

---Asks for the result to be stored in the repository's history. The operation must `own` the handle.
---@param handle brlua.native.Repository
---@param how? "if allowed" for a reader, which need not have the right to write
function Operation:record_in(handle, how)
  self.history = { handle = handle, optional = how ~= nil }
end

---@private
function Operation:keep_history()
  local history = self.history
  if not history then return end
  local kept, problem = pcall(history.handle.record_run, history.handle, self.handle)
  if kept then return end
  local report = history.optional and log.debug or log.warn
  report("this %s is missing from the repository's history: %s", self.name, errors.from(problem).message)
end

---@param problem any
---@return brlua.Error
function Operation:fail(problem)
  local err = errors.from(problem)
  if not self.finished then
    self.handle:fail(err.kind, err.message)
    self.where = self.where or err.where
  end
  return err
end

---@return boolean
function Operation:has_failed()
  return self.handle:failed()
end

---@return brlua.Result
function Operation:result()
  return self.handle:members()
end

---The recorded failure, as an error to raise.
---@return brlua.Error?
function Operation:failure()
  local recorded = self:has_failed() and self:result().error
  return recorded and errors.new(recorded.kind, recorded.message) or nil
end

---@param result brlua.Result
local function print_result(result)
  if console.json then
    console.write(json.encode(result), "\n")
  elseif result.skipped then
    log.info("would %s the new backup, which this dry run did not store", result.operation)
  elseif result.lost_ranges then
    console.write(console.prefix, summary.salvage(result))
  elseif not result.error and not console.quiet then
    console.write(console.prefix, summary.brief(result))
  end
  console.flush()
end

---Ends the operation, once: the result is recorded, printed and given to the hooks.
function Operation:finish()
  if self.finished then return end
  self.finished = true
  self.handle:finish()
  -- The history is written after a failed backup's files are removed, since the disk may be full.
  while self.resources[1] do
    local resource = table.remove(self.resources)
    if self.history and resource == self.history.handle then self:keep_history() end
    resource:close()
  end
  self:report()
end

---Ends an operation whose work is stuck. Its resources stay open, since closing them could wait for ever.
---@param cause brlua.Error
function Operation:leave(cause)
  self:fail(cause)
  if not self.finished then self.handle:finish() end
  self.finished = true
  if not self.is_reported then self:report() end
end

---@private
function Operation:report()
  self.is_reported = true
  local failure = self:failure()
  local remedy = failure and remedies.of(failure, self.name)
  if remedy then self.handle:set_text("remedy", remedy) end
  local result = self:result()
  run.record(self, {
    scope = self.scope,
    handle = self.handle,
    operation = self.name,
    attempt = table.concat(self.traits, "\0"),
    steps = self.steps[1] and table.concat(self.steps, "\0") .. "\0" or "",
    error = failure,
  })
  if not failure then dry_run.note(result) end
  for _, warning in ipairs(result.warnings) do log.warn(warning) end
  if failure then
    failure.where = self.where
    log.error("%s failed: %s", summary.title(result):lower(), remedies.appended(failure, self.name))
  end
  local printed, problem = pcall(print_result, result)
  if not printed then hooks.report_trouble("printing the result", problem) end
  hooks.emit("result", function() return self:result() end)
end

---Ends an operation that turned out to have nothing to do. It leaves no result.
function Operation:withdraw()
  self.finished, self.is_reported = true, true
  run.unregister(self)
  while self.resources[1] do table.remove(self.resources):close() end
end

---Ends an operation that was left open.
---@param cause? any
function Operation:abandon(cause)
  self:fail(cause or errors.new("script", "the backup was never committed; end it with backup:flush_meta()"))
  self:finish()
end

---Calls `work`. If that raises, the operation has failed and ends, and the error is raised again.
---@param work function
---@return any result the first of `work`
function Operation:attempt(work, ...)
  local succeeded, result = pcall(work, ...)
  if succeeded then return result end
  local err = self:fail(result)
  self:finish()
  error(err)
end

---@param name brlua.OperationName
---@param work fun(started: brlua.Operation)
---@return brlua.Result
function operation.perform(name, work)
  local started = operation.start(name)
  started:attempt(function()
    local succeeded, problem = pcall(work, started)
    if succeeded then return end
    if not errors.from(problem).skips then error(problem, 0) end
    started.handle:set_json("skipped", "true")
  end)
  started:finish()
  return started:result()
end

return operation
