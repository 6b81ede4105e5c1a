local databases = require("brlua.databases")
local flags = require("brlua.cli.flags")
local jobs = require("brlua.jobs")

---@type brlua.Command
return {
  summary = "Restore a backup into a new or stopped database",
  description = "Checks a backup and restores it. A new database appears whole or not at all. No key is deleted.",
  example = "brlua restore --storage /backups/shop-monday --target /var/lib/shop/db-new",
  flags = flags.join(flags.stored, {
    { names = "--target", value = "URL", required = true, help = "A new or empty directory, or a stopped database." },
    {
      names = "--existing",
      value = "ACTION",
      help = "If the target has keys in the range: fail (the default), keep them or overwrite them.",
    },
    { names = "--dry-run", help = "Read and check everything, but change nothing." },
    flags.concurrency,
  }, flags.range, databases.flags("target_flags")),
  forms = databases.forms("restore"),
  schema = jobs.schemas.restore,
  run = jobs.restore,
}
