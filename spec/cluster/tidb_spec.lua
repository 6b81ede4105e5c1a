-- Backups of a real TiDB. The stock br restores those of tables, and TiDB itself says what came back.
local brlua = require("spec.support.brlua")
local real = require("spec.support.real_cluster")

local CLUSTERS = {
  { kind = "tidb", api = "v1", other_user = true },
  { kind = "tidb", api = "v2", tls = "mutual", compression = "Gzip" },
}
local LONGEST_RUN = { timeout = 600 }
local CLERK = { user = "clerk", password = "a clerk's password" }

local CLOSE_SHOP = "DROP DATABASE IF EXISTS shop; DROP USER IF EXISTS clerk;"

local OPEN_SHOP = [[
CREATE DATABASE shop;
USE shop;
CREATE TABLE customers (id BIGINT PRIMARY KEY AUTO_INCREMENT, email VARCHAR(40) COLLATE utf8mb4_general_ci UNIQUE);
INSERT INTO customers (email)
  WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 50) SELECT CONCAT('Näme', i) FROM r;
CREATE TABLE notes (customer BIGINT, note TEXT);
INSERT INTO notes SELECT id, REPEAT('n', id * 10) FROM customers;
CREATE TABLE stock (item VARCHAR(40) PRIMARY KEY CLUSTERED, amount INT);
INSERT INTO stock SELECT email, id FROM customers;
CREATE TABLE events (id INT, kind INT, KEY (kind))
  PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (25), PARTITION high VALUES LESS THAN MAXVALUE);
INSERT INTO events SELECT id, id % 3 FROM customers;
CREATE USER clerk IDENTIFIED BY 'a clerk''s password';
GRANT SELECT ON shop.* TO clerk;]]

local CHANGE_SHOP = [[
USE shop;
UPDATE customers SET email = CONCAT('new', id) WHERE id <= 5;
DELETE FROM customers WHERE id BETWEEN 10 AND 19;
ALTER TABLE notes ADD COLUMN seen BOOL NOT NULL DEFAULT 0;
UPDATE notes SET seen = 1 WHERE customer <= 3;
DELETE FROM stock WHERE amount > 40;
ALTER TABLE stock ADD UNIQUE INDEX (amount);
ALTER TABLE events TRUNCATE PARTITION low;
INSERT INTO events VALUES (1, 9);
RENAME TABLE events TO history;
CREATE TABLE later (id INT PRIMARY KEY);
INSERT INTO later VALUES (1);]]

-- Run again on the base, the first index would get entries for deleted rows, and the second would fail on the twin.
local INDEX_SHOP = [[
USE shop;
DELETE FROM notes WHERE customer <= 30;
ALTER TABLE notes ADD INDEX by_customer (customer);
DELETE FROM notes WHERE customer = 50;
DELETE FROM stock WHERE item = 'twin';
ALTER TABLE stock ADD UNIQUE INDEX by_amount (amount);]]

---Each table's statement and rows, once TiDB has found that its indexes agree with them.
local function contents(cluster)
  local tables = {}
  for _, row in ipairs(cluster:rows("SHOW TABLES FROM shop")) do
    local script = ("ADMIN CHECK TABLE @; SHOW CREATE TABLE @; SELECT * FROM @ ORDER BY 1"):gsub("@", "shop." .. row[1])
    tables[row[1]] = cluster:sql(script):gsub(" AUTO_INCREMENT=%d+", "")
  end
  assert.matches("Näme50", tables.customers)
  return tables
end

---A counter that was not restored shows as a duplicate key, or as a row that replaces another.
local function assert_takes_new_rows(cluster)
  local count = "SELECT (SELECT COUNT(*) FROM shop.customers) + (SELECT COUNT(*) FROM shop.notes)"
  local before = tonumber((cluster:sql(count)))
  cluster:sql("INSERT INTO shop.customers (email) VALUES ('next'); INSERT INTO shop.notes (customer) VALUES (0)")
  assert.equal(before + 2, tonumber((cluster:sql(count))))
end

