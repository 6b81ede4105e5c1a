-- brlua beside the stock br, on a real cluster from the programs in BIN. TABLES sets the number of small tables,
-- and REGIONS that of small regions, whatever the SCALE.
local bench = require("spec.bench.harness")
local programs = require("spec.support.cluster.real.programs")
local real = require("spec.support.real_cluster")

local SMALL_TABLES = assert(math.tointeger(tonumber(os.getenv("TABLES") or bench.scaled(1000))))
local ROWS, ROW_BYTES, ROWS_AT_ONCE = bench.scaled(1000000), 1000, 500
local SMALL_REGIONS = assert(math.tointeger(tonumber(os.getenv("REGIONS") or bench.scaled(1000))))
local LARGE_REGIONS, START, STOP = 8, "key", "kez"

---Measures the same command of both tools.
---@param words fun(output: string): string[] called before each run
---@param check? fun() called after each tool's last run
---@param own_flags? string[] for brlua alone
local function measure_both(cluster, words, check, own_flags)
  local function measure(command)
    local measured = bench.measure(command, { env = programs.ENV })
    if check then check() end
    return measured
  end
  local ours = measure(function(output)
    local all = cluster:words(words(output))
    return bench.brlua(table.unpack(table.move(own_flags or {}, 1, #(own_flags or {}), #all + 1, all)))
  end)
  return ours, measure(function(output) return (cluster:br_command(words(output))) end)
end

local function pairs_in(storage)
  local verified = bench.measure(function() return bench.brlua("verify", "--storage", storage) end, { runs = 1 })
  return verified.result.total_kvs
end

local function back_up(cluster, work, least_pairs)
  local ours, peer = measure_both(cluster, function(output)
    return { "backup", "full", "--storage", "local://" .. output }
  end)
  for _, measured in ipairs({ ours, peer }) do assert(pairs_in(measured.output) >= least_pairs) end
  bench.report({
    work = "backup full, " .. work, ours = ours, against = "br", peer = peer, as_long = 1, memory = peer.memory // 4,
    note = ("br peaks at %.0f MiB"):format(peer.memory),
  })
  return ours.output
end

local function large_table(cluster)
  local script = { "CREATE DATABASE large; CREATE TABLE large.t (id INT PRIMARY KEY, v BLOB);" }
  for first = 1, ROWS, ROWS_AT_ONCE do
    table.insert(script, ([[
INSERT INTO large.t WITH RECURSIVE r(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM r WHERE i < %d)
SELECT i, HEX(RANDOM_BYTES(%d)) FROM r;]]):format(first, math.min(ROWS, first + ROWS_AT_ONCE - 1), ROW_BYTES // 2))
  end
  cluster:sql(table.concat(script, "\n"))
  local work = ("one table of %.0f MB"):format(ROWS * ROW_BYTES / 1e6)
  local function totals() return cluster:sql("SELECT COUNT(*), BIT_XOR(CRC32(v) + id) FROM large.t") end
  local wanted, storage = totals(), back_up(cluster, work, ROWS)

  local ours, peer = measure_both(cluster, function()
    cluster:sql("DROP DATABASE large")
    return { "restore", "full", "--storage", "local://" .. storage, "--filter", "large.*" }
  end, function() assert(totals() == wanted) end, { "--tidb", cluster.tidb })
  bench.report({ work = "restore full, " .. work, ours = ours, against = "br", peer = peer, as_long = 1.5 })
  cluster:sql("DROP DATABASE large")
end

local function small_tables(cluster)
  local script = { "CREATE DATABASE small; USE small;" }
  for number = 1, SMALL_TABLES do
    table.insert(script, (([[
CREATE TABLE @ (id INT PRIMARY KEY, name VARCHAR(20), KEY (name));
INSERT INTO @ VALUES (1, 'one'), (2, 'two'), (3, 'three');]]):gsub("@", "t" .. number)))
  end
  cluster:sql(table.concat(script, "\n"))
  local work, queries = SMALL_TABLES .. " small tables", {}
  local storage = back_up(cluster, work, 6 * SMALL_TABLES)
  for number = 1, SMALL_TABLES do
    queries[number] = ("SELECT id FROM small.t%d USE INDEX (name) WHERE name = 'two';"):format(number)
  end
  local function check() assert(cluster:sql(table.concat(queries, "\n")) == ("2\n"):rep(SMALL_TABLES)) end
  for _, setting in ipairs({ "OFF", "ON" }) do
    cluster:sql("SET GLOBAL tidb_enable_fast_create_table = " .. setting)
    local ours, peer = measure_both(cluster, function()
      cluster:sql("DROP DATABASE small")
      return { "restore", "full", "--storage", "local://" .. storage, "--filter", "small.*" }
    end, check, { "--tidb", cluster.tidb })
    bench.report({
      work = "restore full, " .. work, ours = ours, against = "br", peer = peer, as_long = 1.5,
      note = "tidb_enable_fast_create_table is " .. setting,
    })
  end
end

local function tables()
  local cluster <close> = real.start({ kind = "tidb" })
  large_table(cluster)
  small_tables(cluster)
end

local function keys(regions, rows)
  local cluster <close> = real.start({ kind = "txn" })
  local function key(number) return ("%s%09d"):format(START, number) end
  for region = 1, regions - 1 do cluster:split_region(key(rows * region // regions)) end
  cluster:split_region(STOP) -- br cannot restore a file that has no upper bound.
  cluster:fill(START, rows, ROW_BYTES)

  local function totals()
    return bench.measure(function(output)
      return bench.brlua(table.unpack(cluster:words({ "backup", "txn", "--storage", output })))
    end, { runs = 1 })
  end
  local original = totals()
  assert(original.result.total_kvs == rows)
  local ours, peer = measure_both(cluster, function()
    cluster:wipe(START, STOP)
    return { "restore", "txn", "--storage", "local://" .. original.output }
  end, function() assert(totals().result.crc64xor == original.result.crc64xor) end)
  bench.report({
    work = ("restore txn, %.0f MB in %d regions"):format(rows * ROW_BYTES / 1e6, regions), ours = ours,
    against = "br", peer = peer, as_long = 1.5, note = "only brlua has the stores confirm the totals",
  })
end

local function run()
  bench.make("build/mariadb/usr/sbin/mariadbd")
  keys(LARGE_REGIONS, ROWS)
  keys(SMALL_REGIONS, 10 * SMALL_REGIONS)
  tables()
end

return { title = "TiKV and TiDB, against br on a real cluster", long = true, run = run }
