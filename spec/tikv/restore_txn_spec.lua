-- Ingesting transactional keys into a cluster. The stand-in raises, on closing, for whatever would harm a store.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local function target_cluster(options)
  options = options or {}
  options.kind = "txn"
  local cluster = standin.start(options)
  cluster:split({ "key010", "key055", "key0555", "key111" })
  return cluster
end

local function restore(cluster, storage, ...)
  return { "restore", "txn", "--pd", cluster.pd, "--storage", storage, ... }
end

local function assert_left_alone(cluster)
  local state = cluster:state()
  assert.same({ holds = {}, rules = {} }, { holds = state.holds, rules = state.rules })
end

local function assert_holds(wanted, cluster)
  assert.same(wanted, cluster:pairs())
  assert_left_alone(cluster)
end

describe("restore txn", function()
  local storage, wanted

  setup(function()
    local source <close> = scenes.cluster({ kind = "txn" })
    storage, wanted = source:back_up_like_br(), source:pairs()
  end)

  it("brings back BR's backup over old deletions, and has the stores confirm it", function()
    local target <close> = target_cluster()
    target:put({ key001 = "gone" })
    target:put({ key001 = false })
    local result = brlua.results(restore(target, storage))
    assert_holds(wanted, target)
    assert.equal(target:totals(wanted).crc64xor, result.crc64xor)
    assert.is_true(target:state().calls.Coprocessor > 0)
    assert.equal(0, target:state().import_files)
  end)

  it("brings back an encrypted backup from a repository, over mutual TLS", function()
    local source <close> = scenes.cluster({ kind = "txn" })
    local target <close> = target_cluster({ tls = "mutual" })
    local repo, key = shell.scratch() .. "/repo", { "--crypter.method=aes256-ctr", "--crypter.key", scenes.KEY_HEX }
    brlua.output({ "backup", "txn", "--pd", source.pd, "--repo", repo, table.unpack(key) })
    local result = brlua.results({ "restore", "txn", "--pd", target.pd, "--repo", repo, "--region-size=6KiB",
      "--ca", target.ca, "--cert", target.cert, "--key", target.key, table.unpack(key) })
    assert_holds(source:pairs(), target)
    assert.same({}, result.warnings)
  end)

  it("splits and scatters, with PD's own scheduling paused", function()
    local target <close> = standin.start({ kind = "txn", stores = 5 })
    brlua.output(restore(target, storage, "--region-size=4KiB"))
    assert_holds(wanted, target)
    local state = target:state()
    assert.near(7, state.regions, 2)
    assert.same({ 1, 1 }, { state.calls.ScatterRegion, state.calls["POST rule"] })
    assert.equal(state.regions - 1, state.calls["scattered region"])
    assert.is_nil(state.calls["split by a rule"])
  end)

  for _, call in ipairs({ "KvScan", "MultiIngest", "Coprocessor" }) do
    it(("has a %s under way in several regions at once, though the backup is small"):format(call), function()
      local target <close> = target_cluster()
      target:fault({ on = call, does = "pause", times = -1 })
      local running <close> = brlua.spawn(restore(target, storage, "--concurrency=3"))
      shell.wait_until("three calls", function() return (target:state().calls[call] or 0) >= 3 end, 20)
      assert.equal(3, target:state().calls[call])
      target:clear_faults()
      target:resume()
      assert.equal(0, running:wait().code)
      assert_holds(wanted, target)
    end)
  end

  it("shares the files of many small regions among its workers", function()
    local source <close> = standin.start({ kind = "txn" })
    source:populate(60)
    local target <close> = standin.start({ kind = "txn" })
    brlua.output(restore(target, source:back_up_like_br(), "--concurrency=3"))
    assert_holds(source:pairs(), target)
    assert.equal(3, target:state().calls.MultiIngest)
  end)

  it("gives TiFlash's learners the files too", function()
    local target <close> = target_cluster()
    target:add_learner()
    brlua.output(restore(target, storage, "--retry-for=10s"))
    assert_holds(wanted, target)
  end)

  it("takes a range, a filter and a map, beside other keys", function()
    local target <close> = target_cluster()
    target:put({ key050 = "mine" })
    br.restore({
      storage = storage, target = target.url, from = "key001", to = "key004",
      filter = function(key) return key ~= "key002" end, map = string.upper,
    })
    assert_holds({ { "key001", "KEY001" }, { "key003", "KEY003" }, { "key050", "mine" } }, target)
  end)

  it("gives keys new names, by prefix or by function", function()
    local target <close> = target_cluster()
    br.restore({ storage = storage, target = target.url, to = "key002", from = "key001", rekey = string.reverse })
    br.restore({ storage = storage, target = target.url, rewrite_prefix = "key008=new" })
    assert_holds({ { "100yek", "a" }, { "new", ("a"):rep(20) } }, target)
  end)

  it("leaves alone the keys between the ranges of a backup", function()
    local source <close> = scenes.cluster({ kind = "txn" })
    local command, part = scenes.command(source, { "--format=raw", "--prefix=key001", "--prefix=key008" })
    brlua.output(command)
    local target <close> = target_cluster()
    target:put({ key005 = "mine" })
    brlua.output(restore(target, part))
    assert_holds({ { "key001", "a" }, { "key005", "mine" }, { "key008", ("a"):rep(20) } }, target)
  end)

  it("merges a chain, and refuses one that is broken", function()
    local source <close> = scenes.cluster({ kind = "txn" })
    local base, first_ts = source:back_up_like_br()
    source:put({ key001 = false, key002 = "changed", new = ("n"):rep(300) })
    local first, second_ts = source:back_up_like_br({ since = first_ts })
    source:put({ key001 = "back", key003 = false })
    local command, second = scenes.command(source, { "--lastbackupts", second_ts })
    brlua.output(command)
    local narrow_command, narrow = scenes.command(source, { "--lastbackupts", first_ts, "--prefix=6b" })
    brlua.output(narrow_command)
    local target <close> = target_cluster()
    expect.refusal(1, "--incremental", restore(target, first))
    expect.refusal(1, "gap", restore(target, base, "--incremental", second))
    expect.refusal(1, "covers less", restore(target, base, "--incremental", narrow))
    expect.refusal(1, "not an incremental", restore(target, base, "--incremental", base))
    assert.same({}, target:pairs())
    brlua.output(restore(target, base, "--incremental", first, "--incremental", second))
    assert_holds(source:pairs(), target)
  end)

  it("puts a keyspace and TiDB's keys into API V2, and refuses other keys before it writes", function()
    local source <close> = standin.start({ kind = "txn", api = "v2" })
    source:put({ ["x\0\0\1a"] = "1", mDB = "2", t1 = ("3"):rep(400) })
    local target <close> = standin.start({ kind = "txn", api = "v2" })
    expect.refusal(1, "API V1", restore(target, storage))
    assert.same({}, target:pairs())
    brlua.output(restore(target, (source:back_up_like_br())))
    assert_holds(source:pairs(), target)
  end)

  it("refuses a cluster of API V1TTL, and a raw backup", function()
    local source <close> = scenes.cluster({ kind = "raw", api = "v1ttl" })
    expect.refusal(1, "V1TTL", restore(source, storage))
    local target <close> = target_cluster()
    expect.refusal(1, "restore raw", restore(target, (source:back_up_like_br())))
  end)

  it("refuses a range that has keys, and writes nothing in a dry run", function()
    local target <close> = target_cluster()
    assert.equal(#wanted, brlua.results(restore(target, storage, "--dry-run", "--region-size=4KiB")).total_kvs)
    assert.equal(5, target:state().regions)
    target:put({ zebra = "mine" })
    expect.refusal(1, "zebra", restore(target, storage))
    expect.refusal(1, "fail or overwrite", restore(target, storage, "--existing=keep"))
    assert_holds({ { "zebra", "mine" } }, target)
  end)

  it("refuses a cluster with a change feed or a log backup", function()
    local target <close> = target_cluster()
    local feed = "/tidb/cdc/default/default/changefeed/info/to-kafka"
    target:register(feed, '{"state":"stopped"}')
    expect.refusal(1, 'change feed "to-kafka"', restore(target, storage))
    target:register(feed, '{"state":"finished"}')
    brlua.output(restore(target, storage, "--dry-run"))
    target:register("/tidb/br-stream/info/pitr", "")
    expect.refusal(1, 'log backup "pitr"', restore(target, storage))
    assert_holds({}, target)
  end)

  it("finds damage before it writes", function()
    local source <close> = scenes.cluster({ kind = "txn" })
    local damaged = standin.edit_meta(source:back_up_like_br(), "meta.files[-1].sha256 = bytes(32)")
    local target <close> = target_cluster()
    assert.not_equal(0, brlua.run(restore(target, damaged)).code)
    assert_holds({}, target)
  end)

  it("is exact through splits, merges, moves, lost replies and the death of a store", function()
    local target <close> = target_cluster({ members = 3 })
    local faults = {
      SplitRegion = { "lose_reply", "transfer", "merge" },
      Write = { "transfer", "merge", "lose_file", "lose_reply", "change_peers", "die", "cut", "move_pd_leader" },
      MultiIngest = { "transfer", "server_is_busy", "merge", "lose_reply", "change_peers", "stale_command", "split" },
    }
    for on, list in pairs(faults) do
      for at, does in ipairs(list) do
        target:fault({ on = on, does = does, after = (at - 1) * (on == "Write" and 5 or 1), seconds = 1 })
      end
    end
    brlua.output(restore(target, storage, "--region-size=4KiB"))
    assert_holds(wanted, target)
    assert.equal(18, target:state().fired)
  end)

  it("ingests nothing while a peer is down, and piles no files up on the others", function()
    local target <close> = standin.start({ kind = "txn" })
    target:kill({ store = 2 })
    expect.refusal(1, "store 2", restore(target, storage, "--retry-for=1s"))
    assert_holds({}, target)
    assert.is_true(target:state().import_files <= 4)
  end)

  it("fails on a full disk, and then finishes with --existing overwrite", function()
    local target <close> = target_cluster()
    target:fault({ on = "Write", does = "error", text = "DiskSpaceNotEnough", after = 6 })
    local ran = expect.refusal(1, "disk is full", restore(target, storage, "--concurrency=1"))
    expect.contains("--existing overwrite", ran.stderr)
    assert_left_alone(target)
    brlua.output(restore(target, storage, "--existing=overwrite"))
    assert_holds(wanted, target)
  end)

  it("fails when the stores lose what they ingested", function()
    local target <close> = target_cluster()
    target:fault({ on = "MultiIngest", does = "lose_write", after = 1 })
    expect.contains("checksum differs", brlua.run(restore(target, storage)).stderr)
  end)

  for _, signal in ipairs({ "TERM", "KILL" }) do
    it("leaves no hold or rule after SIG" .. signal, function()
      local target <close> = target_cluster()
      target:fault({ on = "MultiIngest", does = "pause", times = -1 })
      local seconds = signal == "KILL" and 2 or 300
      local running <close> = brlua.spawn(restore(target, storage, "--region-size=4KiB", "--gcttl", seconds))
      target:await_pause()
      assert.same({ 1, 1 }, { #target:state().holds, #target:state().rules })
      running:signal(signal)
      assert.not_equal(0, running:wait().code)
      if signal == "KILL" then
        shell.wait_until("both have lapsed", function()
          return #target:state().holds + #target:state().rules == 0
        end, 10)
      end
      assert_left_alone(target)
    end)
  end

  it("removes the hold and the rule of a run that was killed", function()
    local target <close> = target_cluster()
    target:fault({ on = "MultiIngest", does = "pause", times = -1 })
    local killed <close> = brlua.spawn(restore(target, storage, "--region-size=4KiB", "--gcttl=3600"))
    target:await_pause()
    killed:stop("KILL")
    assert.same({ 1, 1 }, { #target:state().holds, #target:state().rules })
    target:clear_faults()
    target:resume()
    brlua.output(restore(target, storage, "--region-size=4KiB", "--existing=overwrite", "--concurrency=2"))
    assert_holds(wanted, target)
  end)
end)

describe("ingesting under new prefixes", function()
  it("moves many prefixes in one call, and minds only the keys under the new ones", function()
    local source <close> = scenes.cluster({ kind = "txn" })
    local stored <close> = br.load((source:back_up_like_br()))
    local target <close> = target_cluster()
    target:put({ key001 = "mine" })
    local moves, wanted = { { old_prefix = "absent", new_prefix = "y" } }, { { "key001", "mine" } }
    for digit = 9, 0, -1 do table.insert(moves, { old_prefix = "key0" .. digit, new_prefix = "z" .. digit }) end
    for _, pair in ipairs(source:pairs({ ranges = { { "key0", "key1" } } })) do
      table.insert(wanted, { "z" .. pair[1]:sub(5), pair[2] })
    end
    local function ingest(chosen)
      return require("brlua.run.operation").perform("restore", function(started)
        require("brlua.databases.tikv.ingest").run(started, { stored }, chosen, { target = target.url })
      end)
    end
    assert.same({}, ingest({}).warnings)
    assert.equal(#wanted - 1, ingest(moves).total_kvs)
    assert_holds(wanted, target)
  end)
end)
