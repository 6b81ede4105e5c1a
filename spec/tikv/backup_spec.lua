-- `backup raw` and `backup txn`, with BR's command line.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local function assert_totals(cluster, stored, result, prefix)
  assert.same(cluster:totals(stored.pairs, prefix),
    { total_kvs = result.total_kvs, total_bytes = result.total_bytes, crc64xor = result.crc64xor })
end

describe("backup raw", function()
  for api, number in pairs({ v1 = 0, v1ttl = 1, v2 = 2 }) do
    it("copies a cluster of API " .. api .. ", and says that it is not one point in time", function()
      local cluster <close> = scenes.cluster({ kind = "raw", api = api })
      local stored, result, storage = scenes.back_up(cluster, { "--checksum" })
      assert.same({ true, number, scenes.CLUSTER_ID },
        { stored.meta.is_raw_kv, stored.meta.api_version, stored.meta.cluster_id })
      assert.same({ false, false }, { result.consistent, result.partial })
      assert.same(result, cjson.decode(stored.meta.backup_result))
      assert_totals(cluster, stored, result, api == "v2" and "r\0\0\0" or "")
      assert.equal(result.crc64xor, br.verify({ storage = storage }).crc64xor)
      assert.is_true(cluster:state().calls.RawChecksum > 0)
    end)

    it("copies a range under API " .. api .. ", given in hex", function()
      local cluster <close> = scenes.cluster({ kind = "raw", api = api })
      local words = { "--start", scenes.hex("key030"), "--end", scenes.hex("key080") }
      local stored, result = scenes.back_up(cluster, words, { ranges = { { "key030", "key080" } } })
      local prefix = api == "v2" and "r\0\0\0" or ""
      assert.same({ { cf = "default", start_key = prefix .. "key030", end_key = prefix .. "key080" } },
        stored.meta.raw_ranges)
      assert.is_true(result.partial)
    end)
  end

  it("converts to API V2", function()
    local cluster <close> = scenes.cluster({ kind = "raw", api = "v1ttl" })
    assert.equal(2, scenes.back_up(cluster, { "--dst-api-version", "v2" }).meta.api_version)
  end)

  it("keeps to one keyspace", function()
    local cluster <close> = scenes.cluster({ kind = "raw", api = "v2" })
    cluster:put({ other = "tenant" }, { keyspace = 255 })
    cluster:put({ next = "tenant" }, { keyspace = 256 })
    scenes.back_up(cluster)
    scenes.back_up(cluster, { "--keyspace-id", 255 }, { keyspace = 255 })
  end)

  it("copies another family", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    cluster:put({ a = "1", z = "2" }, { cf = "write" })
    scenes.back_up(cluster, { "--cf", "write" }, { cf = "write" })
  end)

  it("copies an empty cluster", function()
    local cluster <close> = standin.start()
    assert.equal(0, select(2, scenes.back_up(cluster)).total_kvs)
  end)

  it("never sends an empty range, which would panic a store", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    local command = scenes.command(cluster, { "--start", "61", "--end", "61" })
    expect.contains("empty", brlua.run(command).stderr)
    assert.same({}, cluster:state().requests)
  end)

  it("asks draining stores, but neither TiFlash nor tombstones", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    cluster:add_idle_stores()
    scenes.back_up(cluster)
  end)
end)

