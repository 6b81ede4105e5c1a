-- Results as text for people.
local json = require("brlua.util.json")
local text = require("brlua.util.text")
local time = require("brlua.tools.time")
local units = require("brlua.util.units")

local summary = {}

---Aligns label and value, leaving out rows with no value.
---@param rows { [1]: string, [2]: any }[]
---@param indent string
local function table_of(rows, indent)
  local width, lines = 0, {}
  for _, row in ipairs(rows) do width = math.max(width, row[2] and #row[1] or 0) end
  for _, row in ipairs(rows) do
    if row[2] then
      local label = row[1] .. (" "):rep(width - #row[1] + 2)
      table.insert(lines, indent .. label .. text.printable(tostring(row[2])) .. "\n")
    end
  end
  return table.concat(lines)
end

---@param totals { total_kvs?: integer, total_bytes?: integer }
---@return string?
local function amount(totals)
  return totals.total_kvs and units.counted(totals.total_kvs, "key") .. ", " .. units.size(totals.total_bytes)
end

---@param result brlua.Result
---@return string?
local function stored(result)
  return result.files and units.counted(result.files, "file") .. ", " .. units.size(result.stored_bytes)
end

---@param result brlua.Result
---@return string?
local function took(result)
  local rate = result.bytes_per_second and not result.plan and (" (%s/s)"):format(units.size(result.bytes_per_second))
    or ""
  return result.duration_seconds and units.duration(result.duration_seconds) .. rate
end

---@param result brlua.Result
---@return string
function summary.title(result)
  local title = result.operation:gsub("^%l", string.upper)
  return result.dry_run and title .. " dry run" or title
end

---@param count? integer
---@param what string
---@return string?
local function keys(count, what)
  return count and units.counted(count, "key") .. " " .. what
end

---@param plan brlua.PlanEntry[]
---@param member "kind"|"action"
---@param value string
---@return integer
local function count_in(plan, member, value)
  local count = 0
  for _, entry in ipairs(plan) do count = count + (entry[member] == value and 1 or 0) end
  return count
end

---A dry run shows each step of a restore of tables, and a real one their sums.
---@param result brlua.Result
---@return table[] rows
local function table_steps(result)
  local rows, done = {}, count_in(result.plan, "action", "done")
  for index, entry in ipairs(result.plan) do
    rows[index] = { entry.action, ("%s %s%s%s"):format(entry.kind, entry.db and entry.db .. "." or "", entry.name,
      entry.reason and ", since " .. entry.reason or "") }
  end
  return result.dry_run and rows or {
    { "ingested", (result.total_kvs or 0) > 0 and amount(result) },
    { "inserted", (result.inserted_rows or 0) > 0 and units.counted(result.inserted_rows, "row") },
    { "accounts", count_in(result.plan, "kind", "accounts") > 0 and "users, roles and grants are back" },
    { "resumed", done > 0 and units.counted(done, "object") .. " that an interrupted run had finished" },
    { "next", count_in(result.plan, "kind", "table") > 0 and "ANALYZE TABLE, since no statistics are restored" },
  }
end

---@param result brlua.Result
local function outcome(result)
  if result.plan then
    return units.counted(count_in(result.plan, "kind", "table"), "table")
  elseif result.operation == "sync" then
    local changes = result.sent_segments > 0 and ", " .. units.counted(result.sent_segments, "segment") or ""
    return ("%s %s%s and %s"):format(result.dry_run and "would send" or "sent",
      units.counted(result.sent_backups, "backup"), changes, units.size(result.sent_bytes))
  elseif result.operation == "repair" then
    return ("%s %s of %s"):format(result.dry_run and "would repair" or "repaired",
      units.count(result.repaired_objects), units.counted(result.checked_objects, "object"))
  end
  if result.operation ~= "prune" then return amount(result) or stored(result) end
  return ("%s %s and %s"):format(result.dry_run and "would remove" or "removed",
    units.counted(result.removed_backups, "backup"), units.size(result.removed_bytes))
end

---@param result brlua.Result
---@return string?
local function sent(result)
  local reused = result.written_bytes and result.stored_bytes - result.written_bytes or 0
  if reused == 0 or result.resumed_bytes then return nil end
  return ("%s; the repository already had %s"):format(units.size(result.written_bytes), units.size(reused))
end

---@param result brlua.Result
---@return string?
local function read_back(result)
  if not (result.oldest_check_at and result.read_bytes) or result.read_bytes == result.stored_bytes then return nil end
  local age = math.max(time.parse(result.started_at) - time.parse(result.oldest_check_at), 0)
  return ("%s; the rest was read within the last %s"):format(units.size(result.read_bytes), units.duration(age))
end

local NOT_NEEDED = {
  target_exists = "%s already holds a database",
  no_backup = "the repository has no backup yet, so %s stays as it is",
}

---@param result brlua.Result
---@return string?
local function replaced(result)
  return result.deleted_kvs and ("%s added, %s changed, %s deleted"):format(units.counted(result.added_kvs, "key"),
    units.counted(result.changed_kvs, "key"), units.counted(result.deleted_kvs, "key"))
end

---A few lines on an operation that succeeded.
---@param result brlua.Result
---@return string
function summary.brief(result)
  local not_needed = NOT_NEEDED[result.not_needed]
  if not_needed then return ("Nothing to restore: %s\n"):format(not_needed:format(text.printable(result.target))) end
  local headline = ("%s succeeded: %s in %s\n"):format(summary.title(result), outcome(result), took(result))
  local size = result.files and result.total_kvs and " (" .. stored(result) .. ")" or ""
  local unstored = result.dry_run and " (not stored)" or ""
  if result.operation == "backup" and result.dry_run then size = unstored end
  local snapshot = result.engine == "etcd" and result.target and result.target:gsub("^%a+://", "") .. "/snapshot.db"
  local rows = {
    { "source", result.source },
    { result.storage and "backup" or "repo", (result.storage or result.repo) .. size },
    { "to", result.operation == "sync" and result.destination },
    { result.dry_run and "would create" or "created", result.new_repository and "the repository, which did not exist" },
    { result.dry_run and "would start" or "started", result.new_series and "the series " .. result.series },
    { "copy", result.operation ~= "sync" and result.destination and result.destination .. unstored },
    { "skipped", (result.skipped_backups or 0) > 0
      and units.counted(result.skipped_backups, "backup") .. " that the destination has pruned; see --all" },
    { "target", result.target and (snapshot or result.target) .. (result.dry_run and " (not changed)" or "") },
    { "next", snapshot and not result.dry_run and "give that file to `etcdctl snapshot restore`" },
    { "database", result.target and result.database_folder and "in its folder " .. result.database_folder },
    { "included", result.included_files and units.counted(result.included_files, "file") .. " of the application's" },
    { "changes", result.verified_segments and "those of the series " .. result.series },
    { "point", result.at_ts and ("%s, position %s"):format(result.at, result.at_ts) },
    { "sent", sent(result) },
    { "counted", result.counted_kvs ~= result.total_kvs and keys(result.counted_kvs, "anew; the rest is unchanged") },
    { "read", read_back(result) },
    { "resumed", result.resumed_bytes and units.size(result.resumed_bytes) .. " that an interrupted run had done" },
    { "reused", result.reused_bytes and units.size(result.reused_bytes) .. " from the old copy" },
    { result.dry_run and "would be" or "replaced", replaced(result) },
    { "kept", keys(result.kept_kvs, "that the target already had") },
    { "kept", result.kept_backups and units.counted(result.kept_backups, "backup") },
    { "history", result.removed_runs and ("%s the records of %s"):format(result.dry_run and "would remove" or "removed",
      units.counted(result.removed_runs, "run")) },
    { "held", result.operation == "prune" and result.held and #result.held .. " of those; brlua list says why" },
    { "freed", result.versioned and "nothing yet: the bucket keeps versions, until a lifecycle rule expires them" },
    { "leased", keys(result.leased_kvs, "of those") },
    { "skipped", keys(result.skipped_leased_kvs, "with a lease; see --leases") },
    { "skipped", keys(result.skipped_expired_kvs, "whose time to live has passed") },
    { "cipher", result.encryption and ("%s, key id %s"):format(result.encryption, result.key_id) },
    { "scope", result.partial and "part of the source" },
    { "id", result.backup_id or result.operation == "backup" and result.id },
  }
  for _, row in ipairs(result.plan and table_steps(result) or {}) do table.insert(rows, row) end
  return headline .. table_of(rows, "  ")
end

---@param range { start_key: string, end_key: string }
local function bounds(range)
  local function bound(hex, open)
    return hex == "" and open or text.quote(text.decode(hex, "hex"))
  end
  return bound(range.start_key, "the start") .. " to " .. bound(range.end_key, "the end")
end

local EFFECTS = {
  missing = "keys may be missing",
  stale = "keys may be missing, or show older or deleted values",
  no_expiry = "keys may lack their TTL or lease",
}
local MOST_LISTED = 20

---What a salvage restored, and what it could not.
---@param result brlua.Result
---@return string
function summary.salvage(result)
  local rows = {
    { "backup", result.storage },
    { "target", result.target .. (result.dry_run and " (not changed)" or "") },
  }
  local function list(label, items, describe)
    for index = 1, math.min(#items, MOST_LISTED) do table.insert(rows, { label, describe(items[index]) }) end
    local rest = #items - MOST_LISTED
    if rest > 0 then table.insert(rows, { label, ("and %d more; --json lists all"):format(rest) }) end
  end
  list("damaged", result.damaged_objects or {}, tostring)
  list("range", result.lost_ranges, function(range)
    return ("%s, from %s: %s"):format(range.cf, bounds(range), EFFECTS[range.effect])
  end)
  local verb = result.dry_run and "Would salvage" or "Salvaged"
  local verdict = result.lost_ranges[1] and "every key outside these ranges is right" or "none is lost"
  return ("%s %s; %s\n"):format(verb, units.counted(result.salvaged_kvs, "key"), verdict) .. table_of(rows, "  ")
end

---@param family brlua.FamilyResult
local function describe_family(family)
  local ranges, extent = family.ranges, ""
  if #ranges > 1 then
    extent = ", in " .. units.counted(#ranges, "range")
  elseif ranges[1] and ranges[1].start_key .. ranges[1].end_key ~= "" then
    extent = ", from " .. bounds(ranges[1])
  end
  return family.name .. (family.total_kvs and ": " .. amount(family) or "") .. extent
end

---Describes a stored result in full, for `brlua show`.
---@param result brlua.Result
---@return string
function summary.full(result)
  local rows = {
    { "Status", result.status },
    { "Id", result.id },
    { "Job", result.job and ("%s, on %s"):format(result.job, result.host) },
    { "Series", result.series },
    { "Source", result.source },
    { "Storage", result.storage },
    { "Mode", result.mode },
    { "Engine", result.engine },
    { "Encryption", result.encryption and ("%s, key id %s"):format(result.encryption, result.key_id) },
    { "Point in time", result.consistent and result.backup_ts or "none: not a consistent snapshot" },
    { "Scope", result.partial and "part of the source" or "all of the source" },
    { "Started", result.started_at },
    { "Resumed", result.resumed_at },
    { "Took", took(result) },
    { "Data", amount(result) },
    { "Leases", keys(result.leased_kvs, "of those") },
    { "Checksum", result.crc64xor },
    { "Stored", stored(result) },
    { "Written by", "brlua " .. result.brlua_version },
  }
  for _, family in ipairs(result.families or {}) do table.insert(rows, { "Family", describe_family(family) }) end
  local system_rows = {} -- TiDB has dozens of its own tables, which would bury the user's.
  for _, listed in ipairs(result.tables or {}) do
    local row = { "Table", ("%s.%s: %s"):format(listed.db, listed.name, amount(listed)) }
    table.insert((listed.db == "mysql" or listed.db == "sys") and system_rows or rows, row)
  end
  table.move(system_rows, 1, #system_rows, #rows + 1, rows)
  for _, side in ipairs(result.side_objects or {}) do
    local described = side.kind == "attachment" and ("%s, %s"):format(side.name, units.size(side.size))
    table.insert(rows, { "Attachment", described })
  end
  for _, warning in ipairs(result.warnings or {}) do table.insert(rows, { "Warning", warning }) end
  for _, name in ipairs(text.sorted_keys(result.custom or {})) do
    table.insert(rows, { "Custom", name .. " = " .. json.encode(result.custom[name]) })
  end
  return table_of(rows, "")
end

---Describes a backup that has no result of brlua's, such as one of BR's, from its backupmeta.
---@param meta table
---@param totals table what the backup's `info` gives, with `storage`
---@return string
function summary.foreign(meta, totals)
  local rows = {
    { "Status", "unknown: no result was recorded, so the run that wrote it may have failed; run brlua verify" },
    { "Storage", totals.storage },
    { "Kind", ("%s%s, API %s"):format(totals.incremental and "incremental " or "", totals.kind, totals.api_version) },
    { "Point in time", totals.backup_ts },
    { "Tables", totals.table_count },
    { "Data", amount(totals) },
    { "Checksum", totals.crc64xor },
    { "Stored", stored(totals) },
    { "Written by", meta.br_version ~= "" and meta.br_version:match("^[^\n]*\n?[^\n]*"):gsub("\n", ", ") },
    { "Cluster", meta.cluster_id ~= "0" and meta.cluster_id },
    { "Note", meta.backup_result ~= "" and meta.backup_result },
  }
  for _, range in ipairs(meta.raw_ranges) do
    table.insert(rows, { "Family", range.cf .. ": from " .. bounds(range) })
  end
  return table_of(rows, "")
end

return summary
