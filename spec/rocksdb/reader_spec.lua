local br = require("brlua")
local brlua = require("spec.support.brlua")
local cases = require("spec.support.reader_cases")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local compare = require("spec.support.workload.compare")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

describe("the RocksDB reader", function()
  cases.merges(rocks.tools.system)
  cases.refusals(rocks.tools.system)
  cases.places(rocks.tools.system)
  cases.ingests(rocks.tools.system)

  it("refuses the stacked BlobDB, whose values lie outside the MANIFEST", function()
    local dir = fixtures.copy(fixtures.tiny())
    shell.output({ "mkdir", dir .. "/blob_dir" })
    expect.raises("unsupported", "stacked BlobDB", cases.scan, dir)
  end)

  it("knows the stacked BlobDB by its compaction filter, wherever its folder is", function()
    local dir = fixtures.copy(fixtures.tiny())
    local edit = "s/compaction_filter_factory=.*/compaction_filter_factory=BlobIndexCompactionFilterFactory/"
    shell.output({ "find", dir, "-name", "OPTIONS-*", "-exec", "sed", "-i", edit, "{}", "+" })
    expect.raises("unsupported", "stacked BlobDB", fixtures.backup, { source = dir, mode = "file" })
  end)

  it("takes the comparator from OPTIONS while the MANIFEST names none, as RocksDB 6.8's first does", function()
    local dir = cases.written({ comparator = "SpecByLength" }, function(db) db:put("key", "value") end)
    -- One record: log number 0, next file 2, last sequence 0.
    shell.write_file(dir .. "/MANIFEST-000001", "\xc4\xc1\x9f\x5b\6\0\1" .. "\2\0\3\2\4\0")
    shell.write_file(dir .. "/CURRENT", "MANIFEST-000001\n")
    cases.refused(dir, "SpecByLength")
  end)

  it("does not take a table with only a user-defined index for an empty one", function()
    local dir = rocks.create(fixtures.path(), { default = { key = "value" } })
    local function block(name, value)
      local entry = name and string.char(0, #name, #value) .. name .. value or ""
      return entry .. string.pack("<I4I4", 0, 1) .. ("\0"):rep(5)
    end
    local index, properties = block(), block("rocksdb.standard.index.is.stub", "\1")
    local metaindex = block("rocksdb.properties", string.char(#index, #properties - 5))
    local handles = string.char(#index + #properties, #metaindex - 5, 0, #index - 5)
    local footer = string.pack("<Bc40I4i8", 0, handles, 5, 0x88e241b785f4cff7)
    local path = fixtures.tables(dir)[1]
    local room = #shell.read_file(path) - #footer
    shell.write_file(path, string.pack("c" .. room, index .. properties .. metaindex) .. footer)
    cases.refused(dir, "user-defined index")
  end)

  it("does not guess at a delimiter that holds a NUL", function()
    local options = { merge_operator = "{id=StringAppendOperator;delimiter=-@;}" }
    local dir = cases.written(options, function(db) db:merge("key", "operand") end)
    shell.output({ "find", dir, "-name", "OPTIONS-*", "-exec", "sed", "-i", "s/=-@/=-\\x00/", "{}", "+" })
    cases.refused(dir, "StringAppendOperator")
  end)

  it("merges a log too long for one sorted part, and splits it between workers", function()
    local KEYS, ROUNDS = 1000, 530
    local dir = cases.written({ merge_operator = "UInt64AddOperator", write_buffer_size = 1 << 30 }, function(db)
      local entries = {}
      for key = 1, KEYS do entries[key] = "\2" .. string.pack("s1s1", ("%04d"):format(key), string.pack("<I8", key)) end
      for _ = 1, ROUNDS do db:write_encoded(table.concat(entries), KEYS) end
    end)
    local backup <close> = br.load((fixtures.backup({ source = dir, concurrency = 4 })))
    local found = fixtures.collect(backup:scan_range())
    assert.equal(KEYS, #found)
    for key, pair in ipairs(found) do assert.same({ ("%04d"):format(key), string.pack("<I8", key * ROUNDS) }, pair) end
  end)

  it("survives a flipped bit in each byte of a table that has no checksums", function()
    for _, index_type in ipairs({ "kTwoLevelIndexSearch", "kBinarySearchWithFirstKey" }) do
      local format = { checksum = "kNoChecksum", block_size = 300, index_type = index_type }
      local dir = cases.written({ compression = "kNoCompression", block_based_table_factory = format }, function(db)
        for key = 1, 30 do db:put("key" .. key, ("v"):rep(key % 7 == 0 and 130 or key)) end
        db:delete_range("key2", "key22")
        db:flush()
      end)
      local path, refused = fixtures.tables(dir)[1], 0
      for offset = 0, #shell.read_file(path) - 1 do
        fixtures.flip(path, offset)
        local read, err = pcall(cases.scan, dir)
        fixtures.flip(path, offset)
        if not read then
          assert.is_true(err.kind == "corrupt" or err.kind == "unsupported", tostring(err))
          refused = refused + 1
        end
      end
      assert.is_true(refused > 50)
    end
  end)

  describe("with many tables", function()
    local TABLES, dir = 80, nil

    setup(function()
      dir = cases.written({ disable_auto_compactions = true }, function(db)
        for i = 1, TABLES do
          db:write(function(batch)
            batch:put("a" .. i % 7, tostring(i))
            batch:put("z" .. i, "v")
          end)
          db:flush()
        end
      end)
    end)

    local function backup_under(limit)
      return shell.run({
        "prlimit", "--nofile=" .. limit, brlua.path, "backup", "--source", dir, "--storage", fixtures.path(),
      })
    end

    it("merges them all", function() compare.database(dir) end)

    it("raises its own soft limit on open files", function()
      local ran = backup_under("40:400")
      assert.equal(0, ran.code, ran.stderr)
    end)

    it("names the hard limit when that is too low", function()
      local ran = backup_under("40:40")
      assert.equal(1, ran.code)
      expect.contains("ulimit -n", ran.stderr)
    end)
  end)
end)
