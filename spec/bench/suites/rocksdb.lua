local bench = require("spec.bench.harness")
local brlua = require("spec.support.brlua")
local scans = require("spec.bench.scans")

local PAIRS = scans.PAIRS

local IDENTITY_MAP = [[
br.backup({ source = arg[1], storage = arg[2], map = function(_, value) return value end })]]

---`row.growth` is how much larger than stock's the backup may be.
local function against_stock(work, ours, stock, row)
  local growth = ours.result.stored_bytes / stock.result.stored_bytes - 1
  row.work, row.ours, row.peer, row.against = work, ours, stock, row.against or "Stock recipe"
  row.note = ("size %+.1f%%%s"):format(100 * growth, growth > (row.growth or 0.05) and ": MISSED" or "")
  scans.report_same_work(row)
end

local function against_floor(work, ours, count, value_size)
  local floor = scans.self_timed(function()
    return { bench.peers, "floor", scans.CORES, bench.scaled(count), value_size, "half" }
  end, { runs = 1 })
  bench.report({ work = work, ours = ours, against = "Codecs and hashes alone", peer = floor })
end

local function small_values(source)
  local work = "Backup, 100 B values"
  local ours, stock = scans.backup(source), scans.stock(source)
  against_stock(work, ours, stock, { as_fast = 2.8, memory = 256 })
  against_stock(work .. ", zstd level 3", scans.backup(source, { "--compression-level", 3 }), stock, {})
  bench.make("build/tools/bench-11")
  against_stock(work, ours, scans.stock(source, bench.peers .. "-11"), { against = "Stock recipe, RocksDB 11" })
  against_floor(work, ours, PAIRS, 100)
  return ours
end

local function large_values()
  local work, source = "Backup, 1 KB values", bench.database(PAIRS // 10, 1000)
  local ours = scans.backup(source)
  against_stock(work, ours, scans.stock(source), { as_fast = 1.4 })
  against_floor(work, ours, PAIRS // 10, 1000)
  source = bench.database(PAIRS // 10, 1000, "json")
  against_stock("Backup, 1 KB of JSON", scans.backup(source), scans.stock(source), { as_fast = 1.7, growth = 0 })
end

local function restore(storage, ...)
  local flags = { ... }
  return bench.measure(function(output)
    return bench.brlua("restore", "--storage", bench.warm(storage), "--target", output, table.unpack(flags))
  end)
end

local function restores(storage)
  local ours = restore(storage)
  for _, logging in ipairs({ "logged", "unlogged" }) do
    local peer = scans.self_timed(function(output)
      return { bench.peers, "load", output, bench.scaled(PAIRS), 100, "half", logging }
    end)
    scans.report_same_work({
      work = "Restore", ours = ours, against = ("WriteBatch, %s, and a flush"):format(logging), peer = peer,
      as_fast = logging == "logged" and 2.5 or nil,
    })
  end
  return ours
end

local function one_percent(source, backup, whole_restore)
  local count = bench.scaled(PAIRS) // 100
  local range = { "--start", ("%016d"):format(41 * count), "--end", ("%016d"):format(42 * count) }
  local function report(work, part, whole)
    assert(part.result.total_kvs == count)
    work = work .. " of 1% of the keys"
    bench.report({ work = work, ours = part, against = "The whole", peer = whole, as_long = 0.05 })
  end
  report("Backup", scans.backup(source, range), backup)
  report("Restore", restore(backup.output, table.unpack(range)), whole_restore)
  local small_files = scans.backup(source, { "--file-size", "16MiB" }, { runs = 1 }).output
  report("Restore, from files of 16 MiB,", restore(small_files, table.unpack(range)), restore(small_files))
end

local function run()
  local source = bench.database(PAIRS, 100)
  local backup = small_values(source)
  local policy = brlua.policy(IDENTITY_MAP)
  scans.report_same_work({
    work = "Backup through a Lua map", against = "Without it", peer = backup, as_long = 2,
    ours = bench.measure(function(output) return bench.brlua(policy, source, output) end),
  })
  scans.report_same_work({
    work = "Backup, two workers", against = "One", peer = scans.backup(source, { "--concurrency", 1 }), as_fast = 1.8,
    ours = scans.CORES == 2 and backup or scans.backup(source, { "--concurrency", 2 }),
  })
  one_percent(source, backup, restores(backup.output))
  large_values()
end

return { title = "RocksDB: scans and restores", run = run }
