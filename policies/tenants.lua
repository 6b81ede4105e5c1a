-- Make one backup for each tenant's prefix.
local br = require("brlua")

local own, given = br.arguments({
  description = "Backs up and verifies the keys of each tenant on their own, so that one tenant can be restored or "
    .. "handed over without the others. A failure does not stop the rest, but it fails the run. Under --storage each "
    .. "tenant gets a directory; in a repository, a series.",
  example = "brlua tenants --source /var/lib/shop/db --storage /backups/monday \\\n"
    .. "      --tenant acme: --tenant globex:",
  commands = { "backup", "verify" },
  without = { "--prefix", "--start", "--end", "--series", "--mode", "--count", "--id", "--before", "--all" },
  { "--tenant PREFIX", "A tenant's prefix; may be repeated.", repeats = true },
  { "--tenants FILE", "A file of prefixes, one a line.", type = "lines" },
  { "--min-keys N", "Refuse a tenant with fewer keys, which catches a wrong prefix.", type = "integer", default = 1 },
})

local prefixes = table.move(own.tenants or {}, 1, #(own.tenants or {}), #own.tenant + 1, own.tenant)
if #prefixes == 0 then br.usage("name the tenants with --tenant or --tenants") end

local listed = {}
for _, prefix in ipairs(prefixes) do listed[prefix] = true end
for prefix in pairs(listed) do
  for size = 1, #prefix - 1 do
    local shorter = prefix:sub(1, size)
    if listed[shorter] then
      br.log.warn("the backup of %s also holds the keys of %s; end each prefix with its separator", shorter, prefix)
    end
  end
end

---A name that any storage takes, and that no other prefix has: "acme:" becomes "acme_3a".
local function directory_of(prefix)
  return (prefix:gsub("[^%w-]", function(byte) return ("_%02x"):format(byte:byte()) end))
end

local function inside(storage, directory)
  local path, query = storage:match("^(%w+://[^?]*)(.*)$")
  return (path or storage):gsub("[^/]$", "%0/") .. directory .. (query or "")
end

local root = given.backup.storage
given.backup.guard = br.guard.min_keys(own.min_keys)

local function back_up(prefix)
  local storage = root and inside(root, directory_of(prefix))
  given.backup.prefix, given.backup.storage = prefix, storage
  given.backup.custom = { tenant = utf8.len(prefix) and prefix or directory_of(prefix) }
  local result = br.backup(given.backup)
  given.verify.storage, given.verify.id = storage, given.verify.repo and result.id
  br.verify(given.verify)
end

local function describe_failure(prefix, problem)
  return ("%s (%s)"):format(prefix, problem.message or problem)
end

local seen, failures = {}, {}
for _, prefix in ipairs(prefixes) do
  if not seen[prefix] then
    seen[prefix] = true
    local succeeded, problem = pcall(back_up, prefix)
    if not succeeded then table.insert(failures, describe_failure(prefix, problem)) end
  end
end
if failures[1] then error(("%d of the tenants failed: %s"):format(#failures, table.concat(failures, "; ")), 0) end
