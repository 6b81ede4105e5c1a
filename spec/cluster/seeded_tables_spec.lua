-- Seeded tables on a real TiDB, read from both tools' backups and restored, against what TiDB says of the originals.
-- SEEDS=7-7 runs one table again. Each spec goes through all tables, and then fails with every difference it found.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local compare = require("spec.support.workload.compare")
local real = require("spec.support.real_cluster")
local seeded = require("spec.support.seeded_tables")
local text = require("brlua.util.text")
local typed = require("spec.support.cluster.rows")

local TOOLS = { "br", "brlua" }
local LONGEST = { timeout = 1800 }
local UTC = "SET time_zone = '+00:00';"

---None has a cache, so a restored one must go on exactly where the original does.
local SEQUENCES = {
  "START WITH 5 INCREMENT BY 3 NOCACHE",
  "START WITH 100 INCREMENT BY -1 MINVALUE 1 MAXVALUE 100 NOCACHE",
  "START WITH -50 MINVALUE -50 MAXVALUE 50 NOCACHE",
  "START WITH 20 INCREMENT BY 7 MINVALUE 1 MAXVALUE 30 NOCACHE CYCLE",
}

---Both tools back up every table. A database's name says from whose backup it is restored.
local function database(tool) return "from_" .. tool end

local function is_binary(type) return type:find("^bit") or type:find("binary$") or type:find("blob$") end

---A row as one text in which each value is spelled as in jsonl, but without JSON's quoting.
local function line_of(entry, row)
  local cells = {}
  for index, column in ipairs(entry.columns) do
    local value = row[index]
    cells[index] = not value and "null" or is_binary(column.type) and text.hex(value) or value
  end
  return table.concat(cells, " | ")
end

local function selected_lines(entry, rows)
  local lines = {}
  for index, row in ipairs(rows) do lines[index] = line_of(entry, row) end
  table.sort(lines)
  return lines
end

local function decoded_cells(entry, line)
  local cells = typed.members(line, entry.names)
  for index, raw in ipairs(cells) do
    if entry.columns[index].type ~= "json" and raw:find('^"') then cells[index] = br.json.decode(raw) end
  end
  return cells
end

local function without_counters(create)
  return (create:gsub(" AUTO_INCREMENT=%d+", ""):gsub(" /%*T!%[auto_rand_base%] .-%*/", ""))
end

---Later releases leave out the widths of integers, and indent a CHECK.
local function as_in_any_release(create)
  return (create:gsub("int%(%d+%)", "int"):gsub("\n *CONSTRAINT", "\nCONSTRAINT"))
end

local function counter_of(create)
  return tonumber(create:match(" AUTO_INCREMENT=(%d+)") or create:match("AUTO_RANDOM_BASE=(%d+)") or 1)
end

