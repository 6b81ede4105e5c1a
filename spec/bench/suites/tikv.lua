-- Directing a large cluster. The stand-in's stores take most of the wall time, so brlua is judged by its CPU time.
local bench = require("spec.bench.harness")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local STORES = 30

local POLICY = [[
local br = require("brlua")
local source <close> = br.open(arg[1], { kind = "txn" })
local backup <close> = br.begin({ source = source, storage = arg[2] })
local files = backup:write_sst(source:scan_range())
assert(backup:flush_meta().files == #files)
]]

local function by_command(cluster, output)
  return bench.brlua("backup", "txn", "--pd", cluster.pd, "--storage", output)
end

local function by_policy(cluster, output)
  local policy = shell.scratch() .. "/policy.lua"
  shell.write_file(policy, POLICY)
  return bench.brlua(policy, cluster.url, output)
end

---@param ... function each gives a command line
local function back_up(regions, ...)
  local cluster <close> = standin.start({ kind = "txn", stores = STORES })
  cluster:populate(regions)
  local all = {}
  for index, way in ipairs({ ... }) do
    all[index] = bench.measure(function(output) return way(cluster, output) end, { runs = 1 })
    assert(all[index].result.total_kvs == regions and all[index].result.files == regions)
  end
  return table.unpack(all)
end

local function run()
  local regions = bench.scaled(100000)
  local tenth = math.max(1, regions // 10)
  local small, large, scripted = back_up(tenth, by_command), back_up(regions, by_command, by_policy)
  local work, against = ("%d regions on %d stores"):format(regions, STORES), ("%d regions"):format(tenth)
  bench.report({ work = work, ours = large, against = against, peer = small, memory = 256 })
  bench.report({
    work = "The same, by brlua's CPU time", ours = { seconds = large.cpu },
    against = against, peer = { seconds = small.cpu }, as_long = 15,
  })
  bench.report({ work = "The same, by a write_sst whose list of files is kept", ours = scripted, memory = 256 })
end

return { title = "TiKV, against the stand-in cluster", run = run }
