-- Page on failure and clear on recovery. The dead man's switch also notices a run that never starts.
--   PAGERDUTY_KEY=... HEALTHCHECKS_URL=... brlua 5_paging.lua DATABASE STORAGE
local br = require("brlua")

br.alert.pagerduty({ routing_key = br.secret.env("PAGERDUTY_KEY") })
br.alert.healthchecks({ url = br.secret.env("HEALTHCHECKS_URL") })

br.backup({ source = arg[1], storage = arg[2], guard = br.guard.min_keys(1) })
br.verify({ storage = arg[2] })
