-- Directing a large cluster. The stand-in's stores take most of the wall time, so brlua is judged by its CPU time.
local bench = require("spec.bench.harness")
local standin = require("spec.support.cluster")

local STORES = 30

local function back_up(regions)
  local cluster <close> = standin.start({ kind = "txn", stores = STORES })
  cluster:populate(regions)
  local measured = bench.measure(function(output)
    return bench.brlua("backup", "txn", "--pd", cluster.pd, "--storage", output)
  end, { runs = 1 })
  assert(measured.result.total_kvs == regions and measured.result.files == regions)
  return measured
end

local function run()
  local regions = bench.scaled(100000)
  local tenth = math.max(1, regions // 10)
  local small, large = back_up(tenth), back_up(regions)
  local work, against = ("%d regions on %d stores"):format(regions, STORES), ("%d regions"):format(tenth)
  bench.report({ work = work, ours = large, against = against, peer = small, memory = 256 })
  bench.report({
    work = "The same, by brlua's CPU time", ours = { seconds = large.cpu },
    against = against, peer = { seconds = small.cpu }, as_long = 15,
  })
end

return { title = "TiKV, against the stand-in cluster", run = run }
