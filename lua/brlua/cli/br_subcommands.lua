-- The subcommands that brlua shares with BR: `backup full`, `restore raw` and the rest.
local backup = require("brlua.api.backup")
local br_handoff = require("brlua.databases.tikv.br_handoff")
local choice = require("brlua.api.backup_choice")
local cluster = require("brlua.util.cluster")
local common_flags = require("brlua.cli.common_flags")
local errors = require("brlua.util.errors")
local flags = require("brlua.cli.flags")
local ignored_flags = require("brlua.cli.ignored_flags")
local ingest = require("brlua.databases.tikv.ingest")
local login = require("brlua.api.tables.restore.login")
local native = require("brlua.native")
local operations = require("brlua.api.operations")
local options = require("brlua.util.options")
local selection = require("brlua.api.selection")
local table_filter = require("brlua.databases.tikv.table_filter")
local tikv = require("brlua.databases.tikv")

local DEFAULT_PD = "127.0.0.1:2379"
---A restore mostly waits for the stores, so its default does not depend on this machine's cores.
local RESTORE_WORKERS = 16

---@type table<string, brlua.Flag>
local FLAG = {
  pd = { names = "-u --pd", value = "HOST:PORT", repeats = true, help = "PD's addresses; else " .. DEFAULT_PD .. "." },
  storage = { names = "-s --storage", value = "URL", help = "A new directory that all stores can write to." },
  repo = { names = "--repo", value = "URL", help = "A repository of many backups, instead of --storage." },
  credentials = {
    names = "-c --send-credentials-to-tikv",
    help = "With =false, the stores use their own credentials for the storage.",
  },
  series = { names = "--series", value = "NAME", help = "The backup's series; by default a name is derived." },
  compression = { names = "--compression", value = "CODEC", help = "zstd (the default), lz4 or snappy." },
  level = { names = "--compression-level", value = "N", help = "zstd's level of compression." },
  ratelimit = { names = "--ratelimit", value = "MIB_PER_S", help = "The upload limit of each store." },
  resume_within = common_flags.resume_within,
  streams = { names = "--concurrency", value = "N", help = "Requests at once to each store; 4 by default." },
  writers = { names = "--concurrency", value = "N", help = "Writes at once; " .. RESTORE_WORKERS .. " by default." },
  ingesters = { names = "--concurrency", value = "N", help = "Regions at once; " .. ingest.workers .. " by default." },
  finish = { names = "--existing", value = "ACTION", help = "If keys exist: fail (default), or overwrite." },
  format = { names = "--format", value = "FORMAT", help = "How keys are written: hex (the default), escaped or raw." },
  db = { names = "--db", value = "NAME", required = true, help = "The database." },
  table = { names = "-t --table", value = "NAME", required = true, help = "The table." },
  backup_cf = { names = "--cf", value = "NAME", help = "The column family: default, write or lock." },
  restore_cf = { names = "--cf", value = "NAME", help = "The family to restore, where the backup has several." },
  existing = {
    names = "--existing", value = "ACTION", help = "If keys exist: fail (default), keep, overwrite or replace.",
  },
  plan = { names = "--dry-run", help = "Print the plan, and change nothing." },
  into = { names = "--into", value = "NAME", help = "Restore it under this name, in the same database." },
  with_sys_table = { names = "--with-sys-table", help = "Also restore users, roles and grants." },
  placement_mode = {
    names = "--with-tidb-placement-mode", value = "MODE", help = "strict (the default), or ignore for no policies.",
  },
  dry_run = { names = "--dry-run", help = "Read and check everything, but change nothing." },
}

---@param ... string
---@return brlua.Flag[]
local function pick(...)
  local picked = {}
  for index, name in ipairs({ ... }) do picked[index] = FLAG[name] or tikv.flag[name] end
  return picked
end

local OWN_SCHEMA = options.join(ignored_flags.schema, { pd = options.texts, db = options.text, table = options.text })

