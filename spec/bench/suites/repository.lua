local bench = require("spec.bench.harness")
local brlua = require("spec.support.brlua")
local nightly = require("spec.bench.nightly")
local repos = require("spec.support.repos")
local shell = require("spec.support.shell")

-- The pairs compress to about 1 GB.
local PAIRS, BACKUPS = 2000000, 10000
local RESTIC = { env = { RESTIC_PASSWORD = "benchmark" }, timeout = 3600 }

local function bytes_in(path)
  return tonumber(shell.output({ "du", "--bytes", "--summarize", path }):match("%d+"))
end

local function backup(source, repo, ...)
  return bench.brlua("backup", "--mode", "file", "--source", bench.warm(source), "--repo", repo, ...)
end

local function restic(source)
  return bench.measure(function(output)
    shell.output({ "restic", "--no-cache", "--repo", output, "init" }, RESTIC)
    return { "restic", "--no-cache", "--quiet", "--repo", output, "backup", bench.warm(source) }
  end, RESTIC)
end

---ldb opens the database for writing, so it gets a copy.
local function ldb(source)
  local copy = shell.scratch() .. "/db"
  shell.output({ "cp", "-r", source, copy })
  local measured = bench.measure(function(output)
    return { "ldb", "--db=" .. bench.warm(copy), "backup", "--backup_dir=" .. output, "--num_threads=4" }
  end)
  shell.remove(copy)
  return measured
end

local function copy_and_sync(source)
  return bench.measure(function(output)
    return { "sh", "-c", 'cp -r --reflink=never "$0" "$1" && sync --file-system "$1"', bench.warm(source), output }
  end)
end

local function file_mode(source)
  local first = bench.measure(function(output) return backup(source, output) end)
  local size = first.result.stored_bytes
  local work = ("First backup, %.2f GB"):format(size / 1e9)
  local function against(name, peer, row)
    assert(bytes_in(peer.output) > size / 2, name .. " stored too little")
    shell.remove(peer.output)
    row.work, row.ours, row.against, row.peer = row.work or work, row.ours or first, name, peer
    bench.report(row)
  end
  against("cp and sync", copy_and_sync(source), { as_long = 1.3 })
  against("ldb backup", ldb(source), { as_fast = 1 })
  local by_restic = restic(source)
  against("restic", by_restic, { as_fast = 5, note = "restic also encrypts" })
  local encrypted = bench.measure(function(output) return backup(source, output, "--crypter.key", ("5c"):rep(32)) end)
  bench.report({ work = work .. ", encrypted", ours = encrypted, against = "restic", peer = by_restic })

  local again = bench.measure(function() return backup(source, first.output) end)
  local share = again.result.written_bytes / size
  bench.report({
    work = "Backup of the unchanged database", ours = again, against = "The first", peer = first, as_long = 0.1,
    note = ("sends %.4f%% of the bytes: %s"):format(100 * share, share < 0.01 and "met" or "MISSED"),
  })
end

---Hourly backups, each of which refers to 20 shared files and brought one of them.
local function long_history(count)
  return bench.cached("history-" .. count, function(path)
    local runs = {}
    for index = 1, bench.scaled(count) do runs[index] = { time = os.time() - index * repos.HOUR } end
    repos.plant(runs, path, 20)
  end)
end

local function list_and_prune(count)
  local path = long_history(count)
  local list = bench.measure(function() return { brlua.path, "list", "--repo", bench.warm(path) } end)
  local prune = bench.measure(function(output)
    shell.output({ "cp", "-a", path, output })
    return bench.brlua("prune", "--repo", output, "--keep-last", bench.scaled(count) // 2)
  end)
  assert(prune.result.removed_backups == bench.scaled(count) - bench.scaled(count) // 2)
  local small = bench.database(1000, 100)
  local added = bench.measure(function(output)
    shell.output({ "cp", "-a", path, output })
    return backup(small, output, "--series", "shop")
  end)
  return { list = list, ["prune half"] = prune, ["a small backup"] = added }
end

local function run()
  file_mode(bench.database(PAIRS, 1000))
  nightly.run(bench.database(PAIRS, 1000), PAIRS, 1000)
  local few, many = list_and_prune(BACKUPS // 10), list_and_prune(BACKUPS)
  for _, name in ipairs({ "list", "prune half", "a small backup" }) do
    local work = ("%s, %d backups"):format(name, bench.scaled(BACKUPS))
    bench.report({ work = work, ours = many[name], against = "A tenth of them", peer = few[name], as_long = 13 })
  end
end

return { title = "Repositories: file mode, nightly, list and prune", run = run }
