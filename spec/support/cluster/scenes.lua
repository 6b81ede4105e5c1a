---Clusters with data in them, and the checks that the TiKV specs share.

local assert = require("luassert")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local scenes = {}

local COMMANDS = { raw = "raw", txn = "txn", tidb = "full" }
local VALUE_LENGTHS = { 0, 1, 20, 255, 256, 700 }

scenes.CLUSTER_ID = 7412345678901234567
scenes.FAR_EXPIRY = os.time() + 86400
scenes.LOCK_STATES = {
  "committed", "rolled_back", "abandoned", "unwritten", "committing", "running", "pessimistic", "async",
  "async_committed", "async_unwritten",
}
scenes.KEY_HEX = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

---@param hex string
---@return string
function scenes.bytes(hex)
  return (hex:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end))
end

---@param bytes string
---@return string
function scenes.hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

---Every `step`th of the keys "key001" to "key120", with values on both sides of the longest that TiKV keeps inline.
local function numbered(step, letter)
  local made = {}
  for number = step, 120, step do
    made[("key%03d"):format(number)] = letter:rep(VALUE_LENGTHS[number // step % #VALUE_LENGTHS + 1])
  end
  return made
end

local function fill_tables(cluster)
  local borders = {}
  for _, options in ipairs({
    { db = "shop", name = "orders", rows = 40, indexes = { "public", "unfinished" }, counters = { TID = 30000 } },
    { db = "shop", name = "Events", rows = 12, partitions = 2, indexes = { "public", "global" } },
    { db = "crm", name = "people", extra = '{"is_common_handle":true}' },
  }) do
    cluster:create_table(options)
  end
  for at, pair in ipairs(cluster:pairs()) do
    if at % 17 == 0 then table.insert(borders, pair[1]) end
  end
  cluster:split(borders)
end

---A cluster of about eight regions. Raw and transactional ones hold "key001" to "key120" and some odd keys.
---TiDB has shop.orders, shop.Events and crm.people, beside mysql.tidb.
---@param options spec.ClusterOptions
---@return spec.Cluster
function scenes.cluster(options)
  local cluster = standin.start(options)
  if options.kind == "tidb" then
    fill_tables(cluster)
    return cluster
  end
  cluster:put(numbered(1, "a"))
  cluster:put(numbered(7, "b"), { expiry = (options.api or "v1") ~= "v1" and scenes.FAR_EXPIRY or nil })
  cluster:put({ ["\0"] = "first", ["8 bytes!"] = "\0\255", ["key040\0"] = "next", ["\255\255"] = "last" })
  if options.kind == "txn" then cluster:put({ key013 = false, key040 = false }) end
  cluster:split({ "key020", "key040", "key040\0", "key0605", "key080", "key100", "m", "n" })
  return cluster
end

---The command that backs the whole cluster up, and its storage. Further words are added to it.
---@param cluster spec.Cluster
---@param words? (string|number)[] may start with another form than the cluster's own, such as "db"
---@return (string|number)[] command
---@return string storage
function scenes.command(cluster, words)
  local storage, rest = fixtures.path("backup"), { table.unpack(words or {}) }
  local form = tostring(rest[1]):find("^%l+$") and rest[1] and table.remove(rest, 1) or COMMANDS[cluster.kind]
  return { "backup", form, "--pd", cluster.pd, "--storage", "local://" .. storage, table.unpack(rest) }, storage
end

---The backup holds exactly the chosen data at its timestamp, stock BR could restore it, and GC is free again.
---@param cluster spec.Cluster
---@param storage string
---@param chosen? spec.PairsOptions
---@param key? string
---@return spec.StoredBackup
function scenes.assert_exact(cluster, storage, chosen, key)
  local stored, wanted = standin.inspect(storage, key), {}
  for name, value in pairs(chosen or {}) do wanted[name] = value end
  wanted.ts = wanted.ts or stored.meta.end_version
  assert.same(cluster:pairs(wanted), stored.pairs)
  assert.same({}, cluster:state().holds)
  return stored
end

---Runs a backup, which must be exact.
---@param cluster spec.Cluster
---@param words? (string|number)[]
---@param chosen? spec.PairsOptions
---@return spec.StoredBackup
---@return table result
---@return string storage
function scenes.back_up(cluster, words, chosen)
  local command, storage = scenes.command(cluster, words)
  local result = brlua.results(command)
  return scenes.assert_exact(cluster, storage, chosen), result, storage
end

---Runs a backup, which must fail with that text, commit nothing and let go of GC.
---@param cluster spec.Cluster
---@param text string
---@param words? (string|number)[]
---@param code? integer by default 1
---@return string stderr
function scenes.fail(cluster, text, words, code)
  local command, storage = scenes.command(cluster, words)
  local ran = brlua.run(command, { timeout = 60 })
  assert.equal(code or 1, ran.code, ran.stderr)
  expect.contains(text, ran.stderr)
  assert.is_false(shell.exists(storage .. "/backupmeta"))
  assert.same({}, cluster:state().holds)
  return ran.stderr
end

---Keys and values alone, without deletes.
---@param pairs spec.Pair[]
---@return spec.Pair[]
function scenes.plain(pairs)
  local kept = {}
  for _, pair in ipairs(pairs) do
    if pair[2] then table.insert(kept, { pair[1], pair[2] }) end
  end
  return kept
end

return scenes