---@param given table
---@return string
local function addresses(given)
  local list = table.concat(given.pd or { DEFAULT_PD }, ",")
  if list:find("https://") and not given.ca then errors.raise("usage", "an https:// address of PD needs --ca") end
  return (list:gsub("%s", ""):gsub("https?://", ""):gsub("/", ""))
end

---Returns the API's options for a subcommand's flags. `given` is not changed.
---@param given table
---@param member "source"|"target"
---@param fixed table
---@return table
local function translate(given, member, fixed)
  local translated = options.join(fixed, given, { [member] = "tikv://" .. addresses(given) })
  if given.db then translated.tables = table_filter.naming(given.db, given.table) end
  translated.pd, translated.db, translated.table = nil, nil, nil
  return translated
end

---@param operation "backup"|"restore"
---@param declared { description: string, example: string, flags: brlua.Flag[], fixed: table }
---@return brlua.Command
local function command(operation, declared)
  local member, check = "source", backup.check_combination
  if operation == "restore" then member, check = "target", choice.check end
  return {
    summary = declared.description,
    description = declared.description,
    example = ("brlua %s %s"):format(operation, declared.example),
    flags = flags.join(pick("pd"), declared.flags, tikv.connection_flags, ignored_flags.list),
    schema = function(given)
      check(given)
      given.format = given.format or declared.fixed.format
      local from, to = selection.bounds(given)
      if to ~= "" and from == to then errors.raise("usage", "the range is empty: --end must come after --start") end
      return options.join(operations.schemas[operation](translate(given, member, declared.fixed)), OWN_SCHEMA)
    end,
    run = function(given)
      ignored_flags.strip(given)
      operations[operation](translate(given, member, declared.fixed))
    end,
  }
end

local DESTINATION = flags.join(
  pick("storage", "repo", "series", "compression", "level", "ratelimit", "streams", "checksum", "credentials"),
  pick("resume_within"),
  common_flags.write_access
)
local POINT_IN_TIME = pick("backupts", "timeago", "lastbackupts", "gcttl")
local EXAMPLE_FLAGS = " --pd pd-1:2379 --storage s3://backups/monday"

---@param cf brlua.Flag
---@return brlua.Flag[]
local function range_flags(cf)
  return flags.join({ cf, FLAG.format }, common_flags.range)
end

local backup_subcommands = {
  full = command("backup", {
    description = "Backs up the tables of a TiDB cluster.",
    example = "full" .. EXAMPLE_FLAGS .. " --filter 'shop.*'",
    flags = flags.join(pick("tables", "case_sensitive"), DESTINATION, POINT_IN_TIME),
    fixed = { kind = "tidb" },
  }),
  db = command("backup", {
    description = "Backs up one database of a TiDB cluster.",
    example = "db --db shop" .. EXAMPLE_FLAGS,
    flags = flags.join(pick("db"), DESTINATION, POINT_IN_TIME),
    fixed = { kind = "tidb", placement = false },
  }),
  table = command("backup", {
    description = "Backs up one table of a TiDB cluster.",
    example = "table --db shop --table orders" .. EXAMPLE_FLAGS,
    flags = flags.join(pick("db", "table"), DESTINATION, POINT_IN_TIME),
    fixed = { kind = "tidb", placement = false },
  }),
  txn = command("backup", {
    description = "Backs up the transactional keys of a TiKV cluster.",
    example = "txn" .. EXAMPLE_FLAGS,
    flags = flags.join(DESTINATION, POINT_IN_TIME, range_flags(options.join(FLAG.backup_cf, { hidden = true }))),
    fixed = { kind = "txn", format = "hex" },
  }),
  raw = command("backup", {
    description = "Backs up the raw keys of a TiKV cluster. Each region is read at its own moment.",
    example = "raw" .. EXAMPLE_FLAGS .. " --start 31 --end 39",
    flags = flags.join(DESTINATION, range_flags(FLAG.backup_cf), pick("keyspace", "dst_api_version")),
    fixed = { kind = "raw", format = "hex" },
  }),
}

