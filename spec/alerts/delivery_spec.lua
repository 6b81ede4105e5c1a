local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local receiver = require("spec.support.receiver")
local server = require("spec.support.server")
local shell = require("spec.support.shell")

local alert, run, contains = receiver.alert, receiver.run, expect.contains

describe("a webhook in the hooks file gets exactly one failure alert, with the cause,", function()
  local box, hooks
  before_each(function()
    box = receiver.box("signed")
    hooks = brlua.policy(alert("webhook", { url = box.url, secret = receiver.webhook_secret }), "hooks")
  end)

  local function heard(code, cause, ran)
    assert.equal(code, ran.code, ran.stderr)
    local posted = box:only().json
    assert.same({ "failure", code }, { posted.status, posted.exit_code })
    contains(cause, posted.error.message)
  end

  local function words(code, ...)
    local list = { "--hooks", hooks, ... }
    table.move({ brlua.policy(code), fixtures.shop(), fixtures.path() }, 1, 3, #list + 1, list)
    return list
  end

  local BACKUP = "br.backup({ source = arg[1], storage = arg[2], %s })"
  local WRAPPERS = {
    ["plainly"] = "%s",
    ["under pcall"] = "pcall(function() %s end)",
    ["in a coroutine"] = "coroutine.resume(coroutine.create(function() %s end))",
  }

  for name, case in pairs({
    ["a Lua error"] = { 1, "attempt to index", "local t; return t.x" },
    ["an error in a coroutine"] = { 1, "deep down", 'coroutine.wrap(function() error("deep down") end)()' },
    ["an error that is not text"] = { 1, "a\\xff", 'error({ message = "a\\255" })' },
    ["a policy that does not compile"] = { 1, "expected", "if true then" },
    ["a backup never flushed"] = { 1, "never committed", "br.begin({ storage = arg[2] })" },
    ["a guard's refusal"] = { 1, "wants at least 5,000", BACKUP:format("guard = br.guard.min_keys(5000)") },
    ["a failing success hook"] = { 3, "broken hook", 'br.on("success", function() error("broken hook") end)' },
    ["a failing later hook"] = { 3, "last hook", 'br.on("finish", function() error("last hook") end)' },
    ["an error with long padding"] = { 1, "padded", 'error("padded" .. (" "):rep(500000) .. ".")' },
    ["a scratch directory that cannot be removed"] = { 3, "removing", [[br.exec({ "mkdir", arg[2] })
      br.tempdir({ parent = arg[2] }); os.rename(arg[2], arg[2] .. ".moved"); io.open(arg[2], "w"):close()]] },
    ["two failures"] = { 1, "first", 'br.on("finish", function() error("second") end); error("first")' },
  }) do
    it("for " .. name, function() heard(case[1], case[2], brlua.run(words(case[3]))) end)
  end

  it("for a full disk", function()
    heard(1, "No space left", brlua.run(words(BACKUP:format("")), faults.disk_with_room(2000)))
  end)

  it("for a damaged backup", function()
    local storage = fixtures.backup()
    fixtures.flip(fixtures.tables(storage)[1])
    heard(4, ".sst", brlua.run({ "--hooks", hooks, "verify", "--storage", storage }))
  end)

  it("for a wrong command line", function()
    heard(2, "--sorce", brlua.run({ "backup", "--sorce", "x" }, { env = { BRLUA_HOOKS = hooks } }))
  end)

  for how, wrapper in pairs(WRAPPERS) do
    it("for a failure of the engine, " .. how, function()
      heard(1, 'no family "nope"', brlua.run(words(wrapper:format(BACKUP:format('cf = "nope"')))))
    end)

    it("for os.exit, " .. how, function()
      heard(7, "os.exit(7)", brlua.run(words(wrapper:format("os.exit(7)"))))
    end)

    it("for --timeout, " .. how, function()
      heard(1, "timed out", brlua.run(words(wrapper:format("while true do end"), "--timeout", "500ms")))
    end)

    for signal, number in pairs({ HUP = 1, INT = 2, TERM = 15 }) do
      it(("for SIG%s in the middle of a backup, %s"):format(signal, how), function()
        local stuck = BACKUP:format('map = function() br.log("under way"); while true do end end')
        local process <close> = brlua.spawn(words(wrapper:format(stuck)))
        shell.wait_until("the backup", function() return process:stderr():find("under way") end)
        heard(128 + number, "SIG" .. signal, process:stop(signal))
      end)
    end
  end
end)

describe("an alert that cannot be delivered", function()
  ---Runs a good backup with that target between two that work.
  local function run_beside(options)
    local before, after, storage = receiver.box(), receiver.box(), fixtures.path()
    options.when = "always"
    local ran = run(alert("webhook", { url = before.url }) .. alert("slack", options)
      .. alert("webhook", { url = after.url })
      .. ("br.backup({ source = %q, storage = %q })"):format(fixtures.tiny(), storage))
    assert.equal(3, ran.code, ran.stderr)
    brlua.output({ "verify", "--storage", storage })
    for _, box in ipairs({ before, after }) do
      assert.same({ 3, "success" }, { box:only().json.exit_code, box:only().json.results[1].status })
      contains("the slack alert failed", box:only().json.error.message)
    end
    return ran.stderr
  end

  it("is given up at its deadline when the receiver hangs", function()
    local box = receiver.box("hang")
    contains("timed out", run_beside({ url = box.url, timeout = "1s" }))
    assert.is_true(#box:requests() <= 2)
  end)

  it("is tried a set number of times on 500, with growing pauses", function()
    local box = receiver.box("status/500")
    assert.matches("answered 500 .*tried 3 times", run_beside({ url = box.url, retries = 2 }))
    local requests = box:requests()
    assert.equal(3, #requests)
    assert.is_true(requests[2].time - requests[1].time >= 0.5 and requests[3].time - requests[2].time >= 1)
  end)

  it("is given up when the receiver is down", function()
    local url = ("http://127.0.0.1:%d/hook"):format(server.free_port())
    assert.matches("connect.*tried 2 times", run_beside({ url = url, retries = 1 }))
  end)

  it("is not tried again after a refusal, a redirect, or a 429 that asks for longer than there is", function()
    for service, said in pairs({ ["status/404"] = "404", ["status/302"] = "a redirect", ["busy/3600"] = "429" }) do
      local box = receiver.box(service)
      local stderr = run_beside({ url = box.url })
      contains(said, stderr)
      assert.is_nil(stderr:find(box.token), stderr)
      assert.equal(1, #box:requests())
    end
  end)

  it("leaves a failed run its own exit code", function()
    assert.equal(9, run(alert("slack", { url = receiver.box("status/400").url }) .. "os.exit(9)").code)
  end)

  it("costs a run that was stopped one grace period, and the next alert still goes out", function()
    local box = receiver.box()
    local policy = brlua.policy(alert("slack", { url = receiver.box("hang").url, timeout = "1h" })
      .. alert("webhook", { url = box.url }) .. 'br.log("ready"); br.time.sleep("1h")')
    local process <close> = brlua.spawn({ "--grace", "2s", policy })
    shell.wait_until("the policy", function() return process:stderr():find("ready") end)
    contains("the slack alert failed: timed out", process:stop().stderr)
    assert.equal(143, box:only().json.exit_code)
  end)
end)

describe("an alert that is answered with 429", function()
  for name, wait in pairs({ seconds = "1", ["a date"] = "date" }) do
    it("waits as long as Retry-After says in " .. name .. ", and keeps its id", function()
      local box = receiver.box("busy/" .. wait)
      assert.equal(0, run(alert("webhook", { url = box.url, when = "always" })).code)
      local first, second = table.unpack(box:requests())
      assert.is_true(second.time - first.time >= 1)
      assert.equal(first.headers["webhook-id"], second.headers["webhook-id"])
    end)
  end
end)

describe("an alert over TLS", function()
  it("goes only to a server whose certificate is trusted", function()
    local box = receiver.box("slack", "https")
    contains("certificate", run(alert("slack", { url = box.url, when = "always" })).stderr)
    assert.same({}, box:requests())
    assert.equal(0, run(alert("slack", { url = box.url, when = "always", ca = receiver.ca() })).code)
    box:only()
  end)

  it("goes through a proxy, from its options or from the environment", function()
    local port, folder = server.free_port(), shell.scratch()
    shell.write_file(folder .. "/conf", ("Listen 127.0.0.1\nPort %d\nBasicAuth ops proxy-pass\n"):format(port))
    local proxy <close> = server.start({ "tinyproxy", "-d", "-c", folder .. "/conf" }, { port = port })
    local function send(login, in_options)
      local box, address = receiver.box("slack", "https"), ("http://%s@127.0.0.1:%d"):format(login, port)
      local options = { url = box.url, when = "always", ca = receiver.ca(), retries = 0 }
      options.proxy = in_options and address or nil
      local env = { https_proxy = not in_options and address, no_proxy = false, NO_PROXY = false }
      brlua.run({ brlua.policy(alert("slack", options)) }, { env = env })
      return #box:requests()
    end
    assert.same({ 1, 1 }, { send("ops:proxy-pass", true), send("ops:proxy-pass", false) })
    assert.same({ 0, 0 }, { send("ops:wrong", true), send("ops:wrong", false) })
    assert.is_true(proxy:running())
  end)
end)
