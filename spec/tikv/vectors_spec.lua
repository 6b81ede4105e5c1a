-- Known bytes of BR's format, computed apart from brlua, against what it reads and writes.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local bytes = scenes.bytes

local DATA_BLOCK = "000b027a6b310100000000000000763102090232010000000000000076320000000001000000"
local BLOCK_CHECKSUMS = { kCRC32c = 0xf2d2b258, kxxHash = 0x782c7615, kxxHash64 = 0xfac8eb8c, kXXH3 = 0xadfe1c26 }
local TABLE_SHA256 = "96052f425486c6f3fa2b389dc44dc3772820727cc8b3f2767e57de1f735cd6f7"
local META = "40014a091a0764656661756c7452025b5d8a01027b7d"
local K1_AT_301 = "7a6b31000000000000f9fffffffffffffed2"
local K1_AT_300 = "7a6b31000000000000f9fffffffffffffed3"
local K1_V1 = "crc64xor=0x69a83c7f55f85d21, total_kvs=1, total_bytes=4"
local RAW = "meta.is_raw_kv = True; meta.raw_ranges.add(cf='default')\n"
local TXN = "meta.is_txn_kv = True; meta.end_version = 350\n"

local function written(pairs)
  local storage, at = fixtures.path(), 0
  local backup <close> = br.begin({ storage = storage, compression = "none" })
  backup:write_sst(function()
    at = at + 1
    return table.unpack(pairs[at] or {})
  end)
  return backup:flush_meta(), storage
end

local function sealed_block(entries)
  local block, crc = entries .. ("<I4I4x"):pack(0, 1), 0xffffffff
  for at = 1, #block do
    crc = crc ~ block:byte(at)
    for _ = 1, 8 do crc = crc >> 1 ~ (crc & 1) * 0x82f63b78 end
  end
  crc = crc ~ 0xffffffff
  return block .. ("<I4"):pack((crc >> 15 | crc << 17) + 0xa282ead8 & 0xffffffff)
end

