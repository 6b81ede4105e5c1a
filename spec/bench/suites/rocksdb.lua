local bench = require("spec.bench.harness")

local function run()
  local source = bench.database(10000000, 100)
  local stock = bench.measure(function(output) return { bench.peers, "stock", output, source, 2 } end)
  local backup = bench.measure(function(output)
    return bench.brlua("backup", "--source", source, "--storage", output)
  end)
  assert(backup.result.crc64xor == stock.result.crc64xor)
  bench.report({ work = "Backup", ours = backup, against = "Stock recipe", peer = stock, as_fast = 2, memory = 256 })
end

return { title = "RocksDB", run = run }
