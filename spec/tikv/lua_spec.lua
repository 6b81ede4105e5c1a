-- A cluster as a source in Lua.
local br = require("brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local standin = require("spec.support.cluster")

local function written(source, scans)
  local storage = fixtures.path()
  local backup <close> = br.begin({ source = source, storage = storage })
  for _, scan in ipairs(scans) do backup:write_sst(scan) end
  return storage, backup:flush_meta()
end

for _, options in ipairs({
  { kind = "raw" }, { kind = "raw", api = "v1ttl" }, { kind = "raw", api = "v2" }, { kind = "txn" },
}) do
  describe(("a %s source of API %s"):format(options.kind, options.api or "v1"), function()
    local cluster, source

    before_each(function()
      cluster = scenes.cluster(options)
      source = br.open(cluster.url, { kind = options.kind })
    end)

    after_each(function()
      source:close()
      assert.same({}, cluster:state().holds)
      cluster:close()
    end)

    it("iterates and gets through the client, across splits and moves", function()
      for after, does in ipairs({ "split", "transfer", "merge", "server_is_busy", "cut" }) do
        cluster:fault({ on = options.kind == "raw" and "RawScan" or "KvScan", does = does, after = after })
      end
      assert.same(scenes.plain(cluster:pairs()), fixtures.collect(source:scan_range()))
      assert.same(scenes.plain(cluster:pairs({ ranges = { { "key04", "key05" } } })),
        fixtures.collect(source:scan_range({ prefix = "key04" })))
      assert.same({ "next" }, { source:get("key040\0"), source:get("key") })
      assert.same({ 5, {} }, { cluster:state().fired, cluster:state().requests })
    end)

    it("pushes plain scans down to the stores", function()
      local storage, result = written(source, {
        source:scan_range({ prefix = "key09" }), source:scan_range({ from = "key015", to = "key045" }),
      })
      assert.same(cluster:pairs({ ranges = { { "key015", "key045" }, { "key09", "key0:" } } }),
        standin.inspect(storage).pairs)
      assert.same({ true, options.kind == "txn" }, { result.partial, result.consistent })
      assert.is_true(#cluster:state().requests > 0)
    end)

    it("filters and maps through the client, keeping TTLs", function()
      local scan = source:scan_range():filter(function(key) return key:find("^key00[67]") end)
      local storage = written(source, { scan:map(function(key) return key:upper() end) })
      assert.same({ { "key006", "KEY006" }, { "key007", "KEY007" } }, standin.inspect(storage).pairs)
      local target <close> = standin.start({ api = "v1ttl" })
      br.restore({ storage = storage, target = target.url })
      local expiry = options.api and scenes.FAR_EXPIRY
      assert.near(expiry or 0, target:pairs()[2][3] or 0, expiry and 30 or 0)
      assert.same({}, cluster:state().requests)
    end)
  end)
end

describe("a transactional source", function()
  it("has its files described by write_sst, unless that is turned off", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local source <close> = br.open(cluster.url, { kind = "txn" })
    local backup <close> = br.begin({ source = source, storage = fixtures.path() })
    assert.equal(1, backup:write_sst(source:scan_range({ from = "n" }))[1].total_kvs)
    assert.same({}, backup:write_sst(source:scan_range({ to = "n" }), { describe = false }))
    assert.equal(#cluster:pairs(), backup:flush_meta().total_kvs)
  end)

  it("stays at the time of br.open, whatever is written or collected later", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local wanted = cluster:pairs()
    local source <close> = br.open(cluster.url, { kind = "txn" })
    cluster:put({ key001 = false, key002 = "later", added = "later" })
    cluster:collect_garbage()
    assert.same(wanted, fixtures.collect(source:scan_range()))
  end)

  it("fails a scan rather than end it short once GC has passed", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local source <close> = br.open(cluster.url, { kind = "txn" })
    cluster:fault({ on = "KvScan", does = "lose_holds", after = 2 })
    assert.error_matches(function() fixtures.collect(source:scan_range()) end, "GC")
  end)

  it("pages through a region larger than one reply", function()
    local cluster <close> = standin.start({ kind = "txn" })
    local many = {}
    for number = 1, 5000 do many[tostring(number)] = "v" end
    cluster:put(many)
    local source <close> = br.open(cluster.url, { kind = "txn" })
    assert.equal(5000, #fixtures.collect(source:scan_range()))
    assert.is_true(cluster:state().calls.KvScan > 1)
  end)
end)

describe("a TiDB source", function()
  it("lists its tables, whose scans make a backup that BR can restore", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local source <close> = br.open(cluster.url, { kind = "tidb" })
    assert.equal(4, #source:tables())
    local found = source:tables("shop.ev*")
    assert.same({ 1, "shop", "Events" }, { #found, found[1].db, found[1].name })
    local storage, result = written(source, { found[1].scans })
    local stored, wanted = standin.inspect(storage), cluster:pairs({ tables = { "shop.Events" } })
    assert.same(wanted, stored.pairs)
    assert.same({ "shop.Events" }, { (next(stored.tables)), (next(stored.tables, "shop.Events")) })
    assert.same({ 1, #wanted }, { #result.tables, result.tables[1].total_kvs })
  end)

  it("is backed up in one call", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local storage = fixtures.path()
    br.backup({ source = cluster.url, kind = "tidb", tables = { "crm.*" }, storage = storage })
    scenes.assert_exact(cluster, storage, { tables = { "crm.people" } })
  end)
end)

describe("br.open", function()
  it("needs to be told the kind of data", function()
    local cluster <close> = standin.start()
    expect.raises("argument", "kind", br.open, cluster.url)
  end)
end)
