local bench = require("spec.bench.harness")
local scans = require("spec.bench.scans")

local function run()
  local usual = scans.backup(bench.database(scans.PAIRS, 100))
  local large = scans.backup(bench.database(10 * scans.PAIRS, 100), {}, { runs = 1 })
  assert(large.result.total_kvs == bench.scaled(10 * scans.PAIRS))
  bench.report({
    work = "Backup of ten times the data", ours = large, against = "The usual size", peer = usual,
    as_long = 11, memory = 256,
  })
end

return { title = "RocksDB: ten times the data", long = true, run = run }
