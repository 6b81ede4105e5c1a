-- Prove that a backup restores, and time it.
local br = require("brlua")

local own, given = br.arguments({
  description = "Restores a backup into a scratch RocksDB, reads that back, and compares its checksum and totals "
    .. "with the backup's. The scratch directory is removed, however the drill ends.",
  example = "brlua drill --storage /backups/shop-monday --scratch /var/tmp --max-time 30m",
  commands = { "verify" },
  without = { "--all" },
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

local restore = given.verify
restore.target = br.tempdir({ parent = own.scratch }) .. "/db"
local restored = br.restore(restore)
local seconds = restored.duration_seconds
outcome.storage, outcome.backup_id, outcome.restore_seconds = restored.storage, restored.backup_id, seconds

-- A restore of copied files counts no keys, so then the backup is read to count them.
local expected = restored
if not restored.crc64xor then
  restore.target = nil
  if restore.repo then restore.id, restore.series, restore.before = restored.backup_id, nil, nil end
  expected = br.verify(restore)
end

local function compare(found)
  for _, total in ipairs({ "total_kvs", "total_bytes", "crc64xor" }) do
    if found[total] ~= expected[total] then
      error(("the restored database has %s %s, but the backup has %s"):format(total, found[total], expected[total]), 0)
    end
  end
  if own.max_time and seconds > own.max_time then
    error(("the restore took %g s, which is over the %g s of --max-time"):format(seconds, own.max_time), 0)
  end
end

-- A backup to nowhere reads every key of the restored database, and gives its checksum.
br.backup({ source = restored.target, storage = "noop://", compression = "none", guard = compare, custom = outcome })
br.log("the drill passed: the restore took %g s, and its checksum is the backup's, %s", seconds, expected.crc64xor)
