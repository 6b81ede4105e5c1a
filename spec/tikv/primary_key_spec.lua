-- `--primary-key` computes a row's key. The keys are spelled out here, between rows that no scan could get past.
local br = require("brlua")
local options = require("brlua.util.options")
local standin = require("spec.support.cluster")
local text = require("brlua.util.text")
local typed = require("spec.support.cluster.rows")

local function collated(collation, prefix) return { typed.VARCHAR, collation = collation, prefix = prefix } end

---A column, a value, and its key in hex.
local KEYS = {
  { { typed.DECIMAL, length = 14, scale = 4 }, "1234567890.1234", "06 0e04 810dfb38d204d2" },
  { { typed.DECIMAL, length = 14, scale = 4 }, "-1234567890.1234", "06 0e04 7ef204c72dfb2d" },
  { { typed.DECIMAL, length = 2, scale = 2 }, "0.05", "06 0202 85 0000000000" },
  { { typed.DOUBLE }, "-2", "05 3fffffffffffffff" },
  { { typed.FLOAT }, "0.1", "05 bfb99999a0000000" },
  { { typed.DATETIME, scale = 3 }, "2010-10-10 10:11:11.500", "04 198714a2cb07a120" },
  { { typed.TIME, scale = 1 }, "-00:00:01.5", "07 7fffffffa697d100" },
  { { typed.YEAR }, "2026", "03 80000000000007ea" },
  { { typed.BIT }, "\1\2", "04 0000000000000102" },
  { { typed.ENUM, members = { "a", "b,c" } }, "b,c", "04 0000000000000002" },
  { { typed.SET, members = { "x", "y", "z" } }, "x,z", "04 0000000000000005" },
  { collated("utf8mb4_bin"), "é ", "01 c3a9000000000000f9" },
  { collated("utf8mb4_bin", 2), "éab", "01 c3a9610000000000fa" },
  { collated("utf8mb4_0900_bin"), "a ", "01 6120000000000000f9" },
  { collated("utf8mb4_general_ci"), "a-Z ", "01 0041002d005a0000fd" },
  { collated("utf8mb4_general_ci"), "abcdeé", "01 0041004200430044ff 0045004500000000fb" },
  { collated("utf8mb4_unicode_ci"), "b1~ ", "01 0e4a0e2a04330000fd" },
  { collated("utf8mb4_0900_ai_ci"), "z@ ", "01 1f21038e02090000fd" },
  { collated("gbk_bin"), "a中", "01 61d6d00000000000fa" },
  { collated("gbk_chinese_ci"), "a]", "01 415b000000000000f9" },
}

describe("a primary key", function()
  local backup

  setup(function()
    local cluster <close> = standin.start({ kind = "tidb" })
    for number, case in ipairs(KEYS) do
      local column, key = options.join(case[1]), text.decode((case[3]:gsub(" ", "")), "hex")
      local parts = { { name = { O = "k" }, offset = 1, length = column.prefix or -1 } }
      local type = table.remove(column)
      local row = typed.row({ "\7", type == typed.VARCHAR and case[2] or nil })
      typed.create(cluster, "app", "t" .. number, { typed.column(2, "k", type, column) }, {
        is_common_handle = true,
        index_info = { { id = 1, state = 5, is_primary = true, is_global = false, idx_cols = parts } },
      })({ [key] = row, ["\1\0"] = "broken", ["\250"] = "broken" })
    end
    backup = br.load((cluster:back_up_like_br()))
  end)

  teardown(function() backup:close() end)

  for number, case in ipairs(KEYS) do
    it("leads straight to the row at " .. case[3], function()
      assert.same({ id = 7 }, backup:rows("app", "t" .. number, { primary_key = case[2], columns = "id" })())
    end)
  end
end)
