---A policy that runs one spec file under busted. spec/run calls it with the file, and with where to write
---the report and the counts.

local native = require("brlua.native")
local run = require("brlua.run")

local spec_file, report_path, counts_path = ...
local began = native.monotonic()
package.path = "./?.lua;" .. package.path
local shell = require("spec.support.shell")

local function report(handler)
  local failed = handler.failuresCount + handler.errorsCount
  local lines = { ("%-6s %s: %d passed in %.1f s"):format(
    failed > 0 and "FAILED" or "ok", spec_file, handler.successesCount, native.monotonic() - began) }
  for _, skipped in ipairs(handler.pendings) do
    table.insert(lines, ("  skipped: %s: %s"):format(skipped.name, skipped.message or ""))
  end
  for _, problems in ipairs({ handler.failures, handler.errors }) do
    for _, problem in ipairs(problems) do
      local trace = problem.trace and problem.trace.traceback or ""
      table.insert(lines, ("  failed: %s\n%s%s"):format(problem.name, tostring(problem.message), trace))
    end
  end
  shell.write_file(report_path, table.concat(lines, "\n") .. "\n")
  shell.write_file(counts_path, ("%d %d %d\n"):format(handler.successesCount, failed, handler.pendingsCount))
end

package.preload["spec.reporter"] = function()
  return function()
    local handler = require("busted.outputHandlers.base")()
    require("busted").subscribe({ "exit" }, function()
      report(handler)
      -- Operations fail here on purpose, and failed specs are in the report, so neither sets the exit code.
      run.forget()
      shell.kill_all()
      os.exit(0)
    end)
    return handler
  end
end

local filter = (os.getenv("FILTER") or ""):match(".+")
_G.arg = { [0] = "busted", "--output=spec.reporter", spec_file, filter and "--filter=" .. filter }
require("busted.runner")({ standalone = false })
