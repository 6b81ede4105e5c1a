-- `backup full`, `db` and `table`.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local function names_of(stored)
  local names = {}
  for name in pairs(stored.tables) do table.insert(names, name) end
  table.sort(names)
  return names
end

describe("backup full", function()
  it("works as BR's users type it, and leaves its result in backupmeta", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local command, storage = scenes.command(cluster, { "full", "--check-requirements=false" })
    brlua.output(command)
    local meta = scenes.assert_exact(cluster, storage).meta
    local result = cjson.decode(meta.backup_result)
    assert.same({ "success", tostring(meta.end_version), false }, { result.status, result.backup_ts, result.partial })
    assert.same({ false, false, 0, '"8.5.0"\n' },
      { meta.is_raw_kv, meta.is_txn_kv, meta.start_version, meta.cluster_version })
    assert.equal(result.crc64xor, br.verify({ storage = storage }).crc64xor)
  end)

  it("stores the schemas that BR would", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    cluster:create_database("empty")
    cluster:create_policy("east")
    for name, options in pairs({
      ["naïve \"name\""] = { extra = '{"comment":"a\\u0000/\\\\é","future":{"big":18446744073709551615,"list":[]}}' },
      own_counter = { extra = '{"auto_id_cache":1}', counters = { TID = 11, IID = 9007199254740993 } },
      older = { extra = '{"auto_id_cache":1,"version":4}', counters = { TID = 21, IID = 22 } },
      random = { extra = '{"auto_random_bits":5}', counters = { TID = 31, TARID = 32 } },
      cached = { extra = '{"cache_table_status":1,"policy_ref_info":{"id":1}}', partitions = 2 },
      sequence = { extra = '{"sequence":{"sequence_start":1}}', counters = { SID = 1000 }, rows = 0 },
      view = { extra = '{"view":{"view_select":"SELECT 1"}}', rows = 0 },
      dropped = {},
    }) do
      options.db, options.name = "odd", name
      cluster:create_table(options)
    end
    cluster:drop_table("odd", "dropped")
    local stock, ours = standin.inspect((cluster:back_up_like_br())), scenes.back_up(cluster)
    assert.same(names_of(stock), names_of(ours))
    for name, schema in pairs(stock.tables) do assert.same(schema, ours.tables[name]) end
    assert.same(stock.meta.policies, ours.meta.policies)
  end)

  it("works in a cluster of API V2", function()
    local cluster <close> = scenes.cluster({ kind = "tidb", api = "v2" })
    scenes.back_up(cluster)
  end)

  it("is still what BR needs when it is encrypted in a repository, and copied from there", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local repo, copy = fixtures.path(), fixtures.path()
    local flags = { "--repo", repo, "--crypter.key", scenes.KEY_HEX }
    local id = brlua.results({ "backup", "full", "--pd", cluster.pd, table.unpack(flags) }).id
    brlua.output({ "copy", "--to", copy, table.unpack(flags) })
    for _, storage in ipairs({ repo .. "/" .. id, copy }) do
      scenes.assert_exact(cluster, storage, nil, scenes.bytes(scenes.KEY_HEX))
    end
  end)

  it("lists the totals of each table", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local _, result = scenes.back_up(cluster)
    assert.equal(4, #result.tables)
    for _, listed in ipairs(result.tables) do
      assert.same(cluster:totals(cluster:pairs({ tables = { listed.db .. "." .. listed.name } })),
        { total_kvs = listed.total_kvs, total_bytes = listed.total_bytes, crc64xor = listed.crc64xor })
    end
  end)

  it("records the collation switch, from rows of either format", function()
    for setting, old_rows in pairs({ True = true, False = false }) do
      local cluster <close> = standin.start({ kind = "tidb" }, { new_collations = setting, old_rows = old_rows })
      assert.equal(setting, scenes.back_up(cluster).meta.new_collations_enabled)
    end
  end)

  it("reads the schema as it was at --backupts", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local ts = cluster:now()
    cluster:create_table({ db = "shop", name = "later" })
    assert.is_nil(scenes.back_up(cluster, { "--backupts", ts }).tables["shop.later"])
  end)

  it("reads a schema of many tables, across regions and behind a lock", function()
    local cluster <close> = standin.start({ kind = "tidb" })
    for number = 1, 300 do
      cluster:create_table({ db = "many", name = "t" .. number, rows = number % 50 == 0 and 2 or 0 })
    end
    local hash = "mDB:3\0\0\0\0\251\0\0\0\0\0\0\0h"
    cluster:split({ "mDBs", hash .. "Table:15", hash .. "Table:2", "t" })
    cluster:lock({ [hash .. "Table:99\255\0\0\0\0\0\0\0\0\247"] = false, z = "primary" }, "abandoned")
    assert.equal(301, #names_of(scenes.back_up(cluster)))
  end)

  it("fails if the stores' checksum is not that of the files, unless told not to look", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    cluster:fault({ on = "Coprocessor", does = "wrong_checksum" })
    scenes.back_up(cluster, { "--checksum=false" })
    scenes.fail(cluster, "checksum")
  end)

  it("refuses a table of a newer TiDB", function()
    local cluster <close> = standin.start({ kind = "tidb" })
    cluster:create_table({ db = "shop", name = "novel", extra = '{"version":6}' })
    scenes.fail(cluster, "novel")
  end)

  it("refuses a cluster without TiDB", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    scenes.fail(cluster, "TiDB", { "full" })
  end)
end)

describe("a choice of tables", function()
  local cluster

  setup(function() cluster = scenes.cluster({ kind = "tidb" }) end)
  teardown(function() cluster:close() end)

  local rules = fixtures.path("rules")
  shell.write_file(rules, "# all but events\n *.* \n\n!shop.ev*\n!mysql.*\n")

  for _, case in ipairs({
    { { "db", "--db", "shop" }, { "shop.Events", "shop.orders" } },
    { { "table", "--db", "SHOP", "-t", "events" }, { "shop.Events" } },
    { { "-f", "*.*", "-f", "!shop.*", "-f", "!mysql.*", "-f", "shop.o?ders" }, { "crm.people", "shop.orders" } },
    { { "--filter", "[!m]*.[a-o]*" }, { "shop.Events", "shop.orders" } },
    { { "--filter", "shop.[a-z]*", "--case-sensitive" }, { "shop.orders" } },
    { { "--filter", "`crm`./^peo.+e$/" }, { "crm.people" } },
    { { "--filter", "@" .. rules }, { "crm.people", "shop.orders" } },
  }) do
    it("is made by " .. table.concat(case[1], " "), function()
      local stored, result = scenes.back_up(cluster, case[1], { tables = case[2] })
      assert.same(case[2], names_of(stored))
      assert.is_true(result.partial)
    end)
  end

  it("fails when it matches nothing", function()
    scenes.fail(cluster, "shpo.*", { "--filter", "shpo.*" })
    scenes.fail(cluster, "nowhere", { "db", "--db", "nowhere" })
    scenes.fail(cluster, "nothing", { "table", "--db", "shop", "--table", "nothing" })
  end)

  it("takes the name of --db as it is, not as a pattern", function()
    scenes.fail(cluster, "sh*", { "db", "--db", "sh*" })
  end)

  it("leaves out placement policies", function()
    cluster:create_policy("east")
    cluster:create_table({ db = "placed", name = "t", partitions = 2, extra = '{"policy_ref_info":{"id":777}}' })
    local stored = scenes.back_up(cluster, { "db", "--db", "placed" }, { tables = { "placed.t" } })
    assert.same({}, stored.meta.policies)
    assert.is_nil(stored.tables["placed.t"].table:find('"id":777', 1, true))
  end)
end)

describe("restoring tables or transactions", function()
  it("leaves tables to `br restore full`, which brlua spells out", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local storage = "local://" .. cluster:back_up_like_br()
    local ran = expect.refusal(1, "br restore full", { "restore", "full", "--pd", cluster.pd, "--storage", storage })
    expect.contains(cluster.pd, ran.stderr)
    expect.contains(storage, ran.stderr)
  end)

  for kind, form in pairs({ tidb = "full", txn = "txn" }) do
    it("never writes a " .. kind .. " backup to a cluster as raw pairs", function()
      local source <close>, target = scenes.cluster({ kind = kind }), standin.start()
      finally(function() target:close() end)
      expect.refusal(1, "restore " .. form,
        { "restore", "raw", "--pd", target.pd, "--storage", (source:back_up_like_br()) })
      assert.same({}, target:pairs())
    end)
  end
end)
