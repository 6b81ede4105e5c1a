local bench = require("spec.bench.harness")
local brlua = require("spec.support.brlua")
local page_cache = require("spec.support.page_cache")
local scans = require("spec.bench.scans")
local shell = require("spec.support.shell")

local PAIRS = scans.PAIRS
local USUAL = "The usual database"

local SHAPES = {
  { "hot-prefix", "One hot prefix among sparse keys" },
  { "200-families", "200 families" },
  { "only-wal", "All of it in the WAL" },
  { "small-tables", "10,000 small tables" },
}

local ENDLESS_BACKUPS = [[
while true do
  br.backup({ source = arg[1], storage = arg[2], concurrency = arg[3] })
  br.exec({ "rm", "-r", arg[2] })
end]]

local MANY_FAMILIES = [[
local backup <close> = br.begin({ storage = arg[1] })
for family = 1, tonumber(arg[2]) do
  local key = 0
  backup:write_sst(function()
    key = key + 1
    if key <= 3 then return "key " .. key, "value" end
  end, { cf = "family " .. family })
end
backup:flush_meta()]]

local function restore_families(count)
  local storage = shell.scratch() .. "/backup"
  brlua.output({ brlua.policy(MANY_FAMILIES), storage, count })
  local restore = bench.measure(function(output)
    return bench.brlua("restore", "--storage", storage, "--target", output)
  end)
  assert(restore.result.total_kvs == 3 * count)
  return restore
end

local function many_families()
  local few = bench.scaled(100)
  bench.report({
    work = ("Restore of %d families"):format(10 * few), ours = restore_families(10 * few),
    against = "A tenth of the families", peer = restore_families(few), as_long = 13,
  })
end

local function shapes(usual)
  for _, shape in ipairs(SHAPES) do
    local ours = scans.backup(bench.database(PAIRS, 100, "half", shape[1]))
    assert(ours.result.total_bytes == usual.result.total_bytes)
    bench.report({ work = shape[2], ours = ours, against = USUAL, peer = usual, memory = 256 })
  end
  local source = bench.database(100, 10000000)
  scans.report_same_work({
    work = "Values of 10 MB", ours = scans.backup(source), against = "Stock recipe", peer = scans.stock(source),
  })
end

local function cold_cache(source, usual)
  local kept = page_cache.share(source)
  local cold = bench.measure(function(output)
    page_cache.evict(source)
    return bench.brlua("backup", "--source", source, "--storage", output)
  end)
  local note = "left in the cache: %.1f%% of a cold source, %.1f%% of the backup, %.1f%% of a warm source"
  note = note:format(100 * page_cache.share(source), 100 * page_cache.share(cold.output), 100 * kept)
  scans.report_same_work({ work = "Cold page cache", ours = cold, against = "Warm", peer = usual, note = note })
end

local function live_writer(source)
  local function write_beside(workers)
    local backups
    local measured = scans.self_timed(function(output)
      shell.output({ "cp", "-r", source, output })
      backups = workers and brlua.spawn({ brlua.policy(ENDLESS_BACKUPS), output, shell.scratch() .. "/new", workers })
      return { bench.peers, "overwrite", output, bench.scaled(PAIRS // 2), 100, "half" }
    end, { runs = 1 })
    if backups then
      assert(backups:running(), backups:stderr())
      backups:stop()
    end
    return measured
  end
  local alone = write_beside(nil)
  for _, workers in ipairs({ scans.CORES, 1 }) do
    local work = ("A writer, under backups with --concurrency %d"):format(workers)
    bench.report({ work = work, ours = write_beside(workers), against = "Alone", peer = alone })
  end
end

local function run()
  local source = bench.database(PAIRS, 100)
  local usual = scans.backup(source)
  cold_cache(source, usual)
  shapes(usual)
  many_families()
  live_writer(source)
end

return { title = "RocksDB: other shapes of data", run = run }
