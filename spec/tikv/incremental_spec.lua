-- `backup full --lastbackupts`, across changes of the schema.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local rows = require("spec.support.cluster.rows")
local scenes = require("spec.support.cluster.scenes")
local standin = require("spec.support.cluster")

local ADD_COLUMN, ADD_INDEX, MODIFY_COLUMN, EXCHANGE_PARTITION = 5, 7, 12, 42
local ADD_FOREIGN_KEY, ADD_CHECK, SEVERAL_CHANGES = 9, 43, 61
local RECOVER_TABLE, FLASHBACK_CLUSTER, RECOVER_DATABASE = 25, 62, 63

describe("an incremental backup of tables", function()
  local cluster, since

  before_each(function()
    cluster = scenes.cluster({ kind = "tidb" })
    since = cluster:now()
  end)
  after_each(function() cluster:close() end)

  ---Takes a backup, which must hold all of the table `whole`, deletes too, and the changes of the `others`.
  ---@return string[] jobs the type and the statement of each, in the order in which br runs them
  local function back_up(whole, others)
    local command, storage = scenes.command(cluster, { "--lastbackupts", since })
    brlua.output(command)
    local stored, found, wanted = standin.inspect(storage), {}, {}
    for _, pair in ipairs(stored.pairs) do found[pair[1]] = pair[2] or false end
    for from, name in pairs({ [1] = whole, [since] = others }) do
      local held = cluster:pairs({ since = from, tables = { name } })
      for _, pair in ipairs(held) do wanted[pair[1]] = pair[2] or false end
    end
    assert.same(wanted, found)
    local jobs, statements = br.json.decode(stored.meta.ddls), {}
    table.sort(jobs, function(a, b) return a.binlog.SchemaVersion < b.binlog.SchemaVersion end)
    for index, job in ipairs(jobs) do statements[index] = job.type .. " " .. job.query end
    return statements, stored
  end

  local function change_rows(name)
    local held = cluster:pairs({ tables = { name } })
    cluster:put({ [held[#held][1]] = false, [held[#held - 1][1]] = "changed" })
  end

  local function alter(name, type, query, queued)
    local db, table = name:match("(.*)%.(.*)")
    cluster:alter_table({ db = db, name = table, type = type, query = query, queued = queued })
  end

  it("holds only the changed rows while the schema stays the same", function()
    change_rows("crm.people")
    local jobs, stored = back_up(nil, "crm.people")
    assert.same({ {}, 2 }, { jobs, #stored.pairs })
  end)

  it("records the jobs after its base, without placement", function()
    change_rows("crm.people")
    cluster:create_policy("east")
    cluster:create_table({ db = "new", name = "t", extra = '{"policy_ref_info":{"id":777}}' })
    alter("crm.people", ADD_COLUMN, "ALTER TABLE people ADD c INT")
    alter("crm.people", MODIFY_COLUMN, "ALTER TABLE people MODIFY c BIGINT")
    cluster:drop_table("shop", "Events")
    local jobs, stored = back_up("new.t", "crm.people")
    assert.same({ "1 ", "3 ", "5 ALTER TABLE people ADD c INT", "12 ALTER TABLE people MODIFY c BIGINT",
      "4 DROP TABLE Events" }, jobs)
    assert.is_nil(stored.meta.ddls:find('"id":777', 1, true))
  end)

  it("has br empty a table before it builds an index, and holds all of that table", function()
    change_rows("shop.orders")
    change_rows("crm.people")
    alter("shop.orders", ADD_INDEX, "ALTER TABLE orders ADD INDEX i2 (c2)")
    assert.same(
      { "0 SET foreign_key_checks = 0", "11 TRUNCATE TABLE `shop`.`orders`", "7 ALTER TABLE orders ADD INDEX i2 (c2)" },
      (back_up("shop.orders", "crm.people")))
  end)

  for what, job in pairs({
    ["converts a column"] = { MODIFY_COLUMN, '{"cols":[{"id":1},{"id":2},{"id":4}]}' },
    ["converts a column among other changes"] = { SEVERAL_CHANGES, '{"cols":[{"id":1},{"id":4}]}' },
    ["makes a column NOT NULL"] = { MODIFY_COLUMN, '{"cols":[{"id":1},{"id":2},{"id":3,"type":{"Flag":4097}}]}' },
    ["adds a foreign key"] = { ADD_FOREIGN_KEY },
    ["adds a check"] = { ADD_CHECK },
  }) do
    it("does the same before br " .. what .. ", though the table gains no range", function()
      change_rows("crm.people")
      cluster:alter_table({ db = "crm", name = "people", type = job[1], query = "alter", extra = job[2] })
      assert.equal("11 TRUNCATE TABLE `crm`.`people`", back_up("crm.people")[2])
    end)
  end

  it("does the same for an exchange of partitions, and quotes the names", function()
    cluster:create_table({ db = "A`b", name = "c`", partitions = 2 })
    since = cluster:now()
    alter("A`b.c`", EXCHANGE_PARTITION, "exchange")
    assert.equal("11 TRUNCATE TABLE `A``b`.`c```", back_up("A`b.c`")[2])
  end)

  it("never has br empty a table of the system", function()
    cluster:create_table({ db = "mysql", name = "user", indexes = { "unfinished" }, rows = 0 })
    since = cluster:now()
    alter("mysql.user", ADD_INDEX, "add")
    assert.same({ "7 add" }, (back_up()))
  end)

  it("holds the old rows of a recovered table, and has br create it", function()
    cluster:drop_table("crm", "people")
    since = cluster:now()
    alter("crm.people", RECOVER_TABLE, "FLASHBACK TABLE people")
    assert.same({ "3 FLASHBACK TABLE people" }, (back_up("crm.people")))
  end)

  for what, type in pairs({ table = RECOVER_TABLE, database = RECOVER_DATABASE }) do
    it("gives `rows` all of a recovered " .. what .. " that its base lacks", function()
      rows.create(cluster, "app", "back", {})({ [7] = rows.row({}) })
      cluster:drop_table("app", "back")
      local _, result, full = scenes.back_up(cluster)
      alter("app.back", type, "FLASHBACK")
      local command, storage = scenes.command(cluster, { "--lastbackupts", result.backup_ts })
      brlua.output(command)
      assert.equal('{"id":7}\n',
        brlua.output({ "rows", "-s", full, "--incremental", storage, "--db", "app", "--table", "back" }))
    end)
  end

  it("records a job that is done but still in the queue", function()
    cluster:create_table({ db = "mysql", name = "tidb_ddl_job", rows = 0 })
    since = cluster:now()
    alter("crm.people", ADD_COLUMN, "add", true)
    assert.same({ "5 add" }, (back_up(nil, "mysql.tidb_ddl_job")))
  end)

  it("records a job that had taken its version before the base, but had not used it", function()
    local name = "SchemaVe\255rsionKey\255\0\0\0\0\0\0\0\0\247"
    local source <close> = br.open(cluster.url, { kind = "txn" })
    local key = "m" .. name .. "\0\0\0\0\0\0\0s"
    cluster:put({ [key] = tostring(source:get(key) + 1) })
    source:close()
    since = cluster:now()
    alter("crm.people", ADD_COLUMN, "add")
    assert.same({ "5 add" }, (back_up()))
  end)

  it("is refused after FLASHBACK CLUSTER", function()
    alter("crm.people", FLASHBACK_CLUSTER, "FLASHBACK CLUSTER")
    scenes.fail(cluster, "take a full backup", { "--lastbackupts", since })
  end)
end)
