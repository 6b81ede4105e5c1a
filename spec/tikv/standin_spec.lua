-- The other specs rely on the stand-in's strictness, so these show that it does object.
local scenes = require("spec.support.cluster.scenes")
local standin = require("spec.support.cluster")

local HEADER = ("header { cluster_id: %d }"):format(scenes.CLUSTER_ID)
local BACKUP = ("cluster_id: %d storage_backend { noop {} } "):format(scenes.CLUSTER_ID)

---Calls the first region's leader, or the given store.
local function call(cluster, method, request, store, epochs_behind)
  local found = standin.send(cluster.pd, "GetRegion", HEADER)[1]
  store = store or found.leader.store_id
  local context = ("context { region_id: %d region_epoch { version: %d } peer { id: %d store_id: %d } }"):format(
    found.region.id, found.region.region_epoch.version - (epochs_behind or 0), found.leader.id, store)
  return standin.send(cluster.stores[store], method, context .. request)[1]
end

local function assert_objects(cluster, text)
  assert.error_matches(function() cluster:close() end, text, 1, true)
end

describe("the stand-in cluster", function()
  for _, case in ipairs({
    { "raw", "backup", BACKUP .. 'is_raw_kv: true start_key: "a" end_key: "a"', "panics" },
    { "raw", "backup", BACKUP .. 'is_raw_kv: true sub_ranges { start_key: "b" end_key: "a" }', "panics" },
    { "raw", "backup", BACKUP .. "end_version: 5", "panics" },
    { "raw", "backup", BACKUP .. "is_raw_kv: true cipher_info {}", "cipher 0" },
    { "txn", "backup", BACKUP .. "end_version: 5", "no service safe point" },
    { "raw", "RawGetKeyTTL", 'key: "a"', "panics" },
    { "raw", "RawScan", 'start_key: "z"', "not in the region" },
  }) do
    it("objects to " .. case[2] .. " " .. case[3], function()
      local cluster = scenes.cluster({ kind = case[1] })
      assert.is_nil(call(cluster, case[2], case[3]))
      assert_objects(cluster, case[4])
    end)
  end

  it("objects to a key that PD gets in the wrong form", function()
    local cluster = standin.start({ kind = "txn" })
    standin.send(cluster.pd, "GetRegion", HEADER .. 'region_key: "plain"')
    assert_objects(cluster, "not in region form")
  end)

  it("objects to rolling back a transaction that has committed", function()
    local cluster = standin.start({ kind = "txn" })
    cluster:lock({ a = "1", b = "2" }, "committed")
    local lock = call(cluster, "KvGet", ('key: "a" version: %d'):format(cluster:now())).error.locked
    call(cluster, "KvResolveLock", "start_version: " .. lock.lock_version)
    assert_objects(cluster, "was ended with 0")
  end)

  it("serves only the leader at the present epoch", function()
    local cluster <close> = scenes.cluster({ kind = "raw" })
    assert.equal("first", call(cluster, "RawScan", "limit: 1").kvs[1].value)
    assert.equal(1, call(cluster, "RawScan", "limit: 1", 2).region_error.not_leader.leader.store_id)
    assert.is_table(call(cluster, "RawScan", "limit: 1", 1, 1).region_error.epoch_not_match)
  end)

  it("loses the versions that GC has passed, silently", function()
    local cluster <close> = standin.start({ kind = "txn" })
    local get = ('key: "a" version: %d'):format(cluster:put({ a = "old" }))
    cluster:put({ a = "new" })
    assert.equal("old", call(cluster, "KvGet", get).value)
    cluster:collect_garbage()
    assert.is_true(call(cluster, "KvGet", get).not_found)
  end)
end)

describe("the checker of what stock BR needs", function()
  for _, case in ipairs({
    { "raw", "meta.MergeFromString(bytes.fromhex('f80601'))", "does not know" },
    { "raw", "meta.file_index.data_files.append(meta.files.pop())", "ignores index files" },
    { "raw", "meta.raw_ranges[0].end_key = b'key050'", "no raw range" },
    { "raw", "meta.files[0].cf = 'write'", "sends family" },
    { "tidb", "meta.new_collations_enabled = ''", "new_collations_enabled" },
    { "tidb", "del meta.schemas[1]", "not within one table" },
  }) do
    it("objects after " .. case[2], function()
      local cluster <close> = scenes.cluster({ kind = case[1] })
      local storage = standin.edit_meta(cluster:back_up_like_br(), case[2])
      assert.error_matches(function() standin.inspect(storage) end, case[3], 1, true)
    end)
  end
end)
