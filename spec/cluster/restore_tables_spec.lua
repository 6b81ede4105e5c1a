-- `restore full`, `db` and `table` on a real TiDB. The tables are made, backed up and dropped on the one cluster.
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local real = require("spec.support.real_cluster")
local sample = require("spec.support.shop_sample")
local shell = require("spec.support.shell")
local text = require("brlua.util.text")

local KILLS = tonumber(os.getenv("KILLS") or "6")

local function quoted(name) return "`" .. name:gsub("`", "``") .. "`" end
local function in_hex(value, is_hex) return is_hex and value or text.hex(value) end

describe("a restore of tables into a real TiDB", function()
  local cluster

  setup(function()
    cluster = real.start({ kind = "tidb" })
    cluster:sql("SET GLOBAL tidb_enable_check_constraint = ON")
  end)

  teardown(function() cluster:close() end)

  local function words(form, storage, ...)
    return cluster:words({ "restore", form, "--storage", storage, "--tidb", cluster.tidb, ... })
  end

  local function restore(...) return brlua.results(words(...)) end

  local function actions(result)
    local found = {}
    for _, item in ipairs(result.plan) do found[item.name] = item.action end
    return found
  end

  local function back_up(...)
    local storage = cluster:storage()
    return storage, brlua.results(cluster:words({ "backup", "full", "--storage", storage, ... }))
  end

  local function names(db)
    local found = {}
    for index, row in ipairs(cluster:rows(("SELECT table_name FROM information_schema.tables WHERE table_schema = '%s'")
      :format(db))) do found[index] = row[1] end
    table.sort(found)
    return found
  end

  ---Each table's statement and sorted rows. Under AUTO_ID_CACHE 1 a backup has only the end of the reserved ids.
  local function state(db, only)
    local found = {}
    for _, name in ipairs(only or names(db)) do
      local full, lines = quoted(db) .. "." .. quoted(name), {}
      local create = cluster:sql("SHOW CREATE TABLE " .. full)
      local query = create:find("CREATE SEQUENCE") and "DO 1" or "SET time_zone = '+00:00'; SELECT * FROM " .. full
      for line in cluster:sql(query):gmatch("[^\n]*\n") do table.insert(lines, line) end
      table.sort(lines)
      if create:find("CREATE TABLE") then cluster:sql("ADMIN CHECK TABLE " .. full) end
      found[name] = { create = create:gsub("AUTO_INCREMENT=%d+ (/%*T!%[auto_id_cache)", "%1"), rows = lines }
    end
    return found
  end

  local function drop(...)
    for _, db in ipairs({ ... }) do
      cluster:sql("SET foreign_key_checks = 0; DROP DATABASE IF EXISTS " .. quoted(db))
    end
  end

  describe("with the sample", function()
    if not sample.exists then return pending("needs " .. sample.path) end

    after_each(function()
      drop("shop", "nothing_here", "Odd.Name é")
      cluster:sql("DROP PLACEMENT POLICY IF EXISTS three_copies; DROP USER IF EXISTS reader")
    end)

    local function check_recorded(moment)
      for _, entry in ipairs(sample.recorded(moment)) do
        local full, cells, lines = quoted(entry.db) .. "." .. quoted(entry.table), {}, {}
        local wanted = entry.create:find("AUTO_ID_CACHE=1") and entry.create:gsub("=21 ", "=4001 ") or entry.create
        assert.equal(wanted, cluster:rows("SHOW CREATE TABLE " .. full)[1][2])
        if entry.create:find("^CREATE TABLE") then
          local rows, stored = sample.lines(entry, in_hex)
          for index, name in ipairs(stored) do cells[index] = quoted(name) end
          for index, row in ipairs(cluster:rows(("SET time_zone = '+00:00'; SELECT %s FROM %s")
            :format(table.concat(cells, ", "), full))) do
            for at, cell in ipairs(row) do row[at] = cell and text.hex(cell) or "NULL" end
            lines[index] = table.concat(row, "\t")
          end
          table.sort(lines)
          assert.same(rows, lines, entry.table)
          cluster:sql("ADMIN CHECK TABLE " .. full)
        end
      end
    end

    it("gives back every statement and row, and the tables take new rows", function()
      local planned = restore("full", sample.full, "--dry-run")
      assert.same({}, names("shop"))
      local result = restore("full", sample.full)
      assert.same({}, result.warnings)
      assert.same(planned.plan, result.plan)
      assert.same({ "insert", 11 }, { actions(result).altered, result.inserted_rows })
      check_recorded("full")
      assert.equal(22, #names("shop"))
      assert.equal("", cluster:sql("SELECT 1 FROM mysql.user WHERE user = 'reader'"))
      assert.equal("30001\n3\n21\n21\n21\n301\n4\n3\n289\n", cluster:sql([[
        USE shop;
        INSERT INTO customers (email) VALUES ('new@example.org'); SELECT LAST_INSERT_ID();
        INSERT INTO ticketed (v) VALUES (3); SELECT COUNT(DISTINCT id) FROM ticketed;
        INSERT INTO random_ids (v) VALUES (0); SELECT COUNT(*) FROM random_ids;
        INSERT INTO cache_one (v) VALUES (0); SELECT COUNT(*) FROM cache_one;
        INSERT INTO cache_one_nonclustered (v) VALUES (0); SELECT COUNT(*) FROM cache_one_nonclustered;
        INSERT INTO orders (customer, total) VALUES (5, 1); SELECT COUNT(*) FROM orders;
        INSERT INTO no_key VALUES (9, 'x'); SELECT COUNT(*) FROM no_key;
        INSERT INTO by_hash VALUES (1, 1), (1, 1); SELECT COUNT(*) FROM by_hash WHERE id = 1;
        DELETE FROM customers WHERE id IN (5, 6); SELECT COUNT(*) FROM customers;]]))
      assert.equal("0\n", cluster:sql("SELECT COUNT(*) FROM shop.orders WHERE customer IN (5, 6)"))
    end)

    it("gives the last state of a chain", function()
      restore("full", sample.full, "--incremental", sample.incremental)
      check_recorded("incremental")
      assert.equal("", cluster:sql("SHOW TABLES FROM shop LIKE 'expiring'; SHOW TABLES FROM shop LIKE 'n'"))
    end)

    it("brings users and grants back", function()
      restore("full", sample.full, "--with-sys-table", "-f", "shop.n", "-f", "mysql.*")
      assert.equal("300\n", cluster:sql("SELECT COUNT(*) FROM shop.n", { user = "reader" }))
      assert.matches("denied", select(2, cluster:sql("DELETE FROM shop.n", { user = "reader", force = true })))
    end)
  end)

  describe("with tables of its own", function()
    local storage, before

    setup(function()
      cluster:sql([[
        CREATE DATABASE own; USE own;
        CREATE SEQUENCE falling INCREMENT BY -3 MINVALUE -100 MAXVALUE 100 START WITH 90 CACHE 2;
        DO NEXTVAL(falling), NEXTVAL(falling);
        CREATE TABLE parent (id INT PRIMARY KEY AUTO_INCREMENT, boss INT, FOREIGN KEY (boss) REFERENCES parent (id));
        INSERT INTO parent (boss) VALUES (NULL), (1), (1);
        CREATE TABLE child (parent INT, v INT CHECK (v > 0), FOREIGN KEY (parent) REFERENCES parent (id));
        INSERT INTO child VALUES (1, 1), (2, 2);
        CREATE TABLE trimmed (id SMALLINT AUTO_INCREMENT, e ENUM('a'), gone INT, KEY (id)) AUTO_ID_CACHE 100;
        SET sql_mode = ''; INSERT INTO trimmed (e, gone) VALUES ('a', 7), ('invalid', 8);
        ALTER TABLE trimmed DROP COLUMN gone;
        CREATE TABLE huge (id BIGINT UNSIGNED PRIMARY KEY AUTO_INCREMENT);
        INSERT INTO huge VALUES (18000000000000000000);
        CREATE TABLE cached (id INT PRIMARY KEY); INSERT INTO cached VALUES (1); ALTER TABLE cached CACHE;
        CREATE TABLE fading (at DATETIME) TTL = at + INTERVAL 100 YEAR; INSERT INTO fading VALUES ('2025-01-01');
        CREATE VIEW family AS SELECT id, v FROM parent JOIN child ON parent = id;]])
      storage = back_up("-f", "own.*")
      cluster:sql("ALTER TABLE own.cached NOCACHE")
      before = state("own")
    end)

    before_each(function()
      drop("own")
      restore("db", storage, "--db", "own")
    end)

    teardown(function() drop("own") end)

    it("gives them back, and a column that is added later has no values of a dropped one", function()
      assert.same(before, state("own"))
      assert.equal("0\n1\n1\n", cluster:sql([[
        USE own; ALTER TABLE trimmed ADD COLUMN later INT; SELECT COUNT(later) FROM trimmed;
        INSERT INTO huge VALUES (NULL); SELECT MIN(id) = 18000000000000000000 FROM huge;
        SELECT NEXTVAL(falling) < 87;]]))
    end)

    it("touches no existing table, and makes nothing if one is in the way", function()
      cluster:sql("DROP VIEW own.family; DROP TABLE own.child; UPDATE own.parent SET boss = NULL")
      local changed = state("own")
      expect.refusal(1, "already has own.cached", words("db", storage, "--db", "own"))
      assert.same(changed, state("own"))
      restore("table", storage, "--db", "own", "--table", "child")
      assert.same(before.child, state("own", { "child" }).child)
      assert.matches("foreign key", select(2, cluster:sql("DELETE FROM own.parent WHERE id = 2", { force = true })))
    end)

    it("puts a copy beside the live table, which it does not constrain", function()
      cluster:sql("DELETE FROM own.child")
      local result = restore("table", storage, "--db", "own", "--table", "child", "--into", "child_monday")
      expect.contains("lacks the foreign key", result.warnings[1])
      assert.equal("2\n0\n", cluster:sql([[
        USE own; DELETE FROM parent WHERE id = 2; SELECT COUNT(*) FROM child_monday; SELECT COUNT(*) FROM child;]]))
    end)

    it("logs in with a password from a file, and says what the user may not do", function()
      local path = shell.scratch() .. "/password"
      shell.write_file(path, "of the spec\n")
      cluster:sql("CREATE USER operator IDENTIFIED BY 'of the spec'; GRANT SELECT ON own.* TO operator")
      finally(function() cluster:sql("DROP USER operator") end)
      local command = cluster:words({
        "restore", "table", "-s", storage, "--db", "own", "--table", "huge", "--into", "copy",
        "--tidb", "operator@127.0.0.1:" .. cluster.tidb_port, "--tidb-password-file", path,
      })
      expect.contains("CREATE command denied", brlua.run(command).stderr)
      cluster:sql("GRANT ALL ON own.* TO operator")
      brlua.output(command)
      assert.same(before.huge.rows, state("own", { "copy" }).copy.rows)
    end)

    it("leaves no partial table when it is killed, and the next run finishes", function()
      local command = words("db", storage, "--db", "own")
      drop("own")
      local seconds = brlua.results(command).duration_seconds
      for round = 1, KILLS do
        drop("own")
        local process <close> = brlua.spawn(command)
        os.execute(("sleep %.3f"):format(seconds * (round - math.random()) / KILLS))
        process:stop("KILL")
        shell.wait_until("TiDB to end the statements", function()
          return cluster:sql("SELECT COUNT(*) FROM information_schema.processlist WHERE id <> CONNECTION_ID(); "
            .. "SELECT COUNT(*) FROM mysql.tidb_ddl_job") == "0\n0\n"
        end)
        local visible, is_unfinished = {}, false
        for _, name in ipairs(names("own")) do
          if before[name] then table.insert(visible, name) else is_unfinished = true end
        end
        for name, found in pairs(state("own", visible)) do assert.same(before[name], found) end
        if is_unfinished or #visible < #text.sorted_keys(before) then brlua.output(command) end
        assert.same(before, state("own"))
      end
    end)

    it("runs beside another restore, and only one of two that are the same", function()
      local function copy(name) return words("table", storage, "--db", "own", "--table", "trimmed", "--into", name) end
      local codes = {}
      for index, process in ipairs({ brlua.spawn(copy("a")), brlua.spawn(copy("b")), brlua.spawn(copy("b")) }) do
        codes[index] = process:wait().code
      end
      assert.same({ 0, 1 }, { codes[1], codes[2] + codes[3] })
      for _, found in pairs(state("own", { "a", "b" })) do assert.same(before.trimmed.rows, found.rows) end
      assert.equal(#text.sorted_keys(before) + 2, #names("own"))
    end)
  end)

  it("rebuilds a global index, whose entries name the old partitions", function()
    finally(function() drop("wide") end)
    cluster:sql([[
      CREATE DATABASE wide; SET tidb_enable_global_index = ON;
      CREATE TABLE wide.t (id INT, v INT, UNIQUE KEY (v) /*T![global_index] GLOBAL */)
        PARTITION BY HASH (id) PARTITIONS 3;
      INSERT INTO wide.t VALUES (1, 10), (2, 20), (3, 30);]])
    local storage = back_up("-f", "wide.*")
    drop("wide")
    assert.equal("insert", actions(restore("full", storage)).t)
    assert.equal("2\n", cluster:sql("SELECT id FROM wide.t USE INDEX (v) WHERE v = 20"))
    assert.matches("Duplicate", select(2, cluster:sql("INSERT INTO wide.t VALUES (4, 20)", { force = true })))
  end)

  it("keeps the collation of an index on a CAST, and what RENAME and CREATE must carry", function()
    finally(function() drop("odd") end)
    cluster:sql([[
      CREATE DATABASE odd; USE odd; SET collation_connection = 'utf8mb4_bin';
      CREATE TABLE cased (doc JSON, UNIQUE KEY word ((CAST(doc ->> '$.w' AS CHAR(10)))));
      INSERT INTO cased VALUES ('{"w": "a"}'), ('{"w": "A"}');
      CREATE TABLE keyless (v INT) AUTO_ID_CACHE 1; INSERT INTO keyless VALUES (1), (2);
      CREATE GLOBAL TEMPORARY TABLE passing (id INT PRIMARY KEY) ON COMMIT DELETE ROWS;]])
    local storage, wanted = back_up("-f", "odd.*"), state("odd")
    drop("odd")
    local result = restore("full", storage)
    assert.same({ "ingest", {} }, { actions(result).cased, result.warnings })
    assert.same(wanted, state("odd"))
    assert.equal("4\n3\n", cluster:sql([[
      USE odd; INSERT INTO cased VALUES ('{"w": "b"}'), ('{"w": "B"}'); SELECT COUNT(*) FROM cased;
      INSERT INTO keyless VALUES (3); SELECT COUNT(*) FROM keyless;]]))
  end)

  it("warns of a sequence that TiDB had reserved to its end, and the advice mends it", function()
    finally(function() drop("spent") end)
    cluster:sql("CREATE DATABASE spent; CREATE SEQUENCE spent.s MAXVALUE 9 CACHE 10; DO NEXTVAL(spent.s)")
    local storage = back_up("-f", "spent.*")
    drop("spent")
    expect.contains("RESTART WITH", restore("full", storage).warnings[1])
    assert.equal("2\n", cluster:sql("ALTER SEQUENCE spent.s RESTART WITH 2; SELECT NEXTVAL(spent.s)"))
  end)

  it("names tables of several databases under fast creation", function()
    finally(function()
      drop("east", "west")
      cluster:sql("SET GLOBAL tidb_enable_fast_create_table = OFF")
    end)
    cluster:sql([[
      CREATE DATABASE east; CREATE TABLE east.t (v INT); INSERT INTO east.t VALUES (1);
      CREATE DATABASE west; CREATE TABLE west.t (v INT); INSERT INTO west.t VALUES (2);]])
    local storage = back_up("-f", "east.*", "-f", "west.*")
    drop("east", "west")
    cluster:sql("SET GLOBAL tidb_enable_fast_create_table = ON")
    restore("full", storage)
    assert.equal("1\t2\n", cluster:sql("SELECT * FROM east.t, west.t; DROP TABLE east.t, west.t"))
  end)

  it("restores a chain of brlua's own backups", function()
    finally(function() drop("linked") end)
    cluster:sql([[
      CREATE DATABASE linked; USE linked; CREATE TABLE kept (id INT PRIMARY KEY, v INT, KEY (v));
      CREATE TABLE indexed (id INT PRIMARY KEY, v INT); CREATE TABLE gone (id INT);
      INSERT INTO kept VALUES (1, 1), (2, 2), (3, 3); INSERT INTO indexed SELECT * FROM kept;]])
    local base, first = back_up("-f", "linked.*")
    cluster:sql([[
      USE linked; DELETE FROM kept WHERE id = 1; UPDATE kept SET v = 9 WHERE id = 2;
      DELETE FROM indexed WHERE id = 3; ALTER TABLE indexed ADD INDEX (v);
      DROP TABLE gone; CREATE TABLE later (v INT); INSERT INTO later VALUES (5);]])
    local later, wanted = back_up("-f", "linked.*", "--lastbackupts", first.backup_ts), state("linked")
    drop("linked")
    local done = actions(restore("full", base, "--incremental", later))
    assert.same({ "ingest", "insert", "ingest" }, { done.kept, done.indexed, done.later })
    assert.same(wanted, state("linked"))
  end)
end)
