-- `rows` and `schema` on br's backups of a real TiDB, against what that TiDB answered.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local sample = require("spec.support.shop_sample")
local shell = require("spec.support.shell")
local typed = require("spec.support.cluster.rows")

local function cells_of(line, names)
  local cells = typed.members(line, names)
  for index, raw in ipairs(cells) do
    cells[index] = raw == "null" and "NULL" or raw:find('^"') and br.json.decode(raw) or raw
  end
  return table.concat(cells, "\t")
end

local function rows(name, ...)
  return brlua.output({ "rows", "-s", sample.full, "--db", "shop", "--table", name, ... })
end

describe("a real backup of TiDB", function()
  if not sample.exists then return pending("needs " .. sample.path) end

  for state, chain in pairs({ full = {}, incremental = { "--incremental", sample.incremental } }) do
    it("gives the recorded rows of every table: " .. state, function()
      local dir, count = shell.scratch() .. "/out", 0
      brlua.output({ "rows", "-s", sample.full, "--out", dir, table.unpack(chain) })
      for _, entry in ipairs(sample.recorded(state)) do
        if entry.has_rows then
          -- In jsonl the JSON null and SQL's NULL are spelled alike.
          local wanted, names = sample.lines(entry, function(text) return text == "null" and "NULL" or text end)
          local found = {}
          for line in io.lines(("%s/%s.%s.jsonl"):format(dir, entry.db:gsub("%.", "%%2E"), entry.table)) do
            table.insert(found, cells_of(line, names))
          end
          table.sort(found)
          assert.same(wanted, found, entry.table)
          count = count + 1
        end
      end
      assert.same({ 20, 20 }, { count, #shell.list(dir) })
    end)

    it("gives the recorded statements, in an order that runs: " .. state, function()
      local wanted, found, places = {}, {}, {}
      for _, entry in ipairs(sample.recorded(state)) do wanted[entry.db .. "." .. entry.table] = entry.create end
      for place, statement in ipairs({ brlua.results({ "schema", "-s", sample.full, table.unpack(chain) }) }) do
        local name = statement.kind == "position" and statement.sql or statement.name
        places[name] = place
        if statement.db and statement.kind ~= "position" then found[statement.db .. "." .. name] = statement.sql end
      end
      -- Under AUTO_ID_CACHE 1 TiDB shows a counter from its memory. A backup has only the end of the reserved ids,
      -- and the highest id among its rows would give out again those of deleted rows.
      for _, name in ipairs({ "shop.cache_one", "shop.cache_one_nonclustered" }) do
        wanted[name] = wanted[name]:gsub("AUTO_INCREMENT=21 ", "AUTO_INCREMENT=4001 ")
      end
      for name, create in pairs(wanted) do assert.equal(create, found[name]) end
      assert.same(wanted, found)
      local order = {
        "three_copies", "nothing_here", "shop", "tickets", "DO SETVAL(`shop`.`tickets`, 145)", "ticketed", "spend",
        "big_spend",
      }
      for index = 2, #order do assert.is_true(places[order[index - 1]] < places[order[index]], order[index]) end
    end)
  end

  it("finds a row by each kind of primary key", function()
    assert.equal('{"email":"User42@example.org"}\n', rows("customers", "--primary-key", 42, "--columns", "email"))
    assert.equal('{"total":"70.07"}\n', rows("orders", "--primary-key", 7, "--columns", "total"))
    assert.equal('{"ti":127}\n', rows("types", "--primary-key", "18446744073709551615", "--columns", "ti"))
    assert.equal('{"id":25,"v":-25}\n', rows("by_range", "--primary-key", 25))
    assert.equal('{"v":12}\n',
      rows("text_key", "--primary-key", "Nord", "--primary-key", "3132", "--primary-key", "2025-01-13",
        "--columns", "v"))
  end)

  it("reads one file for a row, and the index's file too where the key is not clustered", function()
    local function files_read(name, ...)
      local trace, words = shell.scratch() .. "/trace", { "rows", "-s", sample.full, "--db", "shop", "--table", name }
      for _, value in ipairs({ ... }) do table.move({ "--primary-key", value }, 1, 2, #words + 1, words) end
      local printed = shell.output({ "strace", "-f", "-o", trace, "-e", "trace=openat",
        "-E", "LSAN_OPTIONS=detect_leaks=0", brlua.path, table.unpack(words) })
      return { select(2, printed:gsub("\n", "")), select(2, shell.read_file(trace):gsub('%.sst"', "")) }
    end
    assert.same({ 1, 1 }, files_read("customers", 42))
    assert.same({ 0, 1 }, files_read("customers", 295))
    assert.same({ 1, 1 }, files_read("by_range", 25))
    assert.same({ 1, 1 }, files_read("text_key", "WEST", "3134", "2025-01-15"))
    assert.same({ 1, 1 }, files_read("types", 7)) -- Another row's long value has a file of its own.
    assert.same({ 1, 2 }, files_read("types", "18446744073709551615"))
    assert.same({ 1, 2 }, files_read("orders", 7))
    assert.same({ 0, 1 }, files_read("orders", 301))
  end)

  it("finds the rows of all tables by their keys, with the system's", function()
    local backup <close> = br.load(sample.full)
    local later <close> = br.load(sample.incremental)
    local count = 0
    for _, made in ipairs(backup:schema({ tables = "*.*" })) do
      local key = made.kind == "table" and made.sql:match("PRIMARY KEY (%b())")
      for _, chain in ipairs(key and { {}, made.name == "orders" and { later } or nil } or {}) do
        for row in backup:rows(made.db, made.name, { limit = 30, incremental = chain[1] and chain }) do
          local values = {}
          for name in key:gmatch("`(.-)`") do table.insert(values, row[name]) end
          local found = backup:rows(made.db, made.name, { primary_key = values, incremental = chain[1] and chain })()
          assert.same(row, found, made.name)
          count = count + 1
        end
      end
    end
    assert.is_true(count > 300)
  end)

  it("gives Lua exact values, also from the system's tables", function()
    local backup <close> = br.load(sample.full)
    local row = backup:rows("shop", "types", { primary_key = "18446744073709551615" })()
    assert.same({ "18446744073709551615", math.maxinteger, 0.1, "\0\255'" }, { row.bu, row.bs, row.d, row.vb })
    assert.same({ id = 7 }, backup:rows("shop", "types", { primary_key = 7 })())
    local users = {}
    for user in backup:rows("mysql", "user") do users[user.User] = user.Host end
    assert.same({ root = "%", reader = "%" }, users)
  end)

  it("has no row that cannot be decoded, in any of its tables", function()
    local backup <close> = br.load(sample.full)
    local count = 0
    for _, found in ipairs(backup:table_names("*.*")) do
      for _ in backup:rows(found.db, found.name) do count = count + 1 end
    end
    assert.is_true(count > 1500)
  end)

  it("refuses an incremental backup alone, and a view", function()
    expect.refusal(1, "is incremental", { "rows", "-s", sample.incremental, "--db", "shop", "--table", "orders" })
    expect.refusal(1, "is a view", { "rows", "-s", sample.full, "--db", "shop", "--table", "spend" })
  end)
end)
