local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local function begin(source)
  local storage = fixtures.path()
  return br.begin({ source = source, storage = storage }), storage
end

local function stored_pairs(storage, cf)
  local stored <close> = br.load(storage)
  return fixtures.collect(stored:scan_range({ cf = cf }))
end

local function assert_failed_for_good(backup, storage, kind, text)
  assert.equal("failure", backup:result().status)
  expect.raises(kind, text, backup.flush_meta, backup)
  assert.same({ "backup.failed.json" }, shell.list(storage))
  local recorded = br.json.decode(shell.read_file(storage .. "/backup.failed.json"))
  assert.equal(kind, recorded.error.kind)
  assert.is_nil(recorded.total_kvs)
end

local shop, tiny
setup(function() shop, tiny = br.open(fixtures.shop()), br.open(fixtures.tiny()) end)

describe("a source", function()
  it("lists its families and gets single keys", function()
    assert.same({ "default", "users", "archive" }, shop:families())
    assert.equal("u7@shop.test", shop:get("user:007", "users"))
    assert.equal("", shop:get("\255\255", "default"))
    assert.is_nil(shop:get("order:1001", "default"))
    assert.is_nil(shop:get("user:00", "users"))
    assert.equal("1303", shop:info().backup_ts)
  end)

  it("with several families needs one named, and suggests the nearest", function()
    expect.raises("argument", "cf is needed", shop.scan_range, shop)
    expect.raises("not_found", 'did you mean "users"?', shop.scan_range, shop, { cf = "user" })
  end)
end)

