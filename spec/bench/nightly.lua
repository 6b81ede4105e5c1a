---The rows of the suite `repository` that run the policy nightly.

local bench = require("spec.bench.harness")
local cjson = require("cjson")
local repos = require("spec.support.repos")
local shell = require("spec.support.shell")

local nightly = {}

local EARLIER_RUNS, KEPT_RUNS = 100000, 1000
local RESTIC = { env = { RESTIC_PASSWORD = "benchmark" }, timeout = 3600 }

local function command(source, repo, ...)
  return bench.brlua("nightly", "--source", bench.warm(source), "--repo", repo, "--series", "shop", ...)
end

---Each run gets its own copy of the repository, with the times that its records of checks name.
local function next_night(source, repo, ...)
  local flags = { ... }
  return bench.measure(function(output)
    shell.output({ "cp", "-a", repo, output })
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
  shell.remove(first.output)
  shell.remove(cache)
  return first, unchanged
end

---Adds the backup's own result, since that of the verify is printed last.
local function with_backup(measured)
  local listed = shell.output(bench.brlua("list", "--repo", measured.output))
  measured.backup = cjson.decode(listed:match("[^\n]*"))
  return measured
end

---The runs are seconds apart, so the night's share of the recheck is next to nothing.
local function reading_note(measured)
  local read, sent = measured.result.read_bytes, measured.backup.written_bytes
  return ("reads back %.3g%% of the backup, and sent %.3g%%: %s; counts %.3g%% of the keys"):format(
    100 * read / measured.backup.stored_bytes, 100 * sent / measured.backup.stored_bytes,
    read <= sent and "met" or "MISSED", 100 * measured.backup.counted_kvs / measured.backup.total_kvs)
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
  local first = with_backup(bench.measure(function(output) return command(source, output) end))
  local restic_first, restic_unchanged = restic_runs(source)
  bench.report({
    work = "First nightly", ours = first, against = "restic backup, check --read-data", peer = restic_first,
    as_fast = 6, note = reading_note(first),
  })
  local unchanged = with_backup(next_night(source, first.output))
  shell.remove(unchanged.output)
  bench.report({
    work = "Unchanged nightly", ours = unchanged, against = "restic, unchanged", peer = restic_unchanged, as_fast = 3,
    note = reading_note(unchanged),
  })

  local copy = shell.scratch() .. "/db"
  shell.output({ "cp", "-r", source, copy })
  shell.output({ bench.peers, "overwrite", copy, bench.scaled(count / 100), value_size, "json" })
  local changed = with_backup(next_night(copy, first.output))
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
