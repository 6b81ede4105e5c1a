local backup = require("brlua.api.backup")
local br_subcommands = require("brlua.cli.br_subcommands")
local common_flags = require("brlua.cli.common_flags")
local databases = require("brlua.databases")
local flags = require("brlua.cli.flags")
local operations = require("brlua.api.operations")
local storage = require("brlua.api.storage")

---@type brlua.Command
return {
  summary = "Back up a database, running or stopped",
  description = "Backs up one consistent point of a database, which may be in use.",
  example = "brlua backup --source /var/lib/shop/db --storage /backups/shop-monday",
  flags = flags.join({
    { names = "--source", value = "URL", required = true, help = "A RocksDB's path, tikv:// or etcd://." },
    { names = "-s --storage", value = "URL", help = "A new directory: " .. storage.kinds .. "." },
    { names = "--repo", value = "URL", help = "A repository, instead of --storage. It is created if need be." },
    { names = "--must-exist", help = "Refuse to create the repository." },
    { names = "--series", value = "NAME", help = "The backup's series; by default a name is derived." },
    { names = "--mode", value = "MODE", help = "scan (default) writes new tables; file copies the source's own." },
    { names = "--count", help = "In file mode, also read the keys to measure the totals." },
    { names = "--allow-damaged", help = "In file mode, store damaged files too; the backup never counts as good." },
    common_flags.include,
    common_flags.ignore,
    { names = "--compression", value = "CODEC", help = "zstd (the default), lz4, snappy or none." },
    { names = "--compression-level", value = "N", help = "zstd's level, from -7 to 19; 1 by default." },
    { names = "--file-size", value = "SIZE", help = "Start a new file at this size; 64MiB by default." },
    common_flags.resume_within,
    common_flags.concurrency,
  }, common_flags.range, common_flags.write_access, databases.flags("source_flags")),
  subcommands = br_subcommands.backup,
  schema = function(given)
    backup.check_combination(given)
    return operations.schemas.backup(given)
  end,
  run = operations.backup,
}
