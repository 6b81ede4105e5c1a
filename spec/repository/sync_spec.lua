local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local mirrors = require("spec.support.mirrors")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

describe("sync", function()
  local site, to, copy
  before_each(function()
    site, to = repos.site(), fixtures.path("copy")
    copy = br.repo(to)
  end)
  after_each(function() site:__close() end)

  local function sync(options)
    options = options or {}
    options.to = to
    return site.repo:sync(options)
  end

  it("copies encrypted backups of both modes without the key, with their runs, and shares what was shared", function()
    local path, ids = mirrors.history(mirrors.CRYPTER)
    local result = brlua.results({ "sync", "--repo", path, "--to", to })
    assert.same({ 3, true }, { result.sent_backups, result.new_repository })
    mirrors.assert_holds(mirrors.objects(path), to)
    assert.same({ ids[3], ids[2], ids[1] }, repos.ids(copy:runs()))
    assert.same(repos.restored(path, ids[2], { crypter = mirrors.CRYPTER }),
      repos.restored(to, ids[2], { crypter = mirrors.CRYPTER }))
  end)

  it("asks for the key where an encrypted backup's record has no hashes", function()
    local path = mirrors.history(mirrors.CRYPTER)
    mirrors.age_records(path)
    expect.raises("denied", "give that key", function() br.repo(path):sync({ to = to }) end)
    assert.same({}, copy:list())
    assert.equal(3, br.repo(path, { crypter = mirrors.CRYPTER }):sync({ to = to }).sent_backups)
  end)

  it("sends under 0.1% when nothing has changed", function()
    site.db:put("large", shell.output({ "head", "-c", "2000000", "/dev/urandom" }))
    site:backup()
    local first, second = sync(), sync()
    assert.is_true(first.sent_bytes > 2000000 and second.sent_bytes < first.sent_bytes / 1000, second.sent_bytes)
  end)

  it("does not send again what the destination has pruned, unless it is asked to", function()
    local old = site:backup().id
    site:replace_tables()
    local new = site:backup().id
    sync()
    copy:prune({ keep_last = 1 })
    local result = sync()
    assert.same({ 0, 1, { new } }, { result.sent_backups, result.skipped_backups, repos.ids(copy:list()) })
    for _, options in ipairs({ { id = old }, { all = true } }) do
      assert.equal(1, sync(options).sent_backups)
      -- A rule would keep it if it arrived in a later second than the new one.
      copy:prune({ remove = old })
    end
    site.repo:pin(old)
    sync()
    assert.is_true(copy:list()[2].pinned)
  end)

  it("sends backups again that were lost at the destination, and keeps those that the source has pruned", function()
    local old, new = site:backup().id, site:backup().id
    sync()
    shell.remove(to .. "/" .. old)
    shell.remove(to .. "/" .. new)
    assert.equal(2, sync().sent_backups)
    site.repo:prune({ keep_last = 1 })
    sync()
    assert.same({ new, old }, repos.ids(copy:list()))
  end)

  it("does not take a backup that it has yet to send for a pruned one", function()
    local old, other, new = site:backup().id, site:backup({ series = "other" }).id, site:backup().id
    sync({ id = new })
    sync({ series = "shop" })
    assert.same({ new, old }, repos.ids(copy:list()))
    sync()
    assert.same({ new, other, old }, repos.ids(copy:list()))
  end)

  it("carries a hold and a pin that come later, and tells of a pin that was removed", function()
    local held = site:backup().id
    sync()
    site:backup({ accept_change = true })
    site.repo:pin(held)
    assert.same({}, sync().warnings)
    assert.same(site.repo:list()[2].held, assert(copy:list()[2].held))
    site.repo:unpin(held)
    copy:pin(copy:latest())
    local warnings = sync().warnings
    assert.equal(1, #warnings)
    expect.contains(("brlua unpin --repo %s --id %s"):format(copy.url, held), warnings[1])
    assert.is_true(copy:list()[2].pinned)
  end)

  it("copies no damage, marks it, sends the rest, and sends that backup once it is repaired", function()
    local bad = site:backup().id
    fixtures.flip(site:shared()[1], 10)
    local good = site:backup({ mode = "scan" }).id
    local ran = brlua.run({ "sync", "--repo", site.path, "--to", to })
    assert.equal(4, ran.code)
    expect.contains("run brlua repair --repo " .. site.repo.url, ran.stderr)
    assert.same({ good }, repos.ids(copy:list()))
    assert.same({}, fixtures.tables(to .. "/shared"))
    assert.equal("damaged", site.repo:list()[2].state)
    site.repo:repair({ source = site.dir })
    sync()
    assert.same(rocks.dump(fixtures.copy(site.dir)), repos.restored(to, bad))
  end)

  it("continues where it was stopped, and checks what it had left", function()
    site:add_table("b")
    local id = site:backup().id
    local whole = sync().sent_bytes
    assert(os.remove(("%s/%s/backupmeta"):format(to, id)))
    fixtures.flip(fixtures.tables(to .. "/shared")[1], 10)
    assert.is_true(sync().sent_bytes < whole / 2)
    mirrors.assert_holds(mirrors.objects(site.path), to)
  end)

  it("names the remedy for damage at the destination, and builds no new backup on it", function()
    site:backup()
    sync()
    fixtures.flip(fixtures.tables(to .. "/shared")[1], 10)
    assert.equal(4, brlua.run({ "verify", "--repo", to }).code)
    local id = site:backup().id
    expect.contains(("brlua repair --repo %s --from %s"):format(copy.url, site.repo.url), sync().warnings[1])
    br.verify({ repo = to, id = id })
  end)

  it("waits for no prune of the source, and gives way to one of the destination", function()
    site:backup()
    do
      local _ <close> = repos.hold("prune", site)
      assert.equal(1, sync().sent_backups)
    end
    local _ <close> = repos.hold("prune", { path = to, dir = site.dir })
    assert.equal(5, brlua.run({ "sync", "--repo", site.path, "--to", to }).code)
  end)

  it("passes over a backup that is pruned while it is being sent", function()
    local old = site:backup().id
    site:replace_tables()
    local new = site:backup().id
    local policy = brlua.policy([[
      local pruned
      br.on("progress", function() pruned = pruned or assert(os.execute(arg[3])) end)
      br.repo(arg[1]):sync({ to = arg[2] })]])
    local prune = ("%s -q prune --keep-last 1 --repo %s"):format(shell.quote(brlua.path), shell.quote(site.path))
    local ran = brlua.run({ policy, site.path, to, prune })
    assert.equal(0, ran.code, ran.stderr)
    expect.contains(old .. " was pruned before it could be sent", ran.stderr)
    assert.same({ new }, repos.ids(copy:list()))
  end)

  it("writes nothing in a dry run", function()
    site:backup()
    local before = shell.fingerprint(site.path)
    assert.equal(1, brlua.results({ "--dry-run", "sync", "--repo", site.path, "--to", to }).sent_backups)
    assert.equal(1, sync({ dry_run = true }).sent_backups)
    local nightly = { "--dry-run", "nightly", "--source", site.dir, "--repo", site.path, "--sync-to", to }
    expect.contains("would send 1 backup", brlua.output(nightly))
    assert.same({ before, false }, { shell.fingerprint(site.path), shell.exists(to) })
  end)

  it("refuses what is likely a mistake", function()
    site:backup()
    for text, flags in pairs({
      ["is the repository itself"] = { "--to", site.path .. "/" },
      ["lies inside the other"] = { "--to", site.path .. "/copy" },
      ["is a database"] = { "--to", site.dir },
      ["--must-exist forbids"] = { "--to", to, "--must-exist" },
      ['has no series "shp"'] = { "--to", to, "--series", "shp" },
      ["has no backup x"] = { "--to", to, "--id", "x" },
    }) do
      expect.refusal(1, text, { "sync", "--repo", site.path, table.unpack(flags) })
    end
    assert.is_false(shell.exists(to))
  end)

  it("follows nightly's backup, which exits with 3 if it fails, and prunes all the same", function()
    local nightly = { "nightly", "--source", site.dir, "--repo", site.path, "--keep-last=1", "--sync-to", to }
    brlua.output(nightly)
    assert.same(repos.ids(site.repo:list()), repos.ids(copy:list()))
    shell.write_file(to .. "/brlua-repository.json", "rot")
    local ran = brlua.run(nightly)
    assert.equal(3, ran.code, ran.stderr)
    expect.contains("sync failed", ran.stderr)
    assert.equal(1, #site.repo:list())
  end)
end)

describe("the manual of a second copy", function()
  it("has commands and a Lua example that run", function()
    local page, home, count = shell.read_file("docs/second-copy.md"), shell.scratch(), 0
    shell.output({ "mkdir", "-p", home .. "/var/lib/shop" })
    shell.output({ "cp", "-a", fixtures.tiny(), home .. "/var/lib/shop/db" })
    br.backup({ source = fixtures.tiny(), repo = home .. "/backups/shop" })
    for line in page:gmatch("\nbrlua ([^\n]*)") do
      local words = {}
      for word in line:gsub("s3://", "/bucket/"):gmatch("%S+") do
        table.insert(words, word:find("^/") and home .. word or word)
      end
      brlua.output(words)
      count = count + 1
    end
    assert.equal(5, count)
    local ran = brlua.run({ brlua.policy(page:match("```lua\n(.-)```")), home .. "/backups/shop", fixtures.path() })
    expect.contains("sent 2 backups, repaired 0 objects", ran.stderr)
  end)
end)
