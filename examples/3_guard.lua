-- Refuse to commit a backup of a database that somebody has emptied.
--   brlua 3_guard.lua DATABASE STORAGE [EARLIER_BACKUP]
local br = require("brlua")

local previous = arg[3] and br.load(arg[3]).result

br.backup({
  source = arg[1],
  storage = arg[2],
  guard = br.guard.all(br.guard.min_keys(100), br.guard.max_change({ previous = previous, percent = 20 })),
})
