local databases = require("brlua.databases")
local flags = require("brlua.cli.flags")
local jobs = require("brlua.jobs")

---@type brlua.Command
return {
  summary = "Back up a database, running or stopped",
  description = "Backs up one consistent point of a RocksDB directory, which may be in use.",
  example = "brlua backup --source /var/lib/shop/db --storage /backups/shop-monday",
  flags = flags.join({
    { names = "--source", value = "URL", required = true, help = "The database: a path or rocksdb:///path." },
    { names = "-s --storage", value = "URL", required = true, help = "A directory that holds no backup yet." },
    { names = "--mode", value = "MODE", help = "scan: read the keys and write new tables." },
    { names = "--compression", value = "CODEC", help = "zstd (the default), lz4, snappy or none." },
    { names = "--compression-level", value = "N", help = "Of zstd, from -7 to 19; 1 by default." },
    { names = "--file-size", value = "SIZE", help = "Start a new file at this size; 96MiB by default." },
    { names = "--series", value = "NAME", help = "The series to record, instead of a derived name." },
    flags.concurrency,
  }, flags.range, databases.flags("source_flags")),
  forms = databases.forms("backup"),
  schema = jobs.schemas.backup,
  run = jobs.backup,
}
