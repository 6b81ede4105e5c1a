local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

local HOOKS = [[
  local function note(...)
    local file <close> = assert(io.open(os.getenv("EVENTS"), "a"))
    file:write(table.concat({ ... }, ":"), " ")
  end
  br.defer(function() note("deferred") end)
  br.on("start", function() note("start") end)
  br.on("result", function(result) note("result", result.status) end)
  br.on("success", function() note("success") end)
  br.on("failure", function(run) note("failure", run.error.kind) end)
  br.on("finish", function(run) note("finish", run.exit_code, #run.results) end)
]]

local PRELUDE = [[
  local job = { source = arg[1], storage = arg[2] }
  local function spin()
    io.stderr:write("spinning\n")
    while true do end
  end
]]

---Starts a policy under hooks that note each event. The function waits for its end.
local function start(code, ...)
  local events, storage = fixtures.path("events"), fixtures.path()
  local words = { "--hooks", brlua.policy(HOOKS, "hooks"), ... }
  table.move({ brlua.policy(PRELUDE .. code), fixtures.tiny(), storage }, 1, 3, #words + 1, words)
  local argv = { "env", "--default-signal", brlua.path, table.unpack(words) }
  local process = shell.spawn(argv, { env = { EVENTS = events } })
  return process, function()
    local ran = process:wait()
    ran.events, ran.committed = shell.read_file(events):sub(1, -2), shell.exists(storage .. "/backupmeta")
    return ran
  end
end

local function run(code, ...)
  return select(2, start(code, ...))()
end

local function await(process, text)
  shell.wait_until(text, function() return process:stderr():find(text, 1, true) or not process:running() end)
end

local function failed_backup(kind, code)
  return ("start result:failure deferred failure:%s finish:%d:1"):format(kind, code)
end

describe("hooks fire once, and the exit code agrees,", function()
  local succeeded = "start result:success deferred success finish:0:1"
  for _, case in ipairs({
    { "on success", "br.backup(job)", succeeded },
    { "with no operation", "", "start deferred success finish:0:0" },
    { "on a failure in the engine", "job.source = job.source .. '-gone'; br.backup(job)",
      failed_backup("not_found", 1) },
    { "on a failure under pcall", "job.cf = 'none'; pcall(br.backup, job)", failed_backup("not_found", 1) },
    { "on a failure in a coroutine", "job.cf = 'none'; coroutine.resume(coroutine.create(br.backup), job)",
      failed_backup("not_found", 1) },
    { "on a failure that a later try made good",
      "job.guard = error; pcall(br.backup, job); job.guard = nil; br.backup(job)",
      "start result:failure result:success deferred success finish:0:2" },
    { "on a failure that another backup cannot make good",
      "job.guard = error; pcall(br.backup, job); br.backup({ source = arg[1], storage = arg[2] .. '-other' })",
      "start result:failure result:success deferred failure:refused finish:1:2" },
    { "on a Lua error", "local backup = br.begin(job); error('oops')", failed_backup("script", 1) },
    { "on a Lua error after the commit", "br.backup(job); error({})",
      "start result:success deferred failure:script finish:1:1" },
    { "on a stack overflow", "local function f() return 1 + f() end; f()", "start deferred failure:script finish:1:0" },
    { "on a policy that does not compile", "br.backup(job", "start deferred failure:script finish:1:0" },
    { "on a backup never flushed", "br.begin(job)", failed_backup("script", 1) },
    { "on a backup never flushed but collected", "br.begin(job); collectgarbage(); collectgarbage()",
      failed_backup("script", 1) },
    { "on os.exit()", "br.backup(job); os.exit(); error('not reached')", succeeded },
    { "on os.exit(7) under pcall", "pcall(os.exit, 7); br.backup(job)", "start deferred failure:script finish:7:0" },
    { "on os.exit(false) in a coroutine", "coroutine.resume(coroutine.create(os.exit), false); br.backup(job)",
      "start deferred failure:script finish:1:0" },
    { "on os.exit(0) with a backup open", "br.begin(job); os.exit(0)", failed_backup("script", 1) },
    { "on os.exit(0) after a failure", "job.guard = error; pcall(br.backup, job); os.exit(0)",
      failed_backup("refused", 1) },
    { "on a damaged backup, which outranks other failures",
      "br.backup(job); io.open(arg[2] .. '/backupmeta', 'w'):close(); pcall(br.verify, { storage = arg[2] }); error()",
      "start result:success result:failure deferred failure:damaged finish:4:2" },
  }) do
    local name, code, events = table.unpack(case)
    it(name, function()
      local ran = run(code)
      assert.equal(events, ran.events, ran.stderr)
      assert.equal(tonumber(events:match("finish:(%d+)")), ran.code)
    end)
  end

  it("on a wrong command line", function()
    local ran = run("br.backup(job)", "--timeout", "soon")
    assert.same({ 2, "start deferred failure:usage finish:2:0" }, { ran.code, ran.events })
  end)

  local STUCK = {
    ["in a loop"] = "br.begin(job); spin()",
    ["under pcall"] = "br.begin(job); while true do pcall(spin) end",
    ["in a coroutine"] = "br.begin(job); while true do coroutine.resume(coroutine.create(spin)) end",
    ["in map"] = "job.map = spin; pcall(br.backup, job)",
    ["in os.execute"] = "br.begin(job); os.execute('echo spinning >&2; exec sleep 100')",
  }

  for place, code in pairs(STUCK) do
    for name, number in pairs({ INT = 2, TERM = 15, HUP = 1 }) do
      it(("on SIG%s %s"):format(name, place), function()
        local process <close>, finish = start(code)
        await(process, "spinning")
        process:signal(name)
        local ran = finish()
        assert.equal(failed_backup("cancelled", 128 + number), ran.events, ran.stderr)
        assert.same({ 128 + number, false }, { ran.code, ran.committed })
        expect.contains("SIG" .. name, ran.stderr)
      end)
    end
  end

  it("on --timeout, wherever the policy is stuck", function()
    local finishers = {}
    for place, code in pairs(STUCK) do finishers[place] = select(2, start(code, "--timeout", "1s")) end
    for place, finish in pairs(finishers) do
      local ran = finish()
      -- On a loaded machine the time may have run out before the policy got that far.
      if not ran.stderr:find("spinning") then ran = run(STUCK[place], "--timeout", "15s") end
      assert.equal(failed_backup("timeout", 1), ran.events, place .. ": " .. ran.stderr)
      assert.same({ 1, false }, { ran.code, ran.committed })
    end
  end)
end)

describe("a hook that fails", function()
  for _, event in ipairs({ "result", "success", "finish" }) do
    it(("on %q does not stop the others, and makes a good run exit 3"):format(event), function()
      local ran = run(([[
        br.on(%q, function() error("broken hook") end)
        br.on(%q, function() print("next hook") end)
        br.backup(job)
      ]]):format(event, event), "-q")
      assert.same({ 3, true, "next hook\n" }, { ran.code, ran.committed, ran.stdout })
      expect.contains("broken hook", ran.stderr)
      expect.contains("finish:", ran.events)
    end)
  end

  it("does not hide the failure that it was told of", function()
    assert.equal(1, run("br.on('failure', error); error('first')").code)
  end)

  it("by never returning is cut off after the grace period, and the next one runs", function()
    local process <close>, finish = start([[
      br.on("failure", function() while true do end end)
      spin()
    ]], "--grace", "2s")
    await(process, "spinning")
    process:signal("TERM")
    assert.equal("start deferred failure:cancelled finish:143:0", finish().events)
  end)
end)

describe("a run", function()
  it("calls deferred functions newest first, past one that fails", function()
    local ran = run("br.defer(function() print(1) end); br.defer(error); br.defer(function() print(2) end)")
    assert.same({ 3, "2\n1\n" }, { ran.code, ran.stdout })
  end)

  it("gives each hook its own copy of the result", function()
    local ran = run([[
      br.on("result", function(result) result.status = "success" end)
      br.on("result", function(result) print(result.status) end)
      job.guard = error
      br.backup(job)
    ]])
    assert.same({ 1, "failure\n" }, { ran.code, ran.stdout })
  end)

  it("ends at once on a second signal", function()
    local process <close>, finish = start([[
      br.defer(function() io.stderr:write("cleaning\n") while true do end end)
      spin()
    ]], "--grace", "1h")
    await(process, "spinning")
    process:signal("TERM")
    await(process, "cleaning")
    process:signal("INT")
    local ran = finish()
    assert.is_true(ran.code > 128)
    assert.equal("start", ran.events)
  end)

  it("goes on through SIGHUP under nohup", function()
    local policy = brlua.policy("print('ready'); io.stdout:flush(); io.read('a'); print('done')")
    local process <close> = shell.spawn({ "nohup", brlua.path, policy }, { interactive = true })
    assert.equal("ready", process:read_line())
    local ran = process:stop("HUP")
    assert.same({ 0, "done\n" }, { ran.code, ran.stdout })
  end)

  it("takes its hooks from BRLUA_HOOKS for a command too, but not for one that only looks", function()
    local storage = fixtures.backup({ source = fixtures.tiny() })
    for command, fires in pairs({ verify = true, show = false, scan = false }) do
      local events = fixtures.path()
      brlua.output({ command, "-s", storage }, { env = { EVENTS = events, BRLUA_HOOKS = brlua.policy(HOOKS) } })
      assert.equal(fires, shell.exists(events), command)
    end
  end)

  it("refuses an unknown event, and suggests the nearest", function()
    expect.refusal(1, 'did you mean "failure"?', { brlua.policy("br.on('failed', print)") })
  end)
end)
