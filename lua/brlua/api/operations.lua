-- Whole operations in one call. Each returns its result or raises.
local access = require("brlua.api.access")
local backup = require("brlua.api.backup")
local checks = require("brlua.repo.checks")
local choice = require("brlua.api.backup_choice")
local databases = require("brlua.databases")
local errors = require("brlua.util.errors")
local guard = require("brlua.api.guard")
local log = require("brlua.run.log")
local native = require("brlua.native")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local progress = require("brlua.run.progress")
local recheck = require("brlua.repo.recheck")
local repository = require("brlua.repo")
local restore = require("brlua.api.restore")
local resume = require("brlua.api.resume")
local scan = require("brlua.api.scan")
local selection = require("brlua.api.selection")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")
local verify_changes = require("brlua.repo.verify_changes")
local windows = require("brlua.repo.windows")

---@class brlua.BackupOptions: brlua.BeginOptions, brlua.SelectionOptions, brlua.StepOptions
---@field source brlua.Source|brlua.Text
---@field custom? table<string, any>
---@field attach? table<string, string> small files to keep with the backup: their bytes, by name
---@field resume_within? number|string how soon an interrupted backup of a cluster is continued; "1h" by default
---@field guard? fun(result: brlua.Result) refuses the commit by raising

---@class brlua.VerifyOptions: brlua.ChoiceOptions
---@field all? boolean every backup of `repo`, or of its `series`; each shared file is read once
---@field recheck_after? number|string skip the shared files of `repo` that were read back within this time
---@field concurrency? integer

---@class brlua.CopyOptions: brlua.ChoiceOptions
---@field to brlua.Text a directory that holds no backup yet
---@field concurrency? integer

local operations = { restore = restore.run }

operations.schemas = { restore = restore.schema }

---@param given any
---@return brlua.Schema
function operations.schemas.backup(given)
  return options.join(backup.schema(given), selection.schema, scan.steps_schema, {
    custom = options.table,
    attach = options.table,
    guard = options.callback,
    resume_within = resume.within,
  }, databases.driver_in(given, "source").selection_schema or {})
end

operations.schemas.verify = options.join(choice.schema,
  { all = options.boolean, concurrency = backup.concurrency, recheck_after = recheck.duration })
operations.schemas.copy = options.join(choice.schema, { to = options.text, concurrency = backup.concurrency })

---@param check function
---@param pending brlua.Backup
local function run_guard(check, pending)
  local passed, said = pcall(guard.all(check), pending:result())
  if not passed then error(errors.from(said, "refused")) end
  if said then pending:warn(("the guard said: %s (to refuse the backup, return false and the reason)"):format(said)) end
end

---Backs up every family of a source, or a selection.
---@param given brlua.BackupOptions
---@return brlua.Result
function operations.backup(given)
  return operations.backup_with(given)
end

---Internal.
---@param given brlua.BackupOptions
---@param before_commit? fun(started: brlua.Operation) may add to the result, or refuse it by raising
---@return brlua.Result
function operations.backup_with(given, before_commit)
  local started = operation.start("backup")
  return started:attempt(function()
    local checked = options.check("br.backup", given, operations.schemas.backup(given), { "source" })
    if checked.allow_damaged and checked.mode ~= "file" then
      errors.raise("argument", "--allow-damaged needs --mode file, since a scan cannot read damaged files")
    end
    if checked.include and checked.mode ~= "file" then errors.raise("argument", "--include needs --mode file") end
    checked.files_only = checked.mode == "file" and not checked.count
    local pending = backup.open(started, checked, backup.describe_selection(checked))
    pending:set_result(checked.custom or {})
    if checked.mode == "file" then
      pending:copy_files()
    else
      local opened = assert(pending.source)
      local scans = (opened.driver.scans or selection.scans)(opened, checked)
      pending:write_sst(scan.transformed(scans, checked), { describe = false })
    end
    for _, name in ipairs(text.sorted_keys(checked.attach or {})) do pending:attach(name, checked.attach[name]) end
    if checked.guard then run_guard(checked.guard, pending) end
    if before_commit then before_commit(started) end
    return pending:flush_meta()
  end)
end

