local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local receiver = require("spec.support.receiver")
local server = require("spec.support.server")
local shell = require("spec.support.shell")

local raises = expect.raises

describe("br.exec", function()
  it("passes arguments, input, environment and directory as they are, and captures both streams", function()
    local script = 'printf "%s|" "$@" "$ADDED" "${HOME-unset}" "$PWD"; cat; echo oops >&2'
    local ended = br.exec({ "sh", "-c", script, "sh", "a b", "$(false);*", "", 7 },
      { stdin = "in\0put", env = { ADDED = "yes", HOME = false }, cwd = "/usr" })
    assert.same({ ok = true, code = 0, stdout = "a b|$(false);*||7|yes|unset|/usr|in\0put", stderr = "oops\n" }, ended)
  end)

  it("does not block on much input or output", function()
    local big = ("x"):rep(3 << 20)
    local ended = br.exec({ "tee", "/dev/stderr" }, { stdin = big })
    assert.is_true(ended.stdout == big and ended.stderr == big)
    assert.is_true(br.exec({ "true" }, { stdin = big }).ok)
  end)

  it("raises on a failure, unless it is asked to return it", function()
    raises("command", "sh exited with 3: no such unit", br.exec, { "sh", "-c", "echo no such unit >&2; exit 3" })
    local ended = br.exec({ "sh", "-c", "kill -9 $$" }, { check = false })
    assert.same({ false, 137, 9 }, { ended.ok, ended.code, ended.signal })
  end)

  it("refuses a shell line, a missing program and endless output", function()
    raises("argument", "the command must be a list", br.exec, "echo hi")
    raises("argument", "the command must be a list", br.exec, { "echo", nil, "hi" })
    raises("not_found", "no-such-program: cannot start it", br.exec, { "no-such-program" })
    raises("unsupported", "more than 16 MiB", br.exec, { "yes" })
  end)

  local function wait_for_end(pid_file)
    local stat = ("/proc/%d/stat"):format(tonumber(shell.read_file(pid_file)))
    shell.wait_until("the grandchild's end", function()
      local file <close> = io.open(stat)
      return not file or (file:read("a") or ") Z"):find("%) Z")
    end, 20)
  end

  local STUBBORN = '(trap "" TERM; exec sleep 600) & echo $! > "$0.new"; mv "$0.new" "$0"; wait'

  it("ends the whole process group at its timeout", function()
    local pid_file = fixtures.path()
    raises("timeout", "sh: timed out after 1 s", br.exec, { "sh", "-c", STUBBORN, pid_file }, { timeout = "1s" })
    wait_for_end(pid_file)
  end)

  it("ends the whole process group when the run is stopped", function()
    local pid_file = fixtures.path()
    local process <close> = brlua.spawn({ brlua.policy('br.exec({ "sh", "-c", ... })'), STUBBORN, pid_file })
    shell.wait_until("the grandchild", function() return shell.exists(pid_file) end)
    assert.equal(143, process:stop().code)
    wait_for_end(pid_file)
  end)

  it("returns when the program ends, and leaves a daemon that it started", function()
    local pid = br.exec({ "sh", "-c", "sleep 60 & echo $!" }, { timeout = "30s" }).stdout:match("%d+")
    assert.is_true(br.exec({ "sh", "-c", "kill " .. pid }).ok)
  end)
end)

describe("br.http", function()
  it("sends a method, headers and a body, and returns the reply", function()
    local box = receiver.box()
    local reply = br.http({ url = box.url, method = "put", headers = { ["X-Team"] = "dba" }, body = "a\0b" })
    assert.same({ true, 200, "PUT", "a\0b" }, { reply.ok, reply.status, reply.headers["x-method"], reply.body })
    assert.equal("dba", box:only().headers["x-team"])
    assert.equal("GET", br.http.get(box.url).headers["x-method"])
  end)

  it("posts JSON, in which a secret is its text", function()
    local box = receiver.box()
    br.http.post(box.url, { json = { token = br.secret.command({ "echo", "t0ken-4-json" }) } })
    assert.same({ "application/json", '{"token":"t0ken-4-json"}' },
      { box:only().headers["content-type"], box:only().body })
  end)

  it("returns any status, and follows no redirect", function()
    local reply = br.http.get(receiver.box("status/302").url)
    assert.same({ false, 302 }, { reply.ok, reply.status })
  end)

  it("raises when there is no reply, naming the server but not the path", function()
    local origin = "http://127.0.0.1:" .. server.free_port()
    assert.is_nil(raises("unavailable", origin .. ": ", br.http.get, origin .. "/private").message:find("private"))
    raises("unavailable", "timed out", br.http.get, receiver.box("hang").url, { timeout = "200ms" })
  end)

  it("verifies TLS, against a private authority if one is given", function()
    local url = receiver.box("any", "https").url
    raises("denied", "certificate", br.http.get, url)
    assert.is_true(br.http.get(url, { ca = receiver.ca() }).ok)
  end)

  it("refuses other schemes, and a header of two lines", function()
    raises("argument", "url must be a URL that starts with https://", br.http.get, "file:///dev/null")
    raises("argument", "one line of text", br.http.get, receiver.box().url, { headers = { A = "b\r\nC: d" } })
  end)
end)

