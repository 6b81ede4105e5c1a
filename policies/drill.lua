-- Prove that a backup restores, and time it.
local br = require("brlua")

local own, given = br.arguments({
  description = "Restores a backup into a scratch RocksDB, reads that back, and compares its checksum and totals "
    .. "with the backup's. The scratch directory is removed, however the drill ends.",
  example = "brlua drill --storage /backups/shop-monday --scratch /var/tmp --max-time 30m",
  commands = { "verify" },
  without = { "--all", "--recheck-after" },
  { "--at TIME", "Restore the state at a time, a duration ago, or \"latest\"; see brlua follow." },
  { "--at-ts POSITION", "Restore the state at a position, such as a sequence number." },
  { "--scratch DIR", "Where there is room for the restored database; by default $TMPDIR or /tmp." },
  { "--max-time TIME", "Fail if the restore takes longer than this.", type = "duration" },
  { "--record FILE", "Append the outcome to this file, as a line of JSON." },
})

local outcome = {}

if own.record then
  br.on("finish", function(run)
    outcome.started_at, outcome.passed, outcome.error = run.started_at, run.status == "success", run.error
    local file = assert(io.open(own.record, "a"))
    assert(file:write(br.json.encode(outcome), "\n"))
    assert(file:close())
  end)
end

local restore, access = { target = br.tempdir({ parent = own.scratch }) .. "/db" }, {}
local NOT_ACCESS_OPTIONS = { storage = true, repo = true, id = true, series = true, before = true, concurrency = true }
for name, value in pairs(given.verify) do
  restore[name] = value
  if not NOT_ACCESS_OPTIONS[name] then access[name] = value end
end

---No application will look for the logs elsewhere, so the drill asks for them beside the tables, and is not warned.
local function own_wal_dir()
  local choice = {}
  for name, value in pairs(given.verify) do choice[name] = name ~= "concurrency" and value or nil end
  local stored <close> = br.load(choice)
  local recorded = stored.result or {}
  return recorded.wal_dir and restore.target .. "/" .. (recorded.database_folder or "")
end

local opened, wal_dir = pcall(own_wal_dir) -- If the backup does not open, the restore says so.
restore.at, restore.at_ts, restore.wal_dir = own.at, own.at_ts, opened and wal_dir or nil

local restored = br.restore(restore)
if br.is_dry_run() then return br.log("would read the restored database back, and compare it") end
outcome.at, outcome.at_ts = restored.at, restored.at_ts
local seconds = restored.duration_seconds
outcome.storage, outcome.backup_id, outcome.restore_seconds = restored.storage, restored.backup_id, seconds

local function check_time()
  if own.max_time and seconds > own.max_time then
    error(("the restore took %g s, which is over the %g s of --max-time"):format(seconds, own.max_time), 0)
  end
end

if restored.engine == "etcd" then
  check_time()
  br.log("the drill passed: the snapshot took %g s to restore and matches its hash; its keys were not read", seconds)
  return
end

local stored <close> = restore.repo
  and br.repo(restore.repo, access):load(restored.backup_id, { at_ts = restored.at_ts })
  or br.load(restore.storage, access)
local recorded = stored.result or {}

---A backup to noop:// stores nothing, but reads every key of a source, and gives its totals and its checksum.
local function measure(options, guard)
  options.storage, options.guard, options.custom = "noop://", guard, guard and outcome or nil
  options.compression = not options.mode and "none" or nil
  return br.backup(options)
end

---Restored files are read in file mode, which checks every block, and counts the keys where that can be done.
local function restored_database()
  local options = { source = restore.target .. "/" .. (restored.database_folder or ""), comparator = {} }
  for _, family in pairs(recorded.family_options or {}) do
    if family.order then table.insert(options.comparator, family.comparator .. "=" .. family.order) end
  end
  options.comparator = options.comparator[1] and options.comparator or nil
  if recorded.mode == "file" then options.mode, options.count, options.ignore = "file", "auto", "*" end
  return options
end

local function compare(found, expected, members)
  for _, member in ipairs(members) do
    if found[member] ~= expected[member] then
      local message = "the restored database has %s %s, but the backup has %s"
      error(message:format(member, found[member], expected[member]), 0)
    end
  end
  check_time()
end

local TOTALS = { "total_kvs", "total_bytes", "crc64xor" }

---@return string proof what was found to be the same
local function compare_with(expected)
  local proof
  measure(restored_database(), function(found)
    -- A backup that a policy counted with its own merge function has other values for the merged keys.
    local same_values = found.opaque_kvs == expected.opaque_kvs
    compare(found, expected, same_values and TOTALS or { "total_kvs" })
    proof = same_values and "its checksum is the backup's, " .. found.crc64xor or "it has the backup's number of keys"
  end)
  return proof
end

---For a backup with no totals, and for a point after a backup.
local function compare_by_reading()
  local found = measure(restored_database())
  if found.crc64xor and not found.opaque_kvs then
    measure({ source = stored }, function(expected) compare(found, expected, TOTALS) end)
    return "its checksum is the backup's, " .. found.crc64xor
  end
  compare(found, { backup_ts = restored.at_ts or recorded.backup_ts }, { "backup_ts" })
  return "its files are sound and reach the backup's position; its keys could not be compared"
end

local proof
if not stored.result or (recorded.source and not recorded.source:find("^rocksdb:")) then
  -- Keys from a cluster may have expired since the backup, so the restore's own totals are the expected ones.
  proof = compare_with(restored)
else
  proof = not stored.point and recorded.crc64xor and compare_with(recorded) or compare_by_reading()
end

---What brlua cannot decode is no fault of the backup, so only a wrong value fails the drill.
local function decode_rows()
  local listed, tables = pcall(stored.table_names, stored, "*.*")
  if not listed then return br.log("no rows were decoded: %s", tables) end
  local count, whole = 0, 0
  for _, found in ipairs(tables) do
    local decoded, problem = pcall(function()
      for _ in stored:rows(found.db, found.name) do count = count + 1 end
    end)
    if decoded then
      whole = whole + 1
    elseif problem --[[@as brlua.Error]].kind == "unsupported" then
      br.log("a table was not decoded to its end: %s", problem)
    else
      error(problem, 0)
    end
  end
  br.log("decoded %d rows, in %d of %d tables", count, whole, #tables)
end

if stored:info().kind == "tidb" then decode_rows() end
br.log("the drill passed: the restore took %g s, and %s", seconds, proof)
