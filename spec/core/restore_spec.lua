local br = require("brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local function pairs_of(dir)
  return rocks.dump(dir)[1].pairs
end

local function restore(storage, options)
  local given = { storage = storage, target = fixtures.path() }
  for name, value in pairs(options or {}) do given[name] = value end
  return given.target, br.restore(given)
end

local shop_backup, shop_result, tiny_backup
setup(function()
  shop_backup, shop_result = fixtures.backup({ file_size = "16KiB", compression = "none" })
  tiny_backup = fixtures.backup({ source = fixtures.tiny() })
end)

describe("a restore into a new database", function()
  it("equals its source, family for family", function()
    local target, result = restore(shop_backup)
    assert.same(rocks.dump(fixtures.shop()), rocks.dump(target))
    assert.same({ "new" }, shell.list(target .. "/.."))
    assert.same({ "restore", "success", shop_result.id, shop_result.crc64xor, 1202, false },
      { result.operation, result.status, result.backup_id, result.crc64xor, result.total_kvs, result.partial })
  end)

  for seed = 1, 4 do
    it("equals the source of random workload " .. seed, function()
      local source = fixtures.path()
      local description = require("spec.support.workload").generate(source, seed, nil, { ttl = false })
      local target = restore((fixtures.backup({ source = source, file_size = "32KiB" })))
      assert.same(rocks.dump(source), rocks.dump(target), description)
    end)
  end

  it("gets many families in their order, without an OPTIONS file being written for each", function()
    local storage = fixtures.path()
    local backup <close> = br.begin({ storage = storage })
    local names = {}
    for number = 40, 1, -1 do table.insert(names, "family " .. number) end
    for _, name in ipairs(names) do backup:write_sst(fixtures.keys(name), { cf = name }) end
    backup:flush_meta()
    local target = restore(storage)
    local restored = rocks.dump(target)
    for id, name in ipairs(names) do
      assert.same({ name, name }, { restored[id + 1].name, restored[id + 1].pairs[1][1] })
    end
    -- RocksDB numbers all its files in one series.
    assert.is_true(tonumber(table.concat(shell.list(target), " "):match("OPTIONS%-(%d+)")) < 20)
  end)

  it("can be written to and compacted by its application", function()
    local target = restore(tiny_backup)
    local db <close> = rocks.open(target)
    db:put("a", "new")
    db:delete("b")
    db:compact()
    db:close()
    assert.same({ { "a", "new" }, { "c", "3" } }, pairs_of(target))
  end)

  it("fills an empty directory, as a mount point is", function()
    local target = shell.scratch()
    assert(lfs.mkdir(target .. "/lost+found"))
    restore(tiny_backup, { target = target })
    assert.same(rocks.dump(fixtures.tiny()), rocks.dump(target))
  end)

  it("checks the hash of all of a file, when it takes a range from the middle", function()
    local storage = fixtures.path()
    local backup <close> = br.begin({ storage = storage, compression = "none" })
    local number = 0
    backup:write_sst(function()
      number = number + 1
      if number <= 1000 then return ("%04d"):format(number), ("v"):rep(1000) end
    end)
    backup:flush_meta()
    local range = { from = "0500", to = "0510" }
    assert.equal(10, #pairs_of((restore(storage, range))))
    local path = fixtures.tables(storage)[1]
    for _, offset in ipairs({ 100, 990000 }) do
      fixtures.flip(path, offset)
      expect.raises("damaged", "SHA-256", restore, storage, range)
      fixtures.flip(path, offset)
    end
  end)

  it("takes only the chosen families and range", function()
    local target, result = restore(shop_backup, { cf = "users", from = "user:199" })
    assert.same({
      { name = "default", pairs = {} },
      { name = "users", pairs = { { "user:199", "u199@shop.test" }, { "user:200", "u200@shop.test" } } },
    }, rocks.dump(target))
    assert.is_true(result.partial)
  end)

  it("creates nothing in a dry run, but counts the keys", function()
    local target, result = restore(shop_backup, { dry_run = true })
    assert.same({}, shell.list(target:match("^(.*)/")))
    assert.same({ true, 1202 }, { result.dry_run, result.total_kvs })
  end)

  it("refuses a directory that holds something else", function()
    local target = shell.scratch()
    shell.write_file(target .. "/notes.txt", "mine")
    expect.raises("exists", "new or empty directory", restore, tiny_backup, { target = target })
    assert.same({ "notes.txt" }, shell.list(target))
  end)
end)

describe("a restore into an existing database", function()
  ---Its one key is only in the log, which careless opening would lose.
  local function existing(key, options)
    local dir = fixtures.path()
    local db <close> = rocks.open(dir, options)
    if options and options.merge_operator then db:merge(key, "old") else db:put(key, "old") end
    return dir
  end

  local function assert_refused_untouched(target, text, ...)
    local before = shell.fingerprint(target)
    expect.refusal(1, text, { "restore", "--storage", tiny_backup, "--target", target, ... })
    assert.equal(before, shell.fingerprint(target))
  end

  it("fails before writing when it has keys in the range", function()
    assert_refused_untouched(existing("b"), "--existing keep or --existing overwrite")
  end)

  it("goes ahead when its keys lie outside the range", function()
    local target = restore(tiny_backup, { target = existing("z"), to = "b" })
    assert.same({ { "a", "1" }, { "z", "old" } }, pairs_of(target))
  end)

  it("keeps its keys on request, and counts them", function()
    local target, result = restore(tiny_backup, { target = existing("b"), existing = "keep" })
    assert.same({ { "a", "1" }, { "b", "old" }, { "c", "3" } }, pairs_of(target))
    assert.same({ 2, 1 }, { result.total_kvs, result.kept_kvs })
  end)

  it("overwrites on request, but deletes no key", function()
    local target = existing("b")
    local db <close> = rocks.open(target)
    db:put("bb", "stays")
    db:close()
    restore(tiny_backup, { target = target, existing = "overwrite" })
    assert.same({ { "a", "1" }, { "b", "2" }, { "bb", "stays" }, { "c", "3" } }, pairs_of(target))
  end)

  it("adds missing families, and leaves automatic compaction on in its OPTIONS", function()
    local target = restore(shop_backup, { target = existing("b"), existing = "keep" })
    assert.same(rocks.dump(fixtures.shop())[2], rocks.dump(target)[2])
    local newest = shell.output({ "sh", "-c", "cat $(ls OPTIONS-* | tail -n 1)" }, { cwd = target })
    expect.contains('[CFOptions "users"]', newest)
    assert.not_matches("disable_auto_compactions=true", newest)
  end)

  it("changes nothing in a dry run", function()
    local target = existing("b")
    local before = shell.fingerprint(target)
    restore(tiny_backup, { target = target, existing = "overwrite", dry_run = true })
    assert.equal(before, shell.fingerprint(target))
  end)

  it("is refused while an application has it open", function()
    local target = existing("z")
    local db <close> = rocks.open(target)
    expect.refusal(1, "in use by process " .. db.pid, { "restore", "--storage", tiny_backup, "--target", target })
    db:close()
    assert.same({ { "z", "old" } }, pairs_of(target))
  end)

  it("is refused untouched when librocksdb lacks its merge operator", function()
    assert_refused_untouched(existing("z", { merge_operator = "SpecJoin" }), "SpecJoin", "--existing", "overwrite")
  end)

  it("is refused untouched when librocksdb lacks its comparator", function()
    assert_refused_untouched(existing("z", { comparator = "SpecOrder" }), "SpecOrder", "--existing", "overwrite")
  end)

  it("is refused untouched when a newer RocksDB wrote it", function()
    local target = existing("z")
    shell.output({ "sh", "-c", "sed -i 's/rocksdb_version=.*/rocksdb_version=99.1.0/' OPTIONS-*" }, { cwd = target })
    assert_refused_untouched(target, "99.1.0", "--existing", "overwrite")
  end)
end)
