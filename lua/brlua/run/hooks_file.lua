-- Runs the hooks file. That file only reports on the work, so a secret or an alert that it cannot set up is logged, and
-- the work goes on, with exit code 3 if it succeeds. Any other error in the file ends the run.
local errors = require("brlua.util.errors")
local hooks = require("brlua.run.hooks")
local log = require("brlua.run.log")
local native = require("brlua.native")

local hooks_file = {}

---@type table<brlua.Error, true>
local reported = {}

---Calls `work`, which runs the hooks file.
---@param work function
function hooks_file.load(work, ...)
  local succeeded, problem = pcall(work, ...)
  if succeeded then return end
  if not reported[problem] then error(problem, 0) end
  log.warn("the rest of the hooks file was skipped, since it needs the text of that secret")
end

---Whether an error raised now would leave the hooks file. One that the file catches is its own business.
local function would_end_hooks_file()
  for level = 2, math.maxinteger do
    local frame, caller = debug.getinfo(level, "f"), debug.getinfo(level + 1, "f")
    if not caller then break end
    if frame.func == pcall or frame.func == xpcall then return caller.func == hooks_file.load end
  end
  return false
end

---Calls `work`. While the hooks file loads, a failure is reported and returned; at any other time it is raised.
---@param what string names the work in the message
---@param work function
---@return any result
---@return brlua.Error? problem
function hooks_file.tolerate(what, work, ...)
  if not would_end_hooks_file() then return (work(...)) end
  local succeeded, result = pcall(work, ...)
  if succeeded then return result end
  if native.cancellation() then error(result, 0) end
  local problem = errors.from(result)
  if not reported[problem] then hooks.report_trouble(what, problem) end
  reported[problem] = true
  return nil, problem
end

return hooks_file
