local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local receiver = require("spec.support.receiver")
local shell = require("spec.support.shell")

describe("br.secret", function()
  it("reads a variable, a file as editors save it, or a program's output", function()
    local path = fixtures.path()
    shell.write_file(path, "\239\187\191from-a-file \r\n")
    assert.equal("from-a-file", br.secret.file(path):reveal())
    assert.equal("from-a-program", br.secret.command({ "echo", "from-a-program" }):reveal())
    local policy = brlua.policy('io.write(br.secret.env("TOKEN"):reveal())')
    assert.equal("from-a-variable", brlua.output({ policy }, { env = { TOKEN = "from-a-variable" } }))
  end)

  it("refuses one that is missing or empty", function()
    expect.raises("argument", "BRLUA_NO_SUCH is not set", br.secret.env, "BRLUA_NO_SUCH")
    expect.raises("argument", "gives an empty secret", br.secret.file, "/dev/null")
    expect.raises("command", "false exited with 1", br.secret.command, { "false" }, { check = false })
  end)

  it("prints as a placeholder, also inside other text", function()
    local token = br.secret.command({ "echo", "printed-token" })
    assert.same({ "***", "Bearer ***!" }, { tostring(token), tostring("Bearer " .. token .. "!") })
    assert.equal('{"token":"***"}', br.json.encode({ token = token }))
    assert.equal("Bearer printed-token", ("Bearer " .. token):reveal())
  end)

  it("is accepted wherever an option takes text", function()
    local storage = fixtures.path()
    local function hidden(value) return br.secret.command({ "echo", value }) end
    br.backup({ source = hidden(fixtures.copy(fixtures.tiny())), storage = hidden(storage) })
    assert.equal(3, br.verify({ storage = hidden(storage) }).total_kvs)
  end)
end)

describe("a secret's value", function()
  local VALUE = 'hunter2/"Zq9x'

  it("reaches no log, error, traceback, result, stored object, metric or alert", function()
    local hook, folder = receiver.box(), shell.scratch()
    local policy = brlua.policy(receiver.alert("webhook", { url = hook.url })
      .. receiver.alert("prometheus", { directory = folder }) .. [[
      local value = br.secret.env("TOKEN"):reveal()
      br.log("plain %s, quoted %q, in a URL hunter2%%2F%%22Zq9x", value, value)
      br.on("finish", function(run) print(br.report.csv(run), run.error.message) end)
      print(pcall(br.exec, { "sh", "-c", 'echo "$TOKEN" >&2; exit 1' }))
      print(select(2, pcall(br.open, "/" .. value)).message)
      pcall(br.backup, { source = arg[1], storage = arg[2] .. "/a", cf = ("x"):rep(112) .. value })
      pcall(br.backup, { source = arg[1], storage = arg[2] .. "/b", map = function() error(value) end })
      local backup = br.begin({ storage = arg[2] .. "/c" })
      backup:warn("careful with " .. value)
      backup:set_result({ text = "is " .. value, nested = { br.secret.env("TOKEN") }, [value] = true })
      backup:flush_meta()
      error("ended with " .. value)]])
    local ran = brlua.run({ "--json", "--verbose", policy, fixtures.tiny(), folder }, { env = { TOKEN = VALUE } })
    expect.contains("ended with ***", hook:only().body)
    expect.contains("stack traceback", ran.stderr)
    local stored = shell.output({ "find", folder, "-type", "f", "-exec", "cat", "{}", "+" })
    expect.contains("careful with ***", stored)
    for _, content in ipairs({ ran.stdout, ran.stderr, hook:only().body, stored }) do
      assert.is_nil(content:match("hunter[^\n]*"))
    end
  end)

  it("is found inside URLs without being declared", function()
    local cases = {
      ["smtp://ops:p%40ss@w0rd@mail:587/x"] = "smtp://ops:***@mail:587/x",
      ["etcd://root:a/b?c@d@db:2379/x"] = "etcd://root:***@db:2379/x",
      ["http://[::1]/a@b etcd://a:1,b:2/c@d"] = "http://[::1]/a@b etcd://a:1,b:2/c@d",
      ["at https://t0ken@git/x, and on"] = "at https://***@git/x, and on",
      ["s3://b/p?access-key=AK&region=eu&secret-access-key=S/K+ next"] =
        "s3://b/p?access-key=***&region=eu&secret-access-key=*** next",
      ['"https://h/run?api-version=1&sig=abc"'] = '"https://h/run?api-version=1&sig=***"',
      ["https://h:8443/a@b?x=1 why?key=kept"] = "https://h:8443/a@b?x=1 why?key=kept",
      ["://@ ://:@ ://?token= ://?"] = "://@ ://:@ ://?token= ://?",
    }
    local policy = brlua.policy("br.log(...)")
    for written, shown in pairs(cases) do
      assert.equal("brlua: " .. shown .. "\n", brlua.run({ policy, written }).stderr)
    end
  end)
end)
