---A policy that runs the suites that it is given, or all but the long ones, and prints a table for each.

package.path = "./?.lua;" .. package.path
local bench = require("spec.bench.harness")
local shell = require("spec.support.shell")

---@class spec.bench.Suite
---@field title string
---@field long? boolean runs only when it is named
---@field run fun()

local SUITES = "spec/bench/suites"

local known, usual = {}, {}
for _, file in ipairs(shell.list(SUITES)) do
  local name = file:match("^(.*)%.lua$")
  known[name] = dofile(SUITES .. "/" .. file)
  if not known[name].long then table.insert(usual, name) end
end

local chosen, failed = #arg > 0 and arg or usual, {}
for _, name in ipairs(chosen) do
  if not known[name] then error(("no suite is named %s; see %s"):format(name, SUITES), 0) end
end

print(bench.conditions())
for _, name in ipairs(chosen) do
  local finished, problem = xpcall(known[name].run, debug.traceback)
  shell.kill_all()
  print(("\n### %s\n\n%s"):format(known[name].title, bench.finish_suite()))
  io.stdout:flush()
  if not finished then
    io.stderr:write(tostring(problem), "\n")
    table.insert(failed, name)
  end
end
if #failed > 0 then error("these suites did not finish: " .. table.concat(failed, ", "), 0) end
