---Tables with typed columns in a stand-in TiDB. Specs spell out the bytes of each value.

local br = require("brlua")

local rows = {
  INT = 3, FLOAT = 4, DOUBLE = 5, TIME = 11, DATETIME = 12, YEAR = 13, VARCHAR = 15, BIT = 16, VECTOR = 225, JSON = 245,
  DECIMAL = 246, ENUM = 247, SET = 248, CHAR = 254, GEOMETRY = 255,
}

function rows.ordered(number) return string.pack(">i8", number ~ math.mininteger) end

---For a number that is not negative.
function rows.double(number) return string.pack(">i8", string.unpack(">i8", string.pack(">d", number)) | 1 << 63) end

---@param more? table `flag`, `length`, `scale`, `collation`, `members` and further members of the column
function rows.column(id, name, type, more)
  more = more or {}
  more.id, more.name, more.offset, more.state = id, { O = name, L = name:lower() }, id - 1, 5
  local collation = more.collation or (type == rows.VARCHAR or type == rows.CHAR) and "utf8mb4_bin" or "binary"
  more.type = {
    Tp = type, Flag = more.flag or 0, Flen = more.length or 10, Decimal = more.scale or -1,
    Charset = collation:match("^[^_]+"), Collate = collation, Elems = more.members,
  }
  return more
end

---Row format 2, from values by column id.
function rows.row(values)
  local ids, ends, data = "", "", ""
  for id = 1, 9 do
    if values[id] then
      data = data .. values[id]
      ids, ends = ids .. string.char(id), ends .. string.pack("<I2", #data)
    end
  end
  return string.pack("<BBI2I2", 128, 0, #ids, 0) .. ids .. ends .. data
end

---The members of a line of jsonl, each as it is spelled there, since decoding would change a number or a JSON column.
---@param names string[] none may be a key in a JSON column
function rows.members(line, names)
  local members, at = {}, 1
  for index, name in ipairs(names) do
    local lead = (index == 1 and "{" or ",") .. br.json.encode(name) .. ":"
    assert(line:sub(at, at + #lead - 1) == lead, ("%s lacks %s"):format(line, lead))
    local stop = names[index + 1] and line:find("," .. br.json.encode(names[index + 1]) .. ":", at, true) or #line
    members[index], at = line:sub(at + #lead, stop - 1), stop
  end
  return members
end

---`cols` follow the column `id`, which is the key unless `definition` says otherwise.
---@return fun(values: table) write takes rows by their keys; `false` deletes
---@return integer id
function rows.create(cluster, db, name, cols, definition)
  definition = definition or { pk_is_handle = true }
  definition.cols = { rows.column(1, "id", rows.INT, { flag = 3 }), table.unpack(cols) }
  definition.charset, definition.collate = "utf8mb4", "utf8mb4_bin"
  local id = cluster:create_table({ db = db, name = name, rows = 0, extra = br.json.encode(definition) }).id
  return function(values)
    local written = {}
    for key, value in pairs(values) do
      written["t" .. rows.ordered(id) .. "_r" .. (math.type(key) and rows.ordered(key) or key)] = value
    end
    cluster:put(written)
  end, id
end

return rows