describe("seeded tables on TiDB", function()
  if not real.chosen then return pending("needs make test-cluster") end
  local cluster, problems, setup_problems
  local tables, backups = {}, {}

  local function note(entry, format, ...)
    table.insert(problems, ("seed %d, %s.%s: " .. format):format(entry.seed, entry.db, entry.name, ...))
  end

  local function note_difference(entry, what, wanted, found)
    for index = 1, math.max(#wanted, #found) do
      local one, other = wanted[index] or "(nothing)", found[index] or "(nothing)"
      if one ~= other then
        local at = 1
        while one:byte(at) == other:byte(at) do at = at + 1 end
        local from = math.max(at - 100, 1)
        return note(entry, "%s\n  wanted %q\n  found  %q", what, one:sub(from, at + 100), other:sub(from, at + 100))
      end
    end
  end

  local function expect_no_problems()
    if #problems > 0 then error(("%d problems:\n%s"):format(#problems, table.concat(problems, "\n")), 0) end
  end

  ---Runs a script for each table in its database, and passes the rows of those that had no error to `check`.
  local function for_each(entries, script_of, check)
    local scripts = {}
    for index, entry in ipairs(entries) do scripts[index] = ("USE %s;\n%s"):format(entry.db, script_of(entry)) end
    for index, outcome in ipairs(cluster:run_scripts(scripts)) do
      if outcome.errors[1] then
        note(entries[index], "%s", outcome.errors[1])
      elseif check then
        check(entries[index], outcome.rows)
      end
    end
  end

  local function select_all(entry, name)
    return ("%s SELECT `%s` FROM %s;"):format(UTC, table.concat(entry.names, "`, `"), name or entry.name)
  end

  local function show_all(entry) return ("%s SHOW CREATE TABLE %s;\n%s"):format(UTC, entry.name, select_all(entry)) end

  local function take_from_sequences(db)
    local taken = {}
    for index in ipairs(SEQUENCES) do taken[index] = ("NEXTVAL(%s.s%d)"):format(db, index) end
    return cluster:rows(("SELECT %s;"):format(table.concat(taken, ", ")):rep(3))
  end

  ---A table whose history TiDB refused in part is still compared, as it turned out.
  local function make_tables()
    local planned, made = {}, {}
    local first, last = compare.seeds(100)
    for seed = first, last do
      local entry = seeded.table(seed)
      entry.seed, entry.db = seed, database(TOOLS[seed % 2 + 1])
      table.insert(planned, entry)
    end
    for_each(planned, function(entry) return seeded.SESSION .. "\n" .. entry.history end)
    for_each(planned, function(entry) return ("SHOW COLUMNS FROM %s;"):format(entry.name) end, function(entry, rows)
      entry.columns, entry.names = {}, {}
      for _, row in ipairs(rows) do
        if not row[6]:find("VIRTUAL") then
          table.insert(entry.columns, { name = row[1], type = row[2]:match("^%a+") })
          table.insert(entry.names, row[1])
        end
      end
      table.insert(made, entry)
    end)
    for_each(made, show_all, function(entry, rows)
      entry.create = table.remove(rows, 1)[2]
      entry.lines = selected_lines(entry, rows)
      table.insert(tables, entry)
    end)
  end

  setup(function()
    cluster, problems = real.start({ kind = "tidb" }), {}
    cluster:sql("SET GLOBAL tidb_enable_check_constraint = ON")
    for _, tool in ipairs(TOOLS) do
      cluster:sql(("CREATE DATABASE %s; USE %s; %s"):format(database(tool), database(tool), seeded.PARENT))
    end
    for index, options in ipairs(SEQUENCES) do
      cluster:sql(("CREATE SEQUENCE %s.s%d %s"):format(database("br"), index, options))
    end
    take_from_sequences(database("br"))
    make_tables()
    backups.br, backups.brlua = cluster:storage(), cluster:storage()
    local function backup(tool) return { "backup", "full", "-f", "from_*.*", "--storage", backups[tool] } end
    local function attempt(...)
      local ok, problem = pcall(...)
      if not ok then table.insert(problems, problem) end
    end
    attempt(cluster.br, cluster, backup("br"))
    attempt(brlua.output, cluster:words(backup("brlua")), LONGEST)
    setup_problems = problems
  end)

  teardown(function() if cluster then cluster:close() end end)
  before_each(function() problems = {} end)

  it("are made as planned, and backed up by both tools", function()
    problems = setup_problems
    expect_no_problems()
    assert.is_true(#tables > 0)
  end)

  ---@return string? printed nil after a failure, which is noted
  local function rows_of(entry, tool, ...)
    local ran = brlua.run({ "rows", "--storage", backups[tool], "--db", entry.db, "--table", entry.name, ... })
    if ran.code == 0 then return ran.stdout end
    note(entry, "%s", ran.stderr)
  end

  local function check_lookup(entry, tool, line)
    local words, cells = {}, decoded_cells(entry, line)
    for name in (entry.create:match("PRIMARY KEY (%b())") or ""):gmatch("`(.-)`") do
      for index, other in ipairs(entry.names) do
        if other == name then table.insert(words, "--primary-key=" .. cells[index]) end
      end
    end
    local found = words[1] and rows_of(entry, tool, table.unpack(words))
    if found then note_difference(entry, table.concat(words, " "), { line .. "\n" }, { found }) end
  end

  for _, tool in ipairs(TOOLS) do
    it("give the rows of SELECT, and each by its key, from the backup of " .. tool, function()
      for _, entry in ipairs(tables) do
        local printed, lines = rows_of(entry, tool), {}
        for line in (printed or ""):gmatch("[^\n]+") do
          table.insert(lines, table.concat(decoded_cells(entry, line), " | "))
          if entry.db == database(tool) then check_lookup(entry, tool, line) end
        end
        table.sort(lines)
        if printed then note_difference(entry, "rows", entry.lines, lines) end
      end
      expect_no_problems()
    end)

    it("give the statements of SHOW CREATE, from the backup of " .. tool, function()
      local backup <close> = br.load(backups[tool])
      for _, entry in ipairs(tables) do
        local ok, list = pcall(backup.schema, backup, { tables = entry.db .. "." .. entry.name })
        local wanted, found = entry.create, ok and list[2].sql or tostring(list)
        if wanted:find("AUTO_ID_CACHE=1 ") and counter_of(found) >= counter_of(wanted) then
          wanted, found = without_counters(wanted), without_counters(found)
        end
        note_difference(entry, "schema", { as_in_any_release(wanted) }, { as_in_any_release(found) })
      end
      expect_no_problems()
    end)
  end

  it("load from --as sql exactly, whatever the session's settings", function()
    for_each(tables, function(entry)
      return ("SET sql_mode = 'NO_BACKSLASH_ESCAPES,TRADITIONAL', time_zone = '-08:00'; BEGIN; DELETE FROM %s;\n%s%s"
        .. "\nROLLBACK;"):format(entry.name, rows_of(entry, "br", "--as", "sql") or "", select_all(entry))
    end, function(entry, rows) note_difference(entry, "loaded", entry.lines, selected_lines(entry, rows)) end)
    expect_no_problems()
  end)

  local function restore(tool, ...)
    local words = { "restore", ... }
    table.move({ "--storage", backups[tool], "--tidb", cluster.tidb }, 1, 4, #words + 1, words)
    local ran = brlua.run(cluster:words(words), LONGEST)
    if ran.code == 0 then return true end
    table.insert(problems, ("restore %s:\n%s"):format(table.concat({ ... }, " "), ran.stderr:sub(-2000)))
  end

  ---One table can stop a restore, so after a failure each missing table is tried alone.
  local function restore_all(tool, ...)
    if restore(tool, ...) then return end
    local present = "\n" .. cluster:sql("SHOW TABLES FROM " .. database(tool), { force = true })
    for _, entry in ipairs(tables) do
      if entry.db == database(tool) and not present:find("\n" .. entry.name .. "\n", 1, true) then
        restore(tool, "table", "--db", entry.db, "--table", entry.name)
      end
    end
  end

  it("come back beside the live table", function()
    local entry = tables[1]
    restore("br", "table", "--db", entry.db, "--table", entry.name, "--into", "beside")
    for_each({ entry }, function() return select_all(entry, "beside") .. " ADMIN CHECK TABLE beside;" end,
      function(_, rows) note_difference(entry, "beside", entry.lines, selected_lines(entry, rows)) end)
    expect_no_problems()
  end)

  it("come back whole, and take new rows", function()
    local next_values = take_from_sequences(database("br"))
    cluster:sql(("DROP DATABASE %s; DROP DATABASE %s"):format(database("br"), database("brlua")))
    restore_all("br", "db", "--db", database("br"))
    restore_all("brlua", "full", "-f", database("brlua") .. ".*")
    local restored = {}
    for_each(tables, show_all, function(entry, rows)
      local create = table.remove(rows, 1)[2]
      note_difference(entry, "SHOW CREATE", { without_counters(entry.create) }, { without_counters(create) })
      if counter_of(create) < counter_of(entry.create) then note(entry, "its counter went back: %s", create) end
      note_difference(entry, "restored", entry.lines, selected_lines(entry, rows))
      table.insert(restored, entry)
    end)
    -- A row id that is given out again may replace a row, so the rows are counted too.
    for_each(restored, function(entry)
      return ("%s\n%s\nADMIN CHECK TABLE %s;\n%s"):format(seeded.SESSION, entry.later, entry.name, select_all(entry))
    end, function(entry, rows)
      if #rows ~= #entry.lines + entry.later_count then note(entry, "%d rows became %d", #entry.lines, #rows) end
    end)
    expect_no_problems()
    assert.same(next_values, take_from_sequences(database("br")))
  end)
end)
