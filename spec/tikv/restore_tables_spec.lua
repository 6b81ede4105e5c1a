-- Restores of TiDB's tables, as far as stand-ins can show. spec/cluster has those on a real TiDB.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local catalog = require("brlua.api.tables.catalog")
local expect = require("spec.support.expect")
local layout = require("brlua.api.tables.restore.layout")
local sample = require("spec.support.shop_sample")
local server = require("spec.support.server")
local standin = require("spec.support.cluster")
local standin_sql = require("spec.support.cluster.sql")
local typed = require("spec.support.cluster.rows")

describe("the comparison of layouts", function()
  local function definition()
    local function column(id, name, type)
      return { id = id, offset = id - 1, name = { O = name, L = name }, state = 5, type = type }
    end
    return {
      id = 1, pk_is_handle = true, max_col_id = 3, version = 5,
      cols = {
        column(1, "id", { Tp = 3, Flag = 3, Flen = 11 }),
        column(2, "word", { Tp = 15, Flag = 0, Flen = 9, Charset = "utf8mb4", Collate = "utf8mb4_bin" }),
        column(3, "price", { Tp = 246, Flag = 0, Flen = 9, Decimal = 2 }),
      },
      index_info = {
        { id = 1, state = 5, idx_name = { O = "i", L = "i" }, idx_cols = { { offset = 1, length = -1 } } },
      },
      partition = { enable = true, type = 1, expr = "`id`", definitions = { { id = 2, name = { L = "p" } } } },
    }
  end

  local function difference(change, new_collations)
    local old, new = definition(), definition()
    change(old, new)
    return layout.difference({ { new_collations = true } }, old, new, new_collations ~= false)
  end

  it("lets ids of tables and indexes differ, and display widths", function()
    assert.is_nil(difference(function(old)
      old.id, old.index_info[1].id, old.partition.definitions[1].id, old.cols[1].type.Flen = 7, 8, 9, 5
    end))
  end)

  for reason, changes in pairs({
    ["ids differ"] = { function(old) old.cols[2].id, old.cols[3].id = 3, 2 end },
    ["values of a dropped column"] = { function(old) old.max_col_id = 4 end },
    ["added with a default"] = { function(old) old.cols[2].origin_default = "" end },
    ["stored differently"] = {
      function(old) old.cols[1].type.Flag = 35 end,
      function(old) old.cols[2].type.Collate = "utf8mb4_general_ci" end,
      function(old) old.cols[2].type.Tp = 254 end,
      function(old) old.cols[2].generated_expr_string = "`id`" end,
      function(old) old.cols[3].type.Decimal = 3 end,
    },
    ["another kind of key"] = {
      function(old) old.pk_is_handle = false end,
      function(old, new) old.is_common_handle, new.is_common_handle, new.common_handle_version = true, true, 1 end,
    },
    ["indexes differ"] = {
      function(old) old.index_info[1].is_unique = true end,
      function(old) old.index_info[1].idx_cols[1].length = 3 end,
      function(old) old.index_info[1].idx_cols[1].offset = 2 end,
      function(old) old.index_info = nil end,
    },
    ["partitions differ"] = {
      function(old) old.partition.definitions[1].less_than = { "5" } end,
      function(_, new) new.partition = nil end,
    },
    ["global index"] = { function(old, new) old.index_info[1].is_global, new.index_info[1].is_global = true, true end },
    ["counter of its row ids"] = {
      function(old, new) old.pk_is_handle, new.pk_is_handle, old.auto_id_cache = false, false, 1 end,
    },
  }) do
    it("finds: " .. reason, function()
      for _, change in ipairs(changes) do expect.contains(reason, difference(change)) end
    end)
  end

  it("finds that the clusters collate differently", function()
    expect.contains("new_collation_enabled", difference(function() end, false))
  end)
end)