describe("backup txn", function()
  it("copies one point in time, which the result records", function()
    local cluster <close> = scenes.cluster({ kind = "txn", piece_bytes = 1500 })
    cluster:fault({ on = "piece", does = "overwrite", after = 1, times = 3 })
    local before = cluster:now()
    local stored, result, storage = scenes.back_up(cluster, { "--checksum" })
    assert.is_true(stored.meta.is_txn_kv and stored.meta.end_version > before)
    assert.same({ true, tostring(stored.meta.end_version) }, { result.consistent, result.backup_ts })
    assert_totals(cluster, stored, result)
    assert.equal(result.crc64xor, br.verify({ storage = storage }).crc64xor)
  end)

  it("copies a cluster of API V2", function()
    local cluster <close> = standin.start({ kind = "txn", api = "v2" })
    cluster:put({ ["x\0\0\0a"] = "1", ["x\0\0\1b"] = "2" })
    cluster:split({ "x\0\0\1" })
    cluster:lock({ ["x\0\0\1c"] = "3", ["x\0\0\1d"] = "4" }, "committed")
    assert.equal(4, #scenes.back_up(cluster, { "--checksum" }).pairs)
  end)

  it("goes back to --backupts, as a TSO or a time, and by --timeago", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local ts = cluster:now()
    cluster:put({ key001 = "later", key002 = false })
    assert.equal(ts, scenes.back_up(cluster, { "--backupts", ts }).meta.end_version)
    local second = os.time() - 600
    local local_time = os.date("!%Y-%m-%d %H:%M:%S +08:00", second + 8 * 3600)
    assert.equal(second * 1000 << 18, scenes.back_up(cluster, { "--backupts", local_time }).meta.end_version)
    local past = scenes.back_up(cluster, { "--timeago", "1h" }).meta.end_version + (3600000 << 18)
    assert.is_true(ts >> 18 <= past >> 18 and past <= cluster:now())
  end)

  it("copies the changes since --lastbackupts, deletes included, and holds GC at that time", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local since = scenes.back_up(cluster).meta.end_version
    cluster:put({ key001 = "new", key002 = false, key101 = ("long"):rep(99) })
    cluster:fault({ on = "backup", does = "overwrite" })
    local stored, result = scenes.back_up(cluster, { "--lastbackupts", since }, { since = since })
    assert.same({ since, 3, tostring(since) }, { stored.meta.start_version, #stored.pairs, result.last_backup_ts })
  end)

  it("works with stores that know no sub-ranges, whatever version they claim", function()
    for _, version in ipairs({ "6.1.0", "8.5.0" }) do
      local cluster <close> = scenes.cluster({ kind = "txn", old = true, version = version })
      cluster:fault({ on = "piece", does = "skip", times = 4 })
      scenes.back_up(cluster)
    end
  end)
end)

describe("the stores are sent", function()
  it("the rate limit in bytes, one request at a time, and the compression", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    scenes.back_up(cluster, { "--ratelimit", 7, "--compression", "lz4" })
    local state = cluster:state()
    assert.equal(1, state.most_streams)
    for _, request in ipairs(state.requests) do
      assert.same({ 7 << 20, 1 }, { request.rate_limit, request.compression_type })
    end
  end)

  it("zstd and no limit by default, at the level given", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    scenes.back_up(cluster, { "--compression-level", 9 })
    local request = cluster:state().requests[1]
    assert.same({ 0, 3, 9 }, { request.rate_limit, request.compression_type, request.compression_level })
  end)

  it("the key of an encrypted backup, which stock BR can then read", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local flags = { "--crypter.method", "aes256-ctr", "--crypter.key", scenes.KEY_HEX }
    local command, storage = scenes.command(cluster, flags)
    local ran = brlua.run(command)
    assert.equal(0, ran.code, ran.stderr)
    assert.is_nil((ran.stdout .. ran.stderr):find(scenes.KEY_HEX))
    scenes.assert_exact(cluster, storage, nil, scenes.bytes(scenes.KEY_HEX))
    br.verify({ storage = storage, crypter = { method = "aes256-ctr", key = scenes.KEY_HEX } })
  end)

  it("the noop backend", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    local result = brlua.results({ "backup", "raw", "--pd", cluster.pd, "--storage", "noop://" })
    assert.equal(#cluster:pairs(), result.total_kvs)
    assert.same({}, cluster:state().requests[1].storage_backend.noop)
  end)

  it("an absolute path for a relative one", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    local folder = shell.scratch()
    brlua.output({ "backup", "raw", "-u", cluster.pd, "-s", "here" }, { cwd = folder })
    scenes.assert_exact(cluster, folder .. "/here")
  end)
end)

describe("BR's flags", function()
  it("are accepted with a note where they mean nothing here", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local command, storage = scenes.command(cluster, { "--use-checkpoint=false", "--ignore-stats=true", "-L", "info" })
    local ran = brlua.run(command)
    assert.equal(0, ran.code, ran.stderr)
    expect.contains("--use-checkpoint", ran.stderr)
    scenes.assert_exact(cluster, storage)
  end)

  it("are refused where they cannot be honoured", function()
    local cluster <close> = standin.start({ kind = "tidb" })
    scenes.fail(cluster, "--ignore-stats", { "--ignore-stats=false" }, 2)
    assert.same({}, cluster:state().requests)
  end)

  it("do not make an incremental in a repository", function()
    local cluster <close> = standin.start({ kind = "txn" })
    local repo, since = fixtures.path(), cluster:now()
    local ran = brlua.run({ "backup", "txn", "--pd", cluster.pd, "--repo", repo, "--lastbackupts", since })
    assert.not_equal(0, ran.code)
    assert.matches("lastbackupts.*repo", ran.stderr)
    assert.same({}, cluster:state().requests)
  end)
end)

describe("TLS", function()
  it("reaches PD, the stores and their status ports", function()
    local cluster <close> = scenes.cluster({ kind = "raw", api = "v1ttl", tls = "server" })
    scenes.back_up(cluster, { "--ca", cluster.ca })
  end)

  it("is mutual with --cert and --key", function()
    local cluster <close> = scenes.cluster({ kind = "raw", api = "v2", tls = "mutual", members = 3 })
    scenes.back_up(cluster, { "--ca", cluster.ca, "--cert", cluster.cert, "--key", cluster.key })
  end)
end)
