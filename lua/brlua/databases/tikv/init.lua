local br_handoff = require("brlua.databases.tikv.br_handoff")
local cluster = require("brlua.util.cluster")
local errors = require("brlua.util.errors")
local ingest = require("brlua.databases.tikv.ingest")
local options = require("brlua.util.options")
local source = require("brlua.api.source")
local table_restore = require("brlua.api.tables.restore")
local tables = require("brlua.databases.tikv.tables")
local timestamp = require("brlua.databases.tikv.timestamp")
local units = require("brlua.util.units")

local API_VERSION = options.choice("v1", "v1ttl", "v2")

local CONNECTION = options.join(cluster.schema, {
  api_version = API_VERSION,
  keyspace = options.integer(0, 0xfffffe),
  checksum = options.boolean,
})

local SOURCE = options.join(CONNECTION, {
  kind = options.choice("raw", "txn", "tidb"),
  cf = options.texts,
  dst_api_version = API_VERSION,
  backupts = timestamp.or_time,
  lastbackupts = timestamp.exact,
  timeago = options.rule('a duration such as "1h"', function(value)
    return units.parse_duration(value) == 0 and 0 or options.duration(value)
  end),
  gcttl = options.integer(1, 1 << 30),
})

local TARGET = options.join(CONNECTION, {
  kind = SOURCE.kind,
  drop_ttl = options.boolean,
  gcttl = SOURCE.gcttl,
  region_size = options.size,
  incremental = options.rule("a URL or what br.load returned, or a list of them", function(value)
    local list = {}
    for index, one in ipairs(type(value) == "table" and not getmetatable(value) and value or { value }) do
      list[index] = source.rule(true)(one)
      if not list[index] then return nil end
    end
    return list
  end),
})

---@type table<string, brlua.Flag>
local FLAG = {
  api_version = { names = "--api-version", value = "API", help = "TiKV: v1, v1ttl or v2, if it cannot be detected." },
  keyspace = { names = "--keyspace-id", option = "keyspace", value = "N", help = "TiKV: the raw keyspace, in API V2." },
  checksum = { names = "--checksum", help = "TiKV: have the stores confirm the totals; or --checksum=false." },
  kind = { names = "--kind", value = "KIND", help = "TiKV: what the cluster holds: raw, txn or tidb." },
  backupts = { names = "--backupts", value = "POINT", help = "TiKV: read at this timestamp or time, not now." },
  timeago = { names = "--timeago", value = "TIME", help = "TiKV: read as of this long ago." },
  lastbackupts = { names = "--lastbackupts", value = "TS", help = "TiKV: take only the changes after this timestamp." },
  gcttl = { names = "--gcttl", value = "SECONDS", help = "TiKV: GC's pause if brlua dies: backup 300, restore 30." },
  dst_api_version = { names = "--dst-api-version", value = "API", help = "TiKV: v2 converts raw pairs to API V2." },
  drop_ttl = { names = "--drop-ttl", help = "TiKV: restore keys without their TTL, if the cluster has TTL off." },
  incremental = {
    names = "--incremental", value = "URL", repeats = true, help = "TiKV: a backup that follows. Repeat, oldest first.",
  },
  region_size = { names = "--region-size", value = "SIZE", help = "TiKV: the size of the new regions (96MiB)." },
  case_sensitive = { names = "--case-sensitive", help = "TiDB: make --filter case-sensitive." },
  tables = {
    names = "-f --filter",
    option = "tables",
    value = "RULE",
    repeats = true,
    help = "TiDB: the tables, such as 'shop.*' or '!*.tmp_*'. The last rule that matches decides.",
  },
}

local CONNECTION_FLAGS = { FLAG.api_version, table.unpack(cluster.flags) }

---Scripts written for BR pass 0 to mean that an option is not set.
---@param value? string|integer
---@return string?
local function unless_zero(value)
  return value and tostring(value) ~= "0" and tostring(value) or nil
end

---@param seconds? number
---@return string?
local function milliseconds(seconds)
  return unless_zero(seconds and math.ceil(seconds * 1000))
end

