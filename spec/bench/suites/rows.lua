-- Decoding a TiDB table of 1 GB, against printing the same pairs undecoded.
local bench = require("spec.bench.harness")
local brlua = require("spec.support.brlua")
local rows = require("spec.support.cluster.rows")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local ROWS = bench.scaled(4100000) -- A pair has 247 bytes.

local function back_up(path)
  local cluster <close> = standin.start({ kind = "tidb" })
  rows.create(cluster, "shop", "orders", {
    rows.column(2, "customer", rows.INT), rows.column(3, "total", rows.DECIMAL, { length = 11, scale = 2 }),
    rows.column(4, "placed", rows.DATETIME), rows.column(5, "weight", rows.DOUBLE),
    rows.column(6, "note", rows.VARCHAR, { length = 200 }),
  })
  cluster:drop_table("mysql", "tidb")
  assert(os.rename(cluster:back_up_like_br(), path))
  shell.output({ "/usr/bin/python3", "-B", "spec/bench/orders.py", path, ROWS },
    { env = { PYTHONPATH = "spec/support/cluster" }, timeout = 3600 })
end

---The output goes to a file, which must have a line for each row.
local function measure(count, ...)
  local words = { ... }
  local measured = bench.measure(function(output)
    return { "sh", "-c", 'exec "$@" > "$0"', output, brlua.path, table.unpack(words) }
  end)
  assert(tonumber(shell.output({ "wc", "-l", measured.output }):match("%d+")) == count)
  shell.remove(measured.output)
  return measured
end

local function run()
  local backup = bench.warm(bench.cached("tidb-orders-1g", back_up))
  local scan = measure(ROWS, "scan", "--storage", backup)
  local function measure_rows(count, ...)
    return measure(count, "rows", "--storage", backup, "--db", "shop", "--table", "orders", ...)
  end
  for _, format in ipairs({ "jsonl", "tsv" }) do
    bench.report({
      work = ("%d rows as %s"):format(ROWS, format), against = "scan", peer = scan, as_long = 2,
      ours = measure_rows(ROWS, "--as", format), memory = 128,
    })
  end
  bench.report({
    work = "One row by its primary key", against = "scan", peer = scan,
    ours = measure_rows(1, "--primary-key", ROWS // 2),
  })
end

return { title = "TiDB's rows", run = run }
