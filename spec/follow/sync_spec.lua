local br = require("brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local following = require("spec.support.following")
local mirrors = require("spec.support.mirrors")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

describe("a second copy of a followed series", function()
  it("is kept up by --sync-to, also after it could not be reached", function()
    local scene <close> = following.scene({ key = following.KEY })
    local db <close> = rocks.open(scene.db)
    local copy = following.scene({ key = following.KEY })
    local function assert_arrives(key)
      db:put(key, "1")
      local position = scene:position()
      scene:wait_until("synced change", function() return (copy.repo:windows()[1] or {}).to_ts == position end)
      assert.equal("1", following.pairs_of(copy:restore({ at_ts = position }))[key])
    end
    scene:start("--sync-to", copy.url, "--sync-every", "50ms")
    assert_arrives("first")
    scene:unobserved(function()
      assert(os.rename(copy.url, copy.url .. "-away"))
      shell.write_file(copy.url, "")
    end)
    scene:wait_until("failure", function() return scene.follower:stderr():find("sync failed") end)
    scene:unobserved(function() assert(os.remove(copy.url) and os.rename(copy.url .. "-away", copy.url)) end)
    assert_arrives("second")
    assert.equal(0, scene.follower:stop("TERM").code)
  end)

  it("is told from another follower's after a prune has removed all that both had, and its records", function()
    local scene <close> = following.scene()
    local other <close> = following.scene()
    local db <close> = rocks.open(scene.db)
    local copy = following.scene()
    other.db = scene.db
    db:put("key", "old")
    for _, one in ipairs({ scene, other }) do
      one:start("--series=shop")
      one:settle()
      one.follower:stop("KILL")
    end
    scene.repo:sync({ to = copy.url })
    local function last_serial(of) return of:last_header().last end
    local reached = math.max(last_serial(copy), last_serial(other))
    scene:start("--series=shop")
    repeat
      db:put("key", "old")
      scene:settle()
    until last_serial(scene) > reached + 1
    scene.follower:stop("KILL")
    db:put("key", "new")
    local position = scene:position()
    scene:start("--series=shop", "--max-replay=1")
    scene:wait_until("second backup", function() return scene.repo:list()[2] end)
    scene:settle()
    scene.follower:stop("KILL")
    repos.plant({ { time = os.time() + 5, error = { kind = "io", message = "the disk is full" } } }, scene.url)
    scene.repo:prune({ keep_last = 1, keep_runs = 1 })
    assert.is_false(shell.exists(("%s/runs/%s.jsonl"):format(scene.url, copy.repo:list()[1].id)))
    assert.is_true(tonumber(select(2, scene:segments())[1]:match("%d+")) > reached)

    local moved = following.scene({ url = fixtures.copy(scene.url) })
    local second_copy = following.scene({ url = fixtures.copy(copy.url) })
    -- A refusal for want of the source's records lasts only while they are away.
    local note = ("%s/%s.foreign"):format(second_copy:segments(), moved.repo:list()[1].id)
    local pruned = shell.output({ "find", moved.url, "-name", "*.pruned" }):match("[^\n]+")
    assert(os.rename(pruned, moved.work .. "/away"))
    expect.raises("refused", "another follower", moved.repo.sync, moved.repo, { to = second_copy.url })
    assert.is_true(shell.exists(note))
    br.verify({ repo = second_copy.url, all = true })
    assert(os.rename(moved.work .. "/away", pruned))
    moved.repo:sync({ to = second_copy.url })
    assert.is_false(shell.exists(note))
    assert.equal("new", following.pairs_of(second_copy:restore({ at_ts = position })).key)
    assert.equal(1, following.scene({ url = fixtures.copy(copy.url) }).repo:sync({ to = moved.url }).sent_backups)

    scene.repo:sync({ to = copy.url })
    assert.equal("new", following.pairs_of(copy:restore({ at_ts = position })).key)

    for _, urls in ipairs({ { scene.url, other.url }, { other.url, scene.url } }) do
      local one = following.scene({ url = fixtures.copy(urls[1]) })
      local two = following.scene({ url = fixtures.copy(urls[2]) })
      local before = { (select(2, one:segments())), (select(2, two:segments())) }
      for _, way in ipairs({ { one, two }, { one, two }, { two, one }, { two, one }, { one, two } }) do
        expect.raises("refused", "another follower", way[1].repo.sync, way[1].repo, { to = way[2].url })
      end
      expect.contains("has other changes", table.concat(two.repo:repair({ from = one.url }).warnings, "\n"))
      assert.same(before, { (select(2, one:segments())), (select(2, two:segments())) })
      assert.same({ 2, 2 }, { #one.repo:list(), #two.repo:list() })
    end

    expect.raises("refused", "another follower", scene.repo.sync, scene.repo, { to = other.url })
    other.repo:prune({ keep_last = 1 })
    expect.raises("refused", "another follower", scene.repo.sync, scene.repo, { to = other.url })
  end)

  describe("that has stopped", function()
    local original, position, db_path
    lazy_setup(function()
      local scene <close> = following.scene()
      local db <close> = rocks.open(scene.db)
      scene:start("--series=shop")
      for number = 1, 4 do
        scene:settle()
        db:put("key", tostring(number))
      end
      position, original, db_path = scene:settle().to_ts, scene.url, scene.db
      scene.follower:stop("KILL") -- A follower that stops in order merges its segments.
    end)

    local here, there, folder, names
    before_each(function()
      here, there = following.scene({ url = fixtures.copy(original) }), following.scene()
      folder, names = here:segments()
      assert.is_true(#names > 4, table.concat(names, " "))
    end)

    local function sync(all) return here.repo:sync({ to = there.url, all = all }) end

    it("is not sent the segments again that it has pruned", function()
      assert.equal(#names, sync().sent_segments)
      assert(os.remove(there:segments() .. "/" .. names[1]))
      assert.equal(0, sync().sent_segments)
      assert.equal(1, sync(true).sent_segments)
    end)

    it("gets no damaged segment, but gets it once it is sound", function()
      local path = folder .. "/" .. names[2]
      local bytes = shell.read_file(path)
      fixtures.flip(path, #bytes - 2)
      expect.raises("damaged", "brlua repair", sync)
      assert.equal(#names - 1, #select(2, there:segments()))
      shell.write_file(path, bytes)
      assert.equal(1, sync().sent_segments)
      mirrors.assert_holds(mirrors.objects(here.url), there.url)
    end)

    it("repairs damaged and missing segments", function()
      sync()
      fixtures.flip(folder .. "/" .. names[2], 10)
      assert(os.remove(folder .. "/" .. names[3]))
      expect.raises("damaged", "no sound copy", here.repo.repair, here.repo)
      assert.equal(2, here.repo:repair({ from = there.url }).repaired_objects)
      mirrors.assert_holds(mirrors.objects(there.url), here.url)
      assert.equal("4", following.pairs_of(here:restore({ at_ts = position })).key)
    end)

    it("repairs a merged segment from its parts", function()
      sync()
      shell.write_file(("%s/%012d-%012d.seg"):format(folder, 2, 3), "rot")
      assert(os.remove(folder .. "/" .. names[2]) and os.remove(folder .. "/" .. names[3]))
      assert.equal(1, here.repo:repair({ from = there.url }).repaired_objects)
      mirrors.assert_holds(mirrors.objects(there.url), here.url)
    end)

    it("is not mixed with the changes of another follower", function()
      there.db = fixtures.copy(db_path)
      there:start("--series=shop")
      there:settle()
      there.follower:stop("TERM")
      local before = select(2, there:segments())
      expect.raises("refused", "another follower", sync)
      assert.same(before, (select(2, there:segments())))
      assert.equal(2, #br.repo(there.url):list())
    end)
  end)
end)
