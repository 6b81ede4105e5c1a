local bench = require("spec.bench.harness")
local etcd = require("spec.support.etcd")
local shell = require("spec.support.shell")

local FEW, MANY, LARGE = 50000, 500000, 400

---Pairs with keys as Kubernetes names them, and values that compress by about half.
local function objects(size)
  return function(number)
    local noise = {}
    for index = 1, size // 16 do noise[index] = ("%016x"):format(math.random(0)) end
    return ("/registry/pods/team-%04d/web-%06d"):format(number // 700, number), table.concat(noise)
  end
end

---Fills a new cluster, and measures that, its backup, and etcdctl printing the same pairs into a file.
local function measure(count, value_size)
  local cluster <close> = etcd.start({ size = 3 })
  local storage = etcd.generate(count, objects(value_size))
  local restore = bench.measure(function()
    return bench.brlua("restore", "--storage", storage, "--target", cluster.url)
  end, { runs = 1 })
  local backup = bench.measure(function(output)
    return bench.brlua("backup", "--source", cluster.url, "--prefix", "/registry/", "--storage", output)
  end)
  local get = bench.measure(function(output)
    return { "sh", "-c", 'exec "$@" > "$0"', output, table.unpack(cluster:command("get", "--prefix", "/registry/")) }
  end)
  assert(backup.result.total_kvs == count and backup.result.crc64xor == restore.result.crc64xor)
  assert(tonumber(shell.output({ "stat", "--format=%s", get.output })) == backup.result.total_bytes + 2 * count)
  return backup, get, restore
end

local function report_backup(work, backup, get)
  local note = ("etcdctl peaks at %.0f MiB"):format(get.memory)
  bench.report({
    work = work, ours = backup, against = "etcdctl get --prefix", peer = get, as_fast = 1, memory = 256, note = note,
  })
end

local function run()
  bench.make("build/etcd/bin/etcd")
  local few = measure(bench.scaled(FEW), 256)
  local many, get, restore = measure(bench.scaled(MANY), 256)
  report_backup(("Backup, %d keys of 256 B"):format(bench.scaled(MANY)), many, get)
  bench.report({ work = "The same", ours = many, against = "A tenth of the keys", peer = few, as_long = 13 })
  report_backup(("Backup, %d keys of 1 MiB"):format(bench.scaled(LARGE)), measure(bench.scaled(LARGE), 1 << 20))
  bench.report({ work = ("Restore, %d keys of 256 B"):format(bench.scaled(MANY)), ours = restore, memory = 256 })
end

return { title = "etcd, three members on this machine", run = run }
