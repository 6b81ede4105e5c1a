local br = require("brlua")
local brlua = require("spec.support.brlua")
local cases = require("spec.support.reader_cases")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local ROUNDS, KEYS = 5, 3000
local OPTIONS = {
  write_buffer_size = 1 << 30, merge_operator = "StringAppendOperator",
  memtable = "vector", allow_concurrent_memtable_write = false,
}

local function key(number) return ("key:%05d"):format(number) end

---Every kind of write, over keys that each round meets again. One key gets enough versions to span blocks.
local function write_round(batch, round)
  for number = round, KEYS, 2 do
    local kind = (number // 2 + round) % 4
    if kind == 0 then
      batch:delete(key(number))
    elseif kind == 1 then
      batch:merge(key(number), "+" .. round)
    else
      batch:put(key(number), ("secret %d"):format(round):rep(number % 40))
    end
  end
  for version = 1, 1000 do batch:merge(key(1500) .. "hot", ("%d.%070d"):format(round, version)) end
  batch:delete_range(key(round * 100), key(round * 100 + 150))
  batch:put("", "round " .. round)
  batch:put(key(round * 500) .. "large", tostring(round):rep(100000))
end

---Deletions of a key that never exists change nothing, but each takes memory. Five such batches spill twice.
local function write_ballast(db)
  local count = 500000
  db:write_encoded(("\0\1~"):rep(count), count)
end

local function written(between_rounds)
  return cases.written(OPTIONS, function(db)
    db:create_family("other")
    db:write(function(batch) write_round(batch, 0) end)
    db:flush()
    for round = 1, ROUNDS do
      db:write(function(batch) write_round(batch, round) end)
      db:put(key(round // 2), "round " .. round, "other")
      between_rounds(db)
    end
  end)
end

describe("unflushed writes that outgrow their memory", function()
  local dir, expected
  setup(function()
    dir, expected = written(write_ballast), rocks.dump(written(function() end))
  end)

  it("scan as librocksdb reads them, whole, in ranges and by key", function()
    local source <close> = br.open(dir)
    local all = expected[1].pairs
    assert.same(all, fixtures.collect(source:scan_range({ cf = "default" })))
    assert.same(expected[2].pairs, fixtures.collect(source:scan_range({ cf = "other" })))
    for first = 1, #all - 40, 37 do
      assert.same({ table.unpack(all, first, first + 39) },
        fixtures.collect(source:scan_range({ cf = "default", from = all[first][1], to = all[first + 40][1] })))
    end
    for index = 1, #all - 1, 3 do assert.equal(all[index][2], source:get(all[index][1], "default")) end
  end)

  it("keep a count from reusing the totals of the ranges that they change", function()
    local live, repo = fixtures.path(), fixtures.path()
    local db <close> = rocks.open(live, OPTIONS)
    db:create_family("other")
    db:put("flushed", "value", "other")
    db:flush()
    local function count()
      return br.backup({ source = live, repo = repo, mode = "file", count = true, recheck_after = "7d" }).total_kvs
    end
    assert.equal(1, count())
    db:put("spilled", "value", "other")
    for _ = 1, 3 do write_ballast(db) end
    assert.equal(2, count())
    db:crash()
  end)

  it("lie encrypted in a file with no name, until the source is closed", function()
    local scratch = shell.scratch()
    local policy = brlua.policy([[
local function spill_files()
  return br.exec({ "sh", "-c", 'find /proc/$PPID/fd -lname "$TMPDIR/*"' }).stdout
end
local source = br.open(arg[1])
local file <close> = assert(io.open(assert(spill_files():match("[^\n]+")), "rb"))
local bytes = file:read("a")
assert(#bytes > 20e6 and not bytes:find("secret", 1, true))
assert(br.exec({ "ls", "-A", os.getenv("TMPDIR") }).stdout == "")
file:close()
source:close()
assert(spill_files() == "")]])
    brlua.output({ policy, dir }, { env = { TMPDIR = scratch } })
  end)

  local function backs_up_with_a_warning(cause, directory, file_limit)
    local storage, target = fixtures.path(), fixtures.path()
    local ran = shell.run({
      "prlimit", "--fsize=" .. file_limit, brlua.path, "backup", "--source", dir, "--storage", storage,
    }, { env = { TMPDIR = directory } })
    assert.equal(0, ran.code, ran.stderr)
    expect.contains("had to stay in memory: " .. cause .. " a temporary file", ran.stderr)
    br.restore({ storage = storage, target = target })
    assert.same(expected, rocks.dump(target))
  end

  it("stay in memory where there is no temporary directory", function()
    backs_up_with_a_warning("create", fixtures.path("missing"), "unlimited")
  end)

  it("stay in memory from the spill on that the disk refuses", function()
    backs_up_with_a_warning("write", shell.scratch(), 20000000)
  end)
end)
