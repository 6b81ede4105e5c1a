-- One process's run: its results, its jobs, its clean-up, and the one place where it ends.
local console = require("brlua.run.console")
local errors = require("brlua.util.errors")
local exit_code = require("brlua.run.exit_code")
local hooks = require("brlua.run.hooks")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local native = require("brlua.native")
local options = require("brlua.util.options")
local remedies = require("brlua.run.remedies")
local scope = require("brlua.run.scope")
local secret = require("brlua.util.secret")
local text = require("brlua.util.text")

---What the hooks "start", "success", "failure" and "finish" receive.
---@class brlua.Run
---@field job string
---@field command string the command, such as "backup", or the policy's file name, such as "full.lua"
---@field host string
---@field started_at string
---@field duration_seconds? number absent at the start
---@field status "running"|"success"|"failure"
---@field exit_code? integer absent at the start
---@field error? { kind: string, message: string } why the exit code is not 0
---@field lag_seconds? number of a follower that is still running
---@field results brlua.Result[] oldest first
---@field jobs? brlua.Run[] those of br.job that have ended, if there are any

local run = { job = "brlua", command = "brlua" }

---@class brlua.ScopedOutcome: brlua.Outcome
---@field scope brlua.Scope

---@type brlua.ScopedOutcome[]
local outcomes = {}
---@type brlua.Operation[]
local unfinished = {}
---@type brlua.Run[]
local jobs = {}
---The run's own names, while a job has replaced them.
---@type { job: string, command: string }
local outer_names
local ended, grace, deadline = false, 30, nil
---@type integer?, integer?
local requested_code, signal
---@type brlua.Error?
local stopped
local is_signal_accepted = false
---The step of clean-up that is running, and the last operation that was abandoned. A stuck run may be inside either.
---@type string?, brlua.Operation?
local running_step, last_abandoned

---Runs `cleanup` when the job or the run ends, however it does: newest first, before the closing hooks.
---@param cleanup function
function run.defer(cleanup)
  table.insert(scope.current.deferred, options.value("br.defer: the argument", cleanup, options.callback))
end

---Registers `callback` to run after the last hook of the current job or run. Callbacks run newest first. By then only a
---callback's failure can change the exit code.
---@param what string names the callback in the message if it fails
---@param callback fun(described: brlua.Run)
function run.at_exit(what, callback)
  table.insert(scope.current.exit_callbacks, 1, { what = what, callback = callback })
end

---@param timeout? number seconds for the whole run
---@param grace_period? number seconds to unwind after being stopped, and then for each step of clean-up
function run.limit(timeout, grace_period)
  grace, deadline = grace_period or grace, timeout and native.monotonic() + timeout
  native.set_grace(grace)
  native.set_deadline(timeout or 0)
end

---@return brlua.Outcome[] outcomes of the current scope, without those of its jobs
local function own_outcomes()
  local own = {}
  for _, outcome in ipairs(outcomes) do
    if outcome.scope == scope.current then table.insert(own, outcome) end
  end
  return own
end

---@param without_jobs? boolean
---@return integer code
---@return brlua.Error? cause
local function current_exit_code(without_jobs)
  if signal then return exit_code.SIGNAL + signal, stopped end
  local current = scope.current
  local ending = { outcomes = own_outcomes(), fatal = current.fatal, requested = requested_code }
  ending.trouble = current.trouble
  return scope.with_jobs((without_jobs or scope.is_in_job()) and {} or jobs, exit_code.of(ending))
end

---The run as it is at its start.
---@return brlua.Run
function run.describe()
  return {
    job = run.job,
    command = run.command,
    host = native.host,
    started_at = scope.current.started_at,
    status = "running",
    results = json.array(),
  }
end

---@param finished brlua.Outcome[]
---@param code integer
---@param cause? brlua.Error
---@return brlua.Run
local function describe_state(finished, code, cause)
  local described = run.describe()
  described.status, described.exit_code = code == 0 and "success" or "failure", code
  described.duration_seconds = math.floor((native.monotonic() - scope.current.began) * 1000) / 1000
  described.error = cause and { kind = cause.kind, message = text.valid(secret.mask(cause.message)) }
  for index, outcome in ipairs(finished) do
    described.results[index] = secret.masked_result(outcome.handle:members())
  end
  return described
end

---How the job is ending, or the run apart from its jobs.
---@return brlua.Run
function run.describe_own_end()
  return describe_state(own_outcomes(), current_exit_code(true))
end

---@return brlua.Run
local function describe_end()
  if scope.is_in_job() or not jobs[1] then return run.describe_own_end() end
  return options.join(describe_state(outcomes, current_exit_code()), { jobs = secret.revealed(jobs) })
end

---For work that runs until it is stopped: tells the alert targets how its recorded operations went.
---@param problem? brlua.Error what else is wrong now
---@param measures? { lag_seconds: number } further members of the run
function run.report(problem, measures)
  local own = own_outcomes()
  hooks.emit("report", function()
    return options.join(describe_state(own, exit_code.of({ outcomes = own, fatal = problem })), measures or {})
  end)
end

