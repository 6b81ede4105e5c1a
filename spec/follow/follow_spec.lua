local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local following = require("spec.support.following")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local LARGE_PUT = "\1\1v" .. "\128\128\128\1" .. ("v"):rep(2 << 20)

local function state_at(scene, point)
  return following.pairs_of((scene:restore(point)))
end

describe("brlua follow", function()
  local scene, db

  local function open(options, ...)
    scene = following.scene()
    db = rocks.open(scene.db, options)
    db:put("a", "1")
    scene:start(...)
    return scene:settle()
  end

  after_each(function()
    scene:__close()
    db:close()
  end)

  it("stores the last writes on a signal, and exits with 0", function()
    scene = following.scene()
    db = rocks.open(scene.db)
    db:put("a", "1")
    scene.follower = brlua.spawn({ "follow", "--source", scene.db, "--repo", scene.url, "--interval", "1m" })
    scene:settle()
    db:put("b", "2")
    local ended = scene.follower:stop()
    assert.equal(0, ended.code, ended.stderr)
    assert.equal("stopped", scene.repo:windows()[1].gap)
    assert.same({ a = "1", b = "2" }, state_at(scene, { at = "latest" }))
  end)

  it("goes on in the same window after it is killed, and after the application restarts", function()
    open()
    scene.follower:stop("KILL")
    db:put("b", "2")
    scene:start()
    scene:settle()
    db:crash()
    db = rocks.open(scene.db)
    db:put("c", "3")
    scene:settle() -- A log that is deleted before the follower has opened it rightly ends the window.
    db:flush()
    db:reopen()
    db:put("d", "4")
    assert.equal("1", scene:settle().from_ts)
    assert.equal(1, #scene.repo:list())
    assert.same({ a = "1", b = "2" }, state_at(scene, { at_ts = 2 }))
    assert.same({ a = "1", b = "2", c = "3", d = "4" }, state_at(scene, { at = "latest" }))
  end)

  it("keeps an idle window current, and lets go of a deleted log", function()
    local first = open()
    db:flush()
    scene:wait_until("heartbeat", function() return scene.repo:windows()[1].to > first.to end)
    assert.is_nil(shell.output({ "ls", "-l", ("/proc/%d/fd"):format(scene.follower.pid) }):find("(deleted)", 1, true))
  end)

  it("restores under a comparator and a merge operator that it does not know", function()
    open({ comparator = "SpecOrder", merge_operator = "SpecJoin" })
    db:merge("a", "2")
    db:put("long", "x")
    db:put("z", "y")
    scene:settle()
    assert.same({ { "a", "1+2" }, { "z", "y" }, { "long", "x" } }, scene:restore({ at = "latest" })[1].pairs)
  end)

  it("commits once a transaction that was prepared before the backup", function()
    local options = { transactions = true, merge_operator = "{id=StringAppendOperator;delimiter=,;}" }
    scene = following.scene()
    db = rocks.open(scene.db, options)
    db:put("a", "1")
    db:prepare("early", function(batch) batch:merge("a", "2") end)
    scene:start()
    scene:settle()
    db:commit("early")
    scene:settle()
    local _, result = scene:restore({ at = "latest" })
    local target = result.target:gsub("^rocksdb://", "")
    assert.same({ a = "1,2" }, following.pairs_of(rocks.dump(target)))
    local restored <close> = rocks.open(target, options)
    assert.error_matches(function() restored:commit("early") end, "no prepared transaction")
  end)

  for cause, case in pairs({
    ingestion = { function() db:ingest(function(batch) batch:put("ingested", "") end) end, ingested = "" },
    family = { function() db:create_family("new") end },
    deleted_files = {
      function()
        db:flush()
        db:compact({ level = 3 })
        db:delete_files()
        db:put("a", "1")
      end,
    },
    skipped_writes = {
      function()
        db:write_unlogged(function(batch) batch:put("unlogged", "") end)
        db:flush()
      end,
      unlogged = "",
    },
    replaced = {
      function()
        db:close()
        rocks.create(scene.db .. "-other", { default = { a = "1", other = "" } })
        scene:unobserved(function()
          assert(os.rename(scene.db, scene.db .. "-old") and os.rename(scene.db .. "-other", scene.db))
        end)
        db = rocks.open(scene.db)
      end,
      other = "",
    },
  }) do
    it("records a gap, and starts a new backup, for the cause " .. cause, function()
      open(nil, "--max-shrink=100")
      table.remove(case)()
      db:put("b", "2")
      case.a, case.b = "1", "2"
      scene:settle(2)
      local windows = scene.repo:windows()
      assert.equal(cause, windows[#windows].gap)
      assert.same(case, state_at(scene, { at = "latest" }))
      assert.same({ a = "1" }, state_at(scene, { at = windows[#windows].to }))
    end)
  end

  it("notices a log that was deleted before it was opened", function()
    open()
    scene:unobserved(function()
      db:flush()
      db:put("missed", "")
      db:flush()
    end)
    scene:settle(2)
    assert.equal("skipped_writes", scene.repo:windows()[2].gap)
  end)

  it("does not go on in a database that was rolled back and has reached the same position", function()
    open()
    shell.output({ "cp", "-a", scene.db, scene.db .. "-copy" })
    db:put("b", "first history")
    scene:settle()
    scene.follower:stop()
    db:close()
    shell.remove(scene.db)
    assert(os.rename(scene.db .. "-copy", scene.db))
    db = rocks.open(scene.db, { avoid_flush_during_recovery = true })
    db:put("b", "second history")
    scene:start()
    scene:settle(2)
    assert.equal("second history", state_at(scene, { at = "latest" }).b)
    expect.raises("argument", "lies in 2 windows", scene.scan, scene, { at_ts = 2 })
    assert.equal("first history", state_at(scene, { at_ts = 2, id = scene.repo:list()[2].id }).b)
  end)

  it("offers no window until unlogged writes are in a table", function()
    local first = open()
    db:write_unlogged(function(batch) batch:put("unlogged", "") end)
    br.time.sleep(0.1)
    db:put("b", "2")
    scene:wait_until("warning", function() return scene.follower:stderr():find("no window can start yet") end)
    local windows = scene.repo:windows()
    assert.same({ 1, "skipped_writes", first.from }, { #windows, windows[1].gap, windows[1].to })
    db:flush()
    scene:settle(2)
    assert.same({ a = "1", b = "2", unlogged = "" }, state_at(scene, { at = "latest" }))
  end)

  it("sends what an outage held up, from logs that have been deleted since", function()
    open()
    scene:without_storage(function()
      db:put("b", "2")
      db:flush()
      scene:wait_until("warning", function() return scene.follower:stderr():find("cannot be stored") end)
      db:put("c", "3")
    end)
    assert.equal("1", scene:settle().from_ts)
    assert.same({ a = "1", b = "2", c = "3" }, state_at(scene, { at = "latest" }))
  end)

  it("gives up the window before it holds more of deleted logs than --max-held", function()
    open({ merge_operator = "UInt64AddOperator" }, "--max-held=1MiB", "--no-count", "--max-shrink=100")
    scene:without_storage(function()
      db:put("b", "2")
      scene:wait_until("warning", function() return scene.follower:stderr():find("cannot be stored") end)
      for _ = 1, 10 do db:write_encoded(LARGE_PUT) end
      db:flush()
      scene:wait_until("gap", function() return scene.follower:stderr():find("the window ends") end)
      assert.is_nil(shell.output({ "ls", "-l", ("/proc/%d/fd"):format(scene.follower.pid) }):find("(deleted)", 1, true))
    end)
    scene:settle(2)
    assert.equal("backlog", scene.repo:windows()[2].gap)
  end)

  it("backs up early when the replay gets long, and prunes", function()
    open(nil, "--max-replay=1KiB", "--backup-every=1h", "--keep-last=1")
    db:put("b", ("2"):rep(2000))
    scene:wait_until("second backup", function() return scene.repo:latest().backup_ts == "2" end)
    scene.follower:stop()
    scene:start("--backup-every=100ms", "--keep-last=1")
    scene:wait_until("prune", function() return scene.repo:windows()[1].from_ts == "2" end)
    assert.is_nil(scene.repo:windows()[2])
  end)

  it("waits for a flush rather than hold many unflushed writes for a backup", function()
    scene = following.scene()
    db = rocks.open(scene.db, { merge_operator = "UInt64AddOperator" })
    for _ = 1, 17 do db:write_encoded(LARGE_PUT) end
    scene:start()
    scene:wait_until("start", function() return scene.follower:stderr():find("following") end)
    br.time.sleep(0.5)
    db:flush()
    scene:settle()
    assert.equal(1, scene.repo:latest().total_kvs)
    assert.is_true(scene.repo:latest().stored_bytes < 8 << 20)
  end)

  it("keeps the window, and prunes nothing, when the guard refuses a backup", function()
    open(nil, "--backup-every=100ms", "--keep-last=1")
    db:delete("a")
    scene:wait_until("refusal", function() return scene.follower:stderr():find("fell from 1 to 0") end)
    db:put("b", "2")
    db:delete("b")
    assert.equal("1", scene:settle().from_ts)
    assert.same({ a = "1" }, state_at(scene, { at_ts = 1 }))
  end)

  it("keeps its backup when a later one joins the series", function()
    local series = open().series
    br.backup({ source = scene.db, repo = scene.repo, series = series })
    assert.equal(0, scene.repo:prune({ keep_last = 1 }).removed_backups)
  end)

  it("refuses a second follower of the series", function()
    open()
    local second = brlua.run(scene:command())
    assert.equal(5, second.code)
    expect.contains("already has a follower, process " .. scene.follower.pid, second.stderr)
  end)

  it("stops when another writer has taken its next segment", function()
    open()
    scene:unobserved(function()
      local folder, names = scene:segments()
      for ahead = 1, 2 do
        shell.write_file(("%s/%012d.seg"):format(folder, tonumber(names[#names]:match("%d+")) + ahead), "another's")
      end
      db:put("b", "2")
    end)
    local ended = scene.follower:wait()
    assert.equal(5, ended.code)
    expect.contains("another follower has taken over", ended.stderr)
  end)

  it("stops when another writer has gone past it, though its next segment has been pruned", function()
    open()
    scene:unobserved(function()
      local header = scene:last_header()
      header.first, header.last, header.writer = 1000, 1000, "db-2 1 1"
      following.plant(scene:segments(), header, "")
      br.time.sleep(2.5)
    end)
    local ended = scene.follower:wait()
    assert.equal(5, ended.code)
    expect.contains("another follower has taken over", ended.stderr)
  end)

  it("stores all that an outage held up before it exits with 0", function()
    open({ merge_operator = "UInt64AddOperator" }, "--no-count")
    scene:without_storage(function()
      db:put("b", "2")
      scene:wait_until("warning", function() return scene.follower:stderr():find("cannot be stored") end)
      for _ = 1, 12 do db:write_encoded(LARGE_PUT) end
      scene.follower:signal("TERM")
      br.time.sleep(1)
    end)
    assert.equal(0, scene.follower:wait().code)
    assert.equal(scene:position(), scene.repo:windows()[1].to_ts)
  end)

  it("merges small segments, and loses no point by it", function()
    open()
    for serial = 2, 40 do
      db:put("count", tostring(serial))
      scene:wait_until("segment", function() return scene.repo:windows()[1].to_ts == tostring(serial) end)
    end
    local _, names = scene:segments()
    assert.same({ "000000000001.seg", "000000000002-000000000033.seg" }, { names[1], names[2] })
    assert.is_true(#names < 20)
    for serial = 2, 40 do assert.equal(tostring(serial), following.pairs_of((scene:scan({ at_ts = serial }))).count) end
  end)
end)

describe("brlua follow, beside a busy writer,", function()
  it("offers only consistent points", function()
    local scene <close> = following.scene()
    local options = { merge_operator = "UInt64AddOperator", max_manifest_file_size = 1 << 20 }
    local writer <close> = rocks.busy(scene.db, options)
    scene:start("--no-count", "--max-shrink=100")
    scene:wait_until("long window", function()
      local window = scene.repo:windows()[1]
      return window and window.to_ts - window.from_ts > 30000
    end)
    local written = writer:close()
    scene:settle()
    local counters = {}
    for _, window in ipairs(scene.repo:windows()) do
      local middle = (br.time.parse(window.from) + br.time.parse(window.to)) / 2
      if window.to_ts - window.from_ts > 30000 then counters = { middle, "latest" } end
    end
    for index, at in ipairs(counters) do
      local target = scene.work .. "/" .. index
      br.restore({ repo = scene.repo, at = at, target = target })
      counters[index] = rocks.check(target, options)
    end
    assert.equal(written, counters[2])
  end)
end)

describe("brlua follow, given bad input,", function()
  it("creates no repository for a source that is not there", function()
    local scene = following.scene()
    expect.refusal(1, "no such directory", scene:command())
    assert.is_false(shell.exists(scene.url))
  end)

  it("refuses an interval that is out of range", function()
    expect.refusal(2, "--interval must be", { "follow", "--source=a", "--repo=b", "--interval=2h" })
  end)
end)
