local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

---Holds a backup halfway until the ticks have had time to report, as told by the second "progress" event.
local SLOW = [[
  local events = 0
  br.on("progress", function(now)
    events = events + 1
    if events == 2 then br.log.warn("event %s %d", now.operation, now.total_kvs) end
  end)
  br.backup({ source = arg[1], storage = arg[2], concurrency = 1, map = function(_, value)
    if events < 2 then os.execute("sleep 0.001") end
    return value
  end })
]]

local source
setup(function()
  source = fixtures.path()
  local storage, number = fixtures.path(), 0
  local backup <close> = br.begin({ storage = storage })
  backup:write_sst(function()
    number = number + 1
    if number <= 4000 then return ("%05d"):format(number), ("x"):rep(20000) end
  end)
  backup:flush_meta()
  br.restore({ storage = storage, target = source })
end)

local function start_on_terminal(columns, term, flag)
  local line = ("stty cols %d; exec %s %s %s %s %s"):format(columns, shell.quote(brlua.path), flag or "",
    shell.quote(brlua.policy(SLOW)), shell.quote(source), shell.quote(fixtures.path()))
  local argv = { "script", "--quiet", "--return", "--command", line, "/dev/null" }
  return shell.spawn(argv, { env = { TERM = term, SHELL = "/bin/sh" } })
end

local function screen(process)
  local ran = process:wait()
  assert.equal(0, ran.code, ran.stdout)
  assert.matches("event backup %d+", ran.stdout)
  return ran.stdout
end

describe("progress", function()
  it("on a terminal is a bar with rate and time left, which is gone before anything else is printed", function()
    local shown = screen(start_on_terminal(100, "xterm"))
    assert.matches("\rbackup %[#*%-*%] +%d+%%  [%d.]+ %a+  [%d.]+ %a+/s  [^\r]+ left\27%[K", shown)
    expect.contains("\r\27[Kbrlua: warning: event", shown)
    assert.not_matches("[^\r]\27%[KBackup succeeded", shown)
  end)

  it("fits a narrow terminal", function()
    local lines = 0
    for line in screen(start_on_terminal(30, "xterm")):gmatch("\r(backup[^\r\27]*)") do
      lines = lines + 1
      assert.is_true(#line < 30, line)
    end
    assert.is_true(lines > 0)
  end)

  it("is only an event on a dumb terminal, under --quiet and in a log", function()
    local dumb, quiet = start_on_terminal(100, "dumb"), start_on_terminal(100, "xterm", "--quiet")
    local logged = brlua.run({ brlua.policy(SLOW), source, fixtures.path() })
    assert.matches("^brlua: warning: event backup %d+\n$", logged.stderr)
    assert.not_matches("\27", screen(dumb) .. screen(quiet))
  end)
end)
