-- A long history must not make each run slower.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local repos = require("spec.support.repos")
local shell = require("spec.support.shell")

local FAILURE = { kind = "io", message = "the disk is full" }

---Hourly runs that end an hour ago, oldest first.
local function hourly(count, members)
  local runs = {}
  for index = 1, count do
    runs[index] = { time = os.time() - (count + 1 - index) * repos.HOUR }
    for name, value in pairs(members and members(index) or {}) do runs[index][name] = value end
  end
  return runs
end

local function has_run(path, id)
  return shell.exists(("%s/runs/%s.jsonl"):format(path, id))
end

describe("keep_runs", function()
  it("keeps the newest records and those of the backups that are there, and removes no backup", function()
    local path, ids = repos.plant(hourly(10, function(index) return { error = index > 2 and FAILURE or nil } end))
    shell.write_file(path .. "/runs/0-notes.txt", "mine")
    assert.equal(5, br.repo(path):prune({ keep_runs = 3, dry_run = true }).removed_runs)
    assert.equal(11, #shell.list(path .. "/runs"))
    local result = brlua.results({ "prune", "--repo", path, "--keep-runs", 3 })
    assert.same({ 5, 0 }, { result.removed_runs, result.removed_backups })
    for index, id in ipairs(ids) do assert.equal(index <= 2 or index > 7, has_run(path, id)) end
    assert.is_true(shell.exists(path .. "/runs/0-notes.txt"))
    br.repo(path):prune({ keep_runs = 1, keep_last = 1 })
    assert.same({ false, true }, { has_run(path, ids[1]), has_run(path, ids[2]) })
    assert.equal(1, select(2, table.concat(shell.list(path .. "/runs")):gsub("%.pruned", "")))
  end)

  it("keeps the sign that a series which has lost its backups once had one", function()
    local path, ids = repos.plant(hourly(4, function(index) return { error = index > 2 and FAILURE or nil } end))
    for index = 1, 2 do shell.remove(path .. "/" .. ids[index]) end
    assert.equal(2, br.repo(path):prune({ keep_runs = 1 }).removed_runs)
    expect.raises("damaged", ids[2], br.restore, { repo = path, target = fixtures.path(), if_missing = true })
  end)

  it("does not make a sync send again what the destination has pruned", function()
    local site <close> = repos.site()
    local copy = br.repo(fixtures.path())
    repos.plant(hourly(4, function() return { error = FAILURE } end), site.path)
    for _ = 1, 3 do site:backup() end
    site.repo:sync({ to = copy })
    assert.equal(2, copy:prune({ keep_last = 1, keep_runs = 1 }).removed_backups)
    assert.equal(0, site.repo:sync({ to = copy }).sent_backups)
    assert.same({}, copy:runs({ before = "30min" }))
    site.repo:sync({ to = copy, all = true })
    assert.equal(4, #copy:runs({ before = "30min" }))
  end)

  it("is a flag of nightly, and is no rule for backups", function()
    local site <close> = repos.site()
    repos.plant(hourly(5, function() return { error = FAILURE } end), site.path)
    local words = { "nightly", "--source", site.dir, "--repo", site.path, "--keep-runs", 2 }
    assert.equal(5, select(3, brlua.results(words)).removed_runs)
    expect.refusal(2, "needs a rule", { "prune", "--repo", site.path, "--keep-runs", 2, "--keep-last", 0 })
    expect.refusal(2, "--keep-runs", { "prune", "--repo", site.path, "--keep-runs", 0 })
  end)
end)

describe("a backup into a repository of many", function()
  it("does not read the old records", function()
    local site <close> = repos.site()
    local _, ids = repos.plant(hourly(100), site.path)
    local seen = fixtures.path()
    local watching = faults.changing(repos.record_path(site.path, ids[1]), "touch " .. shell.quote(seen))
    local result = brlua.results({ "nightly", "--source", site.dir, "--repo", site.path, "--series", "shop" }, watching)
    assert.same({ result.id, ids[100] }, repos.ids(site.repo:list({ limit = 2 })))
    assert.same({ nil, false }, { result.new_series, shell.exists(seen) })
    brlua.output({ "list", "--repo", site.path }, watching)
    assert.is_true(shell.exists(seen))
  end)

  it("still finds the previous backup of its series behind those of others", function()
    local site <close> = repos.site()
    local _, ids = repos.plant(hourly(100, function(index) return { series = index > 2 and "other" or nil } end),
      site.path)
    assert.same({ ids[2] }, repos.ids(site.repo:list({ series = "shop", limit = 1 })))
    assert.equal(ids[2], site:backup({ accept_change = true }).held[1].id)
  end)
end)
