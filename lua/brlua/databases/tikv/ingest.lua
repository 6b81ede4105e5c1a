-- Restores transactional keys into a cluster, whose stores build tables from them and ingest those.
local errors = require("brlua.util.errors")
local native = require("brlua.native")
local options = require("brlua.util.options")
local progress = require("brlua.run.progress")
local reading = require("brlua.api.reading")
local scan = require("brlua.api.scan")
local selection = require("brlua.api.selection")
local source = require("brlua.api.source")

---The keys that start with one prefix, and the prefix that they get instead.
---@class brlua.Move
---@field old_prefix string
---@field new_prefix string
---@field sources? brlua.native.Source[] the backups that hold them, oldest first; by default all

local ingest = {}

---Each worker holds up to 32 MiB and keeps one thread of every store busy, and a store has eight for this.
ingest.workers = 8

---Opens the incrementals that the options name, and passes on the warnings of all the backups.
---@param started brlua.Operation
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
---@return brlua.StoredBackup[] oldest first
function ingest.open_backups(started, stored, checked)
  local backups = { stored }
  for index, later in ipairs(checked.incremental or {}) do
    backups[index + 1] = type(later) == "string" and started:own(source.load_checked(later, checked)) or later
  end
  for _, backup in ipairs(backups) do
    for _, warning in ipairs(backup:info().warnings) do
      if not warning:find(" is incremental: ", 1, true) then started.handle:warn(warning) end
    end
  end
  return backups
end

---@param backups brlua.StoredBackup[]
---@param moves brlua.Move[]
---@return brlua.native.Source
local function merge(backups, moves)
  local all, parts = {}, {}
  for index, backup in ipairs(backups) do all[index] = backup:handle() end
  for index, move in ipairs(moves) do parts[index] = options.join({ sources = all }, move) end
  return native.merge_backups(all[#all], parts)
end

---@param started brlua.Operation
---@param merged brlua.native.Source
---@param specs brlua.ScanSpec[]
---@param checked table
local function load(started, merged, specs, checked)
  local how = options.join({ concurrency = ingest.workers }, checked)
  how.parameters = require("brlua.databases").driver(checked.target).parameters(how)
  how.parameters.ingest = "1"
  progress.during(started, native.restore, started.handle, merged, specs, checked.target, how)
end

---Ingests the keys under many prefixes, each into a new prefix that must hold no keys yet. With no moves, it only
---checks that the cluster could take some.
---@param started brlua.Operation
---@param backups brlua.StoredBackup[] a backup and its incrementals, oldest first
---@param moves brlua.Move[]
---@param checked table options of br.restore
---@return brlua.Result so far, with the totals
function ingest.run(started, backups, moves, checked)
  local merged <close> = merge(backups, moves)
  local specs = {}
  for index, move in ipairs(moves) do
    local from, to = selection.bounds({ prefix = move.new_prefix })
    specs[index] = { source = merged, cf = "default", into = "default", from = from, to = to, stages = {} }
  end
  load(started, merged, specs, options.join(checked, { may_be_empty = true, dry_run = checked.dry_run or #moves == 0 }))
  return started:result()
end

---@param earlier brlua.StoredBackup
---@param later brlua.StoredBackup
local function check_link(earlier, later)
  local before, after = earlier.meta, later.meta
  if later:info().kind ~= "txn" or not later:info().incremental then
    errors.raise("argument", "%s is not an incremental backup of transactional keys", later)
  end
  if after.cluster_id ~= before.cluster_id then
    errors.raise("argument", "%s and %s are backups of different clusters", earlier, later)
  end
  if tonumber(after.end_version) <= tonumber(before.end_version) then
    errors.raise("argument", "%s is not newer than %s; name the backups oldest first", later, earlier)
  end
  if tonumber(after.start_version) > tonumber(before.end_version) then
    errors.raise("argument", "the chain has a gap: %s ends at %s, and %s starts at %s; name the backups between them",
      earlier, before.end_version, later, after.start_version)
  end
end

---@param started brlua.Operation
---@param stored brlua.StoredBackup
---@param checked table
---@return brlua.StoredBackup[]
local function open_chain(started, stored, checked)
  if stored:info().incremental then
    errors.raise("unsupported", "%s is incremental, so it has meaning only on top of its base; restore the base, "
      .. "and name this one with --incremental", stored)
  end
  local chain = ingest.open_backups(started, stored, checked)
  for index = 2, #chain do check_link(chain[index - 1], chain[index]) end
  return chain
end

---Restores a backup of transactional keys, with the incrementals, the range and the functions that the options name.
---@param started brlua.Operation
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
function ingest.restore_txn(started, stored, checked)
  if checked.salvage then errors.raise("argument", "--salvage cannot go into a cluster; salvage into a directory") end
  selection.scans(stored, checked) -- Raises for a family that the backup lacks.
  local merged <close> = merge(open_chain(started, stored, checked), { { old_prefix = "", new_prefix = "" } })
  ---@type any A scan asks its source for nothing but the handle.
  local readable = { handle = function() return merged end }
  local scans = scan.transformed({ scan.new(readable, "default", selection.ranges(checked)) }, checked)
  local whole = selection.is_whole(checked) and not scan.has_steps(checked)
  started.handle:set_json("partial", tostring(stored:info().partial or not whole))
  local owner <close> = reading.new(started, checked.concurrency)
  load(started, merged, scan.specs(scans, owner), checked)
end

return ingest
