-- A policy with flags of its own, all those of `brlua backup`, and --help.
--   brlua 8_arguments.lua --source DATABASE --storage STORAGE --owner payments
local br = require("brlua")

local own, given = br.arguments({
  description = "Backs up a database, and records who owns it.",
  example = "brlua 8_arguments.lua --source db --storage backup --owner payments",
  commands = { "backup" },
  { "--owner TEAM", "Who to ask about this backup.", required = true },
  { "--min-keys N", "Refuse a backup of fewer keys.", type = "integer", default = 1 },
})

given.backup.custom = { owner = own.owner }
given.backup.guard = br.guard.min_keys(own.min_keys)
br.backup(given.backup)