---@param started brlua.Operation
---@param given any
---@param series_handle? brlua.native.Repository remembers the shared files that have been read
local function verify(started, given, series_handle)
  local checked = options.check("br.verify", given, operations.schemas.verify)
  if checked.all then errors.raise("argument", "--all is for a repository, and cannot go with --storage or --id") end
  checked.concurrency = checked.concurrency or native.cores
  if checked.recheck_after and not checked.repo then errors.raise("argument", "--recheck-after is for --repo") end
  local stored = choice.open_for(started, checked)
  local handle <close> = checked.recheck_after and repository.named_in(checked):connect() or nil
  local plan = handle and checks.plan(handle, stored, checked.recheck_after)
  local skipped = plan and plan.skipped
  local how = { concurrency = checked.concurrency, reads_once = skipped ~= nil, skipped = skipped }
  progress.during(started, native.verify, started.handle, stored:handle(), how, series_handle)
  if not (handle and plan) then return end
  local result = started:result()
  -- The engine reads all of a backup that is marked as damaged, whatever the plan.
  local read_all = result.read_bytes == result.stored_bytes
  started.handle:set_text("oldest_check_at", read_all and result.started_at or time.format(plan.oldest_at))
  checks.record(handle, plan, function(warning) started.handle:warn(warning) end)
end

---@param given any
local function verify_one(given)
  return operation.perform("verify", function(started) verify(started, given) end)
end

---@param handle brlua.native.Repository
---@param id string
local function is_listed(handle, id)
  for _, entry in ipairs(handle:backups()) do
    if entry.id == id then return true end
  end
  return false
end

---A verify takes no lock, so a prune may remove the backup at any moment.
---@param given table
---@param handle brlua.native.Repository
---@return brlua.Result? result nil if it did
local function verify_unless_pruned(given, handle)
  local started = operation.start("verify")
  local was_pruned = started:attempt(function()
    local verified, problem = pcall(verify, started, given, handle)
    if not verified and (errors.from(problem).kind ~= "not_found" or is_listed(handle, given.id)) then
      error(problem, 0)
    end
    return not verified
  end)
  if not was_pruned then
    started:finish()
    return started:result()
  end
  started:withdraw()
  log.warn("backup %s was pruned meanwhile, so it was not verified", given.id)
end

---Verifies every backup. A failure does not stop the rest; the first failure is raised at the end.
---@param given table
---@return brlua.Result[]
local function verify_all(given)
  local checked = options.check("br.verify", given, operations.schemas.verify)
  local repo = repository.named_in(checked)
  local handle <close> = repo:connect()
  local listed = repo:survey(handle, { series = checked.series, before = checked.before })
  if #listed == 0 then errors.raise("not_found", "%s has no backup to verify", repo.url) end
  local each =
    { repo = repo, concurrency = checked.concurrency, merge = checked.merge, recheck_after = checked.recheck_after }
  local results, failure = {}, nil
  for _, entry in ipairs(listed) do
    local verified, result = pcall(verify_unless_pruned, options.join(each, { id = entry.id }), handle)
    if native.cancellation() then error(native.cancellation()) end
    if verified then results[#results + 1] = result else failure = failure or result end
  end
  local followed = checked.before and {} or windows.followed_series(listed)
  for _, series in ipairs(text.sorted_keys(followed)) do
    local verified, result = pcall(verify_changes.run, repo, series, followed[series])
    if native.cancellation() then error(native.cancellation()) end
    if verified then table.insert(results, result) else failure = failure or result end
  end
  if failure then error(failure, 0) end
  if #results == 0 then errors.raise("not_found", "each backup of %s was pruned meanwhile; verify again", repo.url) end
  return results
end

---Reads every key of a backup, and checks every hash and total.
---@param given brlua.VerifyOptions
---@return brlua.Result result with `all`, a list of them
function operations.verify(given)
  local all = type(given) == "table" and given.all and given.repo and not (given.storage or given.id)
  return (all and verify_all or verify_one)(given)
end

---Copies a backup to another storage, checking it on the way. The copy stands alone, under the same key.
---@param given brlua.CopyOptions
---@return brlua.Result
function operations.copy(given)
  return operation.perform("copy", function(started)
    local checked = options.check("br.copy", given, operations.schemas.copy, { "to" })
    started:set_location("destination", native.storage_url(checked.to))
    checked.concurrency = checked.concurrency or backup.file_workers
    local stored = choice.open_for(started, checked)
    progress.during(started, native.copy, started.handle, stored:handle(), checked, access.of(checked.to, checked))
  end)
end

return operations
