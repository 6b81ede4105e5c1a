---What brlua must make of the databases of any librocksdb. Each function runs inside a `describe`.

local assert = require("luassert")
local br = require("brlua")
local compare = require("spec.support.workload.compare")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local it = require("busted").it
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local cases = {}

---A stopped database.
---@param options spec.rocks.Options
---@param fill fun(db: spec.rocks.Database)
---@return string dir
function cases.written(options, fill)
  local dir = fixtures.path("db")
  local db <close> = rocks.open(dir, options)
  fill(db)
  return dir
end

---@return table[] pairs of the default family
function cases.scan(dir, options)
  local source <close> = br.open(dir, options)
  return fixtures.collect(source:scan_range({ cf = "default" }))
end

---@return string target
local function through_file_mode(source)
  local target = fixtures.path("restored")
  br.restore({ storage = fixtures.backup({ source = source, mode = "file" }), target = target })
  return target
end

---A backup by scan fails with this text and leaves no backupmeta. It points to file mode, which works.
function cases.refused(dir, text)
  local storage = fixtures.path()
  local err = expect.raises("unsupported", text, br.backup, { source = dir, storage = storage })
  expect.contains("--mode file", err.message)
  assert.is_false(shell.exists(storage .. "/backupmeta"))
  expect.raises("unsupported", text, cases.scan, through_file_mode(dir))
end

local function merge_in_tables_and_log(db)
  db:put("based", "base")
  db:merge("based", "1")
  db:merge("bare", "a")
  db:put("deleted", "old")
  db:flush()
  db:merge("based", "2")
  db:merge("bare", "b")
  db:delete("deleted")
  db:merge("deleted", "new")
end

function cases.merges(tool)
  it("takes an application's merge operator from the policy, and refuses to go on without it", function()
    local options = { tool = tool, merge_operator = "SpecJoin" }
    local dir = cases.written(options, merge_in_tables_and_log)
    cases.refused(dir, "SpecJoin")
    local function merge(_, base, operands) return (base and base .. "+" or "") .. table.concat(operands, "+") end
    compare.database(dir, options, { merge = merge })

    local source <close> = br.open(dir, { merge = merge })
    local backup <close> = br.load((fixtures.backup({ source = source })))
    assert.equal("base+1+2", backup:get("based"))
  end)

  it("joins with a delimiter that the OPTIONS file escapes", function()
    for _, delimiter in ipairs({ ":", "#", "\\", "<\n>" }) do
      local options = { tool = tool, merge_operator = ("{id=StringAppendOperator;delimiter=%s;}"):format(delimiter) }
      assert.same({ "bare", "a" .. delimiter .. "b" }, cases.scan(cases.written(options, merge_in_tables_and_log))[1])
    end
  end)

  it("merges inside the time stamps of a TTL database", function()
    local options = { tool = tool, ttl_seconds = 86400, merge_operator = "{id=StringAppendOperator;delimiter=,;}" }
    local before, found = os.time(), {}
    for _, pair in ipairs(cases.scan(cases.written(options, merge_in_tables_and_log))) do
      found[pair[1]] = pair[2]:sub(1, -5)
      local stamp = string.unpack("<I4", pair[2], -4)
      assert.is_true(stamp >= before and stamp <= os.time())
    end
    assert.same({ based = "base,1,2", bare = "a,b", deleted = "new" }, found)
  end)
end

