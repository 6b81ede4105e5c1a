---A stand-in TiKV cluster: a PD and stores on a real gRPC server, written apart from the engine.
---It is strict. Closing it raises if it was sent anything that would panic a store or harm a transaction.

local shell = require("spec.support.shell")

local standin = {}

local LONGEST_LIFE = 7200
local process

local function to_python(value)
  if type(value) == "string" then
    return 'b"' .. value:gsub("%W", function(byte) return ("\\x%02x"):format(byte:byte()) end) .. '"'
  end
  if type(value) == "boolean" then return value and "True" or "False" end
  if type(value) ~= "table" then return tostring(value) end
  local parts, is_list = {}, #value > 0
  for key, item in pairs(value) do
    parts[is_list and key or #parts + 1] = (is_list and "" or to_python(key) .. ":") .. to_python(item)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ","))
end

---One process serves all the clusters of a spec file or a benchmark suite, and is stopped with it.
local function ask(number, name, options)
  process = process and not process.result and process
    or shell.spawn({ "/usr/bin/python3", "-B", "spec/support/cluster" }, { interactive = true, timeout = LONGEST_LIFE })
  process:write(to_python({ number, name, options or {} }) .. "\n")
  local line = process:read_line() or error("the stand-in cluster has ended: " .. process:wait().stderr, 0)
  local ok, answer = assert(load("return " .. line, "=answer", "t", {}))()
  if not ok then error(answer, 3) end
  return answer
end

local function with(options, name, value)
  local merged = { [name] = value }
  for key, item in pairs(options or {}) do merged[key] = item end
  return merged
end

---A key, its value (none for a delete), and when it expires, if it does.
---@alias spec.Pair { [1]: string, [2]: string?, [3]: integer? }

---The keys of a raw V2 cluster are given and returned without their prefix.
---@class spec.Cluster
---@field kind string
---@field pd string the addresses of PD, as --pd takes them; the last one leads
---@field url string the same as a tikv:// URL
---@field stores string[] their addresses, by id
---@field ca string with `cert` and `key`, the files that a client needs under TLS
---@field cert string
---@field key string
---@field package tls? string
---@field package number? integer
local Cluster = {}
Cluster.__index = Cluster

---What real_cluster.lua builds on.
standin.Cluster = Cluster

---A call that has no method of its own.
---@param name string
---@param options? table
function Cluster:ask(name, options) return ask(self.number, name, options) end

---A command of brlua or br, with the flags that reach this cluster added.
---@param words (string|number)[]
---@return (string|number)[]
function Cluster:words(words)
  local all = { table.unpack(words) }
  local flags = { "--pd", self.pd, "--ca", self.ca, "--cert", self.cert, "--key", self.key }
  return table.move(flags, 1, self.tls and #flags or 2, #all + 1, all)
end

---@return string url of a folder that does not exist yet, where the stores can write
function Cluster.storage() return "local://" .. shell.scratch() .. "/backup" end

---Writes raw pairs, or commits one transaction, in which `false` deletes.
---@param pairs table<string, string|false>
---@param options? { cf?: string, expiry?: integer, keyspace?: integer } for raw pairs; `expiry` is in Unix seconds
---@return integer commit_ts
function Cluster:put(pairs, options) return ask(self.number, "put", with(options, "pairs", pairs)) end

---@class spec.PairsOptions
---@field ts? integer
---@field since? integer
---@field ranges? string[][]
---@field cf? string
---@field keyspace? integer
---@field tables? string[] as "db.table"; by default all those of a TiDB cluster

---What a right backup holds, in key order: the data at `ts`, or its changes after `since`. GC does not affect it.
---@param options? spec.PairsOptions
---@return spec.Pair[]
function Cluster:pairs(options) return ask(self.number, "pairs", options) end

---@param pairs spec.Pair[]
---@param prefix? string counted with each key
---@return { crc64xor: string, total_kvs: integer, total_bytes: integer }
function Cluster:totals(pairs, prefix) return ask(self.number, "totals", { pairs = pairs, prefix = prefix }) end

---Adds region borders, and deals the regions out to the stores in turn.
---@param keys string[]
function Cluster:split(keys) ask(self.number, "split", { keys = keys }) end

---Splits one region, and leaves the others as they are, so that a client may be at work meanwhile.
---@param key string
function Cluster:split_region(key) ask(self.number, "split_region", { key = key }) end

---Hands the region of a key to another store.
---@param key string
function Cluster:move_leader(key) ask(self.number, "move_leader", { key = key }) end

---Removes every version of the keys in a range, as if they had never been written. Region borders stay.
---@param start string
---@param stop string not empty
function Cluster:wipe(start, stop) ask(self.number, "wipe", { start = start, stop = stop }) end

---Makes that many regions, of one pair each.
---@param regions integer
function Cluster:populate(regions) ask(self.number, "populate", { regions = regions }) end

---@return integer ts a fresh timestamp
function Cluster:now() return ask(self.number, "now") end

---Leaves the locks of a transaction of two or more keys, whose last key is its primary.
---@param pairs table<string, string|false>
---@param state
---| "committed" # the owner died after committing the primary
---| "rolled_back" # the owner died after rolling the primary back
---| "abandoned" # the owner died with every key locked
---| "unwritten" # the primary was never locked, and the rest expire after `seconds`
---| "committing" # the owner has its commit timestamp, and commits after `seconds`
---| "running" # the owner can be pushed past a reader, and commits after `seconds`
---| "pessimistic" # locks that block no reader
---| "async" # async commit: the owner died with every key locked, so it has committed
---| "async_committed" # likewise, and one secondary is already committed
---| "async_unwritten" # async commit: a secondary was never locked, so it rolls back
---@param seconds? number
function Cluster:lock(pairs, state, seconds)
  ask(self.number, "lock", { pairs = pairs, state = state, seconds = seconds })
end

---Ends each transaction that `lock` left, as its state says that it must end.
function Cluster:settle() ask(self.number, "settle") end

---Drops old versions, as far as the service safe points allow. `force` first lets those lapse.
---@param force? boolean
---@return integer safe_point
function Cluster:collect_garbage(force) return ask(self.number, "collect_garbage", { force = force }) end

---@class spec.Fault
---@field on string a method, such as "Tso", "RawBatchPut" or "backup"; or "piece", each region of a backup stream
---@field does string one of those in cluster/faults.py
---@field after? integer how many pass first
---@field times? integer by default 1; -1 is for ever
---@field store? integer only on this store
---@field text? string for "error"
---@field seconds? number for "die": when the store returns

---@param fault spec.Fault
function Cluster:fault(fault) ask(self.number, "fault", fault) end

function Cluster:clear_faults() ask(self.number, "clear_faults") end

---Waits until a call has met the fault "pause", where it stays until `resume`.
function Cluster:await_pause() ask(self.number, "await_pause") end

function Cluster:resume() ask(self.number, "resume") end

---@param node { store?: integer, member?: integer }
function Cluster:kill(node) ask(self.number, "kill", node) end

---Kills the member of PD that leads, so that another takes over.
function Cluster:kill_pd_leader()
  self:kill({ member = self:ask("pd_leader") })
  self:ask("elect_pd_leader")
end

---Starts again whatever was killed.
function Cluster:revive() ask(self.number, "revive") end

---Adds two TiFlash stores and a tombstone, which must get no call, and marks store 1 as draining. Split first.
function Cluster:add_idle_stores() ask(self.number, "add_idle_stores") end

---Gives every region a peer on a new TiFlash store. Split first.
function Cluster:add_learner() ask(self.number, "add_learner") end

---Puts a key into PD's etcd, as TiCDC and br do.
---@param key string
---@param value string
function Cluster:register(key, value) ask(self.number, "register", { key = key, value = value }) end

---@class spec.ClusterState
---@field calls table<string, integer> by method
---@field requests table[] each Backup request, with the `store` that got it
---@field most_streams integer the most Backup streams that one store had at once
---@field holds integer[] the service safe points in force
---@field safe_point integer
---@field rules string[] the ids of the label rules in force
---@field regions integer
---@field import_files integer how many the stores have that were not ingested
---@field locks integer how many are left
---@field fired integer how many faults struck

---@return spec.ClusterState
function Cluster:state() return ask(self.number, "state") end

---@param name string
function Cluster:create_database(name) ask(self.number, "create_database", { name = name }) end

---@param name string
function Cluster:create_policy(name) ask(self.number, "create_policy", { name = name }) end

---@class spec.TableOptions
---@field db string created if need be
---@field name string
---@field rows? integer by default 10
---@field indexes? ("public"|"global"|"unfinished")[]
---@field partitions? integer
---@field counters? table<"TID"|"IID"|"TARID"|"SID", integer>
---@field extra? string JSON with further members of the table

---@param options spec.TableOptions
---@return { id: integer, json: string, ranges: string[][] }
function Cluster:create_table(options) return ask(self.number, "create_table", options) end

---@param db string
---@param name string
function Cluster:drop_table(db, name) ask(self.number, "drop_table", { db = db, name = name }) end

---Finishes a DDL job on a table. Its indexes become public, and a dropped table comes back. `extra` is JSON
---with members of the table that change.
---@param options { db: string, name: string, type: integer, query: string, queued?: boolean, extra?: string }
function Cluster:alter_table(options) ask(self.number, "alter_table", options) end

---Commits the one transaction after which the cluster holds exactly the pairs of a txn backup.
---@param folder string
function Cluster:load(folder) ask(self.number, "load", { folder = folder }) end

---@class spec.BrOptions
---@field key? string encrypts with AES-CTR
---@field index_levels? integer 1 or more makes meta v2
---@field result? string the text of backup_result
---@field since? integer makes an incremental
---@field start? string with `stop`, `cf` and `api` (the version to convert to), for a raw backup
---@field stop? string
---@field cf? string
---@field api? string

---Stores what `br backup raw`, `txn` or `full` would, by the kind of the cluster.
---@param options? spec.BrOptions
---@return string folder
---@return integer ts
function Cluster:back_up_like_br(options)
  local folder = shell.scratch()
  return folder, ask(self.number, "back_up_like_br", with(options, "folder", folder))
end

---Stops the cluster, and raises if a client misused it. Does nothing the second time.
function Cluster:close()
  local number = self.number
  self.number = nil
  local violations = number and ask(number, "close") or {}
  if #violations > 0 then error("the cluster was misused:\n" .. table.concat(violations, "\n"), 0) end
end
Cluster.__close = Cluster.close

---@class spec.ClusterOptions
---@field kind? "raw"|"txn"|"tidb" by default "raw"
---@field api? "v1"|"v1ttl"|"v2"
---@field stores? integer by default 3
---@field members? integer of PD, by default 1
---@field tls? "server"|"mutual"
---@field old? boolean like older releases: no sub-ranges, no lists of resolved locks, no folders in file names
---@field version? string what the stores say that they are
---@field compression? "Gzip"|"Deflate" with which the stores compress their replies
---@field piece_bytes? integer where a transactional region is cut into several pieces
---@field entry_bytes? integer the largest write
---@field seed? integer

local function describe(cluster, number, pd, folder, options)
  cluster.number, cluster.kind, cluster.tls = number, options.kind or "raw", options.tls
  cluster.pd, cluster.url = pd, "tikv://" .. pd
  cluster.ca, cluster.cert, cluster.key = folder .. "/ca.pem", folder .. "/client.pem", folder .. "/client.key"
  return cluster
end

---@param options? spec.ClusterOptions
---@param settings? { new_collations?: string, old_rows?: boolean } of TiDB
---@return spec.Cluster
function standin.start(options, settings)
  local folder = shell.scratch()
  local number = ask(0, "start", with(options, "folder", folder))
  if options and options.kind == "tidb" then ask(number, "bootstrap", settings) end
  local addresses = ask(number, "addresses")
  local cluster = setmetatable({ stores = addresses.stores }, Cluster)
  return describe(cluster, number, table.concat(addresses.members, ","), folder, options or {})
end

---Makes the methods of `cluster` act on a real cluster, through cluster/real. Under TLS it writes the certificates.
---@param cluster spec.Cluster
---@param pd string
---@param folder string
---@param options { kind?: string, api?: string, tls?: string }
function standin.attach(cluster, pd, folder, options)
  local given = { pd = pd, folder = folder, kind = options.kind, api = options.api, tls = options.tls }
  describe(cluster, ask(0, "attach", given), pd, folder, options)
end

---@class spec.StoredBackup
---@field meta table backupmeta, by the names of its fields
---@field files table[] inline or from the index
---@field pairs spec.Pair[] as RocksDB reads them
---@field jobs string[] its DDL jobs, as sorted JSON
---@field tables? table<string, { db: string, table?: string, total_kvs: integer }> by "db.table", with sorted JSON

---Reads a backup without the engine, and raises unless it is all that stock `br restore` needs.
---@param folder string
---@param key? string
---@return spec.StoredBackup
function standin.inspect(folder, key) return ask(0, "inspect", { folder = folder, key = key }) end

---Changes a plain backupmeta, or makes one.
---@param folder string
---@param change string Python, on `meta`; `add_table(name, [(hex key, hex value)], **fields)` writes and lists a table
---@return string folder
function standin.edit_meta(folder, change)
  ask(0, "edit", { folder = folder, change = change })
  return folder
end

---Makes one call, as a client other than brlua.
---@param address string
---@param method string such as "backup" or "RawScan"
---@param request string in protobuf's text format
---@return table[] replies none if the call failed
function standin.send(address, method, request)
  return ask(0, "send", { address = address, method = method, request = request })
end

return standin
