-- Backups as stock BR writes them, read without a cluster.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local V2_PREFIX = "r\0\0\0"

local CASES = {
  ["raw"] = { { kind = "raw" }, {} },
  ["raw, of an older release"] = { { kind = "raw", old = true }, { result = '[total-kv=5] ["Raw Backup"]' } },
  ["raw with TTLs"] = { { kind = "raw", api = "v1ttl" }, { result = "[1,2]" } },
  ["raw V2"] = { { kind = "raw", api = "v2" }, {}, prefix = V2_PREFIX },
  ["raw, converted to V2"] = { { kind = "raw", api = "v1ttl" }, { api = "v2" }, prefix = V2_PREFIX },
  ["raw V2, encrypted"] = { { kind = "raw", api = "v2" }, {}, prefix = V2_PREFIX, bits = 192 },
  ["txn"] = { { kind = "txn", piece_bytes = 2000 }, { result = '{"by":"another tool"}' } },
  ["txn, encrypted"] = { { kind = "txn" }, {}, bits = 128 },
  ["tables, meta v1"] = { { kind = "tidb" }, {} },
  ["tables, meta v2"] = { { kind = "tidb" }, { index_levels = 1 } },
  ["tables, meta v2 of two levels, encrypted"] = { { kind = "tidb" }, { index_levels = 2 }, bits = 256 },
}

