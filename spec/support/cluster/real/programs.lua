---Finds the programs of a real cluster, and says how each is run: on loopback alone, with no telemetry, and small
---enough for a whole cluster to share two cores.

local shell = require("spec.support.shell")

local programs = {}

local BIN, RELEASE = os.getenv("BIN") or "", os.getenv("RELEASE") or ""
local COMPONENTS = { ["pd-server"] = "pd", ["tikv-server"] = "tikv", ["tidb-server"] = "tidb", br = "br" }

---What every program of the cluster runs with. An unoptimised store needs deeper stacks than Rust gives by default.
programs.ENV = {
  AWS_EC2_METADATA_DISABLED = "true", NO_PROXY = "*", no_proxy = "*", RUST_MIN_STACK = tostring(16 << 20),
  HTTP_PROXY = false, HTTPS_PROXY = false, http_proxy = false, https_proxy = false, grpc_proxy = false,
}

---A program in BIN itself, or where TiUP keeps it: BIN is then TiUP's home, or the `components` in it.
---@param name string
---@return string path
function programs.find(name)
  assert(BIN ~= "", "name the folder of pd-server, tikv-server, tidb-server and br: make test-cluster BIN=DIR")
  local found = {}
  if shell.exists(BIN .. "/" .. name) then found[1] = BIN .. "/" .. name end
  for _, folder in ipairs({ BIN .. "/components/" .. COMPONENTS[name], BIN .. "/" .. COMPONENTS[name] }) do
    for _, version in ipairs(shell.exists(folder .. "/.") and shell.list(folder) or {}) do
      local path = ("%s/%s/%s"):format(folder, version, name)
      if shell.exists(path) and (RELEASE == "" or version == RELEASE) then table.insert(found, path) end
    end
  end
  assert(found[1], ("there is no %s %s under %s"):format(name, RELEASE, BIN))
  assert(not found[2], "choose with RELEASE=vX.Y.Z among " .. table.concat(found, ", "))
  return (shell.output({ "realpath", found[1] }):gsub("\n$", ""))
end

local PD = [[
name = "${name}"
data-dir = "${folder}/data"
client-urls = "${scheme}://127.0.0.1:${port}"
peer-urls = "${scheme}://127.0.0.1:${second_port}"
initial-cluster = "${initial_cluster}"
lease = ${pd_lease}
tick-interval = "200ms"
election-interval = "2s"
[log.file]
filename = "${folder}/log"
[pd-server]
dashboard-address = "none"
[dashboard]
enable-telemetry = false
[security]
cacert-path = "${ca}"
cert-path = "${cert}"
key-path = "${key}"
]]

-- The memory limit would follow from the small cache, and the store would then take itself to be short of memory.
-- Without a capacity of its own, a store on a well-filled disk gets no replicas.
local TIKV = [[
memory-usage-limit = "2GB"
[log.file]
filename = "${folder}/log"
[memory]
enable-heap-profiling = false
[pd]
endpoints = ${pd_list}
[server]
addr = "127.0.0.1:${port}"
status-addr = "127.0.0.1:${second_port}"
grpc-concurrency = 2
grpc-compression-type = "${compression}"
[readpool.unified]
max-thread-count = 2
[storage]
data-dir = "${folder}/data"
api-version = ${api_version}
enable-ttl = ${enable_ttl}
reserve-space = "0MB"
reserve-raft-space = "0MB"
scheduler-concurrency = 4096
scheduler-worker-pool-size = 2
[storage.block-cache]
capacity = "128MB"
[rocksdb]
max-open-files = 1024
[raftdb]
max-open-files = 256
[import]
num-threads = 2
[security]
ca-path = "${ca}"
cert-path = "${cert}"
key-path = "${key}"
[raftstore]
capacity = "20GB"
apply-pool-size = 1
store-pool-size = 1
pd-store-heartbeat-tick-interval = "2s"
pd-heartbeat-tick-interval = "${region_heartbeat}"
]]

-- A region elects a new leader in 2.5 to 5 seconds, not 10 to 20. Each idle region then costs processor time.
local QUICK_ELECTIONS = [[
hibernate-regions = false
raft-base-tick-interval = "250ms"
raft-heartbeat-ticks = 3
raft-store-max-leader-lease = "2s"
raft-reject-transfer-leader-duration = "250ms"
unreachable-backoff = "1s"
]]

local TIDB = [[
host = "127.0.0.1"
advertise-address = "127.0.0.1"
port = ${port}
socket = ""
store = "tikv"
path = "${pd}"
temp-dir = "${folder}/temp"
tmp-storage-path = "${folder}/spilled"
enable-telemetry = false
[log]
slow-query-file = "${folder}/slow"
[log.file]
filename = "${folder}/log"
[status]
status-host = "127.0.0.1"
status-port = ${second_port}
[performance]
force-init-stats = false
[tikv-client]
grpc-connection-count = 1
[security]
auto-tls = false
cluster-ssl-ca = "${ca}"
cluster-ssl-cert = "${cert}"
cluster-ssl-key = "${key}"
]]

---@class spec.real.Node
---@field program string
---@field name string
---@field folder string for its configuration, data and log
---@field port integer
---@field second_port integer PD's for its peers, or the status port
---@field user? integer the id to run as
---@field process? spec.shell.Process while it should be running

---The configuration file of one server.
---@param node spec.real.Node
---@param members spec.real.Node[] of PD
---@param options spec.real.Options
---@param certificates string the folder of those that TLS uses
---@return string
function programs.configuration(node, members, options, certificates)
  local scheme, clients, peers = options.tls and "https" or "http", {}, {}
  for index, member in ipairs(members) do
    clients[index] = "127.0.0.1:" .. member.port
    peers[index] = ("%s=%s://127.0.0.1:%d"):format(member.name, scheme, member.second_port)
  end
  local function pem(name) return options.tls and certificates .. "/" .. name or "" end
  local values = {
    scheme = scheme, ca = pem("ca.pem"), cert = pem("server.pem"), key = pem("server.key"),
    initial_cluster = table.concat(peers, ","), pd_lease = #members > 1 and 3 or 30,
    pd = table.concat(clients, ","), pd_list = ('["%s"]'):format(table.concat(clients, '", "')),
    api_version = options.api == "v2" and 2 or 1, enable_ttl = tostring((options.api or "v1") ~= "v1"),
    compression = (options.compression or "none"):lower(), region_heartbeat = options.kind == "tidb" and "20s" or "3s",
  }
  local templates = {
    ["pd-server"] = PD, ["tikv-server"] = TIKV .. (options.quick_elections and QUICK_ELECTIONS or ""),
    ["tidb-server"] = TIDB,
  }
  return (templates[node.program]:gsub("%${([%w_]+)}", function(name) return assert(node[name] or values[name]) end))
end

return programs
