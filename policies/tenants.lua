-- Make one backup for each tenant's prefix.
local br = require("brlua")

local own, given = br.arguments({
  description = "Backs up and verifies the keys of each tenant on their own, so that one tenant can be restored or "
    .. "handed over without the others. A failure does not stop the rest, but it fails the run. Under --storage each "
    .. "tenant gets a directory; in a repository, a series, which the --keep flags prune after a good backup.",
  example = "brlua tenants --source /var/lib/shop/db --storage /backups/monday \\\n"
    .. "      --tenant acme: --tenant globex:",
  commands = { "backup", "verify" },
  without = {
    "--prefix", "--start", "--end", "--series", "--mode", "--count", "--id", "--before", "--all", "--recheck-after",
  },
  { "--tenant PREFIX", "A tenant's prefix; may be repeated.", repeats = true },
  { "--tenants FILE", "A file of prefixes, one a line.", type = "lines" },
  { "--min-keys N", "Refuse a tenant with fewer keys, which catches a wrong prefix.", type = "integer", default = 1 },
  { "--keep-last N", "Keep each tenant's N newest backups.", type = "integer" },
  { "--keep-hourly N", "Keep the newest of each of N hours.", type = "integer" },
  { "--keep-daily N", "Keep the newest of each of N days.", type = "integer" },
  { "--keep-weekly N", "Keep the newest of each of N weeks.", type = "integer" },
  { "--keep-monthly N", "Keep the newest of each of N months.", type = "integer" },
  { "--keep-yearly N", "Keep the newest of each of N years.", type = "integer" },
  { "--keep-within TIME", "Keep all within this time of the newest, such as 30d." },
})

local window = own.keep_within
if window and (tonumber(window) or not pcall(br.time.seconds, window)) then
  br.usage('--keep-within must be a duration such as "36h" or "30d"')
end
local rules, keeps_any = {}, false
for name, value in pairs(own) do
  if name:find("^keep_") then rules[name], keeps_any = value, keeps_any or value ~= 0 end
end
if next(rules) and not keeps_any then br.usage("a rule of 0 keeps nothing; to prune nothing, give no --keep flag") end
if keeps_any and not given.backup.repo then br.usage("the --keep flags need --repo") end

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

local access = {}
for name, value in pairs(given.verify) do
  if name ~= "repo" and name ~= "concurrency" then access[name] = value end
end

---A prune that fails is reported as an operation, and gives exit code 3: the tenant's backup is good.
local function prune(series)
  local repo = br.repo(given.backup.repo, access)
  rules.series = series
  pcall(repo.prune, repo, rules)
end

local function back_up(prefix)
  local storage = root and inside(root, directory_of(prefix))
  given.backup.prefix, given.backup.storage = prefix, storage
  given.backup.custom = { tenant = utf8.len(prefix) and prefix or directory_of(prefix) }
  local result = br.backup(given.backup)
  given.verify.storage, given.verify.id = storage, given.verify.repo and result.id
  br.verify(given.verify)
  if keeps_any then prune(result.series) end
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
