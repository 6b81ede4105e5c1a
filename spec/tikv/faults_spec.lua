-- What a backup survives, and what it must not survive.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")

local function cluster_with(kind, fault)
  local cluster = scenes.cluster({ kind = kind, members = 3 })
  cluster:fault(fault)
  return cluster
end

describe("a backup survives", function()
  for on, faults in pairs({
    piece = { "transfer", "split", "merge", "server_is_busy", "skip", "finish", "repeat", "cut", "reset", "die" },
    backup = { "unavailable" },
    Tso = { "move_pd_leader", "cut" },
    GetMembers = { "no_leader" },
    GetAllStores = { "rate_limited" },
    UpdateServiceGCSafePoint = { "move_pd_leader" },
  }) do
    for _, does in ipairs(faults) do
      it(does .. " at " .. on, function()
        local after = on == "piece" and 3 or 0
        local cluster <close> = cluster_with("txn", { on = on, does = does, after = after, times = 2 })
        scenes.back_up(cluster)
        assert.is_true(cluster:state().fired > 0)
      end)
    end
  end

  it("a store and a member of PD that are down from the start", function()
    local cluster <close> = scenes.cluster({ kind = "raw", api = "v1ttl", members = 3 })
    cluster:kill({ store = 1 })
    cluster:kill({ member = 1 })
    scenes.back_up(cluster)
  end)

  it("a passing error of the storage", function()
    local text = "Io(Custom { kind: Other, error: \"failed to put object: connection reset by peer\" })"
    local cluster <close> = cluster_with("raw", { on = "piece", does = "error", text = text, times = 2 })
    scenes.back_up(cluster)
  end)

  it("a region full of dead transactions' locks", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    for number = 1, 12 do
      cluster:lock({ ["a" .. number] = "1", ["z" .. number] = "2" }, number % 2 == 0 and "committed" or "abandoned")
    end
    scenes.back_up(cluster)
  end)

  it("replies whose range is reversed", function()
    local cluster <close> = cluster_with("txn", { on = "piece", does = "reversed_range", store = 2, times = 2 })
    scenes.back_up(cluster)
  end)

  it("a stream that falls silent", function()
    local cluster <close> = cluster_with("raw", { on = "piece", does = "stall", after = 2 })
    scenes.back_up(cluster, { "--retry-for", "4s" })
  end)
end)

describe("a lock is resolved as its owner meant, in a transaction that is", function()
  for _, state in ipairs(scenes.LOCK_STATES) do
    it(state, function()
      local cluster <close> = scenes.cluster({ kind = "txn" })
      cluster:lock({ key001 = "locked", key051 = false, key111 = "primary" }, state)
      cluster:fault({ on = "KvCheckTxnStatus", does = "transfer" })
      scenes.back_up(cluster)
      cluster:lock({ key002 = false, key052 = "locked", key112 = "primary" }, state)
      local source <close> = br.open(cluster.url, { kind = "txn" })
      local read = fixtures.collect(source:scan_range())
      assert.same(cluster:pairs({ ts = math.tointeger(source:info().backup_ts) }), read)
    end)
  end
end)

describe("a backup commits nothing", function()
  for _, case in ipairs({
    { "when a store's files are not in the storage, as without a shared mount", "lose_file", "shared" },
    { "when a file is cut short", "shorten_file", ".sst" },
    { "when a store may not write", "error", "PermissionDenied", text = "Io(Os { code: 13, kind: PermissionDenied })" },
    { "when a store names a file outside the backup", "stray_name", "../" },
    { "when a store is of another cluster", "wrong_cluster", "cluster" },
    { "when GC has passed its timestamp", "lose_holds", "GC" },
  }) do
    it(case[1], function()
      local cluster <close> = cluster_with("txn",
        { on = "piece", does = case[2], text = case.text, store = 2, times = -1 })
      scenes.fail(cluster, case[3])
    end)
  end

  it("without progress, and names the ranges and stores", function()
    local cluster <close> = cluster_with("raw", { on = "piece", does = "server_is_busy", store = 2, times = -1 })
    local stderr = scenes.fail(cluster, cluster.stores[2], { "--retry-for", "1s" })
    assert.is_truthy(stderr:find("key020") or stderr:find(scenes.hex("key020")), stderr)
  end)

  it("when a store keeps failing for a reason of its own", function()
    local cluster <close> = cluster_with("txn", { on = "piece", does = "error", text = "out of luck", times = -1 })
    scenes.fail(cluster, "out of luck", { "--retry-for", "1s" })
  end)

  it("when too few stores are left to elect leaders", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    cluster:kill({ store = 1 })
    cluster:kill({ store = 2 })
    scenes.fail(cluster, cluster.stores[2], { "--retry-for", "1s" })
  end)

  it("when PD stops answering", function()
    local cluster <close> = cluster_with("txn", { on = "GetGCSafePoint", does = "stall", times = -1 })
    scenes.fail(cluster, "PD", { "--retry-for", "1s" })
  end)

  it("when a store never mentions its regions", function()
    local cluster <close> = cluster_with("txn", { on = "piece", does = "skip", store = 3, times = -1 })
    scenes.fail(cluster, cluster.stores[3], { "--retry-for", "1s" })
  end)

  it("when a lock's owner neither ends nor can be passed", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    cluster:lock({ key001 = "held", key101 = "held" }, "committing", 600)
    scenes.fail(cluster, "lock", { "--retry-for", "1s" })
    assert.equal(2, cluster:state().locks)
  end)
end)

describe("a backup in progress", function()
  local function paused(cluster, words)
    cluster:fault({ on = "piece", does = "pause", after = 3 })
    local command, storage = scenes.command(cluster, words)
    local process = brlua.spawn(command)
    cluster:await_pause()
    return process, storage
  end

  it("renews its hold on GC", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local process <close>, storage = paused(cluster, { "--gcttl", 3 })
    local function updates() return cluster:state().calls.UpdateServiceGCSafePoint end
    local before = updates()
    shell.wait_until("two renewals", function() return updates() >= before + 2 end)
    cluster:put({ key119 = false })
    assert.is_true(cluster:collect_garbage() < cluster:state().requests[1].end_version)
    cluster:resume()
    assert.equal(0, process:wait().code)
    scenes.assert_exact(cluster, storage)
  end)

  it("stops of its own accord once GC has passed it", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local process <close> = paused(cluster, { "--gcttl", 1 })
    cluster:collect_garbage(true)
    local ran = process:wait()
    assert.equal(1, ran.code)
    assert.matches("GC", ran.stderr)
  end)

  it("lets go of GC when it is stopped, and a new try in the same place works", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local process <close>, storage = paused(cluster)
    assert.equal(143, process:stop("TERM").code)
    assert.same({ {}, false }, { cluster:state().holds, shell.exists(storage .. "/backupmeta") })
    cluster:resume()
    brlua.output({ "backup", "txn", "--pd", cluster.pd, "--storage", storage })
    scenes.assert_exact(cluster, storage)
  end)
end)
