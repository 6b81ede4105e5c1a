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

---The processor time that the cluster's members have used so far.
local function member_seconds(cluster)
  local ticks = 0
  for _, member in ipairs(cluster.members) do
    local stat = shell.read_file(("/proc/%d/stat"):format(member.process.pid))
    local user, system = stat:match("%)" .. (" %S+"):rep(11) .. " (%d+) (%d+)")
    ticks = ticks + user + system
  end
  return ticks / shell.output({ "getconf", "CLK_TCK" })
end

---Fills a new cluster, and measures that, its backup, and etcdctl printing the same pairs into a file.
local function measure(count, value_size, members)
  local cluster <close> = etcd.start({ size = members or 3 })
  local storage = etcd.generate(count, objects(value_size))
  local idle = member_seconds(cluster)
  local restore = bench.measure(function()
    return bench.brlua("restore", "--storage", storage, "--target", cluster.url)
  end, { runs = 1 })
  local note = ("etcd used %.1f s of CPU"):format(member_seconds(cluster) - idle)
  local backup = bench.measure(function(output)
    return bench.brlua("backup", "--source", cluster.url, "--prefix", "/registry/", "--storage", output)
  end)
  local get = bench.measure(function(output)
    return { "sh", "-c", 'exec "$@" > "$0"', output, table.unpack(cluster:command("get", "--prefix", "/registry/")) }
  end)
  assert(backup.result.total_kvs == count and backup.result.crc64xor == restore.result.crc64xor)
  assert(tonumber(shell.output({ "stat", "--format=%s", get.output })) == backup.result.total_bytes + 2 * count)
  return backup, get, { ours = restore, peer = backup, note = note }
end

local function report_backup(work, backup, get)
  local note = ("etcdctl peaks at %.0f MiB"):format(get.memory)
  bench.report({
    work = work, ours = backup, against = "etcdctl get --prefix", peer = get, as_fast = 1, memory = 256, note = note,
  })
end

local function report_restore(members, row)
  row.work = ("Restore, %d keys of 256 B, into %s"):format(bench.scaled(MANY), members)
  row.against, row.as_long, row.memory = "Their backup", 4, 256
  bench.report(row)
end

local function run()
  bench.make("build/etcd/bin/etcd")
  local few = measure(bench.scaled(FEW), 256)
  local many, get, restore = measure(bench.scaled(MANY), 256)
  report_backup(("Backup, %d keys of 256 B"):format(bench.scaled(MANY)), many, get)
  bench.report({ work = "The same", ours = many, against = "A tenth of the keys", peer = few, as_long = 13 })
  report_backup(("Backup, %d keys of 1 MiB"):format(bench.scaled(LARGE)), measure(bench.scaled(LARGE), 1 << 20))
  report_restore("three members", restore)
  report_restore("one member", select(3, measure(bench.scaled(MANY), 256, 1)))
end

return { title = "etcd, three members on this machine", run = run }
