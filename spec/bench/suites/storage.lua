local bench = require("spec.bench.harness")
local proxy = require("spec.support.storage.proxy")
local scans = require("spec.bench.scans")
local services = require("spec.support.storage.services")
local shell = require("spec.support.shell")

local MEMORY, DELAY, MIB = 384, 0.05, 1 << 20

local function empty(minio)
  minio.mc({ "rb", "--force", "it/backups" })
  minio.mc({ "mb", "it/backups" })
end

local function backup_to(minio, source, via)
  return bench.measure(function()
    empty(minio)
    return bench.brlua("backup", "--source", bench.warm(source), "--storage", minio:url("backup", { via = via }))
  end)
end

local function restore_from(url)
  return bench.measure(function(output) return bench.brlua("restore", "--storage", url, "--target", output) end)
end

local function rclone_upload(minio, folder)
  return bench.measure(function()
    empty(minio)
    return { "rclone", "copy", "--config", "/dev/null", "--s3-provider", "Minio", "--s3-endpoint", minio.endpoint,
      "--s3-access-key-id", minio.parameters["access-key"],
      "--s3-secret-access-key", minio.parameters["secret-access-key"], bench.warm(folder), ":s3:backups/backup" }
  end, { env = { AWS_CA_BUNDLE = false } })
end

local function latency(minio, source)
  local slow <close> = proxy.start(minio)
  local backups, restores = {}, {}
  for _, delay in ipairs({ 0, DELAY }) do
    slow:plan({ delay = delay })
    backups[delay] = backup_to(minio, source, slow)
    restores[delay] = restore_from(minio:url("backup", { via = slow }))
  end
  local against = "The same proxy, no delay"
  scans.report_same_work({
    work = "Backup, 50 ms a request", ours = backups[DELAY], against = against, peer = backups[0],
    as_long = 1.3, memory = MEMORY,
  })
  scans.report_same_work({
    work = "Restore, 50 ms a request", ours = restores[DELAY], against = against, peer = restores[0],
    as_long = 1.3, memory = MEMORY,
  })
end

---The limit is set to make each operation last three times as long as the slowest would without.
local function rate_limits(source, backup, restore)
  local rate = backup.result.stored_bytes / MIB / (3 * math.max(backup.seconds, restore.seconds))
  for _, words in ipairs({
    { "backup", "--source", source, "--storage" },
    { "restore", "--storage", backup.output, "--target" },
    { "verify", "--storage", backup.output },
  }) do
    local limited = bench.measure(function(output)
      local argv = bench.brlua(table.unpack(words))
      if words[1] ~= "verify" then table.insert(argv, output) end
      table.insert(argv, "--ratelimit=" .. rate)
      return argv
    end, { runs = 1 })
    local share = backup.result.stored_bytes / MIB / limited.seconds / rate
    bench.report({
      work = ("%s --ratelimit %.0f"):format(words[1], rate), ours = limited,
      note = ("%.0f%% of the limit%s"):format(100 * share, math.abs(share - 1) > 0.1 and ": MISSED" or ""),
    })
    shell.remove(limited.output)
  end
end

return {
  title = "Object storage",
  run = function()
    bench.make("build/minio/bin/minio")
    local source = bench.database(scans.PAIRS, 100)
    local minio <close> = services.minio()
    local backup = scans.backup(source)
    local upload = rclone_upload(minio, backup.output)
    scans.report_same_work({
      work = "Backup to MinIO", ours = backup_to(minio, source), against = "Local backup, then rclone",
      peer = { seconds = backup.seconds + upload.seconds, cpu = backup.cpu + upload.cpu, result = backup.result },
      as_long = 1.2, memory = MEMORY,
    })
    local restore = restore_from(bench.warm(backup.output))
    scans.report_same_work({
      work = "Restore from MinIO", ours = restore_from(minio:url("backup")), against = "Local restore",
      peer = restore, memory = MEMORY,
    })
    latency(minio, source)
    rate_limits(source, backup, restore)
  end,
}
