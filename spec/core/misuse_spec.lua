local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

---Each runs in a process of its own, so that a crash, a hang or a sanitizer's report is seen for what it is.
local function run(code, ...)
  local storage = fixtures.path()
  local words = { "-q", ... }
  table.move({ brlua.policy([[
    local source = br.open(arg[1])
    local scan = source:scan_range({ cf = "default" })
    local function begin() return br.begin({ source = source, storage = arg[2], file_size = "4KiB" }) end
    local function collect() collectgarbage() collectgarbage() end
  ]] .. code), fixtures.shop(), storage }, 1, 3, #words + 1, words)
  local ran = brlua.run(words)
  ran.committed = shell.exists(storage .. "/backupmeta")
  return ran
end

local function assert_fails(text, code)
  local ran = run(code)
  assert.same({ 1, false }, { ran.code, ran.committed }, ran.stderr)
  expect.contains(text, ran.stderr)
end

local function assert_prints(text, code)
  local ran = run(code)
  assert.same({ 0, text }, { ran.code, ran.stdout }, ran.stderr)
end

describe("a closed handle", function()
  it("of a source refuses every use, and closes twice", function()
    local source = br.open(fixtures.tiny())
    local scan = source:scan_range()
    assert.equal("a", (scan()))
    source:close()
    source:close()
    for _, method in ipairs({ "families", "info", "scan_range" }) do
      expect.raises("argument", "is closed", source[method], source)
    end
    expect.raises("argument", "is closed", source.get, source, "a")
    expect.raises("argument", "is closed", scan)
    expect.raises("argument", "is closed", fixtures.backup, { source = source })
  end)

  it("of a stored backup cannot be restored", function()
    local stored, target = br.load((fixtures.backup())), fixtures.path()
    stored:close()
    expect.raises("argument", "is closed", br.restore, { storage = stored, target = target })
    assert.is_false(shell.exists(target))
  end)

  it("of a committed backup refuses every change, and the backup stays", function()
    local storage = fixtures.path()
    local backup = br.begin({ storage = storage })
    backup:write_sst(fixtures.keys("a"))
    backup:flush_meta()
    local before = shell.fingerprint(storage)
    for method, argument in pairs({ write_sst = print, set_result = {}, warn = "w", fail = "f", flush_meta = false }) do
      expect.raises("argument", "is closed", backup[method], backup, argument)
    end
    backup:close()
    assert.equal("success", backup:result().status)
    assert.equal(before, shell.fingerprint(storage))
  end)
end)

describe("a method called with a dot", function()
  it("says to use a colon", function()
    local source <close> = br.open(fixtures.tiny())
    local backup <close> = br.begin({ storage = fixtures.path() })
    for _, call in ipairs({
      { source.scan_range, {} }, { source.get, "a" }, { source.families }, { source.info }, { source.close },
      { source:scan_range().map, print }, { source:scan_range().filter, print },
      { backup.write_sst, print }, { backup.set_result, {} }, { backup.flush_meta }, { backup.result },
      { backup.close },
    }) do
      expect.raises("argument", "with a colon", table.unpack(call))
    end
  end)
end)

describe("map fails the backup, and nothing worse,", function()
  for _, case in ipairs({
    { "when it raises a table", "table", "error({})" },
    { "when it raises nil", "backup failed", "error()" },
    { "when its error cannot be printed", "backup failed", "error(setmetatable({}, { __tostring = error }))" },
    { "when it overflows the stack", "stack overflow", "local function f() return 1 + f() end; f()" },
    { "when it asks for too much memory", "too large", "return ('x'):rep(1 << 62, 'yy')" },
    { "when it yields", "yield", "coroutine.yield()" },
    { "when it calls os.exit", "backup failed", "os.exit(0)" },
    { "when it starts a backup", "cannot be called from", "br.backup({ source = source, storage = arg[2] .. 2 })" },
    { "when it starts a verification", "cannot be called from", "br.verify({ storage = arg[2] })" },
    { "when it calls write_sst", "cannot be called from", "pcall(backup.write_sst, backup, scan); return ''" },
    { "when it calls flush_meta", "cannot be called from", "backup:flush_meta()" },
    { "when it closes the backup", "cannot be called from", "backup:close()" },
    { "when it fails the backup", "enough", "backup:fail('enough'); return ''" },
  }) do
    local name, text, body = table.unpack(case)
    it(name, function()
      assert_fails(text, ([[
        local backup = begin()
        coroutine.wrap(pcall)(backup.write_sst, backup, scan:map(function() %s end))
        backup:flush_meta()
      ]]):format(body))
    end)
  end

  it("when it never returns, under --timeout", function()
    local code = "begin():write_sst(scan:map(function() print('in') while true do pcall(scan) end end))"
    local ran = run(code, "--timeout", "1s")
    if ran.stdout == "" then ran = run(code, "--timeout", "15s") end -- The machine is loaded.
    assert.same({ 1, false, "in\n" }, { ran.code, ran.committed, ran.stdout }, ran.stderr)
  end)
end)

describe("a backup goes on", function()
  for name, body in pairs({
    ["reads the source"] = "assert(source:get(key, 'default') == value)",
    ["iterates a mapped scan"] = "for _ in source:scan_range({ cf = 'users', to = 'user:003' }):map(tostring) do end",
    ["closes the source"] = "source:close(); if key == 'order:0001' then collect() end",
    ["adds to the result"] = "if key == 'order:0001' then backup:set_result({ so_far = backup:result() }) end",
    ["runs a coroutine"] = "assert(coroutine.wrap(function() coroutine.yield(key) end)() == key)",
  }) do
    it("when its map " .. name, function()
      assert_prints("1002\n", ([[
        local backup = begin()
        backup:write_sst(scan:map(function(key, value) %s; return value end))
        backup:flush_meta()
        print(br.verify({ storage = arg[2] }).total_kvs)
      ]]):format(body))
    end)
  end

  it("when the function that feeds it is a mapped scan behind a closure", function()
    assert_prints("1002\n", [[
      local backup, mapped = begin(), scan:map(tostring)
      backup:write_sst(function() return mapped() end)
      print(backup:flush_meta().total_kvs)
    ]])
  end)
end)

describe("a scan", function()
  it("outlives the last reference to its source", function()
    assert_prints("1002\n", [[
      local alone, count = br.open(arg[1]):scan_range({ cf = "default" }):map(function(_, value) return value end), 0
      for _ in alone do
        count = count + 1
        if count % 400 == 1 then collect() end
      end
      print(count)
    ]])
  end)

  it("can be left halfway, even in a coroutine that is never resumed", function()
    assert_prints("", [[
      for _ in scan do break end
      coroutine.wrap(function() for _ in source:scan_range({ cf = "users" }) do coroutine.yield() end end)()
      source:close()
      collect()
    ]])
  end)

  it("raises when its source is closed under it", function()
    assert_fails("is closed", "for _ in scan do source:close() end")
  end)

  it("raises when its own map iterates it", function()
    assert_fails("error: ", "local own; own = scan:map(function() for _ in own do end return '' end); own()")
    assert_fails("error: ", "local own; own = scan:map(function() own() return '' end); own()")
  end)

  it("raises again after an error, rather than seeming to have ended", function()
    assert_fails("is closed", "local broken = scan:map(function() error('oops') end); pcall(broken); broken()")
  end)
end)

describe("a hook", function()
  it("for progress that closes the running backup fails the run, and commits nothing", function()
    local ran = run([[
      local backup = begin()
      br.on("progress", function() backup:close() end)
      backup:write_sst(scan)
      backup:close()
    ]])
    assert.same({ 1, false }, { ran.code, ran.committed }, ran.stderr)
  end)

  it("for a result may start an operation, and hears of that one too", function()
    assert_prints("backup\nverify\n", [[
      br.on("result", function(result)
        print(result.operation)
        if result.operation == "backup" then br.verify({ storage = result.storage }) end
      end)
      br.backup({ source = source, storage = arg[2] })
    ]])
  end)

  it("that leaves a backup open at the very end fails the run", function()
    assert_fails("never committed", "br.on('finish', begin)")
  end)
end)

describe("a finalizer", function()
  it("that uses the API while the process ends does no harm", function()
    local ran = run([[
      KEPT = setmetatable({}, { __gc = function()
        pcall(function() for _ in scan:map(tostring) do end end)
        pcall(br.backup, { source = source, storage = arg[2], map = tostring })
      end })
    ]])
    assert.same({ 0, false }, { ran.code, ran.committed }, ran.stderr)
  end)
end)

describe("an error inside the library", function()
  it("has the module and its line in the traceback", function()
    local ran = brlua.run({ "-v", brlua.policy("br.backup({ sorce = 1 })") })
    assert.matches("%[brlua%] brlua%.run%.operation:%d+: in ", ran.stderr)
  end)
end)
