-- The bytes that stand for a text in a key, under TiDB's new collations. Where a collation gives each character a
-- weight, only those of printable ASCII are known here.
local columns = require("brlua.api.tables.columns")

local sort_keys = {}

---@param weights integer[] from the space to the tilde, without the lower-case letters
---@return fun(character: string): string
local function by_character(weights)
  return function(character)
    local code = character:upper():byte()
    return string.pack(">I2", weights[code - (code > 122 and 57 or 31)])
  end
end

-- The primary weights of the Unicode Collation Algorithm, in its versions 4.0.0 and 9.0.0.
local unicode_4 = by_character({
  0x0209, 0x0251, 0x027e, 0x02d2, 0x0e0f, 0x02d3, 0x02cf, 0x0277, 0x0288, 0x0289, 0x02c8, 0x0428, 0x022f, 0x0221,
  0x025d, 0x02cc, 0x0e29, 0x0e2a, 0x0e2b, 0x0e2c, 0x0e2d, 0x0e2e, 0x0e2f, 0x0e30, 0x0e31, 0x0e32, 0x023d, 0x023a,
  0x042c, 0x042d, 0x042e, 0x0255, 0x02c7, 0x0e33, 0x0e4a, 0x0e60, 0x0e6d, 0x0e8b, 0x0eb9, 0x0ec1, 0x0ee1, 0x0efb,
  0x0f10, 0x0f21, 0x0f2e, 0x0f5b, 0x0f64, 0x0f82, 0x0fa7, 0x0fb4, 0x0fc0, 0x0fea, 0x1002, 0x101f, 0x1044, 0x1051,
  0x105a, 0x105e, 0x106a, 0x028a, 0x02ce, 0x028b, 0x020f, 0x021b, 0x020c, 0x028c, 0x0430, 0x028d, 0x0433,
})
local unicode_9 = by_character({
  0x0209, 0x0260, 0x030c, 0x0398, 0x1c12, 0x0399, 0x0396, 0x0305, 0x0317, 0x0318, 0x038f, 0x0616, 0x0222, 0x020d,
  0x0277, 0x0394, 0x1c3d, 0x1c3e, 0x1c3f, 0x1c40, 0x1c41, 0x1c42, 0x1c43, 0x1c44, 0x1c45, 0x1c46, 0x0239, 0x0234,
  0x061a, 0x061b, 0x061c, 0x0266, 0x038e, 0x1c47, 0x1c60, 0x1c7a, 0x1c8f, 0x1caa, 0x1ce5, 0x1cf4, 0x1d18, 0x1d32,
  0x1d4c, 0x1d65, 0x1d77, 0x1daa, 0x1db9, 0x1ddd, 0x1e0c, 0x1e21, 0x1e33, 0x1e71, 0x1e95, 0x1eb5, 0x1ee3, 0x1ef5,
  0x1eff, 0x1f0b, 0x1f21, 0x0319, 0x0395, 0x031a, 0x0485, 0x020b, 0x0482, 0x031b, 0x061e, 0x031c, 0x0620,
})

local function general(character) return "\0" .. character:upper() end

local WEIGHTS = {
  utf8_general_ci = general, utf8mb4_general_ci = general, utf8_unicode_ci = unicode_4, utf8mb4_unicode_ci = unicode_4,
  utf8mb4_0900_ai_ci = unicode_9, gbk_bin = tostring, gbk_chinese_ci = string.upper,
}

---@param content string
---@param collation string
---@return string key
---@return boolean is_whole if not, the key stops before the first character whose weight is not known
function sort_keys.of(content, collation)
  if not collation:find("_0900_") then content = content:gsub(" +$", "") end
  if columns.PLAIN_COLLATIONS[collation] then return content, true end
  if not WEIGHTS[collation] then return "", false end
  -- gbk_chinese_ci has its own order for some punctuation.
  local known = content:match(collation == "gbk_chinese_ci" and "^[ -Z_-}]*" or "^[ -~]*")
  return known:gsub(".", WEIGHTS[collation]), #known == #content
end

return sort_keys