describe("the commands that restore tables", function()
  local closed = "127.0.0.1:" .. server.free_port()

  local function words(...)
    return { "restore", "table", "--db", "shop", "-t", "orders", "--pd", closed, "-s", "/nowhere", ... }
  end

  it("give br's command without --tidb, but not in place of a flag that br lacks", function()
    expect.refusal(1, "run: br restore table --pd " .. closed, words("--with-sys-table=false"))
    expect.refusal(1, "--table=orders --with-sys-table=false", words("--with-sys-table=false"))
    expect.refusal(2, "--into needs --tidb", words("--into", "copy"))
  end)

  it("refuse a wrong address, and show no password", function()
    expect.refusal(2, "USER@HOST:PORT", words("--tidb", closed))
    local ran = expect.refusal(2, "--tidb-password-file", words("--tidb", "root:swordfish@" .. closed))
    assert.is_nil(ran.stderr:find("swordfish"))
    expect.refusal(2, "at most 64", words("--tidb", "root@" .. closed, "--into", ("n"):rep(65)))
  end)

  it("say when TiDB does not answer", function()
    if not sample.exists then return pending("needs " .. sample.path) end
    local ran = brlua.run({ "restore", "full", "--pd", closed, "-s", sample.full, "--tidb", "root@" .. closed })
    assert.equal(1, ran.code)
    expect.contains("TiDB at " .. closed .. ": log in as root", ran.stderr)
  end)
end)

