-- Restoring raw data into a cluster.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local function target_cluster(options)
  local cluster = standin.start(options)
  cluster:split({ "key010", "key055", "key0555", "key111" })
  return cluster
end

local function restore(cluster, storage, ...)
  return { "restore", "raw", "--pd", cluster.pd, "--storage", storage, ... }
end

---A TTL travels as whole seconds from now, so an expiry may drift by the time that a call takes.
local function assert_holds(wanted, cluster)
  local found = cluster:pairs()
  assert.same(scenes.plain(wanted), scenes.plain(found))
  for at, pair in ipairs(wanted) do assert.near(pair[3] or 0, found[at][3] or 0, pair[3] and 30 or 0) end
end

local function stock_backup(api)
  local source <close> = scenes.cluster({ kind = "raw", api = api })
  return source:back_up_like_br(), source:pairs()
end

describe("restore raw", function()
  for _, api in ipairs({ "v1", "v1ttl", "v2" }) do
    it("brings back a cluster of API " .. api .. ", with its TTLs, and checks it", function()
      local source <close> = scenes.cluster({ kind = "raw", api = api })
      local target <close> = target_cluster({ api = api })
      local _, _, storage = scenes.back_up(source)
      assert.equal(#source:pairs(), brlua.results(restore(target, storage)).total_kvs)
      assert_holds(source:pairs(), target)
      assert.is_true(target:state().calls.RawChecksum > 0)
    end)
  end

  it("restores a range of BR's own backup, over mutual TLS", function()
    local storage, wanted = stock_backup("v2")
    local target <close> = target_cluster({ api = "v2", tls = "mutual" })
    brlua.output(restore(target, storage, "--start", scenes.hex(wanted[9][1]), "--end", scenes.hex(wanted[60][1]),
      "--ca", target.ca, "--cert", target.cert, "--key", target.key))
    assert_holds({ table.unpack(wanted, 9, 59) }, target)
  end)

  it("drops pairs that have expired since the backup", function()
    local storage = standin.edit_meta(shell.scratch(), "meta.is_raw_kv = True; meta.api_version = 1\n"
      .. "meta.raw_ranges.add(cf='default'); add_table('a_default.sst', total_kvs=2, total_bytes=4,"
      .. "entries=[('7a61', '310000000062007c2b'), ('7a62', '320000000000000000')])")
    local target <close> = target_cluster({ api = "v1ttl" })
    brlua.output(restore(target, storage))
    assert.same({ { "b", "2" } }, target:pairs())
  end)

  it("does not make expiring pairs permanent in a cluster without TTLs", function()
    local target <close> = target_cluster()
    local ran = brlua.run(restore(target, (stock_backup("v1ttl"))))
    assert.equal(1, ran.code)
    assert.matches("ttl", ran.stderr:lower())
    assert.same({}, target:pairs())
  end)

  it("writes nothing in a dry run", function()
    local target <close> = target_cluster()
    brlua.output(restore(target, stock_backup(), "--dry-run"))
    assert.same({}, target:pairs())
  end)

  it("fails on keys that the cluster has, unless told to keep or overwrite them", function()
    local storage = fixtures.backup({ source = fixtures.tiny() })
    local target <close> = target_cluster()
    target:put({ b = "mine", bb = "too" })
    expect.refusal(1, "existing", restore(target, storage))
    assert.equal(2, #target:pairs())
    br.restore({ storage = storage, target = target.url, existing = "keep" })
    assert.same({ { "a", "1" }, { "b", "mine" }, { "bb", "too" }, { "c", "3" } }, target:pairs())
    br.restore({ storage = storage, target = target.url, existing = "overwrite" })
    assert.same({ { "a", "1" }, { "b", "2" }, { "bb", "too" }, { "c", "3" } }, target:pairs())
  end)

  it("loads a family of a RocksDB's backup, which stock BR could restore too", function()
    local storage = fixtures.backup({ cf = "default" })
    local wanted = rocks.dump(fixtures.shop())[1].pairs
    assert.same(wanted, standin.inspect(storage).pairs)
    for _, api in ipairs({ "v1", "v2" }) do
      local target <close> = target_cluster({ api = api })
      br.restore({ storage = storage, target = target.url })
      assert.same(wanted, target:pairs())
    end
  end)

  it("does not mix several families in the one key space", function()
    local target <close> = target_cluster()
    expect.refusal(1, "--cf", { "restore", "--storage", (fixtures.backup()), "--target", target.url })
    assert.same({}, target:pairs())
  end)

  it("does not write raw pairs among TiDB's transactions", function()
    local target <close> = scenes.cluster({ kind = "tidb" })
    expect.refusal(1, "TiDB", restore(target, (stock_backup())))
  end)

  it("shrinks batches that are too large for Raft", function()
    local storage, wanted = stock_backup()
    local target <close> = target_cluster({ entry_bytes = 1000 })
    brlua.output(restore(target, storage))
    assert_holds(wanted, target)
  end)

  it("survives splits, merges, moves, busy stores, lost replies and a store's death", function()
    local storage, wanted = stock_backup("v1ttl")
    local target <close> = target_cluster({ api = "v1ttl" })
    for after, does in ipairs({ "transfer", "server_is_busy", "merge", "lose_reply", "change_peers", "die", "cut" }) do
      target:fault({ on = "RawBatchPut", does = does, after = after - 1 })
    end
    target:fault({ on = "RawChecksum", does = "split", times = 3 })
    brlua.output(restore(target, storage))
    assert_holds(wanted, target)
    assert.equal(10, target:state().fired)
  end)

  for does, text in pairs({ disk_full = "disk", lose_write = "key" }) do
    it("fails when a store answers with " .. does, function()
      local target <close> = target_cluster()
      target:fault({ on = "RawBatchPut", does = does, after = 1, times = -1 })
      local ran = brlua.run(restore(target, (stock_backup())))
      assert.equal(1, ran.code)
      expect.contains(text, ran.stderr)
    end)
  end

  it("fails on a key that is too long for TiKV", function()
    local source = rocks.create(fixtures.path(), { default = { [("k"):rep(9000)] = "v" } })
    local target <close> = target_cluster()
    assert.equal(1, brlua.run(restore(target, (fixtures.backup({ source = source })))).code)
  end)
end)