describe("scan_range", function()
  local function keys(range)
    local found = {}
    range.cf = "default"
    for key in shop:scan_range(range) do table.insert(found, key) end
    return found
  end

  it("includes from and stops before to", function()
    assert.same({ "order:0002", "order:0003" }, keys({ from = "order:0002", to = "order:0004" }))
    assert.same({}, keys({ from = "order:0002", to = "order:0002" }))
    assert.same({ "order:1000", "\255\255" }, keys({ from = "order:1" }))
  end)

  it("takes a prefix, even one that has no successor, and bounds within it", function()
    assert.equal(10, #keys({ prefix = "order:001" }))
    assert.same({ "\255\255" }, keys({ prefix = "\255" }))
    assert.same({ "order:0019" }, keys({ prefix = "order:001", from = "order:0019" }))
  end)

  it("takes keys in hex or escaped", function()
    assert.same({ "\0binary\255" }, keys({ prefix = "0062", format = "hex" }))
    assert.same({ "\0binary\255" }, keys({ prefix = "\\x00b", format = "escaped" }))
  end)

  it("refuses a start after the end", function()
    expect.raises("argument", "after its end", keys, { from = "b", to = "a" })
  end)

  it("can be iterated again, and within itself", function()
    local scan, seen = tiny:scan_range(), {}
    for outer in scan do
      for inner in scan do table.insert(seen, outer .. inner) end
    end
    assert.equal("aa ab ac ba bb bc ca cb cc", table.concat(seen, " "))
  end)

  it("filters and maps in the order given, leaving the first scan as it was", function()
    local all = tiny:scan_range()
    local changed = all:map(function(key, value, cf) return cf .. key .. value end)
      :filter(function(_, value) return value ~= "defaultb2" end)
    assert.same({ { "a", "defaulta1" }, { "c", "defaultc3" } }, fixtures.collect(changed))
    assert.same({ { "a", "1" }, { "b", "2" }, { "c", "3" } }, fixtures.collect(all))
  end)
end)

describe("write_sst", function()
  it("writes scans, plain or mapped, and describes the files", function()
    local backup <close>, storage = begin(shop)
    local files = backup:write_sst(shop:scan_range({ cf = "default", prefix = "order:000" }))
    backup:write_sst(shop:scan_range({ cf = "users", to = "user:002" }):map(function() return "hidden" end))
    assert.equal(10, backup:flush_meta().total_kvs)
    assert.same({ 1, "default", 9 }, { #files, files[1].cf, files[1].total_kvs })
    assert.equal(lfs.attributes(storage .. "/" .. files[1].name, "size"), files[1].size)
    assert.same({ { "user:001", "hidden" } }, stored_pairs(storage, "users"))
  end)

  it("takes a list of scans, and adjoining ranges add up to a whole backup", function()
    local backup <close> = begin(tiny)
    backup:write_sst({ tiny:scan_range({ from = "c" }), tiny:scan_range({ to = "b" }) })
    assert.is_true(backup:result().partial)
    backup:write_sst(tiny:scan_range({ from = "b", to = "c" }))
    assert.is_false(backup:flush_meta().partial)
  end)

  it("takes a function, with no source, into any family", function()
    local backup <close>, storage = begin()
    backup:write_sst(fixtures.keys("", "a", "a\0"), { cf = "notes" })
    assert.is_false(backup:flush_meta().consistent)
    assert.same({ { "", "v" }, { "a", "v" }, { "a\0", "v" } }, stored_pairs(storage, "notes"))
  end)

  it("keeps a value that is larger than a file", function()
    local storage, large = fixtures.path(), ("0123456789"):rep(1 << 19)
    local backup <close> = br.begin({ storage = storage, file_size = "64KiB" })
    backup:write_sst(coroutine.wrap(function() coroutine.yield("large", large) end))
    backup:flush_meta()
    assert.is_true(stored_pairs(storage)[1][2] == large)
  end)

  local function mapped(change)
    return function() return tiny:scan_range():map(change) end
  end

  for _, case in ipairs({
    { "keys out of order", "argument", '"a"', function() return fixtures.keys("b", "a") end },
    { "a repeated key", "argument", '"a"', function() return fixtures.keys("a", "a") end },
    { "a key that is a number", "argument", "number", function() return function() return 1, "v" end end },
    { "nil and a reason", "script", "cut off", function() return function() return nil, "cut off" end end },
    { "an error in map", "script", "oops", mapped(function() error("oops") end) },
    { "a map that returns nothing", "argument", 'returned nil for key "a"', mapped(function() end) },
    { "something that is no scan", "argument", "takes a scan", function() return { a = "1" } end },
    { "overlapping scans", "argument", "overlap", function()
      return { tiny:scan_range({ to = "c" }), tiny:scan_range({ from = "b" }) }
    end },
    { "a scan of another source", "argument", "one source", function() return shop:scan_range({ cf = "users" }) end },
  }) do
    local name, kind, text, input = table.unpack(case)
    it("fails the backup for good on " .. name .. ", even under pcall", function()
      local backup <close>, storage = begin(tiny)
      expect.raises(kind, text, backup.write_sst, backup, input())
      expect.raises(kind, text, backup.write_sst, backup, fixtures.keys("z"))
      assert_failed_for_good(backup, storage, kind, text)
    end)
  end

  it("refuses overlap with an earlier call, and removes what that wrote", function()
    local backup <close>, storage = begin()
    backup:write_sst(fixtures.keys("a", "c"))
    expect.raises("argument", "overlap", backup.write_sst, backup, fixtures.keys("b"))
    assert_failed_for_good(backup, storage, "argument", "overlap")
  end)
end)

describe("the result so far", function()
  it("gains custom members and warnings, which flush_meta stores", function()
    local backup <close>, storage = begin(tiny)
    backup:write_sst(tiny:scan_range())
    backup:set_result({ owner = "sales", tags = br.json.array() })
    backup:set_result({ owner = "payments", status = "mine" })
    backup:warn("replica lags")
    assert.equal("running", backup:result().status)
    assert.is_false(shell.exists(storage .. "/backupmeta"))
    local result = backup:flush_meta()
    assert.equal('{"owner":"payments","status":"mine","tags":[]}', br.json.encode(result.custom))
    assert.same({ "replica lags" }, result.warnings)
    local stored <close> = br.load(storage)
    assert.same(result, stored.result)
  end)

  it("is a copy, through which a failure cannot become a success", function()
    local backup <close>, storage = begin(tiny)
    backup:fail("too few keys")
    backup:result().status = "success"
    backup:fail("a later reason")
    assert_failed_for_good(backup, storage, "refused", "too few keys")
  end)

  it("is a failure when the backup is closed without flush_meta", function()
    local backup, storage = begin(tiny)
    backup:write_sst(tiny:scan_range())
    backup:close()
    assert_failed_for_good(backup, storage, "script", "never committed")
  end)

  local cyclic = {}
  cyclic.self = cyclic
  for text, value in pairs({
    ["custom.bad is a function"] = print, ["custom.bad is NaN"] = 0 / 0, ["not UTF-8"] = "\255",
    ["contains itself"] = cyclic, ["neither all strings"] = { 1, a = 2 }, ["the limit is 1 MiB"] = ("x"):rep(1 << 20),
  }) do
    it("refuses a custom that JSON cannot hold: " .. text, function()
      local storage = fixtures.path()
      expect.raises("argument", text, fixtures.backup, { storage = storage, custom = { bad = value } })
      assert.is_false(shell.exists(storage .. "/backupmeta"))
    end)
  end

  it("keeps a custom that is nested 100 deep", function()
    local custom = {}
    for _ = 2, 100 do custom = { custom = custom } end
    local storage = fixtures.backup({ source = tiny, custom = custom })
    local stored <close> = br.load(storage)
    assert.same(custom, stored.result.custom)
    assert.equal("success", brlua.results({ "show", "--storage", storage }).status)
  end)
end)

describe("br.backup", function()
  it("maps only what its filter keeps, and leaves a given source open", function()
    local storage = fixtures.backup({
      source = tiny,
      filter = function(key) return key == "b" end,
      map = function(_, value) return assert(value == "2") and "two" end,
    })
    assert.same({ { "b", "two" } }, stored_pairs(storage))
    assert.equal("1", tiny:get("a"))
  end)

  it("shows its guard the totals before the commit", function()
    local storage, seen = fixtures.path(), nil
    fixtures.backup({ storage = storage, guard = function(result)
      seen = { result.status, result.total_kvs, shell.exists(storage .. "/backupmeta") }
    end })
    assert.same({ "running", 1202, false }, seen)
  end)

  for text, guard in pairs({
    ["too small"] = function() error("too small") end,
    ["the guard refused"] = function() return false end,
    ["too old"] = function() return nil, "too old" end,
  }) do
    it("does not commit when its guard says: " .. text, function()
      local storage = fixtures.path()
      expect.raises("refused", text, fixtures.backup, { storage = storage, guard = guard })
      assert.same({ "backup.failed.json" }, shell.list(storage))
    end)
  end

  it("takes a stored backup as its source", function()
    local first, result = fixtures.backup()
    local stored <close> = br.load(first)
    assert.same(result.families, select(2, fixtures.backup({ source = stored })).families)
  end)
end)

describe("an option", function()
  it("that is unknown is an error which suggests the nearest name", function()
    expect.raises("argument", 'did you mean "compression"?', fixtures.backup, { compresion = "lz4" })
    expect.raises("argument", 'did you mean "from"?', tiny.scan_range, tiny, { start = "a" })
    expect.raises("argument", 'did you mean "wal_dir"?', br.open, fixtures.tiny(), { waldir = "x" })
    expect.raises("argument", 'did you mean "dry_run"?', br.restore, { dryrun = true })
    expect.raises("argument", 'did you mean "storage"?', br.verify, { storag = "x" })
    expect.raises("argument", 'did you mean "storage"?', br.begin, { storag = "x" })
  end)

  it("with a wrong value says what is expected", function()
    expect.raises("argument", "one of zstd, lz4, snappy, none", fixtures.backup, { compression = "gzip" })
    expect.raises("argument", "from 1 to 256, not 0", fixtures.backup, { concurrency = 0 })
    expect.raises("argument", 'not "96 parsecs"', fixtures.backup, { file_size = "96 parsecs" })
    expect.raises("argument", "source is required", br.backup, { storage = fixtures.path() })
  end)
end)
