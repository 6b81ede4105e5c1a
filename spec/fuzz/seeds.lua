---A policy that makes the fuzz targets' first inputs: `brlua spec/fuzz/seeds.lua DIR` writes DIR/TARGET/seeds, and
---DIR/TARGET/context for a target whose input is one file among others.

package.path = "./?.lua;" .. package.path
local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local following = require("spec.support.following")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local root = assert(arg[1], "name a directory")

local function provide(target, seeds, context)
  local dir = root .. "/" .. target
  shell.output({ "sh", "-c", 'rm -rf "$0/seeds" "$0/context" && mkdir -p "$0/seeds"', dir })
  for index, seed in ipairs(seeds) do shell.write_file(("%s/seeds/%d"):format(dir, index), seed) end
  if context then shell.output({ "cp", "-a", context, dir .. "/context" }) end
end

local function last_file(dir, pattern)
  local last
  for _, name in ipairs(shell.list(dir)) do last = name:find(pattern) and name or last end
  return shell.read_file(dir .. "/" .. last)
end

local function write_keys(db, first, last)
  db:write(function(batch)
    for number = first, last do batch:put(("key:%03d"):format(number), ("value %d "):format(number):rep(number % 7)) end
    batch:merge("key:005", "operand")
    batch:delete("key:006")
    batch:single_delete("once")
    batch:delete_range("key:010", "key:013")
  end)
end

---Without checksums, so that a changed block is still parsed.
local function table_seed(compression, table_options, compression_options)
  local dir = fixtures.path()
  table_options.checksum, table_options.block_size = table_options.checksum or "kNoChecksum", 256
  local db <close> = rocks.open(dir, { compression = compression, compression_opts = compression_options,
    merge_operator = "StringAppendOperator", block_based_table_factory = table_options })
  write_keys(db, 1, 40)
  db:flush()
  return last_file(dir, "%.sst$")
end

provide("table", {
  table_seed("kNoCompression", { format_version = 2, index_type = "kBinarySearchWithFirstKey" }),
  table_seed("kNoCompression", { index_type = "kTwoLevelIndexSearch", metadata_block_size = 32 }),
  table_seed("kSnappyCompression", { data_block_index_type = "kDataBlockBinaryAndHash" }),
  table_seed("kLZ4Compression", { format_version = 4, index_block_restart_interval = 4 }),
  table_seed("kZlibCompression", { checksum = "kXXH3" }),
  table_seed("kZlibCompression", {}),
  table_seed("kBZip2Compression", {}),
  table_seed("kZSTD", {}, { max_dict_bytes = 256 }),
  shell.read_file(fixtures.tables((fixtures.backup({ source = fixtures.tiny() })))[1]),
})

local function database(options)
  local dir = fixtures.path()
  options.merge_operator, options.track_and_verify_wals_in_manifest = "StringAppendOperator", true
  options.enable_blob_files, options.min_blob_size, options.blob_compression_type = true, 40, "kLZ4Compression"
  local db <close> = rocks.open(dir, options)
  db:create_family("dropped")
  db:create_family("other")
  db:drop_family("dropped")
  write_keys(db, 1, 20)
  db:compact()
  db:ingest(function(batch) batch:put("key:007", "ingested") end)
  write_keys(db, 15, 30)
  db:flush()
  write_keys(db, 28, 32)
  db:put("key", "value", "other")
  return dir
end

local plain, compressed = database({}), database({ wal_compression = "kZSTD" })
provide("manifest", { last_file(plain, "^MANIFEST") }, plain)
provide("wal", { last_file(plain, "%.log$"), last_file(compressed, "%.log$") }, plain)
provide("blob", { last_file(plain, "%.blob$") }, plain)
provide("options", { last_file(plain, "^OPTIONS") }, plain)

-- With its seal, no other backupmeta would be parsed.
local backup, result = fixtures.backup({ source = plain, to = "key:020", custom = { list = { 1, 2.5, "é" } } })
assert(os.remove(backup .. "/backupmeta.seal." .. result.id))
local meta = last_file(backup, "^backupmeta$")
local as_from_br = meta .. "\138\1\0" -- A later, empty field 17 replaces the result.
provide("backupmeta", { meta, as_from_br }, backup)

local copied, copied_result = fixtures.backup({ source = plain, mode = "file", attach = { note = "text" } })
assert(os.remove(copied .. "/backupmeta.seal." .. copied_result.id))
provide("file_mode", { last_file(copied, "^backupmeta$") }, copied)

