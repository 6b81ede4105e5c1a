---Runs a command again and again, spoiling each of its calls to the file system in turn.
---
---`make test` takes a sample of the calls. `make test-faults` sets EVERY_FAULT, and takes them all.

local assert = require("luassert")
local brlua = require("spec.support.brlua")
local busted = require("busted")
local disk = require("spec.support.crash.disk")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local crash = {}

local LIBRARY = lfs.currentdir() .. "/build/tools/crash.so"
local SAMPLE = 3

---@class spec.crash.Scenario
---@field prepare? fun(root: string) fills the tree, once
---@field always? string a pattern for calls that an error hits even in a sample
---@field success_code? integer the exit code of a run that does its work, if that is not 0
---@field others_write? string a pattern for directories that another process fills, and is trusted to sync
---@field command fun(root: string): string[] the words for brlua
---@field check fun(root: string, outcome: "succeeded"|"failed"|"died") what must hold afterwards, a new try included

---Evenly spread items, the last included; or all, under EVERY_FAULT.
---@generic T
---@param items T[]
---@return T[]
function crash.sample(items)
  assert.is_true(#items > 0)
  if os.getenv("EVERY_FAULT") or #items <= SAMPLE then return items end
  local chosen = {}
  for step = 1, SAMPLE do chosen[step] = items[#items * step // SAMPLE] end
  return chosen
end

---Runs `check`, and says in its failure what had been done.
---@param context string
---@param check function
function crash.explaining(context, check, ...)
  local passed, problem = pcall(check, ...)
  if not passed then error(("%s:\n%s"):format(context, type(problem) == "table" and problem.message or problem), 0) end
end

---What a command's end says of its work.
---@param ran spec.shell.Result
---@return "succeeded"|"failed"|"died"
function crash.outcome(ran)
  if ran.signal == 9 then return "died" end
  assert.is_true(ran.code == 0 or ran.code == 1 or ran.code == 3, ("exit %d: %s"):format(ran.code, ran.stderr))
  if ran.code ~= 0 then assert.matches("brlua: ", ran.stderr) end
  local failed = ran.code == 1 or ran.stderr:find("prune failed")
  return failed and "failed" or "succeeded"
end

---@param scenario spec.crash.Scenario
local function stage_for(scenario)
  local stage = { root = shell.scratch() .. "/tree", calls = {} }
  local start, log = shell.scratch() .. "/start", shell.scratch() .. "/log"
  assert(lfs.mkdir(stage.root))
  if scenario.prepare then scenario.prepare(stage.root) end
  assert(os.rename(stage.root, start))

  function stage.run(env)
    shell.output({ "sh", "-c", 'rm -rf "$1" && cp -a "$0" "$1"', start, stage.root })
    env.LD_PRELOAD, env.CRASH_ROOT, env.CRASH_LOG = LIBRARY, stage.root, log
    env.ASAN_OPTIONS = (os.getenv("ASAN_OPTIONS") or "") .. ":verify_asan_link_order=0"
    local ran = brlua.run(scenario.command(stage.root), { env = env })
    if ran.signal then shell.output({ "flock", log, "true" }) end
    if scenario.success_code then
      assert.not_equal(0, ran.code)
      if ran.code == scenario.success_code then ran.code = 0 end
    end
    return ran
  end

  ---librocksdb's own threads vary the number of calls a little, so a run may end before one of the last.
  function stage.spoil(how, number)
    local ran = stage.run({ CRASH_HOW = how, CRASH_AT = number })
    local _, made = shell.read_file(log):gsub("\n", "")
    if ran.signal or made >= number then return ran end
    return stage.spoil(how, made)
  end

  local clean = stage.run({})
  assert.equal(0, clean.code, clean.stderr)
  for name, effect, path in shell.read_file(log):gmatch("(%S+)\t(%S+)\t([^\n]*)") do
    local number = #stage.calls + 1
    local text = ("%d, %s %s"):format(number, name, path)
    stage.calls[number] = { number = number, name = name, effect = effect, text = text }
  end
  return stage
end

local function calls_where(stage, wanted)
  local calls = {}
  for _, call in ipairs(stage.calls) do
    if wanted(call) then table.insert(calls, call) end
  end
  return calls
end

local function changes_something(call)
  return call.effect ~= "looks"
end

local function writes(call)
  return call.name == "write"
end

local FAULTS = {
  { how = "error", title = "an error", wanted = function() return true end },
  { how = "full", title = "a full disk", wanted = function(call) return call.effect == "grows" end },
  { how = "short", title = "a short write", wanted = writes, ends = "succeeded" },
  { how = "kill", title = "being killed", wanted = changes_something, ends = "died" },
}

local function spoil_each(scenario, stage, fault, calls)
  local chosen = crash.sample(calls)
  if scenario.always and fault.how == "error" and chosen ~= calls then
    local known = calls_where(stage, function(call) return call.text:find(scenario.always) end)
    assert.is_true(#known > 0)
    table.move(known, 1, #known, #chosen + 1, chosen)
  end
  for _, call in ipairs(chosen) do
    local ran = stage.spoil(fault.how, call.number)
    crash.explaining(("after %s at call %s, and %q"):format(fault.title, call.text, ran.stderr), function()
      local outcome = crash.outcome(ran)
      assert.equal(fault.ends or outcome, outcome)
      scenario.check(stage.root, outcome)
    end)
  end
end

local function lose_power(scenario, stage)
  local moments, seen = calls_where(stage, changes_something), {}
  table.insert(moments, { number = 0, text = "none, but the end" })
  for _, call in ipairs(crash.sample(moments)) do
    local durable = shell.scratch()
    local outcome = crash.outcome(stage.run({ CRASH_HOW = "kill", CRASH_AT = call.number, CRASH_DURABLE = durable }))
    for _, tree in ipairs(disk.outcomes(stage.root, durable, scenario.others_write)) do
      local outline = disk.outline(tree)
      if not seen[outcome .. outline] then
        seen[outcome .. outline] = true
        disk.lay_out(tree, stage.root)
        local context = ("after a power loss at call %s, which left\n%s\n"):format(call.text, outline)
        crash.explaining(context, scenario.check, stage.root, outcome)
      end
    end
    shell.remove(durable)
  end
end

---Declares the specs of one scenario.
---@param title string
---@param scenario spec.crash.Scenario
function crash.describe(title, scenario)
  busted.describe(title, function()
    local stage
    busted.lazy_setup(function() stage = stage_for(scenario) end)
    for _, fault in ipairs(FAULTS) do
      busted.it("keeps its promises after " .. fault.title, function()
        spoil_each(scenario, stage, fault, calls_where(stage, fault.wanted))
      end)
    end
    busted.it("keeps its promises after a power loss", function() lose_power(scenario, stage) end)
  end)
end

return crash
