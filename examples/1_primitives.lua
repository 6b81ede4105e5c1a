-- The four primitives: scan a range, write it as SST files, add to the result, commit.
--   brlua 1_primitives.lua DATABASE STORAGE
local br = require("brlua")

local source <close> = br.open(arg[1]) -- What it holds is fixed from here on.
local backup <close> = br.begin({ source = source, storage = arg[2] })

backup:write_sst(source:scan_range({ prefix = "order:" })) -- This stays in C, on every core.
backup:write_sst(source:scan_range({ prefix = "user:" }):map(function(_, value)
  return (value:gsub("%f[%w.][%w.]+@[%w.]+", "hidden"))
end))

backup:set_result({ owner = "payments" })
local result = backup:flush_meta() -- Without this there is no backup, and the run fails.

print(("%d keys, owned by %s"):format(result.total_kvs, result.custom.owner))
