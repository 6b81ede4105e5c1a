-- `rows` and `schema` on the stand-in, with rows whose bytes are spelled out here.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")
local typed = require("spec.support.cluster.rows")

local INT, DOUBLE, DATETIME, VARCHAR = typed.INT, typed.DOUBLE, typed.DATETIME, typed.VARCHAR
local BIT, JSON, DECIMAL, GEOMETRY = typed.BIT, typed.JSON, typed.DECIMAL, typed.GEOMETRY
local column, double, ordered, row = typed.column, typed.double, typed.ordered, typed.row

describe("the rows of a table", function()
  local cluster, full, full_ts, people

  local function create(...) return typed.create(cluster, "app", ...) end
  local function command(name, ...) return { "rows", "-s", full, "--db", "app", "--table", name, ... } end
  local function rows(...) return brlua.output(command(...)) end

  setup(function()
    cluster = standin.start({ kind = "tidb" })
    people = create("people", { column(2, "name", VARCHAR), column(3, "due", DECIMAL, { scale = 2 }) })
    people({ [-1] = row({ nil, "=it's", "\4\2\115\205" }), [2] = "\8\4\2\10a\\\t\"\n", [3] = row({}) })
    create("added", {
      column(2, "price", DECIMAL, { scale = 2, origin_default = "1.5" }),
      column(3, "at", DATETIME, { scale = 3, origin_default = "2020-01-02" }),
      column(4, "bits", BIT, { origin_default_bit = "BQ==" }),
      column(5, "ratio", DOUBLE, { origin_default = "2.50" }),
      column(6, "rounded", INT, { origin_default = "1.5" }),
      column(7, "code", typed.CHAR, { origin_default = "a  " }),
      column(8, "short", typed.YEAR, { origin_default = "0" }),
      column(9, "zero", typed.YEAR, { origin_default = "0000" }),
    })({ row({}) })
    local vector = string.pack("<I4ffff", 4, 0.1, -3, 1e20, 1e-45)
    create("vectors", { column(2, "v", typed.VECTOR, { length = -1, origin_default = "[]" }) })({
      row({ nil, vector }), "\8\4\20" .. string.pack("<I4f", 1, 2.5), row({}), row({ nil, vector .. "?" }),
    })
    create("reals", { column(2, "x", DOUBLE), column(3, "doc", JSON) })({
      row({ nil, double(1e15), "\11" .. string.pack("<d", 3) }), row({ nil, double(0.1 + 0.2), "\13\15\2hi" }),
      row({ nil, double(5e-324), "\17" .. string.pack("<i8I4", -1500000000, 6) }), row({ nil, double(0.00012) }),
      row({ nil, double(1200) }),
    })
    create("odd", { column(2, "v", GEOMETRY), column(3, "n", INT), column(4, "s", VARCHAR) })({
      row({ nil, "?", "abc", "\255" }),
    })
    local parts = { { name = { O = "id" }, offset = 0, length = -1 }, { name = { O = "k" }, offset = 1, length = -1 } }
    create("keyed", { column(2, "k", VARCHAR, { flag = 3 }) }, {
      is_common_handle = true,
      index_info = { { id = 1, state = 5, is_primary = true, is_global = false, idx_cols = parts } },
    })({
      ["\3" .. ordered(5) .. "\1eight by\255\0\0\0\0\0\0\0\0\247"] = "\0",
      ["\3" .. ordered(5) .. "\1z\0\0\0\0\0\0\0\248"] = "broken",
    })
    full, full_ts = cluster:back_up_like_br({ index_levels = 2 })
  end)

  teardown(function() cluster:close() end)

  it("come in each format", function()
    assert.equal([[
{"id":-1,"name":"=it's","due":"-12.50"}
{"id":2,"name":"a\\\t\"\n","due":null}
{"id":3,"name":null,"due":null}
]], rows("people"))
    assert.equal("-1\t=it's\t-12.50\n2\ta\\\\\\t\"\\n\t\\N\n3\t\\N\t\\N\n", rows("people", "--as", "tsv"))
    assert.equal('id,name,due\n-1,"\'=it\'s",-12.50\n2,"a\\\t""\n",\n3,,\n', rows("people", "--as", "csv"))
    expect.contains([[
INSERT INTO `people` (`id`, `name`, `due`) VALUES (-1, '=it''s', -12.50);
INSERT INTO `people` (`id`, `name`, `due`) VALUES (2, CONVERT(x'615c09220a' USING utf8mb4), NULL);
]], rows("people", "--as", "sql"))
  end)

  it("are chosen by key, condition and limit", function()
    assert.equal('{"due":"-12.50","id":-1}\n', rows("people", "--columns", "due,ID", "--limit", 1))
    assert.equal('{"id":2}\n', rows("people", "--columns", "id", "--where", "name and not tonumber(row.due or '')"))
    assert.equal('{"id":3}\n', rows("people", "--columns", "id", "--primary-key", 3))
    assert.equal('{"id":5,"k":"eight by"}\n', rows("keyed", "--primary-key", 5, "--primary-key", "eight by"))
    expect.contains("no row was found", brlua.run(command("people", "--primary-key", 4)).stderr)
    expect.refusal(1, "is (id, k)", command("keyed", "--primary-key", 5))
    expect.refusal(1, 'no column "nmae"', command("people", "--where", "nmae == nil"))
    expect.contains("cannot go with --as csv", brlua.run(command("people", "--as", "csv", "--json")).stderr)
    expect.refusal(2, "name one table", { "rows", "-s", full })
    expect.refusal(1, "it is Lua", command("people", "--where", "id = 2"))
  end)

  it("have the default with which a column was added", function()
    assert.equal('{"price":"1.50","at":"2020-01-02 00:00:00.000","bits":"0005","ratio":"2.5"}\n',
      rows("added", "--columns", "price,at,bits,ratio"))
    assert.equal("a\t2000\t0000\n", rows("added", "--columns", "code,short,zero", "--as", "tsv"))
  end)

  it("have vectors in both row formats", function()
    assert.equal(("[0.1,-3,100000000000000000000,0.%s1]\n[2.5]\n[]\n"):format(("0"):rep(44)),
      rows("vectors", "--columns", "v", "--as", "tsv", "--limit", 3))
    expect.refusal(1, 'column "v"', command("vectors", "--primary-key", 4))
  end)

  it("spell doubles and JSON's own types as TiDB does", function()
    assert.equal('1e15\t3.0\n0.30000000000000004\t"base64:type15:aGk="\n5e-324\t"-00:00:01.500000"\n0.00012\t\\N\n'
      .. "1200\t\\N\n", rows("reals", "--columns", "x,doc", "--as", "tsv"))
  end)

  it("are never guessed, and the error names the column", function()
    expect.refusal(1, 'column "rounded"', command("added"))
    expect.refusal(1, 'column "v"', command("odd"))
    expect.refusal(1, 'column "n"', command("odd", "--columns", "n"))
    expect.refusal(1, 'column "s"', command("odd", "--columns", "s"))
    expect.refusal(1, "no row format", command("keyed"))
    expect.contains("VALUES (x'ff')", rows("odd", "--columns", "s", "--as", "sql"))
  end)

  it("go into files that appear whole and replace nothing", function()
    local dir = shell.scratch()
    local words = { "rows", "-s", full, "-f", "app.people", "-f", "app.reals", "--out", dir }
    expect.refusal(1, "no row format", command("keyed", "--out", dir))
    brlua.output(words)
    assert.same({ "app.people.jsonl", "app.reals.jsonl" }, shell.list(dir))
    assert.equal(rows("people"), shell.read_file(dir .. "/app.people.jsonl"))
    expect.refusal(1, "exists", words)
  end)

  it("are the same in a live source, in brlua's backup and in br's", function()
    local words, storage = scenes.command(cluster, { "db", "--db", "app" })
    brlua.output(words)
    for _, opened in ipairs({ br.open(cluster.url .. "?kind=tidb"), br.load(storage), br.load(full) }) do
      local source <close>, found = opened, {}
      for one in source:rows("app", "reals", { columns = { "id", "x" }, limit = 2 }) do table.insert(found, one) end
      assert.same({ { id = 1, x = 1e15 }, { id = 2, x = 0.1 + 0.2 } }, found)
      assert.equal("CREATE TABLE `reals` (\n  `id` int(10) NOT NULL,\n  `x` double DEFAULT NULL,\n"
        .. "  `doc` json DEFAULT NULL,\n  PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */\n"
        .. ") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
        source:schema({ tables = "app.reals" })[2].sql)
    end
  end)

  it("are decoded by a drill, which fails only for a wrong value", function()
    local function drill(name, cols, value)
      create(name, cols)({ value })
      local words, storage = scenes.command(cluster, { "full", "-f", "app.reals", "-f", "app." .. name })
      brlua.output(words)
      return brlua.run({ "drill", "--storage", storage, "--scratch", shell.scratch() })
    end
    local unknown = drill("shapes", { column(2, "v", GEOMETRY) }, row({ nil, "?" }))
    local wrong = drill("wrong", { column(2, "n", INT) }, row({ nil, "abc" }))
    assert.same({ 0, 1 }, { unknown.code, wrong.code })
    expect.contains("decoded 5 rows, in 1 of 2 tables", unknown.stderr)
    expect.contains('column "v"', unknown.stderr)
    expect.contains('column "n"', wrong.stderr)
  end)

  it("are named by diff where they differ", function()
    local write = create("prices", { column(2, "x", typed.FLOAT) })
    write({ row({ nil, double(1) }), row({ nil, double(2 ^ 60) }), row({}), row({}) })
    local old = cluster:back_up_like_br()
    write({ [1] = row({ nil, double(1.5) }), [2] = row({ nil, double(2 ^ 60 + 2 ^ 37) }), [3] = false, [5] = row({}) })
    local words = { "diff", "--old", old, "--new", (cluster:back_up_like_br()), "--db", "app", "--table", "prices" }
    local ran = brlua.run(words)
    assert.equal('~\t{"id":1,"x":"1"}\t{"id":1,"x":"1.5"}\n~\t{"id":2,"x":"1.15292e18"}\t{"id":2,"x":"1.15292e18"}\n'
      .. '-\t{"id":3,"x":null}\n+\t{"id":5,"x":null}\n', ran.stdout, ran.stderr)
    expect.contains("1 row added, 2 changed, 1 removed and 1 the same", ran.stderr)
    assert.same({ kind = "changed", old = { id = 1, x = "1" }, new = { id = 1, x = "1.5" } }, (brlua.results(words)))
    expect.refusal(2, "go together", { "diff", "--old", old, "--new", old, "--db", "app" })
  end)

  it("follow a chain, which must have no gap", function()
    local words, narrow = scenes.command(cluster, { "table", "--db", "app", "--table", "reals" })
    brlua.output(words)
    people({ [2] = false, [3] = false, [4] = row({ nil, ("long"):rep(100) }) })
    local second, second_ts = cluster:back_up_like_br({ since = full_ts })
    people({ [-1] = row({ nil, "changed" }), [3] = row({ nil, "back" }) })
    local third = cluster:back_up_like_br({ since = second_ts })
    assert.equal("-1\tchanged\n3\tback\n4\t" .. ("long"):rep(100) .. "\n",
      rows("people", "--incremental", second, "--incremental", third, "--as", "tsv", "--columns", "id,name"))
    expect.refusal(1, "has a gap", command("people", "--incremental", third))
    expect.refusal(1, "has a gap", { "schema", "-s", full, "--incremental", third })
    expect.refusal(1, "oldest first", command("people", "--incremental", second, "--incremental", second))
    expect.refusal(1, "lacks the rows that app.people had",
      { "rows", "-s", narrow, "--incremental", second, "--db", "app", "--table", "people" })
  end)
end)
