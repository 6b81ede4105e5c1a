local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local interrupted = require("spec.support.interrupted")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local REGIONS = 20

describe("an interrupted backup of TiKV", function()
  local cluster

  setup(function()
    cluster = standin.start({ kind = "txn", stores = 1, piece_bytes = 1 << 20 })
    local borders = {}
    for number = 1, REGIONS do
      borders[number] = ("key-%02d"):format(number)
      cluster:put({ [borders[number]] = interrupted.noise(512 << 10) })
    end
    cluster:split(table.move(borders, 2, REGIONS, 1, {}))
  end)
  teardown(function() cluster:close() end)

  local function words(...)
    return { "backup", "--source", cluster.url, "--kind", "txn", "--concurrency=1", ... }
  end

  local function files_in(place, pattern)
    local found = {}
    for path in shell.output({ "find", place, "-type", "f", "-name", pattern }):gmatch("[^\n]+") do
      table.insert(found, path)
    end
    return found
  end

  ---Starts a backup that gets no further than 90%.
  local function stall(flag, place, ...)
    cluster:fault({ on = "piece", does = "stall", after = REGIONS * 9 // 10 })
    local run = brlua.spawn(words(flag, place, ...))
    shell.wait_until("checkpoints", function()
      return shell.exists(place) and #files_in(place, "*_checkpoint") >= 2
    end)
    return run
  end

  local function warnings(result)
    return table.concat(result.warnings, "\n")
  end

  it("holds GC back, and is finished at its own timestamp with under a quarter of the bytes", function()
    local storage, expected = fixtures.path(), cluster:pairs()
    local stopped = stall("--storage", storage):stop("TERM")
    expect.contains("MiB that are done stay in local://" .. storage, stopped.stderr)
    assert.equal(1, #cluster:state().holds)
    cluster:put({ ["key-20"] = "written later", ["key-21"] = "added later" })
    cluster:collect_garbage()
    local pieces = cluster:state().calls.piece
    local result = brlua.results(words("--storage", storage, "--checksum"))
    assert.is_true(cluster:state().calls.piece - pieces < REGIONS / 4)
    assert.is_true(result.written_bytes < result.stored_bytes / 4)
    assert.is_true(result.started_at < result.resumed_at)
    expect.contains("its data is of " .. result.started_at .. ", not of now", warnings(result))
    local stored = standin.inspect(storage)
    assert.is_true(pcall(assert.same, expected, stored.pairs))
    assert.equal(#stored.files, #files_in(storage, "*.sst"))
    assert.same({}, files_in(storage, "*_checkpoint"))
    cluster:put({ ["key-20"] = interrupted.noise(512 << 10), ["key-21"] = false })
  end)

  it("is continued in a repository after a kill, but for a file that has changed", function()
    local repo, key = fixtures.path(), ("5a"):rep(32)
    stall("--repo", repo, "--crypter.key", key):stop("KILL")
    for _, path in ipairs(files_in(repo, "*_checkpoint")) do assert.is_nil(shell.read_file(path):find("start_key")) end
    local files = files_in(repo, "*default*.sst")
    table.sort(files)
    fixtures.flip(files[1])
    local result = brlua.results(words("--repo", repo, "--crypter.key", key))
    assert.is_true(result.resumed_bytes > 7 << 20)
    assert.equal(REGIONS, br.verify({ repo = repo, crypter = { key = key } }).total_kvs)
    assert.equal(result.started_at, br.repo(repo):list()[1].started_at)
  end)

  it("is synced once it is finished, and only once, whatever came of its first try", function()
    local repo, copy = br.repo(fixtures.path()), br.repo(fixtures.path())
    local path = repo.url:match("://(.*)")
    stall("--repo", path):stop("TERM")
    repo:sync({ to = copy })
    assert.equal("failure", copy:runs()[1].status)
    local resumed = brlua.results(words("--repo", path))
    assert.is_truthy(resumed.resumed_at)
    local newer = brlua.results(words("--repo", path))
    repo:sync({ to = copy, id = newer.id })
    local result = repo:sync({ to = copy })
    assert.same({ 1, 0 }, { result.sent_backups, result.skipped_backups })
    br.verify({ repo = copy, id = resumed.id })

    copy:prune({ remove = resumed.id })
    copy:prune({ keep_runs = 1 })
    result = repo:sync({ to = copy })
    assert.same({ 0, 1 }, { result.sent_backups, result.skipped_backups })
  end)

  it("is left alone while it still runs, and continued by no run once a newer backup is there", function()
    local repo = fixtures.path()
    local running <close> = stall("--repo", repo)
    assert.same({}, brlua.results(words("--repo", repo)).warnings)
    running:stop("TERM")
    expect.contains("is newer", warnings(brlua.results(words("--repo", repo))))
    brlua.output({ "prune", "--repo", repo, "--keep-last", "5" })
    assert.same({}, files_in(repo, "*_checkpoint"))
    assert.equal(2, #br.verify({ repo = repo, all = true }))
  end)

  it("says that it starts over once GC has passed its timestamp", function()
    local storage = fixtures.path()
    stall("--storage", storage):stop("TERM")
    cluster:collect_garbage(true)
    local result = brlua.results(words("--storage", storage))
    assert.is_nil(result.resumed_bytes)
    assert.matches("starting over.*is behind the GC safe point", warnings(result))
    assert.equal(result.files, #files_in(storage, "*.sst"))
  end)

  it("starts over after --resume-within, and lends nothing to a backup of another range", function()
    local storage = fixtures.path()
    stall("--storage", storage):stop("KILL")
    local other = fixtures.copy(storage)
    assert.is_nil(brlua.results(words("--storage", other, "--prefix", "key-0")).resumed_bytes)
    shell.output({ "find", storage, "-exec", "touch", "-d", "2 hours ago", "{}", "+" })
    assert.matches("starting over.*%-%-resume%-within is 1h", warnings(brlua.results(words("--storage", storage))))
  end)
end)
