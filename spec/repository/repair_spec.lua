local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local mirrors = require("spec.support.mirrors")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

for what, damage in pairs({
  ["is not UTF-8"] = function(bytes) return (bytes:gsub('("started_at":").', "%1\255")) end,
  ["is not JSON"] = function(bytes) return (bytes:gsub('("started_at"):', "%1\255")) end,
  ["is cut off"] = function(bytes) return bytes:match("^.-brlua %d+%.%d+%.%d+") end,
}) do
  it("repair replaces a backupmeta that has lost its seal, and whose result " .. what, function()
    local path, ids = mirrors.history()
    mirrors.age_records(path) -- With no hashes in the records, repair has to open this backupmeta.
    local other, sound, meta = fixtures.copy(path), mirrors.objects(path), ("%s/%s/backupmeta"):format(path, ids[3])
    local bytes = shell.read_file(meta)
    assert.not_equal(bytes, damage(bytes))
    for _, loses_record in ipairs({ false, true }) do
      shell.write_file(meta, damage(bytes))
      assert(os.remove(meta .. ".seal." .. ids[3]))
      if loses_record then assert(os.remove(("%s/%s/%s_record.jsonl"):format(path, ids[3], ids[3]))) end
      br.repo(path):repair({ from = other })
      mirrors.assert_holds(sound, path)
    end
  end)
end