describe("a restore of a real backup's tables, into stand-ins", function()
  if not sample.exists then return pending("needs " .. sample.path) end
  local cluster, sql

  local function start()
    cluster = standin.start({ kind = "tidb", version = "8.1.2" })
    sql = standin_sql.attach(cluster)
  end

  local function stop()
    sql:__close()
    cluster:close()
  end

  before_each(start)
  after_each(stop)

  local function restore(given)
    local last <close> = br.load(given.incremental or sample.full)
    sql.definitions, given.tables = {}, type(given.tables) == "string" and { given.tables } or given.tables
    for _, entry in ipairs((catalog.choose(catalog.chain(last)[1], given.tables))) do
      if entry.db ~= "mysql" then table.insert(sql.definitions, entry.definition) end
    end
    given.storage, given.target, given.tidb = sample.full, cluster.url, "root@127.0.0.1:1"
    return br.restore(given)
  end

  local function having(result, action)
    local names = {}
    for _, item in ipairs(result.plan) do
      if item.action == action then table.insert(names, item.name) end
    end
    return names
  end

  local function sent(pattern)
    local found = {}
    for place, statement in ipairs(sql.log) do
      if statement:find(pattern) then found[#found + 1], found.place = statement, place end
    end
    return found
  end

  local function rows_of(source, db, name, options)
    local rows = {}
    for row in source:rows(db, name, options) do table.insert(rows, row) end
    return rows
  end

  for moment, inserted in pairs({ full = { "altered" }, incremental = { "altered", "by_hash", "orders" } }) do
    it("ingests where the layouts match, and inserts the rest: " .. moment, function()
      local later = moment == "incremental" and sample.incremental or nil
      local planned = restore({ incremental = later, dry_run = true })
      assert.same({}, sql.log)
      local result = restore({ incremental = later })
      assert.same({ planned.plan, {} }, { result.plan, result.warnings })
      assert.same(inserted, having(result, "insert"))
      local live <close> = br.open(cluster.url, { kind = "tidb" })
      local backup <close> = br.load(sample.full)
      local chain, names = { incremental = later and br.load(later) }, {}
      for _, item in ipairs(result.plan) do
        if item.action == "ingest" then
          assert.same(rows_of(backup, item.db, item.name, chain), rows_of(live, item.db, item.name), item.name)
        end
      end
      for index, entry in ipairs(sample.recorded(moment)) do names[index] = entry.db .. "." .. entry.table end
      table.sort(names)
      assert.same(names, sql:names())
      assert.equal(1, #sent("^RENAME"))
      expect.contains("VALUES (1,'old',1,100),(2,'old',2,200),", sent("^INSERT INTO .*`state`")[1])
    end)
  end

  it("moves each index under its new id", function()
    local result = restore({ tables = { "shop.customers", "shop.by_range" } })
    local counts = {}
    local keys <close> = br.open(cluster.url, { kind = "txn" })
    for key in keys:scan_range({ from = "t" .. string.pack(">i8", 5000 ~ math.mininteger) }) do
      local part = key:sub(10, 11) == "_i" and string.unpack(">i8", key, 12) ~ math.mininteger or "rows"
      counts[part] = (counts[part] or 0) + 1
    end
    assert.same({ rows = 290 + 29, 290 + 29, 290 }, counts)
    assert.equal(2 * 29 + 3 * 290, result.total_kvs)
  end)

  it("turns TTL on after the rows, and alters nothing else that CREATE TABLE has set", function()
    restore({})
    assert.matches("TTL_ENABLE='OFF'", sent("TTL=")[1])
    assert.same({ 1, 1 }, { #sent("^ALTER"), #sent("^ALTER .* TTL_ENABLE = 'ON'") })
    assert.matches("`w` varchar.*AUTO_INCREMENT=30001", sent("gbk")[1])
    assert.equal(1, #sent("^INSERT IGNORE"), "only under AUTO_ID_CACHE 1")
    assert.is_true(sent("^ALTER").place < sent("^RENAME").place)
    expect.contains("CHECK (`total` >= 0)", sent("CHECK")[1])
  end)

  it("refuses a name that is taken before it changes anything, and copies beside it", function()
    restore({ tables = { "shop.customers", "shop.orders" } })
    sql.log = {}
    expect.raises("exists", "already has shop.customers, shop.orders.", restore, { tables = "shop.*" })
    assert.same({}, sql.log)
    local result = restore({ tables = "shop.orders", into = "monday" })
    assert.same({ "shop.customers", "shop.monday", "shop.orders" }, sql:names())
    expect.contains("lacks the foreign key", result.warnings[1])
    assert.same({ 0, 1 }, { #sent("FOREIGN KEY"), #sent("CONSTRAINT `monday_chk_1`") })
    expect.raises("argument", "--into names one table", restore, { tables = "shop.*", into = "tuesday" })
  end)

  it("warns of what TiDB left out of a table", function()
    sql.intercept = function() sql.definitions[1].constraint_info = nil end
    local warnings = restore({ tables = "shop.orders" }).warnings
    assert.equal(1, #warnings)
    expect.contains("set tidb_enable_check_constraint and add it: CONSTRAINT `orders_chk_1` CHECK", warnings[1])
  end)

  it("adds a foreign key to a live table only after the rows", function()
    restore({ tables = "shop.customers" })
    restore({ tables = "shop.orders" })
    assert.same({ 1, 1 }, { #sent("FOREIGN KEY"), #sent("^ALTER .* ADD CONSTRAINT `fk_1` FOREIGN KEY") })
  end)

  it("is finished by the next run, after whichever statement it was cut off", function()
    local function chosen() return { tables = { "shop.altered", "shop.no_key", "shop.spend", "shop.tickets" } } end
    restore(chosen())
    local whole, steps, resumed = sql:names(), #sql.log, 0
    assert.matches("^DROP TABLE", sql.log[steps])
    for step = 1, steps - 1 do
      stop()
      start()
      sql.cut_after = step
      expect.raises("unavailable", "Lost connection", restore, chosen())
      sql.cut_after = nil
      resumed = resumed + #having(restore(chosen()), "done")
      assert.same(whole, sql:names(), step)
      local live <close> = br.open(cluster.url, { kind = "tidb" })
      assert.equal(3, #rows_of(live, "shop", "no_key"))
    end
    assert.equal(3 + 3 + 4, resumed)
  end)

  it("does not take a user's table for one that it finished", function()
    sql.intercept = function(statement) return statement:find("^RENAME") and { code = 2013, message = "Lost" } end
    expect.raises("unavailable", "Lost", restore, { tables = "shop.n" })
    sql.intercept = nil
    sql:create("shop", "n", sql.definitions[1])
    expect.raises("exists", "shop.n", restore, { tables = "shop.n" })
  end)

  it("drops the staged tables of dead runs only, and refuses to run beside its twin", function()
    sql:create_database("shop")
    for _, run in ipairs({ "aaaaaaaaaaaa_1", "bbbbbbbbbbbb_2", "cccccccccccc_3" }) do
      sql:create("shop", ("_brlua_%s_00_1"):format(run), { state = 5 })
    end
    sql.locks._brlua_aaaaaaaaaaaa_1, sql.connected["2"] = {}, true
    restore({ tables = "shop.n" })
    assert.same({ "shop._brlua_aaaaaaaaaaaa_1_00_1", "shop._brlua_bbbbbbbbbbbb_2_00_1", "shop.n" }, sql:names())
    for name in pairs(sql.locks) do sql.locks[name] = {} end
    expect.raises("locked", "the same restore is running", restore, { tables = "shop.n" })
  end)

  for what, case in pairs({
    ["a counter does not move"] = { "^INSERT IGNORE", { affected_rows = 0 }, "did not move the _tidb_rowid" },
    ["a sequence does not move"] = { "^DO SETVAL", { affected_rows = 0 }, "did not move the position" },
    ["a value is changed"] = { "^INSERT INTO", { affected_rows = 11, warning_count = 1 }, "would change a value" },
  }) do
    it("fails, and leaves no table, if " .. what, function()
      sql.intercept = function(statement)
        return statement:find(case[1]) and case[2]
          or statement == "SHOW WARNINGS" and { { "Warning", "1406", "Data too long for column 'state' at row 1" } }
      end
      expect.raises("unsupported", case[3], restore, {
        tables = { "shop.altered", "shop.cache_one_nonclustered", "shop.tickets" },
      })
      assert.same({}, sql:names())
    end)
  end

  it("merges users and grants only when asked, in one transaction, and keeps its own login", function()
    local chosen = { "mysql.user", "mysql.db" }
    expect.raises("not_found", "--with-sys-table", restore, { tables = chosen })
    expect.raises("unsupported", "has no column", restore, { tables = chosen, with_sys_table = true })
    local backup <close> = br.load(sample.full)
    sql.databases.mysql = 1
    for _, entry in ipairs((catalog.choose(catalog.chain(backup)[1], chosen))) do
      sql:create("mysql", entry.name, entry.definition)
    end
    restore({ tables = chosen, with_sys_table = true })
    assert.same({ "BEGIN PESSIMISTIC", "COMMIT", "FLUSH PRIVILEGES" }, { sql.log[1], table.unpack(sql.log, 5) })
    expect.contains("VALUES ('%','shop','reader','Y','N',", sql.log[2])
    expect.contains("VALUES ('%','reader',", sql.log[3])
    assert.is_nil(sql.log[3]:find("'root'"))
  end)
end)

describe("a restore of tables that are spelled out here, into stand-ins", function()
  local old, cluster, sql, asked

  before_each(function()
    old, cluster = standin.start({ kind = "tidb" }), standin.start({ kind = "tidb", version = "8.1.2" })
    sql, asked = standin_sql.attach(cluster), {}
  end)

  after_each(function()
    sql:__close()
    cluster:close()
    old:close()
  end)

  local function index(id, offset)
    local parts = { { name = { O = "v" }, offset = offset, length = -1 } }
    return { id = id, state = 5, idx_name = { O = "i", L = "i" }, is_global = false, idx_cols = parts }
  end

  ---Makes a table of two rows. Its index, if it has one, has an entry for each.
  local function create(db, name, column, indexed, value)
    local definition = { pk_is_handle = true, max_col_id = 2, index_info = indexed and { indexed } }
    local write, id = typed.create(old, db, name, { column }, definition)
    write({ typed.row({ nil, value }), typed.row({}) })
    for entry = 1, indexed and 2 or 0 do
      old:put({ ["t" .. typed.ordered(id) .. "_i" .. typed.ordered(indexed.id) .. "\3" .. typed.ordered(entry)] = "0" })
    end
  end

  ---@param intercept? fun(statement: string): table?
  local function restore(intercept)
    local storage = old:back_up_like_br()
    local backup <close> = br.load(storage)
    sql.definitions = {}
    for place, entry in ipairs((catalog.choose(catalog.chain(backup)[1]))) do
      sql.definitions[place] = entry.definition
    end
    sql.intercept = function(statement)
      table.insert(asked, statement)
      return intercept and intercept(statement)
    end
    return br.restore({ storage = storage, target = cluster.url, tidb = "root@127.0.0.1:1" })
  end

  local function count(pattern)
    local found = 0
    for _, statement in ipairs(asked) do found = found + (statement:find(pattern) and 1 or 0) end
    return found
  end

  it("costs one statement and one ingest for each of many tables", function()
    for number = 1, 100 do create("app", "t" .. number, typed.column(2, "v", typed.INT), index(1, 1)) end
    assert.equal(400, restore().total_kvs)
    assert.same({ 100, 1, 0 }, { count("^CREATE TABLE `_brlua"), count("^RENAME"), count("^ALTER") })
    assert.equal(100 + 5, #sql.log, "with the database, the RENAME and the journal's three")
    assert.equal(count("GET_LOCK%('_brlua_%x+_%d"), count("^USE"))
    assert.equal(100, cluster:state().calls.MultiIngest)
  end)

  it("warns of a sequence whose values were all reserved", function()
    for name, reserved in pairs({ spent = 100, alive = 99 }) do
      local sequence = { sequence_start = 1, sequence_min_value = 1, sequence_max_value = 100, sequence_increment = 1 }
      local extra = br.json.encode({ sequence = sequence })
      old:create_table({ db = "app", name = name, rows = 0, counters = { SID = reserved }, extra = extra })
    end
    local warnings = restore().warnings
    assert.equal(1, #warnings)
    expect.contains("the sequence app.spent has run out", warnings[1])
  end)

  it("moves an index whose id changes", function()
    create("app", "t", typed.column(2, "v", typed.INT), index(7, 1))
    restore()
    local prefix = "t" .. typed.ordered(sql.tables["app.t"].id) .. "_i"
    local keys <close> = br.open(cluster.url, { kind = "txn" })
    local found = {}
    for key in keys:scan_range({ prefix = prefix }) do table.insert(found, key:sub(#prefix + 1, #prefix + 8)) end
    assert.same({ typed.ordered(1), typed.ordered(1) }, found)
  end)

  for setting, renames in pairs({ ON = 2, OFF = 1 }) do
    it("renames database by database only under fast creation: " .. setting, function()
      for _, db in ipairs({ "one", "two" }) do
        for _, name in ipairs({ "a", "b" }) do create(db, name, typed.column(2, "v", typed.INT)) end
      end
      restore(function(statement) return statement:find("fast_create_table") and { { "", setting } } end)
      assert.same({ renames, { "one.a", "one.b", "two.a", "two.b" } }, { count("^RENAME"), sql:names() })
    end)
  end

  describe("with an index on a CAST", function()
    before_each(function()
      local hidden = { hidden = true, generated_expr_string = "cast(`id` as char(10))" }
      create("app", "t", typed.column(2, "_V$_i_0", typed.VARCHAR, hidden), index(1, 1))
    end)

    it("makes it under the collation that it had", function()
      assert.same({}, restore().warnings)
      assert.matches("collation_connection = 'utf8mb4_bin';CREATE TABLE [^;]*;SET collation_connection = @usual;",
        table.concat(asked, ";"))
    end)

    it("warns if it gets another", function()
      local result = restore(function(statement)
        if statement:find("^CREATE TABLE `") then sql.definitions[1].cols[2].type.Collate = "utf8mb4_general_ci" end
      end)
      expect.contains("now has the collation utf8mb4_general_ci, not utf8mb4_bin", result.warnings[1])
    end)
  end)

  it("warns where inserting changes the type of a value inside JSON", function()
    local function in_array(type, value) return "\3" .. string.pack("<I4I4BI4", 1, 13 + #value, type, 13) .. value end
    for name, document in pairs({ bytes = in_array(13, "\15\2hi"), plain = in_array(12, "\0102020-01-02") }) do
      create("app", name, typed.column(2, "doc", typed.JSON, { origin_default = "null" }), nil, document)
    end
    local result = restore()
    assert.same({ 4, 1 }, { result.inserted_rows, #result.warnings })
    expect.contains('column "doc" of app.bytes had dates, times or binary strings', result.warnings[1])
  end)
end)
