-- Back up a database, then verify the backup.
local br = require("brlua")

local own, given = br.arguments({
  description = "Backs up a database, unless it holds suspiciously little, then reads the backup back and checks "
    .. "every key, hash and total.",
  example = "brlua full --source /var/lib/shop/db --storage /backups/shop-monday",
  commands = { "backup", "verify" },
  without = { "--id", "--before", "--all", "--recheck-after", "verify --series" },
  { "--min-keys N", "Refuse a backup of fewer keys.", type = "integer" },
  { "--min-bytes SIZE", "Refuse a backup of less data, such as 10GiB.", type = "size" },
})

-- File mode measures these totals only when it is asked to.
if given.backup.mode == "file" and (own.min_keys or own.min_bytes) then given.backup.count = true end
given.backup.guard = br.guard.all(
  own.min_keys and br.guard.min_keys(own.min_keys),
  own.min_bytes and br.guard.min_bytes(own.min_bytes)
)
local result = br.backup(given.backup)

if given.verify.repo then given.verify.id = result.id end
br.verify(given.verify)
