-- br.restore: which of a backup's pairs go into a target, and under which keys.
local backup = require("brlua.api.backup")
local choice = require("brlua.api.backup_choice")
local databases = require("brlua.databases")
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local if_missing = require("brlua.api.if_missing")
local native = require("brlua.native")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local point = require("brlua.repo.point")
local progress = require("brlua.run.progress")
local reading = require("brlua.api.reading")
local scan = require("brlua.api.scan")
local selection = require("brlua.api.selection")
local text = require("brlua.util.text")

---@class brlua.RestoreOptions: brlua.ChoiceOptions, brlua.SelectionOptions, brlua.StepOptions, brlua.TidbOptions
---@field target brlua.Text a path, or a rocksdb://, tikv:// or etcd:// URL
---@field existing? "fail"|"keep"|"overwrite"|"replace" for the target's keys in the range; "fail" by default
---@field salvage? boolean restore what can be read of a damaged backup, and then raise
---@field if_missing? boolean do nothing if the target holds a database, or the repository has no backup yet
---@field leases? "skip"|"keep"|"permanent" what to do with keys that had an etcd lease; "skip" by default
---@field rewrite_prefix? string|string[] "OLD=NEW" or { OLD, NEW }: only keys that start with OLD, under NEW
---@field reuse? string an old copy of the database, whose tables are taken where they are the backup's
---@field dry_run? boolean read and check everything, and change nothing
---@field concurrency? integer
---@field incremental? brlua.Text|(brlua.Text|brlua.StoredBackup)[] TiKV: backups that follow this one, oldest first
---@field wal_dir? string where a RocksDB's logs are, or are to go
---@field compression? "zstd"|"lz4"|"snappy"|"none" of a RocksDB's new tables

local restore = {}

local CLOUD_WORKERS = 4

local prefix_pair = options.rule('"OLD=NEW", or a list of the two', function(value)
  local pair = type(value) == "string" and { value:match("^([^=]*)=(.*)$") } or value
  if type(pair) == "table" and #pair == 2 and options.bytes(pair[1]) and options.bytes(pair[2]) then return pair end
end)

---@param given any
---@return brlua.Schema
function restore.schema(given)
  local driver = databases.driver_in(given, "target")
  local common = options.join(choice.schema,
    { target = options.text, dry_run = options.boolean, concurrency = backup.concurrency })
  if driver.tables_schema and given.tidb ~= nil then return options.join(common, driver.tables_schema) end
  return options.join(common, selection.schema, scan.steps_schema, driver.target_schema or {}, {
    existing = options.choice("fail", "keep", "overwrite", "replace"),
    salvage = options.boolean,
    if_missing = options.boolean,
    leases = options.choice("skip", "keep", "permanent"),
    rewrite_prefix = prefix_pair,
    reuse = options.text,
  })
end

---Narrows the range to the prefix that is to be rewritten. A range that was asked for must already lie within it.
---@param checked table
local function apply_rewrite_prefix(checked)
  local format = checked.format or "raw"
  local old, new = text.decode(checked.rewrite_prefix[1], format), text.decode(checked.rewrite_prefix[2], format)
  if checked.rekey then errors.raise("argument", "rekey cannot go with rewrite_prefix; let rekey change the prefix") end
  local raw = selection.decoded(checked)
  local from, to = selection.bounds({ from = raw.from, to = raw.to, prefix = raw.prefix })
  local inner_from, inner_to = selection.bounds({ from = from, to = to, prefix = old })
  if from .. to ~= "" and (inner_from ~= from or inner_to ~= to) then
    errors.raise("argument", "the range holds keys that do not start with %s, so they cannot be rewritten; "
      .. "narrow it or leave it out", text.quote(old))
  end
  checked.old_prefix, checked.new_prefix = old, new
  checked.from, checked.to, checked.format = inner_from, inner_to, nil
  checked.prefix, checked.exclude = raw.prefix, raw.exclude
end

---@param checked table
local function check_replace(checked)
  -- An empty prefix is more likely an unset variable than a wish for all keys.
  local bounds = { prefix = checked.prefix, from = checked.from, to = checked.to, format = checked.format }
  if not checked.cf and selection.is_whole(bounds) then
    errors.raise("argument", "--existing replace deletes keys, so it needs --prefix, --start, --end or --cf; "
      .. "for all the keys of a cluster, give --cf default")
  end
  if not checked.cf and checked.new_prefix == "" then
    errors.raise("argument", "with an empty new prefix, --existing replace would delete keys of any prefix; "
      .. "if you mean that, name the family with --cf")
  end
  if scan.has_steps(checked) then
    errors.raise("argument", "--existing replace cannot go with filter, map or rekey, since it would delete the keys "
      .. "that they leave out")
  end
end

