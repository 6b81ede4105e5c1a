local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local DAY = repos.DAY

---Two backups. Only the older one needs the older of the two shared tables.
local function two_generations()
  local site = repos.site()
  local old = site:backup({ custom = { audit = true } })
  site:replace_tables()
  return site, old, site:backup()
end

local function dailies(count, members)
  local runs = {}
  for index = 1, count do
    runs[index] = members and members(index) or {}
    runs[index].time = os.time() - index * DAY
  end
  return repos.plant(runs)
end

describe("prune", function()
  it("removes a backup and the files that only it needed, as its dry run said", function()
    local site <close>, old, new = two_generations()
    local before = shell.fingerprint(site.path)
    local planned = site.repo:prune({ keep_last = 1, dry_run = true })
    assert.equal(before, shell.fingerprint(site.path))
    local done = site.repo:prune({ keep_last = 1 })
    for _, member in ipairs({ "removed_backups", "removed_files", "removed_bytes", "kept_backups", "decisions" }) do
      assert.same(planned[member], done[member])
    end
    assert.same({ 1, 1, true, false }, { done.removed_backups, done.kept_backups, planned.dry_run, done.dry_run })
    assert.is_true(done.removed_bytes > old.stored_bytes)
    assert.is_false(shell.exists(site.path .. "/" .. old.id))
    assert.equal(1, #site:shared())
    assert.same(rocks.dump(site.dir), repos.restored(site.repo, new.id))
  end)

  it("prints the reason for each backup in a dry run", function()
    local path, ids = dailies(3)
    local printed = brlua.output({ "prune", "--repo", path, "--keep-last", 2, "--dry-run" })
    expect.contains("would remove 1 backup", printed)
    expect.contains(ids[1] .. "  shop    keep    the newest; last 1\n", printed)
    expect.contains(ids[3] .. "  shop    remove  no rule keeps it\n", printed)
    assert.equal(3, #brlua.results({ "prune", "--repo", path, "--keep-within", "1d", "--dry-run" }).decisions)
  end)

  it("refuses to run with no rule, or a wrong one", function()
    local path, ids = dailies(3)
    local before = shell.fingerprint(path)
    for text, flags in pairs({
      ["needs a rule"] = {},
      ["prune needs a rule"] = { "--keep-last", 0, "--keep-daily", "0", "--keep-within", "0s" },
      ["--keep-last must be a whole number"] = { "--keep-last=-1" },
      ['such as "36h" or "30d"'] = { "--keep-within", 30 },
      ["cannot go with a rule"] = { "--keep-last", 1, "--remove", ids[3] },
    }) do
      expect.refusal(2, text, { "prune", "--repo", path, table.unpack(flags) })
    end
    local repo = br.repo(path)
    expect.raises("argument", "needs a rule", repo.prune, repo)
    expect.raises("argument", 'did you mean "keep_daily"', repo.prune, repo, { keep_last = 1, keep_dayly = 7 })
    assert.equal(before, shell.fingerprint(path))
    expect.refusal(1, "is no repository", { "prune", "--repo", fixtures.path(), "--keep-last", 1 })
  end)

  it("asks a function, which can read custom, and removes nothing if it raises", function()
    local site <close>, old, new = two_generations()
    local function fail_on_old(result) return result.id == old.id and error("a slip") end
    expect.raises("script", "a slip", site.repo.prune, site.repo, { keep = fail_on_old })
    assert.equal("failure", site.repo:runs()[1].status)
    site.repo:prune({ keep = function(result) return result.custom.audit end })
    assert.same({ new.id, old.id }, repos.ids(site.repo:list()))
    assert.equal(1, site.repo:prune({ keep = function() end }).removed_backups)
  end)

  it("spares a pinned backup until it is unpinned", function()
    local path, ids = dailies(3)
    local repo = br.repo(path)
    brlua.output({ "pin", "--repo", path, "--id", ids[3] })
    repo:pin(ids[3])
    repo:prune({ keep_last = 1 })
    expect.contains("good, pinned", brlua.output({ "list", "--repo", path }))
    expect.raises("refused", "unpin it first", repo.prune, repo, { remove = ids[3] })
    assert.same({ ids[1], ids[3] }, repos.ids(repo:list()))
    brlua.output({ "unpin", "--repo", path, "--id", ids[3] })
    repo:prune({ keep_last = 1 })
    assert.same({ ids[1] }, repos.ids(repo:list()))
    expect.refusal(1, "has no backup", { "pin", "--repo", path, "--id", ids[3] })
  end)

  it("takes one series when asked, and refuses one that is not there", function()
    local path, ids = dailies(4, function(index) return { series = index % 2 == 0 and "even" or "odd" } end)
    expect.refusal(1, 'did you mean "even"', { "prune", "--repo", path, "--keep-last", 1, "--series", "evem" })
    brlua.output({ "prune", "--repo", path, "--keep-last", 1, "--series", "odd" })
    assert.same({ ids[1], ids[2], ids[4] }, repos.ids(br.repo(path):list()))
  end)

  it("removes backups by id, and the newest good one only if its series is named", function()
    local path, ids = dailies(3)
    expect.refusal(1, "has no backup", { "prune", "--repo", path, "--remove", ids[2], "--remove", "other" })
    expect.refusal(1, "add --series shop", { "prune", "--repo", path, "--remove", ids[2], "--remove", ids[1] })
    brlua.output({ "prune", "--repo", path, "--remove", ids[2] })
    assert.same({ ids[1], ids[3] }, repos.ids(br.repo(path):list()))
    brlua.output({ "prune", "--repo", path, "--remove", ids[1], "--series", "shop" })
    assert.same({ ids[3] }, repos.ids(br.repo(path):list()))
  end)

  it("warns when series multiply", function()
    local function warnings(name_of)
      local path = dailies(4, function(index) return { series = name_of(index) } end)
      return br.repo(path):prune({ keep_last = 1 }).warnings
    end
    expect.contains("the job nightly has 4 series", warnings(function(index) return "nightly-00000" .. index end)[1])
    assert.equal(0, #warnings(function(index) return "tenant " .. index end))
    assert.equal(0, #warnings(function() return "nightly-000001" end))
  end)

  it("keeps the last backup to reach the storage, when its host's clock had jumped back", function()
    local path, ids = dailies(4)
    repos.redate(path, ids[3], 0, os.time())
    br.repo(path):prune({ keep_last = 1 })
    assert.same({ ids[1], ids[3] }, repos.ids(br.repo(path):list()))
  end)

  it("loses nothing to a backup dated in the future, which is not the latest either", function()
    local path, ids = dailies(4)
    repos.redate(path, ids[4], os.time() + 900 * DAY)
    br.repo(path):prune({ keep_within = "36h" })
    assert.same({ ids[4], ids[1], ids[2] }, repos.ids(br.repo(path):list()))
    assert.equal(ids[1], br.repo(path):latest().id)
  end)

  it("keeps the order of a repository whose files have lost their times", function()
    for _, modified in ipairs({ 0, os.time() }) do
      local path, ids = dailies(4)
      shell.output({ "find", path, "-type", "f", "-exec", "touch", "-d", "@" .. modified, "{}", "+" })
      br.repo(path):prune({ keep_daily = 2 })
      assert.same({ ids[1], ids[2] }, repos.ids(br.repo(path):list()))
    end
  end)

  it("removes no shared file while a backup's references are unreadable", function()
    local site <close> = repos.site()
    local lost = site:backup({ crypter = { key = ("1a"):rep(32) } })
    site:backup()
    site:replace_tables()
    local newest, shared = site:backup(), site:shared()
    fixtures.flip(repos.record_path(site.path, lost.id))
    local result = site.repo:prune({ keep_last = 1 })
    expect.contains("no shared file was removed", result.warnings[1])
    assert.same({ newest.id, lost.id }, repos.ids(site.repo:list()))
    assert.same(shared, site:shared())
    site.repo:prune({ remove = lost.id })
    assert.equal(1, #site:shared())
  end)

  it("removes backupmeta first, and the next prune finishes what one could not", function()
    local site <close>, old, new = two_generations()
    local trace = shell.scratch() .. "/trace"
    local ran = shell.run({ "strace", "-f", "-o", trace, "-e", "trace=unlink,unlinkat", "-e",
      "inject=unlink,unlinkat:signal=KILL:when=2", brlua.path, "prune", "--repo", site.path, "--keep-last", 1 })
    assert.not_equal(0, ran.code)
    expect.contains("backupmeta\"", shell.read_file(trace):match("unlink[^\n]*"))
    assert.is_true(shell.exists(repos.record_path(site.path, old.id)))
    assert.same({ new.id }, repos.ids(site.repo:list()))
    site.repo:prune({ keep_last = 1 })
    assert.is_false(shell.exists(site.path .. "/" .. old.id))
    assert.equal(1, #site:shared())
  end)

  it("clears what a killed backup left, and touches nothing that is not brlua's", function()
    local site <close>, old = two_generations()
    site:add_table("b")
    repos.hold("backup", site):stop("KILL")
    local foreign = { "notes.txt", "shared/000012.sst", "runs/notes", old.id .. "/notes.txt", "other/backupmeta" }
    shell.output({ "mkdir", site.path .. "/other" })
    for _, name in ipairs(foreign) do shell.write_file(site.path .. "/" .. name, "mine") end
    site.repo:prune({ keep_last = 1 })
    for _, name in ipairs(foreign) do assert.equal("mine", shell.read_file(site.path .. "/" .. name)) end
    assert.same({ "notes.txt" }, shell.list(site.path .. "/" .. old.id))
    assert.equal(2, #site:shared())
    assert.equal(7, #shell.list(site.path))
  end)
end)
