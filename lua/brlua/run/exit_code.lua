-- Decides a run's exit code, and which error is its cause.
local errors = require("brlua.util.errors")

---@class brlua.Outcome
---@field handle brlua.native.Result
---@field operation string
---@field attempt string equal for two operations if one is a retry of the other
---@field steps string how far it got; a retry cancels a failure only if its own steps start with these
---@field error? brlua.Error

---@class brlua.Ending
---@field outcomes brlua.Outcome[] oldest first
---@field fatal? brlua.Error what ended the policy
---@field requested? integer through os.exit
---@field trouble? brlua.Error the first failure of a hook, an alert or a deferred function

---TROUBLE means that the work succeeded, but a prune, a sync, a hook or an alert failed.
local exit_code = { FAILED = 1, TROUBLE = 3, SIGNAL = 128 }

local BY_KIND = { usage = 2, damaged = 4, locked = 5, pipe = 141 }

---@param failed brlua.Outcome
---@param later brlua.Outcome[] the successes of the same attempt
local function was_retried_successfully(failed, later)
  for _, success in ipairs(later) do
    if success.steps:sub(1, #failed.steps) == failed.steps then return true end
  end
  return false
end

---The errors that count: each failure that no later retry has made up for, and whatever ended the policy.
---@param outcomes brlua.Outcome[]
---@param fatal? brlua.Error
---@return brlua.Error[]
local function unresolved_errors(outcomes, fatal)
  local unresolved, successes = { fatal }, {}
  for index = #outcomes, 1, -1 do
    local outcome = outcomes[index]
    local later = successes[outcome.attempt] or {}
    successes[outcome.attempt] = later
    if not outcome.error then
      table.insert(later, outcome)
    elseif not was_retried_successfully(outcome, later) then
      table.insert(unresolved, fatal and 2 or 1, outcome.error)
    end
  end
  return unresolved
end

---Names the operation if only a prune or a sync failed with `err`, in a run that also did other work. A timeout never
---counts. exit_code.of decides whether such a failure gives TROUBLE or the code of its kind.
---@param err brlua.Error
---@param outcomes brlua.Outcome[]
---@return "prune"|"sync"|false
local function is_only_upkeep_failure(err, outcomes)
  local upkeep, other_work = nil, false
  for _, outcome in ipairs(outcomes) do
    local same = outcome.error ~= nil and outcome.error.message == err.message
    if outcome.operation == "prune" or outcome.operation == "sync" then
      upkeep = upkeep or same and outcome.operation
    elseif same then
      return false
    else
      other_work = true
    end
  end
  return other_work and err.kind ~= "timeout" and upkeep or false
end

---The exit code of a run that was not stopped by a signal.
---@param ending brlua.Ending
---@return integer code
---@return brlua.Error? cause
function exit_code.of(ending)
  local unresolved = unresolved_errors(ending.outcomes, ending.fatal)
  for _, kind in ipairs({ "damaged", "locked", "usage", "pipe" }) do
    for _, err in ipairs(unresolved) do
      -- Damage that a prune meets is in the newest backup, so it counts as damage.
      local upkeep = is_only_upkeep_failure(err, ending.outcomes)
      local is_postponed = kind == "locked" and upkeep or kind == "damaged" and upkeep == "sync"
      if err.kind == kind and not is_postponed then return BY_KIND[kind], err end
    end
  end
  for _, err in ipairs(unresolved) do
    if not is_only_upkeep_failure(err, ending.outcomes) then return exit_code.FAILED, err end
  end
  if ending.requested and ending.requested ~= 0 then
    return ending.requested, errors.new("script", "the policy called os.exit(%d)", ending.requested)
  end
  local trouble = unresolved[1] or ending.trouble
  return trouble and exit_code.TROUBLE or 0, trouble
end

return exit_code
