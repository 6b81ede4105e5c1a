-- A backup in one call, and hooks that hear how it went. Try it with a database that is not there.
--   brlua 2_hooks.lua DATABASE STORAGE
local br = require("brlua")

br.on("result", function(result) print("after each operation:", result.operation, result.status) end)
br.on("failure", function(run) print("on any failure, even Ctrl-C:", run.error.message) end)
br.on("finish", function(run) print("always, and last: exit code", run.exit_code) end)

br.backup({ source = arg[1], storage = arg[2] })
br.verify({ storage = arg[2] })
