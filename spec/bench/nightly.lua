---The rows of the suite `repository` that run the policy nightly, with a key and retention as in the README.

local bench = require("spec.bench.harness")
local cjson = require("cjson")
local repos = require("spec.support.repos")
local shell = require("spec.support.shell")

local nightly = {}

local EARLIER_RUNS, KEPT_RUNS = 100000, 1000
local KEY = "--crypter.key=" .. ("5c"):rep(32)
local RESTIC = { env = { RESTIC_PASSWORD = "benchmark" }, timeout = 3600 }

local function command(source, repo, ...)
  return bench.brlua("nightly", "--source", bench.warm(source), "--repo", repo, "--series", "shop", KEY,
    "--keep-daily", 7, "--keep-weekly", 5, ...)
end

---Each run gets its own repository, of hard links, so that the records of checks still hold for its files.
local function next_night(source, repo, ...)
  local flags = { ... }
  return bench.measure(function(output)
    shell.output({ "cp", "-al", repo, output })
    return command(source, output, table.unpack(flags))
  end)
end

---Restic keeps its cache, as it does from night to night.
local function restic_runs(source)
  local cache = shell.scratch()
  local first = bench.measure(function(output)
    shell.output({ "restic", "--no-cache", "--repo", output, "init" }, RESTIC)
    return { "sh", "-c", 'restic --cache-dir "$0" -q -r "$1" backup "$2" && '
      .. 'restic --cache-dir "$0" -q -r "$1" check --read-data', cache, output, bench.warm(source) }
  end, RESTIC)
  local unchanged = bench.measure(function()
    return { "restic", "--cache-dir", cache, "--quiet", "--repo", first.output, "backup", source }
  end, RESTIC)
  local restore = bench.measure(function(output)
    return { "restic", "--cache-dir", cache, "--quiet", "--repo", first.output, "restore", "latest", "-t", output }
  end, RESTIC)
  for _, path in ipairs({ first.output, restore.output, cache }) do shell.remove(path) end
  return first, unchanged, restore
end

---What the disk alone needs for the same bytes: one copy, and one reading of it from outside the page cache.
local function copy_and_read_back(source)
  local measured = bench.measure(function(output)
    return { "sh", "-ec", [[
cp -r --reflink=never "$0" "$1"; sync --file-system "$1"
for file in "$1"/*; do dd if="$file" iflag=nocache count=0 status=none; done
cat "$1"/* > /dev/null]], bench.warm(source), output }
  end)
  shell.remove(measured.output)
  return measured
end

---@return table result
local function result_of(measured, operation)
  for line in measured.printed:gmatch("[^\n]+") do
    local result = cjson.decode(line)
    if result.operation == operation then return result end
  end
  error("nightly printed no result of " .. operation)
end

---The runs are seconds apart, so the night's share of the recheck is next to nothing.
local function reading_note(measured)
  local backup = result_of(measured, "backup")
  local read, sent = result_of(measured, "verify").read_bytes, backup.written_bytes
  return ("reads back %.3g%% of the backup, and sent %.3g%%: %s; counts %.3g%% of the keys"):format(
    100 * read / backup.stored_bytes, 100 * sent / backup.stored_bytes,
    read <= sent and "met" or "MISSED", 100 * backup.counted_kvs / backup.total_kvs)
end

local function after_many_runs(source, repo)
  local flags, runs, failure = { "--keep-runs", bench.scaled(KEPT_RUNS) }, {}, { kind = "io", message = "no space" }
  local none = next_night(source, repo, table.unpack(flags))
  shell.remove(none.output)
  for index = 1, bench.scaled(EARLIER_RUNS) do runs[index] = { time = os.time() - index * 60, error = failure } end
  repos.plant(runs, repo)
  local clearing = bench.measure(function() return command(source, repo, table.unpack(flags)) end, { runs = 1 })
  assert(clearing.result.removed_runs >= #runs - flags[2])
  local work = ("nightly --keep-runs %d, after %d runs"):format(flags[2], #runs)
  bench.report({
    work = work, ours = next_night(source, repo, table.unpack(flags)), against = "After none", peer = none, as_long = 2,
  })
  bench.report({ work = work .. ", the one that removes them", ours = clearing, against = "After none", peer = none })
end

---@param source string from bench.database
---@param count integer its pairs, at full scale
---@param value_size integer
function nightly.run(source, count, value_size)
  local first = bench.measure(function(output) return command(source, output) end)
  local plain_copy = copy_and_read_back(source)
  bench.report({ work = "First nightly", ours = first, against = "cp, sync, read back", peer = plain_copy })
  local restic_first, restic_unchanged, restic_restore = restic_runs(source)
  bench.report({
    work = "First nightly", ours = first, against = "restic backup, check --read-data", peer = restic_first,
    as_fast = 6, note = reading_note(first),
  })
  local restore = bench.measure(function(output)
    return bench.brlua("restore", "--repo", first.output, KEY, "--target", output)
  end)
  shell.remove(restore.output)
  bench.report({ work = "Restore of that backup", ours = restore, against = "restic", peer = restic_restore })

  local unchanged = next_night(source, first.output)
  shell.remove(unchanged.output)
  bench.report({
    work = "Unchanged nightly", ours = unchanged, against = "restic, unchanged", peer = restic_unchanged, as_fast = 3,
    note = reading_note(unchanged),
  })

  local copy = shell.scratch() .. "/db"
  shell.output({ "cp", "-r", source, copy })
  shell.output({ bench.peers, "overwrite", copy, bench.scaled(count / 100), value_size, "json" })
  local changed = next_night(copy, first.output)
  shell.remove(copy)
  shell.remove(changed.output)
  bench.report({
    work = "nightly after 1% of the keys, in one range, changed", ours = changed, against = "The first", peer = first,
    as_long = 0.25, note = reading_note(changed),
  })
  after_many_runs(source, first.output)
  shell.remove(first.output)
end

return nightly