---True once for each scope: when its "start" hooks are to be called.
local function is_starting()
  local first = not scope.current.has_started
  scope.current.has_started = true
  return first
end

---Registers a new operation. First it finishes any that failed but are still open, so that a retry finds no lock.
---@param operation_of fun(): brlua.Operation called after the "start" hooks
---@return brlua.Operation
function run.register(operation_of)
  if ended then errors.raise("argument", "the run has ended, so no operation can start") end
  if is_starting() then hooks.emit("start", run.describe) end
  for _, earlier in ipairs(table.move(unfinished, 1, #unfinished, 1, {})) do
    if earlier:has_failed() then earlier:finish() end
  end
  local operation = operation_of()
  operation.scope = scope.current
  table.insert(unfinished, operation)
  return operation
end

---@param id any of a result
---@return brlua.Operation? operation nil once it has finished
function run.find_operation(id)
  for _, operation in ipairs(unfinished) do
    if operation:result().id == id then return operation end
  end
end

---@param operation brlua.Operation
function run.unregister(operation)
  for index = #unfinished, 1, -1 do
    if unfinished[index] == operation then table.remove(unfinished, index) end
  end
end

---@param operation brlua.Operation
---@param outcome brlua.ScopedOutcome
function run.record(operation, outcome)
  run.unregister(operation)
  table.insert(outcomes, outcome)
end

---@param cause? brlua.Error
local function abandon_unfinished(cause)
  local current = scope.current
  while unfinished[1] and (unfinished[#unfinished].scope == current or current == scope.whole) do
    local operation = table.remove(unfinished)
    last_abandoned = operation
    -- A finished operation is still in the list only if memory ran out while its result was being recorded.
    local lost = operation.finished and errors.new("memory", "out of memory: a %s has no result", operation.name)
    local abandoned, problem = pcall(operation.abandon, operation, cause)
    current.fatal = current.fatal or lost or not abandoned and errors.from(problem) or nil
  end
end

---Replaces os.exit. It cancels the run, so that pcall cannot keep the policy going, and the hooks still run.
---@param code? boolean|integer
local function exit(code)
  local number = (code == nil or code == true) and 0 or math.tointeger(code)
  if not native.cancellation() then
    requested_code = (requested_code or 0) ~= 0 and requested_code
      or number and number >= 0 and number <= 255 and number
      or exit_code.FAILED
    native.cancel()
  end
  error(native.cancellation())
end

---Whether the run is cancelled only because os.exit was called.
local function is_exiting()
  local cancellation = native.cancellation()
  return cancellation ~= nil and cancellation.kind == "cancelled" and requested_code ~= nil
end

---Lifts cancellation, and returns the function that runs each step of clean-up. Every step gets a fresh deadline,
---so that a slow one cannot use up the time of the others.
---@return brlua.Caller
local function begin_cleanup()
  local was_stopped = native.cancellation() ~= nil and not is_exiting()
  local function resume()
    native.resume(was_stopped and grace or deadline and math.max(deadline - native.monotonic(), grace) or 0)
  end
  resume()
  return function(what, callback, ...)
    resume()
    running_step = what
    local succeeded, problem = pcall(callback, ...)
    running_step = nil
    if not succeeded and not is_exiting() then hooks.report_trouble(what, native.cancellation() or problem) end
    abandon_unfinished(not succeeded and errors.from(problem) or nil)
    resume()
    return succeeded
  end
end

---Says why the policy ended, unless a failed operation already has.
---@param traceback? string
local function log_fatal_error(traceback)
  local fatal = scope.current.fatal
  if not fatal or fatal.kind == "pipe" then return end
  for _, outcome in ipairs(own_outcomes()) do
    if outcome.error and outcome.error.message == fatal.message then return log.debug(traceback or "") end
  end
  log.error(remedies.appended(fatal))
  if traceback then log.debug(traceback) end
end

---@param step brlua.Caller
local function run_deferred(step)
  local deferred = scope.current.deferred
  hooks.deliver(step)
  while deferred[1] do
    step("a deferred function", table.remove(deferred))
    hooks.deliver(step)
  end
end

local function note_signal()
  if is_signal_accepted then return end
  local number, name = native.signal()
  signal, stopped = number, number and errors.new("cancelled", "stopped by %s", name) or nil
end

---For work that runs until it is stopped: ends the run after a signal as os.exit(0) would.
function run.accept_signal()
  is_signal_accepted, requested_code = true, requested_code or 0
  error(native.cancellation())
end

---@return integer count of the operations that have finished
function run.count_outcomes()
  return #outcomes
end

---For work that runs for months: drops the record of the later operations, which the hooks have heard of.
---@param count integer what `count_outcomes` gave
function run.forget_outcomes_after(count)
  while #outcomes > count do table.remove(outcomes) end
end

---Calls `body`, and notes in the scope what ended it.
---@param body function
local function perform(body, ...)
  local traceback
  local succeeded, problem = xpcall(body, function(raised)
    traceback = debug.traceback("", 2):sub(2)
    return raised
  end, ...)
  local current, cause = scope.current, native.cancellation() or not succeeded and errors.from(problem) or nil
  current.fatal = current.fatal or not is_exiting() and cause or nil
  abandon_unfinished(current.fatal)
  if not current.is_ending then log_fatal_error(traceback) end
  current.is_ending = true
end

---Ends the current scope: deferred functions run, and hooks fire. If `step` raises, a second call does the rest.
---@param step brlua.Caller
local function close_scope(step)
  local current = scope.current
  local interrupted = current.interrupted
  current.interrupted = nil
  if interrupted then interrupted(step) end
  if is_starting() then hooks.announce("start", run.describe, step) end
  run_deferred(step)
  if not current.is_flushed then
    current.is_flushed = true
    local flushed, unwritten = pcall(console.flush)
    if not flushed and current_exit_code() == 0 then hooks.report_trouble("printing", unwritten) end
  end
  -- The hooks are about to be told the exit code, so a signal after this point does not change it.
  note_signal()
  current.verdict = current.verdict or current_exit_code() == 0 and "success" or "failure"
  hooks.announce(current.verdict, describe_end, step)
  hooks.announce("finish", describe_end, step)
  run_deferred(step)
  while current.exit_callbacks[1] do
    local last = table.remove(current.exit_callbacks, 1)
    step(last.what, last.callback, describe_end())
  end
end

---@param step brlua.Caller
---@return brlua.Run
local function end_job(step)
  close_scope(step)
  local described = describe_end()
  table.insert(jobs, described)
  scope.current, run.job, run.command, console.prefix = scope.whole, outer_names.job, outer_names.command, ""
  return secret.revealed(described)
end

---A step of a job's clean-up. If the run is stopped meanwhile, run.main repeats the step and goes on with the rest.
---@type brlua.Caller
local function step_in_job(what, callback, ...)
  local arguments, succeeded, problem = table.pack(...), pcall(callback, ...)
  if native.cancellation() then
    local function repeat_step(step) step(what, callback, table.unpack(arguments, 1, arguments.n)) end
    scope.current.interrupted = not succeeded and not is_exiting() and repeat_step or nil
    error(native.cancellation())
  end
  if not succeeded then hooks.report_trouble(what, problem) end
  abandon_unfinished(not succeeded and errors.from(problem) or nil)
  return succeeded
end

---Runs `body` as a job, which ends as a run does. It raises only if the run is stopped.
---@param name string
---@param command string
---@param body function
---@return brlua.Run
function run.as_job(name, command, body, ...)
  if scope.is_in_job() then errors.raise("argument", "br.job: a job cannot start within the job %s", run.job) end
  if scope.whole.is_ending then errors.raise("argument", "br.job: the run is ending, so no job can start") end
  if is_starting() then hooks.emit("start", run.describe) end
  if native.cancellation() then error(native.cancellation()) end
  outer_names = { job = run.job, command = run.command }
  scope.current, run.job, run.command, console.prefix = scope.new(), name, command, name .. ": "
  hooks.emit("job", run.describe)
  perform(body, ...)
  if native.cancellation() then error(native.cancellation()) end
  return end_job(step_in_job)
end

---Ends the job that was stopped, if any, and then the run. A second call does what the first did not get to.
---@return integer exit_code
local function end_run()
  local stopped_job = scope.is_in_job() and scope.current
  if stopped_job then
    scope.current, scope.whole.fatal, scope.whole.is_ending = scope.whole, stopped_job.fatal, true
    abandon_unfinished(stopped_job.fatal)
    scope.current = stopped_job
  end
  local step = begin_cleanup()
  if stopped_job then end_job(step) end
  local _, failed_jobs = scope.with_jobs(jobs, 0)
  if failed_jobs then log.error(failed_jobs.message) end
  close_scope(step)
  ended = true
  return (current_exit_code())
end

---Called on a new thread when the run has not unwound within the grace period. What was stuck is never resumed.
---@return integer exit_code
local function end_stuck_run()
  local current, stop, step = scope.current, native.cancellation(), running_step
  local cause = errors.new(stop and stop.kind or "timeout",
    "%s, and the run was stuck: in storage that does not answer, or in one call of Lua",
    stop and stop.message or "timed out")
  running_step, current.is_ending = nil, true
  if step then hooks.report_trouble(step, cause) else current.fatal = current.fatal or cause end
  if last_abandoned then last_abandoned:leave(cause) end
  while unfinished[1] do table.remove(unfinished):leave(cause) end
  if not step then log_fatal_error() end
  local code = end_run()
  -- This comes after the alerts, since it may wait for the same storage.
  native.clear_leftovers()
  pcall(console.flush)
  return code
end

---Runs `body`, then ends the run: unfinished operations fail, deferred functions run, and hooks fire.
---@param body function
---@return integer exit_code
function run.main(body)
  rawset(os, "exit", exit)
  native.on_stuck(end_stuck_run)
  perform(body)
  return end_run()
end

---Drops the record of what has failed so far. For test runners, whose operations fail on purpose.
function run.forget()
  abandon_unfinished()
  outcomes, jobs, scope.current.trouble = {}, {}, nil
end

return run
