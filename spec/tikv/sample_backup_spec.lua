-- Backups of a stand-in that holds all the keys of a real TiDB, against br's backups of that TiDB.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local sample = require("spec.support.shop_sample")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

---The system's tables went on changing between br's runs.
local function users_tables(stored)
  local found = {}
  for name, schema in pairs(stored.tables) do
    if not name:find("^__TiDB_BR_Temporary_") then found[name] = schema end
  end
  return found
end

---The text of each file that `rows` writes for a chain of backups.
local function rows_of(full, ...)
  local dir, found = shell.scratch() .. "/out", {}
  brlua.output({ "rows", "-s", full, "--out", dir, ... })
  for _, name in ipairs(shell.list(dir)) do found[name] = shell.read_file(dir .. "/" .. name) end
  assert.is_string(found["shop.orders.jsonl"])
  return found
end

describe("a backup of the keys of a real TiDB", function()
  if not sample.exists then return pending("needs " .. sample.path) end

  local full, incremental

  setup(function()
    local cluster <close> = standin.start({ kind = "tidb", version = "8.1.2" })
    local function back_up(keys, words)
      cluster:load(sample.path .. keys)
      local command, storage = scenes.command(cluster, words)
      return storage, brlua.results(command).backup_ts
    end
    local ts
    full, ts = back_up("/keys")
    incremental = back_up("/keys-later", { "--lastbackupts", ts })
  end)

  it("has the definitions, totals, policies and rows of br's", function()
    local stock, ours = standin.inspect(sample.full), standin.inspect(full)
    assert.same(users_tables(stock), users_tables(ours))
    assert.same(stock.meta.policies, ours.meta.policies)
    assert.equal(stock.meta.new_collations_enabled, ours.meta.new_collations_enabled)
    assert.same(rows_of(sample.full), rows_of(full))
  end)

  it("has, as an incremental, the definitions and jobs of br's, and gives the same final rows", function()
    local stock, ours = standin.inspect(sample.incremental), standin.inspect(incremental)
    assert.same(users_tables(stock), users_tables(ours))
    assert.equal("TRUNCATE TABLE `shop`.`by_hash`", br.json.decode(ours.jobs[2]).query)
    assert.equal(7, #stock.jobs)
    assert.same(stock.jobs, { table.unpack(ours.jobs, 3) })
    assert.same(rows_of(sample.full, "--incremental", sample.incremental), rows_of(full, "--incremental", incremental))
  end)
end)
