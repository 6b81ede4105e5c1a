-- A backup carries its result, so a report can be made at any time.
--   brlua 4_report.lua BACKUP...
local br = require("brlua")

local results = {}
for _, storage in ipairs(arg) do
  local stored <close> = br.load(storage)
  table.insert(results, stored.result)
end

print(br.report.markdown(results))
print(br.report.br(results))