local function assert_clerk_may_only_read(cluster)
  cluster:sql("FLUSH PRIVILEGES")
  assert.equal("50\n", cluster:sql("SELECT COUNT(*) FROM shop.stock", CLERK))
  assert.error_matches(function() cluster:sql("DELETE FROM shop.stock", CLERK) end, "denied")
end

for _, options in ipairs(CLUSTERS) do
  describe("TiDB under API " .. options.api .. ":", function()
    local cluster

    local function back_up(form, ...)
      local storage = cluster:storage()
      return storage, brlua.results(cluster:words({ "backup", form, "--storage", storage, ... }), LONGEST_RUN)
    end

    local function restore_chain(...)
      cluster:sql(CLOSE_SHOP)
      for _, storage in ipairs({ ... }) do cluster:br({ "restore", "full", "--storage", storage }) end
    end

    lazy_setup(function() cluster = real.start(options) end)
    lazy_teardown(function() return cluster and cluster:close() end)
    before_each(function() cluster:sql(CLOSE_SHOP .. OPEN_SHOP) end)

    it("br restores brlua's backup of its tables and users", function()
      local wanted, storage = contents(cluster), back_up("full")
      cluster:sql(CLOSE_SHOP)
      cluster:br({ "restore", "full", "--storage", storage })
      assert.same(wanted, contents(cluster))
      assert_clerk_may_only_read(cluster)
      assert_takes_new_rows(cluster)
    end)

    it("br restores brlua's incremental backup after DDL", function()
      local base, result = back_up("full")
      cluster:sql(CHANGE_SHOP)
      local wanted, changes = contents(cluster), back_up("full", "--lastbackupts", result.backup_ts)
      restore_chain(base, changes)
      assert.same(wanted, contents(cluster))
      assert_takes_new_rows(cluster)
    end)

    it("br restores brlua's incremental backup of deleted rows and the indexes that were added after them", function()
      cluster:sql("INSERT INTO shop.stock VALUES ('twin', 7)")
      local base, result = back_up("full")
      cluster:sql(INDEX_SHOP)
      local wanted, changes = contents(cluster), back_up("full", "--lastbackupts", result.backup_ts)
      restore_chain(base, changes)
      assert.same(wanted, contents(cluster))
      assert.same({ { "19", "31" } }, cluster:rows([[
SELECT COUNT(customer), MIN(customer) FROM shop.notes FORCE INDEX (by_customer) WHERE customer > 0]]))
      assert.same({ { "Näme7" } }, cluster:rows("SELECT item FROM shop.stock FORCE INDEX (by_amount) WHERE amount = 7"))
    end)

    it("br restores brlua's incremental backup of changed rows whose column was then converted", function()
      local base, result = back_up("full")
      cluster:sql([[
DELETE FROM shop.notes WHERE customer <= 10;
UPDATE shop.notes SET note = 'changed' WHERE customer = 20;
ALTER TABLE shop.notes MODIFY customer VARCHAR(20);]])
      local wanted, changes = contents(cluster), back_up("full", "--lastbackupts", result.backup_ts)
      restore_chain(base, changes)
      assert.same(wanted, contents(cluster))
    end)

    it("brlua restores br's backup of its tables", function()
      local wanted, storage = contents(cluster), cluster:storage()
      cluster:br({ "backup", "db", "--db", "shop", "--storage", storage })
      cluster:sql(CLOSE_SHOP)
      brlua.output(cluster:words({ "restore", "full", "--storage", storage, "--tidb", cluster.tidb }), LONGEST_RUN)
      assert.same(wanted, contents(cluster))
      assert_takes_new_rows(cluster)
    end)

    -- This comes last, since it closes the first cluster to leave the machine to the second.
    it("a backup of all its keys, restored into an empty cluster, starts with its data and users", function()
      local wanted, storage = contents(cluster), back_up("txn")
      cluster:close()
      local empty <close> = real.start({ kind = "txn", api = options.api })
      brlua.output(empty:words({ "restore", "txn", "--storage", storage }), LONGEST_RUN)
      empty:start_tidb()
      assert.same(wanted, contents(empty))
      assert_clerk_may_only_read(empty)
      assert_takes_new_rows(empty)
    end)
  end)
end