function cases.refusals(tool)
  local function flushed_pair(db)
    db:put("key", "value")
    db:flush()
  end

  it("refuses another comparator by name", function()
    cases.refused(cases.written({ tool = tool, comparator = "SpecByLength" }, flushed_pair), "SpecByLength")
  end)

  it("refuses user timestamps by name", function()
    local dir = cases.written({ tool = tool, comparator = "leveldb.BytewiseComparator.u64ts" }, function() end)
    cases.refused(dir, "user timestamps")
  end)

  it("refuses plain tables by name, also when no OPTIONS file tells of them", function()
    local options = { tool = tool, table_factory = "PlainTable", prefix_extractor = "capped:1" }
    local dir = cases.written(options, flushed_pair)
    cases.refused(dir, "PlainTable")
    shell.output({ "find", dir, "-name", "OPTIONS-*", "-delete" })
    cases.refused(dir, "PlainTable")
  end)

  it("refuses in both modes a table that has taken the name and size of another", function()
    local dir, other = cases.written({ tool = tool }, flushed_pair), cases.written({ tool = tool }, flushed_pair)
    shell.output({ "cp", fixtures.tables(other)[1], fixtures.tables(dir)[1] })
    for _, mode in ipairs({ "scan", "file" }) do
      expect.raises("corrupt", "not the table that the MANIFEST names", fixtures.backup, { source = dir, mode = mode })
    end
  end)

  for _, place in ipairs({ "the log", "a table" }) do
    it("refuses wide columns in " .. place, function()
      local dir = cases.written({ tool = tool }, function(db)
        db:write_encoded("\x16" .. string.pack("s1s1", "row", "\1\1\4name\3Ada"))
        if place == "a table" then db:flush() end
      end)
      cases.refused(dir, "wide columns")
    end)
  end
end

function cases.places(tool)
  it("finds tables and blobs in db_paths once it is told of them", function()
    local first, last = shell.scratch(), shell.scratch()
    local options = { tool = tool, db_paths = first .. ":" .. last, enable_blob_files = true }
    options.level0_file_num_compaction_trigger = 2
    local dir = cases.written(options, function(db)
      for _, value in ipairs({ "old", "older" }) do
        db:put("a", value)
        db:put(("c"):rep(40000), value) -- As a table's bound, it spreads an edit over blocks of the MANIFEST.
        db:flush()
      end
      db:settle()
      db:put("b", "new")
      db:flush()
    end)
    assert.same({ 1, 1 }, { #fixtures.tables(first), #fixtures.tables(last) })
    expect.raises("not_found", "--db-path", br.open, dir)
    options.wal_dir = dir
    compare.database(dir, options, { db_path = { first, last } })

    local source <close> = br.open(dir, { db_path = { first, last } })
    local target, expected = through_file_mode(source), rocks.dump(dir, options)
    for _, old in ipairs({ dir, first, last }) do shell.remove(old) end
    assert.same(expected, rocks.dump(target, { tool = tool }))
  end)
end

---Backups of a busy writer, in both modes, restore with its invariant intact and all that it had acknowledged.
---@param options spec.rocks.Options
---@param count integer
function cases.survives_busy_writer(options, count)
  local dir = fixtures.path("busy")
  local writer <close> = rocks.busy(dir, options)
  local acknowledged = 0
  for round = 1, count do
    acknowledged = shell.wait_until("more writes", function()
      local counter = writer:counter()
      return counter > acknowledged and counter
    end)
    local target = fixtures.path()
    local storage = fixtures.backup({ source = dir, mode = round % 2 == 0 and "file" or "scan" })
    br.restore({ storage = storage, target = target })
    assert.is_true(rocks.check(target, { tool = options.tool }) >= acknowledged)
  end
end

---@param tool string
function cases.ingests(tool)
  for _, codec in ipairs({ "zstd", "lz4", "snappy", "none" }) do
    it("can be made by ingesting a backup's tables, under " .. codec, function()
      local tables = fixtures.tables((fixtures.backup({ cf = "default", compression = codec, file_size = "4KiB" })))
      local dir = cases.written({ tool = tool }, function(db)
        for _, path in ipairs(tables) do db:ingest_file(path) end
      end)
      local expected = rocks.dump(fixtures.shop())[1].pairs
      for _, pair in ipairs(expected) do pair[1] = "z" .. pair[1] end
      assert.is_true(#tables > 1)
      assert.same(expected, rocks.dump(dir, { tool = tool })[1].pairs)
    end)
  end
end

return cases
