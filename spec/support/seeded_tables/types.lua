---Column types of TiDB, chosen with math.random, and values that each accepts.

---@class spec.ColumnType
---@field sql string
---@field values string[] at least 8, which differ under the type's collation, and in their first 2 characters
---@field defaults string[] empty if the type takes none
---@field index? "whole"|"prefix"|"either" what an index may hold of it
---@field wider? fun(): spec.ColumnType takes its values, with no row rewritten
---@field changes_collation? boolean TiDB will not convert an indexed column to it
---@field other? fun(): spec.ColumnType takes its values once the rows are rewritten

local types = {}

local random = math.random

function types.pick(list) return list[random(#list)] end

local pick = types.pick

local INTEGERS = { "TINYINT", "SMALLINT", "MEDIUMINT", "INT", [8] = "BIGINT" }
local COLLATIONS = {
  "utf8mb4_bin", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_0900_ai_ci", "utf8mb4_0900_bin", "utf8_bin",
  "utf8_general_ci", "utf8_unicode_ci", "ascii_bin", "latin1_bin", "gbk_bin", "gbk_chinese_ci",
}
local BEYOND_ASCII = {
  ascii = {}, latin1 = { "'né'" }, gbk = { "'né'", "'中文\\n'" }, utf8 = { "'né'", "'中文\\n'" },
  utf8mb4 = { "'né'", "'中文\\n'", "'z😀'" },
}
local MEMBERS = { "'a'", "'Bb'", "'it''s'", "'né'", "'7'", "'d e'", "'f'", "'g'" }

local function joined(list, more) return table.move(more, 1, #more, #list + 1, { table.unpack(list) }) end

local function plain(sql, values, more)
  more = more or {}
  more.sql, more.values, more.defaults, more.index = sql, values, more.defaults or values, more.index or "whole"
  return more
end

---@param name? "CHAR"|"VARCHAR"|"TEXT"
function types.text(name, collation, length)
  name, collation = name or pick({ "CHAR", "VARCHAR", "VARCHAR", "TEXT" }), collation or pick(COLLATIONS)
  local charset = collation:match("^[^_]+")
  local values = joined({
    "'Alpha'", "'bravo  '", [['c\\d\te\r\n']], [['d''q"']], "'E-mail@x.y'", "''", "'foxtrot12345'", "' gap'", "'=1+1'",
  }, BEYOND_ASCII[charset])
  local ending = (" CHARACTER SET %s COLLATE %s"):format(charset, collation)
  if name == "TEXT" then
    return plain(pick({ "TEXT", "MEDIUMTEXT", "LONGTEXT" }) .. ending, joined(values, { "REPEAT('long ', 70)" }),
      { defaults = {}, index = "prefix" })
  end
  length = length or random(12, 30)
  local function longer() return types.text("VARCHAR", collation, length + 10) end
  return plain(("%s(%d)%s"):format(name, length, ending), values,
    { index = "either", [name == "CHAR" and "other" or "wider"] = longer })
end

local function as_text()
  local type = types.text("VARCHAR", "utf8mb4_bin", 100)
  type.changes_collation = true
  return type
end

local function bytes()
  local name = pick({ "BINARY(12)", "VARBINARY(12)", "VARBINARY(20)", "TINYBLOB", "MEDIUMBLOB" })
  local values = { "x''", "x'01'", "x'0200'", "x'ff27'", "x'5c09'", "x'0a0d'", "x'80fe20'", "x'7f0102030405060708'" }
  -- A value of over 64 KiB gives its row the wide layout.
  if name == "MEDIUMBLOB" then table.insert(values, "REPEAT(x'fe', 70000)") end
  if name:find("BLOB") then return plain(name, values, { defaults = {}, index = "prefix" }) end
  -- TiDB itself loses a default that is not UTF-8.
  return plain(name, values, { defaults = { "''", "'ab'", "x'0041'" }, index = "either" })
end

local function decimal(precision, scale)
  precision = precision or pick({ random(1, 12), random(1, 65) })
  scale = scale or random(0, math.min(precision, 30))
  local function number(digits)
    return "0" .. digits:sub(1, precision - scale) .. (scale > 0 and "." .. digits:sub(-scale) or "")
  end
  local values = { "0", number(("9"):rep(precision)) }
  for first = 1, 4 do
    local digits = tostring(first)
    while #digits < precision do digits = digits .. random(0, 9) end
    values = joined(values, { number(digits), "-" .. number(digits) })
  end
  for index, value in ipairs(values) do values[index] = value:gsub("^(%-?)0(%d)", "%1%2") end
  return plain(("DECIMAL(%d,%d)"):format(precision, scale), values,
    { other = precision - scale <= 35 and precision < 65 and function() return decimal(65, 30) end or as_text })
end

---@param size? integer in bytes
function types.integer(size, is_unsigned)
  size = size or pick({ 1, 2, 3, 4, 4, 8, 8 })
  if is_unsigned == nil then is_unsigned = random(3) == 1 end
  local most = -1 >> 64 - 8 * size
  local ends = is_unsigned and { "3", "200", ("%u"):format(most) } or { "-1", most >> 1, -(most >> 1) - 1 }
  return plain(INTEGERS[size] .. (is_unsigned and " UNSIGNED" or ""), joined({ "0", "1", "42", "77", "100" }, ends), {
    wider = size < 8 and function() return types.integer(8, is_unsigned) end or nil,
    other = pick({ as_text, function() return decimal(30, 5) end }),
  })
end

local function double()
  return plain("DOUBLE", {
    "0", "0.1", "-1.5", "1e15", "123456789012345.6e0", "1e-300", "-1.7976931348623157e308", "0.30000000000000004e0",
  })
end

local function float()
  return plain("FLOAT", { "0", "0.1", "-1.5", "16777216", "3.4e38", "1e-20", "123456.79", "-7" }, { other = double })
end

local function bit()
  local width = pick({ 4, 8, 12, 33, 64 })
  return plain(("BIT(%d)"):format(width), { "0", "1", "2", "5", "9", "10", "13", ("b'%s'"):format(("1"):rep(width)) })
end

---A moment that ends in a point gets as many digits after it as the type keeps.
local function timed(name, moments)
  local digits, values = pick({ 0, 0, 1, 3, 6 }), {}
  for index, moment in ipairs(moments) do
    values[index] = ("'%s'"):format(moment:gsub("%.$", digits > 0 and (".901234"):sub(1, digits + 1) or ""))
  end
  return plain(("%s(%d)"):format(name, digits), values), digits
end

local function moment(name)
  name = name or pick({ "DATETIME", "TIMESTAMP" })
  local type, digits = timed(name, joined({
    "0000-00-00 00:00:00", "2024-02-29 23:59:59.", "2000-01-01 00:00:00", "1999-12-31 12:30:01.", "2026-07-04 04:05:06",
    "1985-10-26 01:21:00.",
  }, name == "DATETIME" and { "1000-01-01 00:00:00", "9999-12-31 23:59:59." }
    or { "1970-01-02 00:00:01", "2038-01-18 03:14:07." }))
  local now = ("CURRENT_TIMESTAMP(%d)"):format(digits)
  type.defaults = joined(type.values, { now, now, now .. " ON UPDATE " .. now })
  return type
end

local function date()
  return plain("DATE", {
    "'0000-00-00'", "'1000-01-01'", "'9999-12-31'", "'2024-02-29'", "'1969-07-20'", "'2000-01-01'", "'2026-12-31'",
    "'1582-10-10'",
  }, { other = pick({ as_text, function() return moment("DATETIME") end }) })
end

local function time()
  return (timed("TIME", {
    "-838:59:59", "838:59:59", "00:00:00", "-00:00:01.", "12:34:56.", "100:00:00", "-25:01:02.", "00:00:59",
  }))
end

local function year() return plain("YEAR", { "0", "1901", "2155", "99", "5", "2026", "1970", "2069" }) end

local function enum(members)
  members = members or joined(MEMBERS, { "'b,c'" })
  local function more() return enum(joined(members, { ("'m%d'"):format(#members) })) end
  return plain(("ENUM(%s) CHARACTER SET utf8mb4"):format(table.concat(members, ",")), members,
    { wider = more, other = as_text })
end

local function set()
  return plain(("SET(%s) CHARACTER SET utf8mb4"):format(table.concat(MEMBERS, ",")),
    joined(MEMBERS, { "''", "'a,né,g'" }), { other = as_text })
end

---TiDB's releases spell whole, huge and tiny doubles in JSON differently, so these have none.
local function json()
  return {
    sql = "JSON", defaults = {}, values = {
      "'null'", "'true'", "'[]'", "'-9223372036854775808'", [['"a \\"quote\\"\\n, é"']],
      [['{"k": [1, 18446744073709551615, 2.5, -0.001, null], "": {"a": false}}']],
      "JSON_ARRAY(DATE '2020-01-02', TIME '01:02:03', TIMESTAMP '2020-01-02 03:04:05.5')",
      "JSON_OBJECT('bytes', CAST('hi' AS BINARY))",
    },
  }
end

local MAKERS = {
  types.integer, types.integer, types.text, types.text, types.text, types.text, bytes, bytes, decimal, decimal, double,
  float, bit, moment, moment, date, time, year, enum, set, json,
}

---@return spec.ColumnType
function types.any() return pick(MAKERS)() end

---@return spec.ColumnType
function types.indexable()
  local type = types.any()
  return type.index and type or types.indexable()
end

return types