local ANYTHING = setmetatable({}, { __index = function() return function(value) return value end end })

---Fails, and prints the command of BR to run instead.
---@param name string
---@param passed brlua.Flag[] those that BR has too
---@param given table
local function hand_off(name, passed, given)
  local url = given.storage and native.storage_url(given.storage)
  if not url then
    local stored <close> = choice.open(given)
    url = stored:info().url
  end
  local words = { name, "--pd", addresses(given), "--storage", url }
  for _, flag in ipairs(passed) do
    local long, option = flags.names_of(flag)
    local values = given[option]
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      table.insert(words, ("%s=%s"):format(long, value))
    end
  end
  br_handoff.refer(words)
end

local PLACEMENT_MODE = options.choice("strict", "ignore")

---A restore of tables. Without --tidb it hands off to BR.
---@param name string
---@param declared { description: string, example: string, shared: brlua.Flag[], own: brlua.Flag[] }
---@return brlua.Command
local function table_restore(name, declared)
  local own = flags.join(login.flags, declared.own, pick("incremental", "region_size", "gcttl"))
  local restore = command("restore", {
    description = declared.description,
    example = name .. declared.example .. EXAMPLE_FLAGS .. " --tidb root@tidb-1:4000",
    flags = common_flags.for_backup(declared.shared, own, pick("plan", "ingesters", "checksum")),
    fixed = {},
  })
  return options.join(restore, {
    schema = function(given)
      if given.tidb then return options.join(restore.schema(given), { with_tidb_placement_mode = PLACEMENT_MODE }) end
      for _, flag in ipairs(own) do
        local long, option = flags.names_of(flag)
        if given[option] ~= nil then errors.raise("usage", "%s needs --tidb USER@HOST:PORT", long) end
      end
      return common_flags.backup_schema(ANYTHING)(given)
    end,
    run = function(given)
      if not given.tidb then return hand_off(name, flags.join(declared.shared, cluster.tls_flags), given) end
      given.placement = PLACEMENT_MODE(given.with_tidb_placement_mode) ~= "ignore"
      given.with_tidb_placement_mode = nil
      restore.run(given)
    end,
  })
end

local restore_subcommands = {
  raw = command("restore", {
    description = "Writes the raw pairs of a backup into a TiKV cluster, with their TTLs.",
    example = "raw" .. EXAMPLE_FLAGS,
    flags = common_flags.for_backup(
      range_flags(FLAG.restore_cf),
      pick("existing", "dry_run", "writers", "checksum", "keyspace", "drop_ttl")
    ),
    fixed = { kind = "raw", format = "hex", concurrency = RESTORE_WORKERS },
  }),
  full = table_restore("full", {
    description = "Restores the tables of a backup into a TiDB cluster. None of them may exist.",
    example = "",
    shared = pick("tables", "case_sensitive", "with_sys_table", "placement_mode"),
    own = {},
  }),
  db = table_restore("db", {
    description = "Restores one database into a TiDB cluster. None of its tables may exist.",
    example = " --db shop",
    shared = pick("db", "with_sys_table", "placement_mode"),
    own = {},
  }),
  table = table_restore("table", {
    description = "Restores one table into a TiDB cluster, under its own name or another.",
    example = " --db shop --table orders --into orders_monday",
    shared = pick("db", "table", "with_sys_table", "placement_mode"),
    own = pick("into"),
  }),
  txn = command("restore", {
    description = "Ingests a backup of transactional keys into an empty range of a TiKV cluster.",
    example = "txn" .. EXAMPLE_FLAGS,
    flags = common_flags.for_backup(
      flags.join(pick("incremental", "format"), common_flags.range),
      pick("finish", "dry_run", "ingesters", "region_size", "checksum", "gcttl")
    ),
    fixed = { kind = "txn", format = "hex" },
  }),
}

---@type table<string, table<string, brlua.Command>>
return { backup = backup_subcommands, restore = restore_subcommands }