---@param checked table
---@param driver brlua.Driver
local function check_combination(checked, driver)
  local existing = checked.existing or "fail"
  if existing == "replace" then check_replace(checked) end
  if existing ~= "fail" and (checked.salvage or checked.if_missing) then
    errors.raise("argument", "%s is for a new target, so it cannot go with --existing %s",
      checked.salvage and "--salvage" or "--if-missing", existing)
  end
  if checked.salvage and (checked.rekey or checked.if_missing or point.is_wanted(checked)) then
    errors.raise("argument", "--salvage cannot go with --at, --at-ts, --if-missing or rekey")
  end
  if checked.if_missing and not driver.holds_database then
    errors.raise("argument", "--if-missing is for a directory: in a cluster, a restore that was cut short would "
      .. "pass for a whole database")
  end
end

---How many workers a restore gets by default: one a core, and more if they will wait, for the Lua thread or for a cloud
---at the start of each file. With a rekey they wait for no cloud, since the backup has been read by then.
---@param stored brlua.StoredBackup
---@param checked table
---@param owner brlua.Reading
---@return integer
local function default_workers(stored, checked, owner)
  if owner.waits then return reading.transform_workers end
  return (checked.rekey or tostring(stored):find("^local://")) and native.cores or native.cores + CLOUD_WORKERS
end

---Opens the backup, or says why `if_missing` finds nothing to do.
---@param started brlua.Operation
---@param checked table
---@param holds_database fun(backup?: brlua.Result): boolean
---@return brlua.StoredBackup? stored
---@return string? reason
local function open_if_needed(started, checked, holds_database)
  if not checked.if_missing then return choice.open_for(started, checked) end
  choice.check(checked)
  if holds_database() then return nil, "target_exists" end
  local function warn(warning) started.handle:warn(warning) end
  if checked.repo and not checked.id and if_missing.has_no_backup_yet(checked, warn) then return nil, "no_backup" end
  local stored = choice.open_for(started, checked)
  if holds_database(stored.result) then return nil, "target_exists" end
  return stored
end

---@param started brlua.Operation
---@param given any
local function perform(started, given)
  local checked = options.check("br.restore", given, restore.schema(given), { "target" })
  checked.dry_run = checked.dry_run or dry_run.active
  local driver, target = databases.driver(checked.target), databases.locate(checked.target)
  if checked.rewrite_prefix then apply_rewrite_prefix(checked) end
  check_combination(checked, driver)
  started:set_location("target", target)
  started:add_trait(backup.describe_selection(checked) .. (checked.dry_run and " dry run" or ""))
  started:add_trait(checked.new_prefix or "")
  started.handle:set_json("dry_run", tostring(checked.dry_run or false))
  local function holds_database(result) return driver.holds_database(target, result) end
  local stored, not_needed = open_if_needed(started, checked, holds_database)
  if not stored then return started.handle:set_text("not_needed", assert(not_needed)) end
  local source_wal_dir = stored.result and stored.result.wal_dir
  if source_wal_dir and not checked.wal_dir and driver.holds_database and not holds_database() then
    started.handle:warn(("the source kept its write-ahead logs in %s, but the target gets them beside its tables. An "
      .. "application that sets wal_dir would miss them, or replay old ones; restore with --wal-dir DIR")
      :format(source_wal_dir))
  end
  if driver.restore and driver.restore(started, stored, checked) then return end
  if driver.check_restore then driver.check_restore(stored, checked) end
  local scans = scan.transformed(selection.scans(stored, checked), checked)
  local whole = #scans == #stored:families() and selection.is_whole(checked) and not scan.has_steps(checked)
  local owner <close> = reading.new(started, checked.concurrency)
  local specs = scan.specs(scans, owner)
  started.handle:set_json("partial", tostring(stored:info().partial or not whole))
  checked.as_it_was = whole and not checked.rewrite_prefix and not checked.compression and not checked.merge
  checked.concurrency = checked.concurrency or default_workers(stored, checked, owner)
  if not (scan.has_steps(checked) or checked.merge or checked.salvage) then
    checked.plan = ("%s %s %s"):format(started:result().brlua_version, checked.compression,
      stored.point and (stored.point.at_ts or stored.point.at))
  end
  checked.parameters = driver.parameters(checked)
  progress.during(started, native.restore, started.handle, stored:handle(), specs, checked.target, checked)
end

---Restores a backup, or a selection of it. After a salvage, the error that it raises has the `result`.
---@param given brlua.RestoreOptions
---@return brlua.Result
function restore.run(given)
  local restoring ---@type brlua.Operation?
  local succeeded, result = pcall(operation.perform, "restore", function(started)
    restoring = started
    perform(started, given)
  end)
  if succeeded then return result end
  local problem, failed = result --[[@as brlua.Error]], restoring and restoring:result()
  if failed and failed.lost_ranges then problem.result = failed end
  error(problem, 0)
end

return restore
