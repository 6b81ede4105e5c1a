-- What nightly leaves unread, and when it reads that again.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")
local time = require("brlua.tools.time")

local DAY, CRYPTER = repos.DAY, { key = ("5c"):rep(32) }
local real_now, start = time.now, nil

before_each(function() start = real_now() end)
after_each(function() time.now = real_now end)

---Stops the clock, that many days from when the spec began.
local function on_day(day)
  time.now = function() return start + day * DAY end
end

---Changes a bit as a bad disk does, leaving the file's time as it was.
local function rot(path)
  local modified = shell.output({ "stat", "--format=%.9Y", path }):match("%S+")
  fixtures.flip(path, lfs.attributes(path, "size") // 8)
  shell.output({ "touch", "--date=@" .. modified, path })
end

local function site_of(table_count)
  local site = repos.site()
  for index = 2, table_count do site:add_table(string.char(96 + index)) end
  return site
end

local function verify(site, crypter)
  return br.verify({ repo = site.path, recheck_after = "7d", crypter = crypter })
end

---How many of the site's tables, which are all of about one size, a verify has read.
local function tables_read(site, result)
  local shared, paths = 0, site:shared()
  for _, path in ipairs(paths) do shared = shared + lfs.attributes(path, "size") end
  return math.floor((result.read_bytes - (result.stored_bytes - shared)) / (shared / #paths) + 0.5)
end

describe("verify with recheck_after", function()
  it("reads what is new, and says how much it read and how old the oldest check is", function()
    local site <close> = site_of(3)
    on_day(0)
    site:backup()
    assert.equal(3, tables_read(site, verify(site)))
    on_day(1)
    site:add_table("d")
    site:backup()
    local result = verify(site)
    assert.same({ 1, time.format(math.floor(start)) }, { tables_read(site, result), result.oldest_check_at })
    for _, limit in ipairs({ false, 0 }) do
      assert.equal(result.stored_bytes, br.verify({ repo = site.path, recheck_after = limit or nil }).read_bytes)
    end
  end)

  it("spreads the older files over the nights, and lets no check grow older than the limit", function()
    local site <close> = site_of(14)
    site:backup()
    on_day(0)
    verify(site)
    local total = 0
    for day = 1, 14 do
      on_day(day + (day % 2) / 1000)
      local result = verify(site)
      local count = tables_read(site, result)
      assert.is_true(count >= 1 and count <= 3, ("%d tables on day %d"):format(count, day))
      assert.is_true(time.now() - time.parse(result.oldest_check_at) < 7 * DAY)
      total = total + count
    end
    assert.near(28, total, 1)
  end)

  it("finds silent rot within the limit, and the next backup sends the file again", function()
    local site <close> = site_of(2)
    site:backup()
    on_day(0)
    verify(site)
    rot(site:shared()[2])
    verify(site)
    on_day(7)
    expect.raises("damaged", "is damaged", verify, site)
    site:backup()
    assert.equal(3, #site:shared())
    verify(site)
  end)

  for name, spoil in pairs({
    missing = os.remove,
    ["cut short"] = function(path) shell.write_file(path, "x") end,
    rewritten = fixtures.flip,
  }) do
    it("finds at once a file that is " .. name, function()
      local site <close> = repos.site()
      local id = site:backup().id
      verify(site)
      spoil(site:shared()[1])
      expect.raises("damaged", "is damaged", br.verify, { repo = site.path, id = id, recheck_after = "7d" })
    end)
  end

  it("removes a mark only after it has read everything", function()
    local site <close> = site_of(2)
    local given = { repo = site.path, id = site:backup({ count = true }).id }
    verify(site)
    rot(site:shared()[1])
    expect.raises("damaged", "is damaged", br.verify, given)
    given.recheck_after = "7d"
    expect.raises("damaged", "is damaged", br.verify, given)
    rot(site:shared()[1])
    assert.equal(2, tables_read(site, br.verify(given)))
    assert.equal("good", site.repo:list()[1].state)
  end)

  it("trusts no check that is dated in the future, damaged, or made without the key", function()
    local site <close> = repos.site()
    site:backup({ crypter = CRYPTER })
    local function last_record()
      local names = shell.list(site.path .. "/checks")
      return site.path .. "/checks/" .. names[#names]
    end
    on_day(30)
    verify(site, CRYPTER)
    on_day(0)
    assert.equal(1, tables_read(site, verify(site, CRYPTER)))
    assert.equal(0, tables_read(site, verify(site, CRYPTER)))
    fixtures.flip(last_record())
    assert.equal(1, tables_read(site, verify(site, CRYPTER)))
    local record = br.json.decode(shell.read_file(last_record()):match("[^\n]*"))
    record.checks = record.checks:gsub('"credit":0', '"credit":1')
    repos.write_record(last_record(), record)
    assert.equal(1, tables_read(site, verify(site, CRYPTER)))
  end)

  it("trusts no check in a copy of the repository, though the files have kept their times", function()
    local site <close> = site_of(2)
    local copy = fixtures.path()
    site:backup()
    verify(site)
    shell.output({ "cp", "--archive", site.path, copy })
    rot(fixtures.tables(copy .. "/shared")[1])
    expect.raises("damaged", "is damaged", br.verify, { repo = copy, recheck_after = "7d" })
  end)

  it("reads everything if it cannot read the last record of checks, and then has a new one", function()
    local site <close> = repos.site()
    site:backup()
    verify(site)
    shell.output({ "chmod", "0", site.path .. "/checks/" .. shell.list(site.path .. "/checks")[1] })
    local argv = { brlua.path, "--json", "verify", "--repo", site.path, "--recheck-after", "7d" }
    if shell.output({ "id", "-u" }) == "0\n" then
      argv = { "setpriv", "--bounding-set=-dac_override,-dac_read_search", table.unpack(argv) }
    end
    assert.equal(1, tables_read(site, br.json.decode(shell.output(argv))))
    assert.equal(0, tables_read(site, br.json.decode(shell.output(argv))))
  end)

  it("has records that sync leaves behind, repair checks, and prune clears", function()
    local site <close> = repos.site()
    local folder, copy = site.path .. "/checks/", fixtures.path()
    for _, prefix in ipairs({ "b", "c" }) do
      site:add_table(prefix)
      site:backup()
      verify(site)
    end
    site.repo:sync({ to = copy })
    local there = br.verify({ repo = copy, recheck_after = "7d" })
    assert.equal(there.stored_bytes, there.read_bytes)

    local last = shell.list(folder)[2]
    shell.write_file(folder .. "notes.txt", "mine")
    site.repo:prune({ keep_last = 1, dry_run = true })
    assert.equal(3, #shell.list(folder))
    site.repo:prune({ keep_last = 1 })
    assert.same({ last, "notes.txt" }, shell.list(folder))
    fixtures.flip(folder .. last)
    assert.equal(1, site.repo:repair().repaired_objects)
    assert.same({ "notes.txt" }, shell.list(folder))

    verify(site)
    site:replace_tables()
    site:backup()
    site.repo:prune({ keep_last = 1 })
    assert.same({ "notes.txt" }, shell.list(folder))
  end)

  it("refuses a number with no unit, and a backup outside a repository", function()
    expect.refusal(2, "--recheck-after", { "verify", "--repo", fixtures.path(), "--recheck-after", 7 })
    expect.refusal(2, "--recheck-after", { "nightly", "--source", "x", "--repo", "y", "--recheck-after", 7 })
    expect.raises("argument", "is for --repo", br.verify, { storage = fixtures.path(), recheck_after = "7d" })
  end)
end)

describe("a count with recheck_after", function()
  local KEYS = 2000
  local function key(number) return ("key:%04d"):format(number) end

  ---About 4 MB, which makes several ranges.
  local function large_site(options)
    local site = repos.site(nil, "compression=kNoCompression;disable_auto_compactions=true;" .. (options or ""))
    site.db:write(function(batch)
      for number = 1, KEYS do batch:put(key(number), key(number):rep(250)) end
    end)
    site.db:flush()
    return site
  end

  local function count(site, crypter)
    return site:backup({ count = true, recheck_after = "7d", crypter = crypter })
  end

  local function assert_exact(site, result)
    local whole = br.backup({ source = site.dir, storage = "noop://", mode = "file", count = true })
    assert.same({ whole.families, whole.opaque_kvs }, { result.families, result.opaque_kvs })
  end

  local function assert_as_librocksdb_reads(site, result)
    local listing = rocks.listing(site.dir):gsub("family %S+\n", "")
    local _, kvs = listing:gsub("\n", "")
    assert.same({ kvs, (#listing - 2 * kvs) // 2 }, { result.total_kvs, result.total_bytes })
  end

  for name, options in pairs({
    ["tables"] = "",
    ["blob files"] = "enable_blob_files=true",
    ["descending keys"] = "comparator=rocksdb.ReverseBytewiseComparator",
  }) do
    it("reads only the ranges that changed, and stays exact, with " .. name, function()
      local site <close> = large_site(options)
      local db, low, high = site.db, key(900), key(920)
      if name == "descending keys" then low, high = high, low end
      assert.equal(KEYS + 100, count(site).counted_kvs)
      assert.equal(0, count(site).counted_kvs)
      for _, change in ipairs({
        function() db:put(key(500), "new") end,
        function() db:put(key(500), "NEW") end,
        function() db:flush() end,
        function() db:delete_range(low, high) end,
        function() db:flush() end,
        function() db:delete(key(KEYS)) end,
        function()
          db:create_family("other")
          db:put("k", "v", "other")
        end,
      }) do
        change()
        local result = count(site)
        assert_exact(site, result)
        assert.is_true(result.counted_kvs > 0 and result.counted_kvs < KEYS * 0.7, tostring(result.counted_kvs))
      end
      db:drop_family("other")
      assert_as_librocksdb_reads(site, count(site))
      db:compact()
      local result = count(site)
      assert_exact(site, result)
      br.verify({ repo = site.path, id = result.id })
    end)
  end

  it("counts every range again within the limit, and so finds damage in the source's older files", function()
    local site <close> = large_site()
    on_day(0)
    count(site)
    local total = 0
    for day = 1, 7 do
      on_day(day)
      local counted = count(site).counted_kvs
      assert.is_true(counted < KEYS / 2, tostring(counted))
      total = total + counted
    end
    assert.is_true(total >= KEYS + 100)
    rot(fixtures.tables(site.dir)[2])
    on_day(14)
    -- Each backup warns, for as long as the damage is there.
    for _ = 1, 2 do expect.contains("the database needs repair", count(site).warnings[1]) end
  end)

  -- With a worker for every core, the keys are counted while the new files are sent. With one, they are counted after.
  for _, concurrency in ipairs({ 1, 256 }) do
    describe("and new files to send, with concurrency " .. concurrency, function()
      local function back_up(site, options)
        local given = { count = true, recheck_after = "7d", concurrency = concurrency }
        for name, value in pairs(options or {}) do given[name] = value end
        return site:backup(given)
      end

      it("has exact totals, which the next backup reuses", function()
        local site <close> = repos.site()
        back_up(site)
        site:add_table("b")
        local result = back_up(site)
        assert_exact(site, result)
        assert.same({ 200, result.total_ranges }, { result.total_kvs, result.ranges_succeeded })
        local next_result = back_up(site)
        assert.same({ 0, result.families }, { next_result.counted_kvs, next_result.families })
        -- Each file is one range, and so is the one piece that is counted.
        assert.equal(next_result.total_ranges + 1, result.total_ranges)
      end)

      it("names a new table that is damaged, and has no totals if it is stored all the same", function()
        local site <close> = repos.site()
        back_up(site)
        site:add_table("b")
        local path = fixtures.tables(site.dir)[2]
        fixtures.flip(path, 3)
        expect.raises("corrupt", "copy " .. path:match("[^/]*$"), back_up, site)
        local result = back_up(site, { allow_damaged = true })
        assert.same({ path:match("[^/]*$") }, result.damaged_files)
        assert.same({ nil, nil, 0 }, { result.total_kvs, result.counted_kvs, result.ranges_failed })
      end)

      -- The first is found before the new files are sent, the second by sending it, and the third by the count.
      for what, case in pairs({
        ["table's footer"] = { "*.sst", -1 },
        ["blob file"] = { "*.blob", 100 },
        ["table's data"] = { "*.sst", 100 },
      }) do
        local pattern, offset = table.unpack(case)
        it("counts from the repository's copy if an older " .. what .. " is damaged", function()
          local site <close> = repos.site(nil, "enable_blob_files=true")
          local path = shell.output({ "find", site.dir, "-name", pattern }):match("[^\n]+")
          back_up(site)
          site:add_table("b")
          local whole = br.backup({ source = site.dir, storage = "noop://", mode = "file", count = true })
          fixtures.flip(path, offset % lfs.attributes(path, "size"))
          local result = back_up(site)
          expect.contains("the database needs repair", result.warnings[1])
          assert.same({ whole.families, 200, 0 }, { result.families, result.counted_kvs, result.ranges_failed })
          br.verify({ repo = site.path, id = result.id })
        end)
      end

      it("fails if the policy's merge function does", function()
        local site <close> = repos.site(nil, { merge_operator = "SpecJoin" })
        site.db:merge("a:001", "more")
        expect.raises("script", "no merge today", back_up, site, { merge = function() error("no merge today") end })
        assert.same({}, site.repo:list())
      end)
    end)
  end

  describe("of a database with blob files", function()
    local site, blob
    before_each(function()
      site = large_site("enable_blob_files=true")
      blob = shell.output({ "find", site.dir, "-name", "*.blob", "-size", "+1M" }):match("[^\n]+")
      on_day(0)
      count(site)
    end)
    after_each(function() site:__close() end)

    ---How many times over a count reads the large blob file, by all that the process reads meanwhile.
    local function readings()
      local function read_so_far() return tonumber(shell.read_file("/proc/self/io"):match("rchar: (%d+)")) end
      local before = read_so_far()
      count(site)
      return (read_so_far() - before) // lfs.attributes(blob, "size")
    end

    it("reads none that is untouched, until it is due", function()
      assert.same({ 0, 0 }, { readings(), readings() })
      shell.output({ "touch", "--reference", blob, blob })
      assert.same({ 1, 0 }, { readings(), readings() })
      on_day(7)
      assert.same({ 2, 0 }, { readings(), readings() })
      assert.same(rocks.dump(site.dir), repos.restored(site.repo, count(site).id))
    end)

    it("sends one again that the repository has lost", function()
      os.remove(shell.output({ "find", site.path, "-name", "*.blob", "-size", "+1M" }):match("[^\n]+"))
      br.verify({ repo = site.path, id = count(site).id })
    end)

    it("reports one that is damaged on every night", function()
      rot(blob)
      for _ = 1, 2 do expect.contains("the database needs repair", count(site).warnings[1]) end
    end)

    it("counts again if another database's has taken the place of one, with its size and time", function()
      local other <close> = repos.site(nil, "compression=kNoCompression;enable_blob_files=true")
      other.db:write(function(batch)
        for number = 1, KEYS do batch:put(key(number + KEYS), key(number):rep(250)) end
      end)
      other.db:flush()
      local foreign = other.dir .. blob:match("/[^/]*$")
      shell.output({ "touch", "--reference", blob, foreign })
      shell.output({ "cp", "--preserve=timestamps", foreign, blob })
      expect.raises("corrupt", "cannot read the keys", count, site)
    end)
  end)

  it("reuses nothing from a damaged backup, or with a policy's merge function", function()
    local site <close> = repos.site()
    local first = count(site)
    local folder = site.path .. "/" .. first.id .. "/"
    rot(folder .. first.side_objects[2].object)
    assert.equal(100, count(site).counted_kvs)
    local merging = { count = true, recheck_after = "7d", merge = function() return "" end }
    assert.same({ 100, 100 }, { site:backup(merging).counted_kvs, site:backup(merging).counted_kvs })
  end)

  it("shows no key of an encrypted backup", function()
    local site <close> = large_site()
    count(site, CRYPTER)
    assert.equal(0, count(site, CRYPTER).counted_kvs)
    assert.equal(1, shell.run({ "grep", "-r", "-e", "key:", "-e", "6b65793a", site.path }).code)
  end)
end)

describe("the policy nightly", function()
  it("reads nothing old a second time, unless --recheck-after is 0", function()
    local site <close> = repos.site()
    local words = { "nightly", "--source", site.dir, "--repo", site.path }
    brlua.results(words)
    local backup, verified = brlua.results(words)
    assert.same({ 0, 100, backup.written_bytes }, { backup.counted_kvs, backup.total_kvs, verified.read_bytes })
    rot(site:shared()[1])
    table.insert(words, "--recheck-after=0")
    assert.equal(4, brlua.run(words).code)
  end)
end)
