local common_flags = require("brlua.cli.common_flags")
local operations = require("brlua.api.operations")

---@type brlua.Command
return {
  summary = "Check every key, hash and total of a backup",
  description = "Reads every key of a backup and checks every hash and total. Exits with 4 if it is damaged.",
  example = "brlua verify --storage /backups/shop-monday",
  flags = common_flags.for_backup({
    { names = "--all", help = "Verify every backup of the repository, reading each shared file once." },
    {
      names = "--recheck-after", value = "TIME",
      help = "Skip shared files that were read back within this time, such as 7d, and the count of a file-mode backup.",
    },
    common_flags.concurrency,
  }),
  schema = common_flags.backup_schema(operations.schemas.verify),
  run = operations.verify,
}
