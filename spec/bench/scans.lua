---What the suites of RocksDB scans share.

local bench = require("spec.bench.harness")
local shell = require("spec.support.shell")

local scans = {}

---The usual database is this many pairs of 100 bytes: about 1 GB.
scans.PAIRS = 10000000
scans.CORES = assert(math.tointeger(tonumber(shell.output({ "nproc" }))))

---@param source string
---@param flags? (string|number)[]
---@param options? table for bench.measure
---@return spec.bench.Measurement
function scans.backup(source, flags, options)
  return bench.measure(function(output)
    return bench.brlua("backup", "--source", source, "--storage", output, table.unpack(flags or {}))
  end, options)
end

---@param tool? string by default on the linked librocksdb
---@return spec.bench.Measurement
function scans.stock(source, tool)
  return bench.measure(function(output) return { tool or bench.peers, "stock", output, source, scans.CORES } end)
end

---Times a peer by its own clock, which leaves out the making of its data.
---@param command fun(output: string): (string|number)[]
---@return spec.bench.Measurement
function scans.self_timed(command, options)
  local result = bench.measure(command, options).result
  return { seconds = result.duration_seconds, result = result }
end

---Reports a row, once both sides have been seen to handle the same pairs.
---@param row spec.bench.Row
function scans.report_same_work(row)
  for _, total in ipairs({ "total_kvs", "total_bytes", "crc64xor" }) do
    assert(row.ours.result[total] == row.peer.result[total], row.work .. ": the two sides differ in " .. total)
  end
  bench.report(row)
end

return scans
