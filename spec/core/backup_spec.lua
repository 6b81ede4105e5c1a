local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local function totals_of(families)
  local kvs, bytes = 0, 0
  for _, family in ipairs(families) do
    for _, pair in ipairs(family.pairs) do kvs, bytes = kvs + 1, bytes + #pair[1] + #pair[2] end
  end
  return kvs, bytes
end

---CRC-64/XZ, a bit at a time.
local function crc64(bytes)
  local crc = ~0
  for at = 1, #bytes do
    crc = crc ~ bytes:byte(at)
    for _ = 1, 8 do crc = crc >> 1 ~ (crc & 1) * 0xc96c5795d7870f42 end
  end
  return ~crc
end

local function decode_raw(storage)
  return shell.output({ "protoc", "--decode_raw" }, { stdin = shell.read_file(storage .. "/backupmeta") })
end

local function sst_dump(path, ...)
  local ran = shell.run({ "sst_dump", "--file=" .. path, ... })
  return ran.stdout .. ran.stderr
end

---Makes a backup of numbered keys.
---@param value fun(number: integer): string
local function write_values(storage, count, value)
  local backup <close> = br.begin({ storage = storage })
  local number = 0
  backup:write_sst(function()
    number = number + 1
    if number <= count then return ("%016d"):format(number), value(number) end
  end)
  return backup:flush_meta()
end

