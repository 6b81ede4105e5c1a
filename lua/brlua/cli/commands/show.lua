local console = require("brlua.console")
local flags = require("brlua.cli.flags")
local json = require("brlua.json")
local log = require("brlua.log")
local options = require("brlua.options")
local source = require("brlua.source")
local summary = require("brlua.summary")

---What can be said of a backup that recorded no result.
---@param stored brlua.StoredBackup
---@return table
local function sum_files(stored)
  local files = stored.meta.files
  local sums = { storage = tostring(stored), files = #files, total_kvs = 0, total_bytes = 0, stored_bytes = 0 }
  for _, file in ipairs(files) do
    sums.total_kvs = sums.total_kvs + file.total_kvs
    sums.total_bytes = sums.total_bytes + file.total_bytes
    sums.stored_bytes = sums.stored_bytes + file.size
  end
  return sums
end

---@param given { storage: string, meta?: boolean }
local function show(given)
  local stored <close> = source.load(given.storage)
  for _, warning in ipairs(stored:info().warnings) do log.warn(warning) end
  if given.meta or console.json then
    local shown = given.meta and stored.meta or stored.result or sum_files(stored)
    console.write(json.encode(shown, { pretty = not console.json }), "\n")
  else
    console.write(stored.result and summary.full(stored.result) or summary.foreign(stored.meta, sum_files(stored)))
  end
  console.flush()
end

---@type brlua.Command
return {
  summary = "Print the result that a backup recorded",
  description = "Prints the result recorded in a backup. It does not read the data; verify does.",
  example = "brlua show --storage /backups/shop-monday --json",
  flags = flags.join(flags.stored, { { names = "--meta", help = "Print all of backupmeta instead, as JSON." } }),
  schema = { storage = options.text, meta = options.boolean },
  only_looks = true,
  run = show,
}
