local br = require("brlua")
local brlua = require("spec.support.brlua")
local etcd = require("spec.support.etcd")
local fixtures = require("spec.support.fixtures")
local histories = require("spec.support.repo_histories")
local locks = require("spec.support.repo_locks")
local proxy = require("spec.support.storage.proxy")
local repos = require("spec.support.repos")
local services = require("spec.support.storage.services")

describe("a repository in a bucket", function()
  local minio
  lazy_setup(function() minio = services.minio() end)
  lazy_teardown(function() minio:stop() end)

  for promise, case in pairs(locks.cases) do
    it("has a lock that " .. promise, function()
      local site <close> = repos.site(minio:url())
      case(site)
    end)
  end

  it("gets no commit from a backup that was paused past its lease, while a prune took its files", function()
    local site <close> = repos.site(minio:url())
    local held <close> = repos.hold("backup", site, locks.SHORT_LEASE)
    held:signal("STOP")
    assert.is_true(locks.when_free(site.repo.prune, site.repo, { keep_last = 1 }).removed_files > 0)
    held:signal("CONT")
    assert.equal(5, locks.release(held).code)
    assert.equal(0, #site.repo:list())
  end)

  it("withdraws a commit if the lock turns out to have been lost during it", function()
    local watcher <close> = proxy.start(minio)
    local url = minio:url(minio:prefix(), { via = watcher })
    local given = { source = fixtures.tiny(), repo = url }
    local kept, looks = br.backup(given), 0
    for _, request in ipairs(watcher:requests()) do
      if request.line:find("^PUT .*/backupmeta$") then break end
      if request.line:find("^GET .*brlua%.locks") then looks = looks + 1 end
    end
    watcher:plan({ rules = { { match = "^GET .*brlua.locks", after = looks, status = 200,
      body = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>" } } })
    local committed, err = pcall(br.backup, given)
    assert.same({ false, "locked", 1 }, { committed, err.kind, #watcher:requests("^PUT .*/backupmeta$") })
    assert.same({ kept.id }, repos.ids(br.repo(url):list()))
  end)

  it("loses nothing to a prune that was paused past its lease, while a backup reused the files", function()
    local site <close> = repos.site(minio:url())
    site:backup()
    site:backup()
    local held <close> = repos.hold("prune", site, locks.SHORT_LEASE)
    held:signal("STOP")
    locks.when_free(site.backup, site)
    held:signal("CONT")
    assert.equal(5, locks.release(held).code)
    assert.equal(3, #br.verify({ repo = site.repo, all = true }))
  end)

  it("is read with nothing but the right to read", function()
    local place = minio:prefix()
    local site <close> = repos.site(minio:url(place))
    local result = site:backup()
    local reader <close> = proxy.start(minio, { rules = {
      { match = "^PUT", status = 403 }, { match = "^POST", status = 403 }, { match = "^DELETE", status = 403 },
    } })
    local repo = br.repo(minio:url(place, { via = reader }))
    assert.equal(result.id, br.verify({ repo = repo }).backup_id)
    assert.equal(100, #repos.restored(repo, result.id)[1].pairs)
    assert.equal(1, repo:prune({ keep_last = 1, dry_run = true }).kept_backups)
    assert.same({ result.id }, repos.ids(repo:runs()))
  end)

  it("takes the nightly backups of an etcd", function()
    local cluster <close> = etcd.start()
    local url = minio:url()
    br.restore({ storage = (fixtures.backup({ source = fixtures.tiny() })), target = cluster.url })
    for _ = 1, 2 do brlua.output({ "nightly", "--source", cluster.url, "--repo", url, "--keep-last", 1 }) end
    assert.equal(1, #br.repo(url):list())
    assert.equal(3, br.diff({ repo = url, new = cluster.url }).unchanged)
  end)

  it("leaves every listed backup restorable after a random history", function()
    histories.play(1, minio:url())
  end)
end)
