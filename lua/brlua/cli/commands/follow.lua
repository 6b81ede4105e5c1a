local common_flags = require("brlua.cli.common_flags")
local databases = require("brlua.databases")
local flags = require("brlua.cli.flags")
local follow = require("brlua.api.follow")

---@type brlua.Command
return {
  summary = "Ship every write, to restore to any second",
  description = "Backs up a running RocksDB or etcd, and then stores each of its writes until it is stopped, so that "
    .. "restore --at can return to any second. It takes a new backup now and then, and after any change that it "
    .. "cannot replay. With a --keep flag it verifies the new backup and prunes its series.",
  example = "brlua follow --source /var/lib/shop/db --repo /backups/shop --keep-within 7d",
  flags = flags.join({
    { names = "--source", value = "URL", required = true, help = "A RocksDB's path, or etcd://." },
    { names = "--repo", value = "URL", required = true, help = "The repository. It is created if need be." },
    { names = "--must-exist", help = "Refuse to create the repository." },
    { names = "--series", value = "NAME", help = "The series; by default a name is derived." },
    { names = "--interval", value = "TIME", help = "Send each write within this time; 1s by default." },
    { names = "--backup-every", value = "TIME", help = "Take a new backup this often; 6h by default." },
    { names = "--max-replay", value = "SIZE", help = "Take one sooner after this much change; 1GiB by default." },
    {
      names = "--max-held",
      value = "SIZE",
      help = "While the storage is down, keep at most this much of deleted logs open; 1GiB by default.",
    },
    { names = "--max-lag", value = "TIME", help = "Alert when the stored changes are further behind; 2m by default." },
    { names = "--sync-to", value = "URL", help = "Also keep the series in this second repository; see brlua sync." },
    { names = "--sync-every", value = "TIME", help = "Send it the new changes this often; 1m by default." },
  }, common_flags.retention, {
    { names = "--hold-for", value = "TIME", help = "Keep the backup before a doubtful change this long (30d)." },
    { names = "--max-shrink", value = "PERCENT", help = "Refuse a backup that has lost more keys; 30 by default." },
    { names = "--max-growth", value = "PERCENT", help = "Refuse a backup that has gained more keys than this." },
    { names = "--accept-change", help = "Back up now, and accept a large change or the end of encryption." },
    { names = "--no-count", help = "Do not read the keys: guard the tables' entry counts instead." },
    common_flags.include,
    common_flags.ignore,
    common_flags.concurrency,
  }, common_flags.write_access, databases.follow_flags()),
  schema = follow.schema,
  run = follow.run,
}
