---What a repository's locks must do on any storage.

local assert = require("luassert")
local br = require("brlua")
local expect = require("spec.support.expect")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local locks = {}

locks.SHORT_LEASE = 5

---Calls `work` until it is not refused for a lock.
function locks.when_free(work, ...)
  local arguments = table.pack(...)
  return shell.wait_until("the lock to end", function()
    local done, outcome = pcall(work, table.unpack(arguments, 1, arguments.n))
    if not done and outcome.kind ~= "locked" then error(outcome, 0) end
    return done and outcome
  end)
end

---@param process spec.shell.Process from `repos.hold`
---@return spec.shell.Result
function locks.release(process)
  process:write("\n")
  return process:wait()
end

---@type table<string, fun(site: spec.repos.Site)>
locks.cases = {
  ["keeps a prune out while a backup runs, but not another backup or a dry run"] = function(site)
    local held <close> = repos.hold("backup", site)
    site:backup()
    expect.refusal(5, "locked", { "prune", "--repo", site.path, "--keep-last", 1 })
    site.repo:prune({ keep_last = 1, dry_run = true })
    assert.equal(0, locks.release(held).code)
    site:backup()
    assert.equal(2, site.repo:prune({ keep_last = 1 }).removed_backups)
    assert.same(rocks.dump(site.dir), repos.restored(site.repo, site.repo:latest().id))
  end,

  ["keeps backups, pins and prunes out while a prune runs, but no reader"] = function(site)
    local old, new = site:backup(), site:backup()
    local held <close> = repos.hold("prune", site)
    expect.raises("locked", "", site.backup, site)
    expect.raises("locked", "", site.repo.pin, site.repo, old)
    expect.raises("locked", "", site.repo.prune, site.repo, { keep_last = 1 })
    assert.equal(2, #site.repo:list())
    br.verify({ repo = site.repo })
    assert.equal(0, locks.release(held).code)
    assert.same({ new.id }, repos.ids(site.repo:list()))
  end,

  ["needs nobody after a run is killed"] = function(site)
    site:backup()
    repos.hold("prune", site, locks.SHORT_LEASE):stop("KILL")
    locks.when_free(site.backup, site)
    repos.hold("backup", site, locks.SHORT_LEASE):stop("KILL")
    assert.equal(1, locks.when_free(site.repo.prune, site.repo, { keep_last = 1 }).removed_backups)
  end,
}

return locks
