local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local lfs = require("lfs")
local locks = require("spec.support.repo_locks")
local repos = require("spec.support.repos")
local shell = require("spec.support.shell")

describe("the lock of a local repository", function()
  for promise, case in pairs(locks.cases) do
    it(promise, function()
      local site <close> = repos.site()
      case(site)
    end)
  end

  for _, what in ipairs({ "backup", "prune" }) do
    it(("lets a %s that has lost it change no backup"):format(what), function()
      local site <close> = repos.site()
      local old, new = site:backup(), site:backup()
      local held <close> = repos.hold(what, site)
      assert(os.remove(shell.output({ "find", site.path, "-maxdepth", 1, "-name", "*lock*" }):match("[^\n]+")))
      assert.equal(5, locks.release(held).code)
      assert.same({ new.id, old.id }, repos.ids(site.repo:list()))
    end)
  end

  it("is not needed by readers, which may have no right to write", function()
    local site <close> = repos.site()
    site:backup()
    site:backup()
    shell.output({ "chmod", "-R", "a-w", site.path })
    local before, is_root = shell.fingerprint(site.path), lfs.attributes("/proc/self", "uid") == 0
    local function read(...)
      -- Root would write all the same, unless it gives up the capability.
      local argv = { "setpriv", "--bounding-set=-dac_override", brlua.path, ... }
      return shell.run(table.move(argv, is_root and 1 or 3, #argv, 1, {}))
    end
    for _, words in ipairs({
      { "list" }, { "list", "--runs" }, { "show" }, { "scan" }, { "diff" }, { "verify", "--all" }, { "freshness" },
      { "report", "--html", "-" }, { "restore", "--target", shell.scratch() },
      { "prune", "--keep-last=1", "--dry-run" },
    }) do
      local ran = read(words[1], "--repo", site.path, table.unpack(words, 2))
      assert.equal(0, ran.code, ran.stderr)
      assert.is_nil(ran.stderr:find("warning"), ran.stderr)
    end
    expect.contains("Permission denied", read("prune", "--repo", site.path, "--keep-last", 1).stderr)
    assert.equal(before, shell.fingerprint(site.path))
  end)
end)