---@param checked table
local function check_combination(checked)
  if unless_zero(checked.backupts) and milliseconds(checked.timeago) then
    errors.raise("argument", "choose either backupts or timeago")
  end
  if unless_zero(checked.lastbackupts) and checked.repo then
    errors.raise("argument", "lastbackupts cannot go with a repository, whose backups must each be whole; use storage")
  end
  local url = options.text(checked.source or checked.target) or ""
  local hidden = url:lower():match("[?&](keyspace)=") or url:lower():match("[?&](kind)=")
  -- The series' name depends on the keyspace and the kind, and is derived before the engine reads the URL.
  if hidden and checked.repo then errors.raise("argument", "give %s as an option, not in the URL", hidden) end
  if checked.mode == "file" then errors.raise("argument", "file mode is only for RocksDB") end
  if checked.cf and #checked.cf > 1 then errors.raise("argument", "a cluster takes one family at a time") end
end

---@param checked table
---@return table<string, string>
local function parameters(checked)
  check_combination(checked)
  return options.join(cluster.parameters(checked), {
    kind = checked.kind,
    cf = checked.cf and checked.cf[1],
    keyspace = unless_zero(checked.keyspace),
    checksum = ({ [true] = "1", [false] = "0" })[checked.checksum],
    concurrency = unless_zero(checked.concurrency),
    backupts = unless_zero(checked.backupts),
    lastbackupts = unless_zero(checked.lastbackupts),
    gcttl = unless_zero(checked.gcttl),
    ["timeago-ms"] = milliseconds(checked.timeago),
    ["region-size"] = unless_zero(checked.region_size),
    ["drop-ttl"] = checked.drop_ttl and "1" or nil,
    ["api-version"] = checked.api_version,
    ["dst-api-version"] = checked.dst_api_version,
  })
end

---These words go into the derived name of a series, so changing them would split existing series in two.
---@param checked table
---@return string[]
local function distinctions(checked)
  local words = { checked.kind }
  if unless_zero(checked.keyspace) then table.insert(words, "keyspace " .. checked.keyspace) end
  local rules = checked.tables or {}
  return table.move(rules, 1, #rules, #words + 1, words)
end

---Keys are restored without their keyspace prefix, so without --keyspace-id they would land among another tenant's.
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
local function check_restore(stored, checked)
  br_handoff.check_restore(stored, checked)
  if checked.keyspace or stored:info().api_version ~= "V2" then return end
  local range = (stored.meta.raw_ranges or {})[1]
  local keyspace = range and tonumber(range.start_key:sub(3, 8), 16) or 0
  if keyspace == 0 then return end
  local advice = "say where it goes: --keyspace-id %d for the same, or 0 for the default or a cluster without keyspaces"
  errors.raise("argument", "the backup is of keyspace %d; " .. advice, keyspace, keyspace)
end

---@param started brlua.Operation
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
---@return boolean restored
local function restore(started, stored, checked)
  local kind = stored:info().kind
  if checked.tidb then
    table_restore.run(started, stored, checked)
    return true
  elseif kind == "txn" and checked.kind == "raw" then
    errors.raise("unsupported", "%s holds transactional keys, not raw ones; use brlua restore txn", stored)
  elseif kind ~= "txn" and checked.kind == "txn" then
    errors.raise("unsupported", "%s is not a backup of transactional keys; use brlua restore %s", stored,
      kind == "tidb" and "full" or "raw")
  elseif kind ~= "txn" and kind ~= "tidb" and checked.incremental then
    errors.raise("argument", "only a backup of transactional keys or of tables has incrementals, and %s is neither",
      stored)
  end
  if kind == "txn" then ingest.restore_txn(started, stored, checked) end
  return kind == "txn"
end

---@class brlua.TikvDriver: brlua.Driver
local tikv = {
  source_schema = SOURCE,
  target_schema = TARGET,
  tables_schema = options.join(cluster.schema, table_restore.schema, {
    api_version = API_VERSION, checksum = options.boolean, gcttl = TARGET.gcttl, region_size = TARGET.region_size,
    incremental = TARGET.incremental,
  }),
  selection_schema = tables.schema,
  source_flags = {
    FLAG.kind, FLAG.tables, FLAG.case_sensitive, FLAG.backupts, FLAG.timeago, FLAG.lastbackupts, FLAG.gcttl,
    FLAG.checksum, FLAG.keyspace, FLAG.dst_api_version, table.unpack(CONNECTION_FLAGS),
  },
  target_flags = {
    FLAG.checksum, FLAG.keyspace, FLAG.drop_ttl, FLAG.incremental, FLAG.region_size, table.unpack(CONNECTION_FLAGS),
  },
  parameters = parameters,
  resumes = true,
  methods = { tables = tables.list },
  scans = tables.scans,
  distinctions = distinctions,
  check_restore = check_restore,
  restore = restore,
  flag = FLAG,
  connection_flags = CONNECTION_FLAGS,
}

return tikv
