-- Back up into a repository, guard, verify and prune.
local br = require("brlua")

local own, given = br.arguments({
  description = "Backs up a database into a repository, in file mode if it is a RocksDB. It refuses a backup "
    .. "that has far fewer keys than the previous one, verifies the new one, and only then prunes its series. "
    .. "With no --keep flag nothing is pruned. For alerts, see brlua alerts --help.",
  example = "brlua --hooks alerts nightly --source /var/lib/shop/db --repo /backups/shop --keep-daily 7",
  commands = { "backup", "verify" },
  without = { "--storage", "--id", "--before", "--all", "--count" },
  required = { ["--repo"] = "The repository: a path or a URL. The first backup makes it." },
  { "--keep-last N", "Keep the N newest backups.", type = "integer" },
  { "--keep-hourly N", "Keep the newest of each of N hours.", type = "integer" },
  { "--keep-daily N", "Keep the newest of each of N days.", type = "integer" },
  { "--keep-weekly N", "Keep the newest of each of N weeks.", type = "integer" },
  { "--keep-monthly N", "Keep the newest of each of N months.", type = "integer" },
  { "--keep-yearly N", "Keep the newest of each of N years.", type = "integer" },
  { "--keep-within TIME", "Keep all within this time of the newest, such as 30d." },
  { "--keep-runs N", "Keep the records of the repository's N newest runs; by default all.", type = "integer" },
  { "--recheck-after TIME", "Read unchanged data again within this time; 0 reads all of it.", default = "7d" },
  { "--hold-for TIME", "Keep the last backup before a doubtful change this long. By default 30d." },
  { "--sync-to URL", "Then send the series to this second repository, which is not pruned; see brlua sync." },
  { "--must-exist", "Refuse to create the repository, or the second one." },
  { "--max-shrink PERCENT", "Refuse a backup that has lost more keys than this.", type = "percent", default = 30 },
  { "--max-growth PERCENT", "Refuse a backup that has gained more keys than this.", type = "percent" },
  { "--accept-change", "Accept a large change, or the end of encryption, once. The backup before it is held." },
  { "--no-count", "Do not read the keys: guard the tables' entry counts instead, which compactions also change." },
})

local window = own.keep_within
if window and (tonumber(window) or not pcall(br.time.seconds, window)) then
  br.usage('--keep-within must be a duration such as "36h" or "30d"')
end
local hold_for = own.hold_for
if hold_for and tonumber(hold_for) ~= 0 then
  local is_ambiguous = tonumber(hold_for) or hold_for:find("^[%d. ]+[mM]$")
  if is_ambiguous or not pcall(br.time.seconds, hold_for) then
    br.usage('--hold-for must be a duration such as "36h", "30d" or "3mo", or 0')
  end
end
local recheck_after = own.recheck_after
if tonumber(recheck_after) ~= 0 and (tonumber(recheck_after) or not pcall(br.time.seconds, recheck_after)) then
  br.usage('--recheck-after must be a duration such as "36h" or "7d", or 0')
end
if own.keep_runs and own.keep_runs < 1 then br.usage("--keep-runs must be at least 1") end
local rules, keeps_any = {}, false
for name, value in pairs(own) do
  if name:find("^keep_") and name ~= "keep_runs" then rules[name], keeps_any = value, keeps_any or value ~= 0 end
end
if next(rules) and not keeps_any then br.usage("a rule of 0 keeps nothing; to prune nothing, give no --keep flag") end

local backup = given.backup
local is_cluster = backup.source:find("^etcd://") or backup.source:find("^tikv://")
backup.mode = backup.mode or is_cluster and "scan" or "file"
backup.count = backup.mode == "file" and not own.no_count and "auto" or nil
backup.must_exist, backup.stay_encrypted = own.must_exist, true
backup.accept_change, backup.hold_for = own.accept_change, hold_for
backup.recheck_after = recheck_after

local access = {}
for name, value in pairs(given.verify) do
  if name ~= "repo" and name ~= "series" and name ~= "concurrency" then access[name] = value end
end
local repo = br.repo(backup.repo, access)

---The backup to compare with. A damaged one's totals are still valid, unless the damage was in the source. One dated
---in the future is the last resort.
local function previous_of(series, limit)
  local from_future
  for _, listed in ipairs(repo:list({ series = series, limit = limit })) do
    if listed.state == "good" or listed.state == "damaged" and not listed.damaged_files then return listed end
    from_future = from_future or listed.state == "future" and listed
  end
  if limit then return previous_of(series) end
  return from_future or nil
end

local function guard(result)
  local limits = { previous = previous_of(result.series, 1), max_shrink = own.max_shrink, max_growth = own.max_growth }
  local passed, refusal = pcall(br.guard.like_previous(limits), result)
  return passed, not passed and refusal.message .. "; if that is right, run once with --accept-change" or nil
end

backup.guard = not own.accept_change and guard or nil
local result = br.backup(backup)
br.verify({ repo = repo, id = result.id, concurrency = backup.concurrency, recheck_after = recheck_after })

-- A failed sync still counts, as exit code 3. The prune goes on, or the disk would fill while the other side is down.
if own.sync_to then
  pcall(repo.sync, repo, { to = own.sync_to, series = result.series, must_exist = own.must_exist })
end

if next(rules) or own.keep_runs then
  rules.series, rules.hold_for, rules.keep_runs = result.series, hold_for, own.keep_runs
  repo:prune(rules)
end
