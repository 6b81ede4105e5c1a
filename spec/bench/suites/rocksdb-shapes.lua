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

local function shapes(usual)
  for _, shape in ipairs(SHAPES) do
    local ours = scans.backup(bench.database(PAIRS, 100, "half", shape[1]))
    assert(ours.result.total_bytes == usual.result.total_bytes)
    bench.report({ work = shape[2], ours = ours, against = USUAL, peer = usual })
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
  live_writer(source)
end

return { title = "RocksDB: backups of other shapes of data", run = run }