-- A segment's header line and its records, written from docs/storage-format.md. It follows a follower's first segment.
local scene = following.scene()
rocks.create(scene.db, { default = { a = "1" } })
scene.follower = brlua.spawn({ "follow", "--source", scene.db, "--repo", scene.url })
scene:settle()
scene.follower:stop("KILL")
local folder, names = scene:segments()
local header = br.json.decode(shell.read_file(folder .. "/" .. names[1]):match("[^\n]*"))
local function varint(number)
  return number < 128 and string.char(number) or string.char(number & 127 | 128) .. varint(number >> 7)
end
local function observation(position) return "\2" .. varint(position) .. varint(header.to_time):rep(2) end
local batch = string.pack("<I8I4", 2, 3) .. "\1\1b\1" .. "2" .. "\0\1a" .. "\15\1x\1z"
header.first, header.last, header.to_position = 2, 2, 4
local records = observation(1) .. "\1\4" .. string.pack("s1", batch) .. observation(4) .. "\4\9\0\7default"
provide("segment", { br.json.encode(header) .. "\n" .. records }, scene.url)

provide("json", { br.json.encode(result), '[null, true, -1.5e-3, "\\ud83d\\ude00\\n", {"": []}]' })
provide("words", { "96 MiB", "1h30m", "key\\x00\\377\\n", "\27[2J\194\155é" })
provide("filter", { "shop.*", "!`my``db`.t?[a-z]", '/^db[0-9]+$/."x y"', "a\\.b.[!0-9]*" })
provide("time", { "2026-12-25T04:44:14.120Z", "2026-12-25 05:44+01:00", "2024-02-29" })
provide("tidb_row", { "\128\0\2\0\0\0\1\2\1\0\4\0abcd", "\8\2\2\2a\8\4\2\6bcd" })

local real, moment = "\191\248\0\0\0\0\0\0", string.pack("<I8", (2026 * 13 + 12) << 46 | 25 << 41 | 4 << 36)
local array = string.pack("<I4I4BI4BI4BI4s1d", 3, 34, 4, 1, 12, 23, 11, 26, "hi", 2.5)
local document = "\1" .. string.pack("<I4I4I4I2BI4", 1, 20 + #array, 19, 1, 3, 20) .. "k" .. array
local ids, ends, values = "", "", ""
for id, value in ipairs({
  "\255", "\1\2", real, real, "\4\2\115\205", "é'\\", "\0\255", "\5", moment, moment, "\0\202\154\59", "\234\7", "\1",
  "\3", document, string.pack("<I4ff", 2, 0.1, -3),
}) do
  ids, ends, values = ids .. string.char(id), ends .. string.pack("<I2", #values + #value), values .. value
end
provide("tidb_record", {
  "\128\0\16\0\0\0" .. ids .. ends .. values,
  "\8\2\8\1\8\8\5" .. real .. "\8\10\6\4\2\115\205\8\12\2\2a\8\30\10" .. document,
  "t\128\0\0\0\0\0\0\1_r\3\128\0\0\0\0\0\0\1\4\0\0\0\0\0\0\0\2\1key\0\0\0\0\0\250",
})
provide("tidb_table", { [[{"id":7,"name":{"O":"T","L":"t"},"state":5,"cols":[{"id":1,"type":{"Flag":515}}],
  "index_info":[{"id":1,"state":5,"global":true}],"partition":{"enable":true,"definitions":[{"id":8},{"id":9}]}}]] })
provide("cloud_reply", {
  '<?xml version="1.0"?><List><Contents><Key>a&amp;b</Key><Size>1</Size></Contents><Next/></List>',
  '{"items":[{"name":"a","size":"1"},null],"error":{"code":404}}',
})
provide("mvcc", { "zkey\0\0\0\0\0\250" .. ("\255"):rep(7) .. "\1", "P\5v\3abc", "P\200\1", "D\5", "R\5" })
provide("grpc_frames", { string.pack(">Bs4 Bs4 Bs4", 0, "first", 0, "", 0, ("x"):rep(300)) })
provide("url", {
  "backups/./a b%20c/", "local:///a%20b//c", "FILE:/x", "S3://bucket/pre%2Ffix?access_key=a+b&region=%41",
  "s3:///a%3Fb", "etcd://user:p%40ss@[::1]:2379,node:2379",
})