describe("a backup", function()
  it("leaves its source as it was", function()
    local before = shell.fingerprint(fixtures.shop())
    fixtures.backup()
    assert.equal(before, shell.fingerprint(fixtures.shop()))
  end)

  it("records every family in id order, the empty one too", function()
    local storage, result = fixtures.backup()
    local stored <close> = br.load(storage)
    assert.same({ "default", "users", "archive" }, stored:families())
    for index, kvs in ipairs({ 1002, 200, 0 }) do
      assert.equal(kvs, result.families[index].total_kvs)
      assert.equal(stored:families()[index], stored.meta.raw_ranges[index].cf)
    end
  end)

  it("is in BR's raw layout, with meta v1 and the hash of each file", function()
    local storage, result = fixtures.backup()
    local stored <close> = br.load(storage)
    assert.is_true(stored.meta.is_raw_kv)
    assert.equal(0, stored.meta.version)
    assert.equal(result.files, #fixtures.tables(storage))
    for _, file in ipairs(stored.meta.files) do
      assert.equal(file.sha256, shell.output({ "sha256sum", storage .. "/" .. file.name }):match("^%x+"))
      expect.contains(result.id, file.name)
    end
    shell.output({ "sha256sum", "--check", "backupmeta.seal." .. result.id }, { cwd = storage })
  end)

  it("is readable by its owner only", function()
    local storage = fixtures.backup()
    assert.equal("", shell.output({ "find", storage, "-perm", "/077" }))
  end)

  it("splits files by size, and gives the same totals however it is split", function()
    local _, whole = fixtures.backup({ concurrency = 1 })
    local storage, split = fixtures.backup({ file_size = "4KiB", compression = "none", concurrency = 4 })
    assert.is_true(split.files >= 20)
    for _, path in ipairs(fixtures.tables(storage)) do assert.is_true(lfs.attributes(path, "size") < 12288) end
    assert.same(whole.families, split.families)
    assert.equal(whole.crc64xor, br.verify({ storage = storage }).crc64xor)
  end)

  it("of an empty source succeeds, with a warning", function()
    local source, storage = rocks.create(fixtures.path(), {}), fixtures.path()
    local ran = brlua.run({ "backup", "--source", source, "--storage", storage, "--json" })
    assert.equal(0, ran.code)
    expect.contains("warning: the backup is empty", ran.stderr)
    assert.equal(0, cjson.decode(ran.stdout).total_kvs)
    local target = fixtures.path()
    br.restore({ storage = storage, target = target })
    assert.same({ { name = "default", pairs = {} } }, rocks.dump(target))
  end)

  it("holds the point at which its source was opened", function()
    local dir = fixtures.path()
    local db <close> = rocks.open(dir)
    db:put("a", "then")
    db:flush()
    local source <close> = br.open(dir)
    db:put("a", "now")
    db:put("b", "now")
    db:compact()
    local storage, result = fixtures.backup({ source = source })
    local stored <close> = br.load(storage)
    assert.same({ { "a", "then" } }, fixtures.collect(stored:scan_range()))
    assert.equal("1", result.backup_ts)
  end)

  it("needs wal_dir for logs that lie outside its source", function()
    local dir, logs = fixtures.path(), shell.scratch()
    local db <close> = rocks.open(dir, { wal_dir = logs })
    db:put("unflushed", "1")
    expect.raises("argument", "--wal-dir", fixtures.backup, { source = dir })
    local result = brlua.results({ "backup", "--source", dir, "--wal-dir", logs, "--storage", fixtures.path() })
    assert.equal(1, result.total_kvs)
  end)
end)

describe("the default compression", function()
  local function stored_share(value, count)
    local result = write_values(fixtures.path(), count or 2000, value)
    return result.stored_bytes / result.total_bytes
  end

  local function digits(count)
    local text = ""
    while #text < count do text = text .. ("%016x"):format(math.random(0)) end
    return text:sub(1, count)
  end

  it("packs text that never repeats", function()
    assert.is_true(stored_share(function() return digits(200) end) < 0.65)
  end)

  it("finds repeats at every distance", function()
    for distance = 48, 59 do
      local share = stored_share(function() return digits(distance):rep(2) end)
      assert.is_true(share < 0.4, ("%.2f at %d"):format(share, distance))
    end
  end)

  ---A block's worth of text, in which 1000 words recur.
  local function prose()
    local words, text = {}, {}
    for index = 1, 1000 do words[index] = digits(math.random(4, 12)) end
    for index = 1, 7500 do text[index] = words[math.random(#words)] end
    return table.concat(text, " ")
  end

  -- The first two blocks always get zstd's larger table of matches. The second decides which the later ones get.
  it("packs the later blocks of prose as tightly as the first", function()
    local block = prose()
    local first, all = stored_share(function() return block end, 2), stored_share(function() return block end, 20)
    assert.is_true(all < first * 1.01, ("%.3f against %.3f"):format(all, first))
  end)

  it("keeps data that changes its kind between one choice of table and the next", function()
    local records = {}
    for index = 1, 2000 do records[index] = ('{"id":%d,"token":"%s"}'):format(index, digits(16)) end
    local kinds, storage = { table.concat(records), prose(), ("\0"):rep(70000) }, fixtures.path()
    local function value(number) return kinds[number // 100 + 1] .. number end
    write_values(storage, 270, value)
    local stored <close> = br.load(storage)
    local number = 0
    for _, found in stored:scan_range() do
      number = number + 1
      assert.is_true(found == value(number), tostring(number))
    end
    assert.equal(270, number)
  end)
end)

describe("the files of a backup", function()
  it("are more on a disk than elsewhere, unless there is one worker", function()
    local storage, source, value = fixtures.path(), fixtures.path(), ("x"):rep(20000)
    local whole = write_values(storage, 2500, function() return value end)
    br.restore({ storage = storage, target = source, compression = "none" })
    local function files(to, concurrency)
      local result = br.backup({ source = source, storage = to, concurrency = concurrency })
      assert.same({ whole.crc64xor, result.files }, { result.crc64xor, result.ranges_succeeded })
      return result.files
    end
    local on_disk, elsewhere = files(fixtures.path(), 2), files("noop://", 2)
    assert.is_true(on_disk > elsewhere and on_disk <= 13, ("%d against %d"):format(on_disk, elsewhere))
    assert.equal(1, files(fixtures.path(), 1))
  end)
end)

describe("RocksDB's sst_dump", function()
  for codec, name in pairs({ default = "ZSTD", zstd = "ZSTD", lz4 = "LZ4", snappy = "Snappy", none = "NoComp" }) do
    it("verifies and reads tables with compression " .. codec, function()
      local storage = fixtures.backup({ compression = codec ~= "default" and codec or nil, cf = "users" })
      local path = fixtures.tables(storage)[1]
      expect.contains("The file is ok", sst_dump(path, "--command=verify", "--verify_checksum"))
      expect.contains("SST file compression algo: " .. name, sst_dump(path, "--show_properties"))
      local found = {}
      for key, value in sst_dump(storage, "--command=scan"):gmatch("'z(.-)' seq:0, type:1 => ([^\n]*)") do
        table.insert(found, { key, value })
      end
      assert.same(rocks.dump(fixtures.shop())[2].pairs, found)
      local checksum_type, version = string.unpack("<B" .. ("x"):rep(40) .. "I4", shell.read_file(path):sub(-53))
      assert.same({ 1, 2 }, { checksum_type, version })
    end)
  end

  it("would tell a damaged table", function()
    local path = fixtures.tables((fixtures.backup()))[1]
    fixtures.flip(path, 20)
    expect.contains("corrupted", sst_dump(path, "--command=verify", "--verify_checksum"))
  end)
end)

describe("the result of a backup", function()
  it("says what was backed up, from where and when", function()
    local source, storage = fixtures.shop(), fixtures.path()
    local began = os.date("!%Y-%m-%dT%H:%M:%S")
    local result = brlua.results({ "--job", "shop", "backup", "--source", source, "--storage", storage })
    local kvs, bytes = totals_of(rocks.dump(source))
    local stored_bytes = 0
    for _, path in ipairs(fixtures.tables(storage)) do stored_bytes = stored_bytes + lfs.attributes(path, "size") end
    for name, value in pairs({
      schema = 1, operation = "backup", status = "success", job = "shop", mode = "scan", brlua_version = br.version,
      host = shell.output({ "uname", "-n" }):match("%S+"), source = "rocksdb://" .. source,
      storage = "local://" .. storage, backup_ts = "1303", consistent = true, partial = false,
      total_kvs = kvs, total_bytes = bytes, stored_bytes = stored_bytes, written_bytes = stored_bytes,
      ranges_succeeded = result.total_ranges, ranges_failed = 0, warnings = {}, custom = {},
    }) do
      assert.same(value, result[name], name)
    end
    assert.matches("^%d+T%d+Z%-%x%x%x%x%x%x$", result.id)
    assert.matches("^shop%-%x+$", result.series)
    assert.matches("^%d+%-%d%d%-%d%dT%d%d:%d%d:%d%d%.%d%d%dZ$", result.finished_at)
    assert.is_true(began < result.started_at and result.started_at <= result.finished_at)
    assert.is_true(result.duration_seconds >= 0 and result.bytes_per_second > 0)
    assert.is_nil(result.error)
  end)

  it("has BR's checksum: the XOR of each pair's CRC-64", function()
    local _, result = fixtures.backup({ source = fixtures.tiny() })
    assert.equal(("%016x"):format(crc64("a1") ~ crc64("b2") ~ crc64("c3")), result.crc64xor)
  end)

  it("is in field 17 of backupmeta, as protoc reads it", function()
    local storage, result = fixtures.backup({ custom = { owner = "payments", big = math.maxinteger } })
    local field = assert(decode_raw(storage):match('\n17: "([^\n]*)"\n'))
    assert.same(result, br.json.decode((field:gsub("\\(.)", "%1"))))
    expect.contains("9223372036854775807", field)
  end)

  it("is partial unless plain scans covered the whole source", function()
    local function keep_all() return true end
    for _, selection in ipairs({ { cf = "default" }, { prefix = "order:" }, { to = "z" }, { filter = keep_all } }) do
      assert.is_true(select(2, fixtures.backup(selection)).partial)
    end
    assert.is_false(select(2, fixtures.backup({ cf = { "archive", "users", "default" } })).partial)
  end)

  it("has the same series as other backups of the same thing only", function()
    local function series(options) return select(2, fixtures.backup(options)).series end
    assert.equal(series({}), series({ source = "rocksdb://" .. fixtures.shop() .. "/", compression = "lz4" }))
    assert.not_equal(series({}), series({ prefix = "order:" }))
    assert.not_equal(series({}), series({ source = fixtures.tiny() }))
    assert.equal("nightly", series({ series = "nightly" }))
  end)
end)