---The known table shortens the names of its 12 properties by their shared prefixes, which a writer need not do.
---That moves its metaindex to 354.
local function with_shared_prefixes(content)
  local at, previous, entries = 73, "", ""
  for _ = 1, 12 do
    local shared, unshared, length = content:byte(at, at + 2)
    local suffix, value
    suffix, value, at = ("c%dc%d"):format(unshared, length):unpack(content, at + 3)
    local name = previous:sub(1, shared) .. suffix
    while name:byte(shared + 1) == previous:byte(shared + 1) do shared = shared + 1 end
    previous, entries = name, entries .. string.char(shared, #name - shared, #value) .. name:sub(shared + 1) .. value
  end
  local metaindex = sealed_block("\0\18\3rocksdb.properties" .. bytes("489502"))
  return content:sub(1, 72) .. sealed_block(entries) .. metaindex .. bytes("01e20220") .. content:sub(-49)
end

---The pairs of a backup that the statements make, once it has verified.
local function read(statements, ...)
  local storage = standin.edit_meta(shell.scratch(), statements:format(...))
  br.verify({ storage = storage })
  local stored <close> = br.load(storage)
  return fixtures.collect(stored:scan_range()), storage
end

describe("what brlua writes", function()
  it("has the known checksums", function()
    assert.equal("995dc9bbdf1939fa", written({ { "1234", "56789" } }).crc64xor)
    assert.equal("69a83c7f55f85d21", written({ { "k1", "v1" } }).crc64xor)
    assert.equal("6f1e65494da11448", written({ { "k2", "v2" } }).crc64xor)
    assert.equal("0000000000000000", written({}).crc64xor)
  end)

  it("is the known table, and all that a stock raw restore needs", function()
    local result, storage = written({ { "k1", "v1" }, { "k2", "v2" } })
    assert.same({ "06b6593618594969", 2, 8 }, { result.crc64xor, result.total_kvs, result.total_bytes })
    local stored = standin.inspect(storage)
    assert.same({ { "k1", "v1" }, { "k2", "v2" } }, stored.pairs)
    local content = shell.read_file(fixtures.tables(storage)[1])
    assert.equal(DATA_BLOCK .. "0058b2d2f2", scenes.hex(content:sub(1, 43)))
    assert.equal(TABLE_SHA256, shell.output({ "sha256sum" }, { stdin = with_shared_prefixes(content) }):sub(1, 64))
  end)
end)

describe("brlua reads the known", function()
  for checksum, value in pairs(BLOCK_CHECKSUMS) do
    it("block under " .. checksum, function()
      local pairs, storage = read(RAW .. "add_table('a_default.sst', [('7a6b31', '7631'), ('7a6b32', '7632')], %q, %s)",
        checksum, "crc64xor=0x06b6593618594969, total_kvs=2, total_bytes=8")
      assert.equal(bytes(DATA_BLOCK) .. ("<xI4"):pack(value), shell.read_file(storage .. "/a_default.sst"):sub(1, 43))
      assert.same({ { "k1", "v1" }, { "k2", "v2" } }, pairs)
    end)
  end

  it("footer of version 6, whose checksum depends on its place", function()
    local footer = bytes("043e007a007f248a3e94a93f2639000000" .. ("00"):rep(24) .. "06000000f7cff485b741e288")
    local function complaint(offset)
      local listed = "meta.files.add(name='a_default.sst', cf='default', sha256=bytes(32), total_kvs=1, size=%d)"
      local storage = standin.edit_meta(shell.scratch(), RAW .. listed:format(offset + #footer))
      shell.write_file(storage .. "/a_default.sst", ("\0"):rep(offset) .. footer)
      return brlua.run({ "scan", "--storage", storage }).stderr
    end
    expect.contains("footer", complaint(7006))
    expect.contains("6943", complaint(7005)) -- The footer passes, and leads to the metaindex, which is only zeros.
  end)

  it("write records", function()
    for _, record in ipairs({ "50ac0276027631", "50ac0276027631524600000000000001905301" }) do
      assert.same({ { "k1", "v1" } },
        (read(TXN .. "add_table('a_write.sst', [(%q, %q)], %s)", K1_AT_301, record, K1_V1)))
    end
  end)

  it("record of a long put", function()
    assert.same({ { "k1", "v1" } }, (read(
      TXN .. "add_table('a_write.sst', [(%q, '50ac02')]); add_table('a_default.sst', [(%q, '7631')], %s)",
      K1_AT_301, K1_AT_300, K1_V1)))
  end)

  it("record of a delete", function()
    assert.same({}, (read(TXN .. "meta.start_version = 1; add_table('a_write.sst', [(%q, '44ac02')], %s)",
      K1_AT_301, "crc64xor=0x5b124df1b1a7e767, total_kvs=1, total_bytes=2")))
  end)

  it("memcomparable keys and timestamp", function()
    local ts, record = "fa72c91cfb37fffe", "508180a0a6b0dccdc605"
    local entries = {}
    for at, key in ipairs({ "0000000000000000f7", "0102030000000000fa", "0102030405060708ff0000000000000000f7" }) do
      entries[at] = ("('7a%s%s', V)"):format(key, ts)
    end
    entries = table.concat(entries, ",")
    local pairs = read(TXN .. "meta.end_version = 400036290571534337; V = %q; add_table('a_write.sst', [%s])\n"
      .. "V = '76'; add_table('a_default.sst', [%s], total_kvs=3, total_bytes=14)", record, entries, entries)
    assert.same({ { "", "v" }, { "\1\2\3", "v" }, { "\1\2\3\4\5\6\7\8", "v" } }, pairs)
  end)

  it("pair of API V2", function()
    local bounds = "start_key=b'r' + bytes(3), end_key=b'r' + bytes([0, 0, 1])"
    assert.same({ { "k1", "v1" } }, (read("meta.is_raw_kv = True; meta.api_version = 2\n"
      .. "meta.raw_ranges.add(cf='default', %s); add_table('a_default.sst', [(%q, '763100')], %s, %s)", bounds,
      "7a720000006b310000fdfffffffffffffffe", bounds, "crc64xor=0x66bcb4b93a4ccce6, total_kvs=1, total_bytes=8")))
  end)

  it("backupmeta, plain and under AES-CTR with a counter that carries", function()
    local stream = bytes("39a7ef0a0a5852a8bfd2032344bf941213189a6ae4ab07ae70a3aabd30be99de")
    local encrypted = bytes(META):gsub("()(.)", function(at, byte)
      return string.char(byte:byte() ~ stream:byte(at))
    end)
    for content, options in pairs({
      [bytes(META)] = {},
      [bytes("0000000000000000ffffffffffffffff") .. encrypted] = {
        crypter = { method = "aes128-ctr", key = scenes.KEY_HEX:sub(1, 32) }, allow_unauthenticated = true,
      },
    }) do
      local storage = shell.scratch()
      shell.write_file(storage .. "/backupmeta", content)
      local stored <close> = br.load(storage, options)
      assert.same({ true, "{}", { "default" } },
        { stored.meta.is_raw_kv, stored.meta.backup_result, stored:families() })
    end
  end)

  it("key of a row", function()
    local cluster <close> = standin.start({ kind = "tidb" })
    repeat until cluster:create_table({ db = "d", name = "t" .. cluster:now(), rows = 0 }).id == 44
    cluster:create_table({ db = "d", name = "wanted", rows = 3 })
    local source <close> = br.open(cluster.url, { kind = "tidb" })
    local rows = fixtures.collect(source:tables("d.wanted")[1].scans[1])
    assert.equal("74800000000000002d5f728000000000000001", scenes.hex(rows[3][1]))
  end)
end)
