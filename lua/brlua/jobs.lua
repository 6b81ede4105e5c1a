-- Whole operations in one call. Each returns its result or raises.
local backup = require("brlua.backup")
local databases = require("brlua.databases")
local errors = require("brlua.errors")
local native = require("brlua.native")
local operation = require("brlua.operation")
local options = require("brlua.options")
local progress = require("brlua.progress")
local scan = require("brlua.scan")
local selection = require("brlua.selection")
local source = require("brlua.source")

---@class brlua.BackupOptions: brlua.BeginOptions, brlua.SelectionOptions
---@field source brlua.Source|string
---@field filter? brlua.Filter
---@field map? brlua.Map applied after `filter`
---@field custom? table<string, any>
---@field guard? fun(result: brlua.Result) refuses the commit by raising

---@class brlua.VerifyOptions
---@field storage string|brlua.StoredBackup
---@field concurrency? integer

---@class brlua.RestoreOptions: brlua.VerifyOptions, brlua.SelectionOptions
---@field target string "rocksdb:///path", or a path
---@field existing? "fail"|"keep"|"overwrite" what to do when the target has keys in the range; "fail" by default
---@field dry_run? boolean read and check everything, and change nothing
---@field wal_dir? string of an existing target
---@field compression? "zstd"|"lz4"|"snappy"|"none" of the new tables

local jobs = {}

jobs.schemas = {}

---@param given any
---@return brlua.Schema
function jobs.schemas.backup(given)
  return options.join(backup.schema(given), selection.schema, {
    filter = options.callback,
    map = options.callback,
    custom = options.table,
    guard = options.callback,
  }, databases.driver_in(given, "source").selection_schema or {})
end

jobs.schemas.verify = { storage = source.rule(true), concurrency = backup.concurrency }

---@param given any
---@return brlua.Schema
function jobs.schemas.restore(given)
  return options.join(jobs.schemas.verify, selection.schema, databases.driver_in(given, "target").target_schema or {}, {
    target = options.text,
    existing = options.choice("fail", "keep", "overwrite"),
    dry_run = options.boolean,
  })
end

---@param checked table
local function describe_selection(checked)
  local from, to = selection.bounds(checked)
  local described = selection.describe(checked.cf or {}, from, to, (checked.filter or checked.map) ~= nil)
  return checked.tables and described .. " " .. table.concat(checked.tables, " ") or described
end

---@param guard function
---@param result brlua.Result
local function consult(guard, result)
  local returned, verdict, reason = pcall(guard, result)
  if not returned then error(errors.from(verdict, "refused")) end
  -- Someone who returns false means no, and must not get a commit.
  if verdict == false or (verdict == nil and reason ~= nil) then
    error(errors.from(reason or "the guard refused the backup", "refused"))
  end
end

---Backs up every family of a source, or a selection.
---@param given brlua.BackupOptions
---@return brlua.Result
function jobs.backup(given)
  local started = operation.start("backup")
  return started:attempt(function()
    local checked = options.check("br.backup", given, jobs.schemas.backup(given), { "source", "storage" })
    local pending = backup.open(started, checked, describe_selection(checked))
    pending:set_result(checked.custom or {})
    local scans = (assert(pending.source).driver.scans or selection.scans)(pending.source, checked)
    for index = 1, #scans do
      if checked.filter then scans[index] = scans[index]:filter(checked.filter) end
      if checked.map then scans[index] = scans[index]:map(checked.map) end
    end
    pending:write_sst(scans)
    if checked.guard then consult(checked.guard, pending:result()) end
    return pending:flush_meta()
  end)
end

---@param started brlua.Operation
---@param checked table
---@return brlua.StoredBackup
local function load_backup(started, checked)
  local stored = checked.storage
  started:locate("storage", type(stored) == "string" and native.storage_url(stored) or tostring(stored))
  if type(stored) == "string" then stored = started:own(source.load(stored)) end
  for member, recorded in pairs({ backup_id = "id", series = "series" }) do
    local value = stored.result and stored.result[recorded]
    if type(value) == "string" then started.handle:set_text(member, value) end
  end
  checked.concurrency = checked.concurrency or native.cores
  return stored
end

---Restores a backup, or a selection of it, into a new or a stopped database. It never deletes a key.
---@param given brlua.RestoreOptions
---@return brlua.Result
function jobs.restore(given)
  return operation.perform("restore", function(started)
    local checked = options.check("br.restore", given, jobs.schemas.restore(given), { "storage", "target" })
    local selected = describe_selection(checked)
    started:locate("target", native.database_url(checked.target))
    started:distinguish(selected .. (checked.dry_run and " dry run" or ""))
    started.handle:set_json("dry_run", tostring(checked.dry_run or false))
    local stored, specs = load_backup(started, checked), {}
    for index, chosen in ipairs(selection.scans(stored, checked)) do specs[index] = scan.spec(chosen) end
    local from, to = selection.bounds(checked)
    local partial = stored:info().partial or #specs < #stored:families() or from .. to ~= ""
    started.handle:set_json("partial", tostring(partial))
    checked.parameters = databases.driver(checked.target).parameters(checked)
    progress.during(started, native.restore, started.handle, stored:handle(), specs, checked.target, checked)
  end)
end

---Reads every key of a backup, and checks every hash and total.
---@param given brlua.VerifyOptions
---@return brlua.Result
function jobs.verify(given)
  return operation.perform("verify", function(started)
    local checked = options.check("br.verify", given, jobs.schemas.verify, { "storage" })
    progress.during(started, native.verify, started.handle, load_backup(started, checked):handle(), checked)
  end)
end

return jobs
