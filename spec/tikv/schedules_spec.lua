-- Seeded schedules of faults. SCHEDULES=200 runs the first 200, and SCHEDULES=17-17 one of them.
local brlua = require("spec.support.brlua")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")

local CLUSTERS = {
  { kind = "txn" }, { kind = "raw" }, { kind = "tidb" }, { kind = "txn", old = true, version = "6.1.0" },
  { kind = "raw", api = "v2" }, { kind = "tidb", old = true }, { kind = "raw", api = "v1ttl" },
}
local OF_PIECES = {
  "transfer", "transfer", "split", "split", "merge", "merge", "merge", "change_peers", "server_is_busy",
  "stale_command", "skip", "finish", "repeat", "cut", "reset", "unavailable", "die", "overwrite",
}
local OF_STORES = { "transfer", "split", "merge", "server_is_busy", "not_leader", "cut", "lose_reply", "die" }
local OF_PD = { "move_pd_leader", "cut", "unavailable", "rate_limited", "hole", "no_leader" }
local POINTS = {
  { OF_STORES, "KvScan", "KvCheckTxnStatus", "KvCheckSecondaryLocks", "KvResolveLock", "Coprocessor", "RawChecksum" },
  { OF_PD, "GetMembers", "Tso", "GetAllStores", "GetRegion", "ScanRegions", "GetGCSafePoint",
    "UpdateServiceGCSafePoint" },
}
-- A backup may fail under these alone.
local FATAL = { "lose_file", "shorten_file", "lose_holds" }

local function pick(list, first)
  return list[math.random(first or 1, #list)]
end

local function leave_locks(cluster)
  local free = cluster:pairs()
  local function key() return table.remove(free, math.random(#free))[1] end
  for _ = 1, math.random(0, 4) do
    local writes = { [key()] = "locked", [key()] = false, [key()] = ("long"):rep(80) }
    cluster:lock(writes, pick(scenes.LOCK_STATES), math.random() / 2)
  end
end

local function schedule_faults(cluster)
  for _ = 1, math.random(4, 12) do
    local after, times, seconds = math.random(0, 14), math.random(2), pick({ 0, 0.2 })
    cluster:fault({ on = "piece", does = pick(OF_PIECES), after = after, times = times, seconds = seconds })
  end
  for _ = 1, math.random(0, 8) do
    local point = pick(POINTS)
    cluster:fault({ on = pick(point, 2), does = pick(point[1]), after = math.random(0, 3) })
  end
end

local function faulty_cluster(seed)
  math.randomseed(seed)
  local options = { seed = seed, members = 3, stores = pick({ 3, 3, 5 }), piece_bytes = pick({ 900, 1 << 20 }) }
  for name, value in pairs(CLUSTERS[seed % #CLUSTERS + 1]) do options[name] = value end
  local cluster = scenes.cluster(options)
  if options.kind ~= "raw" then leave_locks(cluster) end
  schedule_faults(cluster)
  return cluster
end

local first, last = (os.getenv("SCHEDULES") or "10"):match("^(%d-)%-?(%f[%d]%d+)$")

describe("a backup is exact, or is not committed, under schedule", function()
  for seed = tonumber(first) or 1, assert(tonumber(last), "SCHEDULES must be N or FIRST-LAST") do
    it(tostring(seed), function()
      local cluster <close> = faulty_cluster(seed)
      local may_fail, key = seed % 5 == 0, seed % 3 == 0 and scenes.KEY_HEX or nil
      if may_fail then cluster:fault({ on = "piece", does = pick(FATAL), after = math.random(0, 8) }) end

      local checksum = "--checksum=" .. pick({ "true", "false" })
      local command, storage = scenes.command(cluster, { checksum, key and "--crypter.key=" .. key })
      local ran = brlua.run(command)
      assert.is_true(cluster:state().fired > 0)
      if ran.code == 0 then
        scenes.assert_exact(cluster, storage, nil, key and scenes.bytes(key))
      else
        assert.is_true(may_fail and ran.code == 1, ran.stderr)
        assert.is_false(shell.exists(storage .. "/backupmeta"))
      end
    end)
  end
end)