describe("br.tempdir", function()
  it("is private, outlasts the hooks, and is gone after any end", function()
    for _, ending in ipairs({ "", "error('x')", "os.exit(4)", "while true do end" }) do
      local parent = shell.scratch()
      local policy = brlua.policy([[local dir = br.tempdir(); br.exec({ "mkdir", "-p", dir .. "/a/b" })
        br.on("finish", function() io.write(require("lfs").attributes(dir, "permissions")) end); ]] .. ending)
      assert.equal("rwx------", brlua.run({ "--timeout", "2s", policy }, { env = { TMPDIR = parent } }).stdout)
      assert.same({}, shell.list(parent))
    end
  end)

  it("can be made in a chosen place", function()
    local parent = shell.scratch()
    local made = br.tempdir({ parent = parent })
    assert.equal(parent .. "/" .. shell.list(parent)[1], made)
    raises("not_found", "make a directory in " .. parent .. "/no", br.tempdir, { parent = parent .. "/no" })
  end)
end)

describe("br.hmac", function()
  it("agrees with openssl", function()
    for _, hash in ipairs({ "sha256", "sha512", "sha1" }) do
      local expected = shell.output({ "openssl", "dgst", "-r", "-" .. hash, "-hmac", "key" }, { stdin = "da\0ta" })
      assert.equal(expected:match("%x+"), br.hmac("key", "da\0ta", { hash = hash }))
    end
  end)

  it("gives the signature of a known Standard Webhooks message", function()
    local key = ""
    for byte = 0, 31 do key = key .. string.char(byte) end
    local signature = br.hmac(key, 'msg_1.1700000000.{"ok":true}', { format = "base64" })
    assert.equal("VYDbSFf7CVym03xR1CJj4NTi8S2ERnw5g6wiqzsoPKk=", signature)
  end)
end)

describe("br.time", function()
  it("reads times as date does", function()
    local times = { "1970-01-01", "2024-02-29T23:59:59Z", "2100-03-01 05:44+01:00", "1969-12-31t20:00:00-0330" }
    for _, written in ipairs(times) do
      assert.equal(tonumber(shell.output({ "date", "--utc", "--date", written, "+%s" })), br.time.parse(written))
    end
  end)

  it("writes them as results do, to the millisecond", function()
    assert.equal("2026-12-25T04:44:14.120Z", br.time.format(br.time.parse("2026-12-25T05:44:14.12+01:00")))
    assert.equal("1970-01-02", br.time.format(86400, "%F"))
    assert.is_near(0, br.time.since(br.time.format()), 60)
    assert.equal(5400, br.time.seconds("1h30m"))
  end)

  it("refuses what is no time", function()
    for _, written in ipairs({ "yesterday", "2026-02-29", "2026-13-01", "2026-01-01T24:00", "2026-01-01T10:00 CET" }) do
      raises("argument", "is not a time", br.time.parse, written)
    end
  end)
end)

describe("a policy", function()
  it("finds the modules beside it, and those of a LuaRocks tree, C ones too", function()
    local policy = brlua.policy('print(require("beside"), require("rock"), require("lfs").attributes("/", "mode"))')
    local tree = shell.scratch()
    shell.write_file(policy:gsub("policy%.lua$", "beside.lua"), "return 1")
    shell.write_file(tree .. "/rock.lua", "return 2")
    assert.equal("1\t2\tdirectory\n", brlua.output({ policy }, { cwd = "/", env = { LUA_PATH = tree .. "/?.lua;;" } }))
  end)
end)
