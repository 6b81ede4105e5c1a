-- The clauses of `schema` that the real sample lacks, from definitions that are spelled out here.
local br = require("brlua")
local expect = require("spec.support.expect")
local options = require("brlua.util.options")
local standin = require("spec.support.cluster")
local typed = require("spec.support.cluster.rows")

describe("schema", function()
  local cluster
  local made = 0

  setup(function() cluster = standin.start({ kind = "tidb" }) end)
  teardown(function() cluster:close() end)

  local function statements()
    local source <close> = br.open(cluster.url .. "?kind=tidb")
    return source:schema({ tables = "app.t" .. made })
  end

  local function create_table(cols, definition)
    made = made + 1
    typed.create(cluster, "app", "t" .. made, cols, definition)
    return statements()[2].sql
  end

  local function partitioning(scheme)
    for index, partition in ipairs(scheme.definitions) do
      partition.id, partition.name = 9000 + 10 * made + index, { O = "p" .. index - 1 }
    end
    scheme.enable = true
    return create_table({}, { partition = scheme }):match("utf8mb4_bin(.*)")
  end

  local function positions(reserved, sequence)
    made = made + 1
    local defined, found = {}, {}
    for name, value in pairs(options.join({ start = 1, min_value = 1, max_value = 100, increment = 1 }, sequence)) do
      defined["sequence_" .. name] = value
    end
    cluster:create_table({
      db = "app", name = "t" .. made, rows = 0, counters = { SID = reserved },
      extra = br.json.encode({ sequence = defined }),
    })
    for _, statement in ipairs(statements()) do
      if statement.kind == "position" then table.insert(found, (statement.sql:gsub("`app`.`t%d+`", "s"))) end
    end
    return table.concat(found, "; ")
  end

  it("gives vectors, their indexes, bits and a binary ENUM", function()
    local parts = { { name = { O = "v" }, offset = 1, length = -1 } }
    expect.contains([[
  `v` vector(3) DEFAULT NULL,
  `b` bit(10) DEFAULT b'101',
  `e` enum('a') CHARACTER SET binary COLLATE binary DEFAULT NULL,
  VECTOR INDEX `near`((VEC_COSINE_DISTANCE(`v`)))
]], create_table({
      typed.column(2, "v", typed.VECTOR, { length = 3 }),
      typed.column(3, "b", typed.BIT, { default = "?", default_bit = "AAU=" }),
      typed.column(4, "e", typed.ENUM, { members = { "a" } }),
    }, {
      index_info = { {
        id = 1, state = 5, idx_name = { O = "near" }, idx_cols = parts, is_global = false, index_type = 5,
        vector_index = { distance_metric = "COSINE" },
      } },
    }))
  end)

  it("gives each kind of partitioning", function()
    local by = { { O = "a" }, { O = "b" } }
    assert.equal("\nPARTITION BY KEY (`a`,`b`) PARTITIONS 2",
      partitioning({ type = 4, columns = by, definitions = { {}, {} } }))
    assert.equal("\nPARTITION BY KEY ()\n(PARTITION `p0` COMMENT 'c')",
      partitioning({ type = 4, columns = by, is_empty_columns = true, definitions = { { comment = "c" } } }))
    assert.equal("\nPARTITION BY LIST (`id`)\n(PARTITION `p0` DEFAULT)",
      partitioning({ type = 3, expr = "`id`", definitions = { {} } }))
    local values = { { "1", "'a\r\n'" }, { "NULL", "'\1'''" } }
    assert.equal("\nPARTITION BY LIST COLUMNS(`a`,`b`)\n(PARTITION `p0` VALUES IN ((1,'a\\r\\n'),(NULL,0x0127)))",
      partitioning({ type = 3, columns = by, definitions = { { in_values = values } } }))
    assert.equal("", partitioning({ type = 0, definitions = { {} } }))
  end)

  it("moves a sequence past what it had reserved", function()
    assert.equal("", positions(0, {}))
    assert.equal("DO SETVAL(s, 50)", positions(50, { cycle = true }))
    assert.equal("DO NEXTVAL(s); DO SETVAL(s, 90)", positions(90, { start = 100, increment = -1 }))
    local cycled = "DO SETVAL(s, 100); DO NEXTVAL(s); DO SETVAL(s, %d)"
    assert.equal(cycled:format(5), positions(5, { start = 10, cycle = true }))
    assert.equal(cycled:format(21), positions(21, { start = 10, increment = 5, cycle = true }))
  end)
end)