for name, crypter in pairs({ plain = false, encrypted = mirrors.CRYPTER }) do
  describe("with " .. name .. " backups,", function()
    local access = { crypter = crypter or nil }
    local site, repo, id, sound, table_path, content
    before_each(function()
      site = repos.site()
      site.db:put("unflushed", "1")
      repo, id = br.repo(site.path, access), site:backup(access).id
      sound, table_path, content = mirrors.objects(site.path), site:shared()[1], rocks.dump(fixtures.copy(site.dir))
    end)
    after_each(function() site:__close() end)

    local function send_table_again()
      local bytes = shell.read_file(table_path)
      assert(os.remove(table_path))
      site:backup(access)
      shell.write_file(table_path, bytes)
      fixtures.flip(table_path, 10)
    end

    it("a restore takes a sound twin for a damaged table, and verify does not", function()
      send_table_again()
      for _, range in ipairs({ {}, { prefix = "a" } }) do
        local target = fixtures.path()
        local result = br.restore({ repo = repo, id = id, target = target, prefix = range.prefix })
        expect.contains("run brlua repair --repo " .. repo.url, table.concat(result.warnings))
        assert.equal(range.prefix and 100 or 101, #rocks.dump(target)[1].pairs)
      end
      expect.raises("damaged", "brlua repair", br.verify, { repo = repo, id = id })
      assert(os.remove(table_path))
      assert.same(content, repos.restored(repo, id))
    end)

    it("repair takes the twin, and clears the marks", function()
      send_table_again()
      expect.raises("damaged", "is damaged", br.verify, { repo = repo, id = id })
      local result = repo:repair()
      assert.same({ 1, 0, { id } }, { result.repaired_objects, result.lost_objects, result.repaired[1].backups })
      assert.equal(sound[table_path:sub(#site.path + 2)], shell.read_file(table_path))
      assert.equal("good", repo:list()[2].state)
    end)

    it("repair takes a table, and the start of a log that has grown, from the live database", function()
      site.db:put("later", "2")
      fixtures.flip(table_path, 10)
      for object in pairs(sound) do
        if object:find("%.log$") then assert(os.remove(site.path .. "/" .. object)) end
      end
      assert.equal(2, repo:repair({ source = site.dir }).repaired_objects)
      mirrors.assert_holds(sound, site.path)
    end)

    it("repair writes a lost record, descriptor and marker again, and then a lost seal", function()
      for _, path in ipairs({ repos.record_path(site.path, id), table_path .. ".about" }) do assert(os.remove(path)) end
      shell.write_file(site.path .. "/brlua-repository.json", "")
      assert.equal(3, repo:repair().repaired_objects)
      assert(os.remove(("%s/%s/backupmeta.seal.%s"):format(site.path, id, id)))
      assert.equal(1, repo:repair().repaired_objects)
      mirrors.assert_holds(sound, site.path)
    end)
  end)
end

describe("repair", function()
  local site, id, other
  before_each(function()
    site, other = repos.site(), fixtures.path("other")
    id = site:backup().id
    site.repo:sync({ to = other })
  end)
  after_each(function() site:__close() end)

  it("takes no bytes that do not match, lists and marks what stays lost, and exits with 4", function()
    local stranger <close> = repos.site()
    fixtures.flip(site:shared()[1], 10)
    fixtures.flip(fixtures.tables(other .. "/shared")[1], 20)
    local before = shell.read_file(site:shared()[1])
    local ran = brlua.run({ "--json", "repair", "--repo", site.path, "--from", other, "--source", stranger.dir })
    assert.equal(4, ran.code, ran.stderr)
    expect.contains("restore --salvage", ran.stderr)
    assert.same({ { object = site:shared()[1]:sub(#site.path + 2), problem = "damaged", backups = { id } } },
      br.json.decode(ran.stdout).lost)
    assert.same({ before, "damaged" }, { shell.read_file(site:shared()[1]), site.repo:list()[1].state })
  end)

  it("writes nothing in a dry run", function()
    fixtures.flip(site:shared()[1], 10)
    fixtures.flip(("%s/%s/backupmeta"):format(site.path, id), 10)
    local before = shell.fingerprint(site.path)
    assert.equal(2, brlua.results({ "--dry-run", "repair", "--repo", site.path, "--from", other }).repaired_objects)
    assert.equal(2, site.repo:repair({ from = other, dry_run = true }).repaired_objects)
    expect.raises("damaged", "--from", site.repo.repair, site.repo, { dry_run = true })
    assert.equal(before, shell.fingerprint(site.path))
  end)

  it("clears a mark that it cannot account for only after a verify", function()
    shell.write_file(("%s/%s/%s_damaged"):format(site.path, id, id), "backupmeta is damaged\n")
    expect.contains("would verify", site.repo:repair({ dry_run = true }).warnings[1])
    site.repo:repair()
    assert.equal("good", site.repo:list()[1].state)
  end)

  it("warns of a backup without backupmeta, and brings back none that was pruned", function()
    assert(os.remove(("%s/%s/backupmeta"):format(site.path, id)))
    expect.contains("has no backupmeta", site.repo:repair().warnings[1])
    site:backup()
    site.repo:prune({ keep_last = 1 })
    assert.equal(0, site.repo:repair({ from = other }).repaired_objects)
    expect.refusal(1, "brlua sync brings", { "repair", "--repo", site.path, "--from", other, "--id", id })
  end)

  it("mends a damaged record of a run", function()
    fixtures.flip(("%s/runs/%s.jsonl"):format(site.path, id), 10)
    assert.equal("runs/" .. id .. ".jsonl", site.repo:repair().repaired[1].object)
    assert.equal(id, table.remove(site.repo:runs()).id)
  end)

  it("does not call a backup sound that it cannot check without the key", function()
    local path = mirrors.history(mirrors.CRYPTER)
    mirrors.age_records(path)
    expect.raises("denied", "could not be checked", function() br.repo(path):repair() end)
  end)
end)

describe("repair of a backup whose source was damaged", function()
  it("says that it stays damaged", function()
    local source, path = fixtures.copy(fixtures.shop()), fixtures.path()
    fixtures.flip(fixtures.tables(source)[1], 10)
    local id = br.backup({ source = source, repo = path, mode = "file", allow_damaged = true }).id
    expect.contains(id .. " stays damaged", br.repo(path):repair().warnings[1])
  end)
end)
