local flags = require("brlua.cli.flags")
local jobs = require("brlua.jobs")

---@type brlua.Command
return {
  summary = "Check every key, hash and total of a backup",
  description = "Reads every key of a backup and checks every hash and total. Exits with 4 if it is damaged.",
  example = "brlua verify --storage /backups/shop-monday",
  flags = flags.join(flags.stored, { flags.concurrency }),
  schema = jobs.schemas.verify,
  run = jobs.verify,
}