for name, case in pairs(CASES) do
  describe("BR's backup (" .. name .. ")", function()
    local crypter = case.bits
      and { method = ("aes%d-ctr"):format(case.bits), key = scenes.KEY_HEX:sub(1, case.bits // 4) }
    local storage, wanted, totals

    local function command(verb, ...)
      local words = { verb, "--storage", storage, ... }
      if crypter then
        local flags = { "--crypter.method", crypter.method, "--crypter.key", crypter.key, "--allow-unauthenticated" }
        table.move(flags, 1, #flags, #words + 1, words)
      end
      return words
    end

    setup(function()
      local cluster <close> = scenes.cluster(case[1])
      case[2].key = crypter and scenes.bytes(crypter.key)
      storage = cluster:back_up_like_br(case[2])
      assert.same(cluster:pairs(), standin.inspect(storage, case[2].key).pairs)
      wanted = scenes.plain(cluster:pairs())
      totals = cluster:totals(wanted, case.prefix)
    end)

    it("is shown and verified with its totals", function()
      expect.contains(#wanted .. " keys", brlua.output(command("show")))
      assert.equal(#wanted, brlua.results(command("show")).total_kvs)
      local result = brlua.results(command("verify"))
      assert.same(totals,
        { total_kvs = result.total_kvs, total_bytes = result.total_bytes, crc64xor = result.crc64xor })
    end)

    it("is scanned as plain keys and values", function()
      local lines = {}
      for at, pair in ipairs(wanted) do lines[at] = scenes.hex(pair[1]) .. "\t" .. scenes.hex(pair[2]) .. "\n" end
      assert.equal(table.concat(lines), brlua.output(command("scan", "--format", "hex")))
    end)

    it("is a source in Lua", function()
      local stored <close> = br.load(storage, { crypter = crypter, allow_unauthenticated = crypter and true })
      assert.is_nil(stored.result)
      assert.equal(case[2].result or "", stored.meta.backup_result)
      assert.same({ table.unpack(wanted, 10, 69) },
        fixtures.collect(stored:scan_range({ from = wanted[10][1], to = wanted[70][1] })))
      for at = 1, #wanted, 5 do assert.equal(wanted[at][2], stored:get(wanted[at][1])) end
      assert.is_nil(stored:get(wanted[3][1] .. "!"))
    end)

    it("restores into a RocksDB", function()
      local target = fixtures.path()
      brlua.output(command("restore", "--target", target))
      assert.same({ { name = "default", pairs = wanted } }, rocks.dump(target))
    end)
  end)
end

describe("BR's incremental backup", function()
  local storage, changes, totals

  setup(function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local since = cluster:now()
    cluster:put({ key001 = "short", key002 = false, key050 = ("long"):rep(100), key110 = false })
    storage, changes = cluster:back_up_like_br({ since = since }), cluster:pairs({ since = since })
    totals = cluster:totals(changes)
  end)

  it("verifies, counting its deletes", function()
    local result = br.verify({ storage = storage })
    assert.same({ 4, totals.crc64xor }, { result.total_kvs, result.crc64xor })
  end)

  it("scans as its puts, and says that it is incremental", function()
    local stored <close> = br.load(storage)
    assert.same(scenes.plain(changes), fixtures.collect(stored:scan_range()))
    expect.contains("incremental", brlua.output({ "show", "--storage", storage }):lower())
  end)

  it("is not restored into a RocksDB", function()
    local target = fixtures.path()
    local ran = brlua.run({ "restore", "--storage", storage, "--target", target })
    assert.equal(1, ran.code)
    assert.matches("error: [^\n]*incremental", ran.stderr)
    assert.is_false(shell.exists(target))
  end)
end)

describe("a raw backup of another family and a part of the keys", function()
  it("restores into that family", function()
    local cluster <close> = standin.start()
    cluster:put({ a = "1", b = "2", c = "3" }, { cf = "write" })
    local target = fixtures.path()
    br.restore({ storage = cluster:back_up_like_br({ cf = "write", start = "b", stop = "c" }), target = target })
    assert.same({ name = "write", pairs = { { "b", "2" } } }, rocks.dump(target)[2])
  end)
end)

describe("damage to BR's backups is found by verify, and by the specs' own checker:", function()
  local function assert_damaged(storage)
    assert.equal(4, brlua.run({ "verify", "--storage", storage }).code)
    assert.is_false((pcall(standin.inspect, storage)))
  end

  local function made(kind, options)
    local cluster <close> = scenes.cluster({ kind = kind })
    return (cluster:back_up_like_br(options))
  end

  for name, change in pairs({
    ["a wrong checksum"] = "meta.files[0].crc64xor ^= 2",
    ["a wrong count"] = "meta.files[0].total_kvs += 1",
    ["keys outside their file's bounds"] = "for f in meta.files: f.end_key = f.start_key + bytes(1)",
    ["a piece without its long values"] = "meta.files.remove(next(f for f in meta.files if f.cf == 'default'))",
    ["long values without their records"] = "key = next(f.start_key for f in meta.files if f.cf == 'default')\n"
      .. "meta.files.remove(next(f for f in meta.files if f.cf == 'write' and f.start_key == key))",
    ["a file listed twice"] = "meta.files.append(meta.files[0])",
  }) do
    it(name, function() assert_damaged(standin.edit_meta(made("txn"), change)) end)
  end

  it("a table whose files do not add up to its checksum", function()
    assert_damaged(standin.edit_meta(made("tidb"),
      "key = meta.files[0].start_key\nfor f in [f for f in meta.files if f.start_key == key]: meta.files.remove(f)"))
  end)

  for name, spoil in pairs({ changed = fixtures.flip, missing = shell.remove }) do
    it("an index file that is " .. name, function()
      local storage = made("tidb", { index_levels = 1 })
      spoil(storage .. "/backupmeta.datafile.000000002")
      assert_damaged(storage)
    end)
  end
end)

describe("BR's encrypted backup", function()
  it("is refused without its key, or with another", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local storage = cluster:back_up_like_br({ key = scenes.bytes(scenes.KEY_HEX) })
    local function complaint(...)
      local ran = brlua.run({ "verify", "--storage", storage, ... })
      assert.not_equal(0, ran.code)
      return ran.stderr
    end
    assert.matches("key", complaint())
    assert.matches("key", complaint("--crypter.key", scenes.KEY_HEX:reverse(), "--allow-unauthenticated"))
  end)
end)
