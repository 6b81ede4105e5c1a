-- What only BR restores into a cluster. Transactions go in as whole files, which a store takes on trust, and
-- tables need TiDB's own code.
local errors = require("brlua.errors")

local stock_br = {}

---@param word string
local function for_shell(word)
  return word:find("^[%w%%+,./:=@_-]+$") and word or "'" .. word:gsub("'", [['\'']]) .. "'"
end

---Raises, with the command to use instead.
---@param words string[] what follows `br restore`
function stock_br.refer(words)
  local quoted = {}
  for index, word in ipairs(words) do quoted[index] = for_shell(word) end
  errors.raise(
    "unsupported",
    "nothing was restored: transactions and TiDB tables go back into a cluster with the br that came with it. "
      .. "Add any credentials to: br restore %s",
    table.concat(quoted, " ")
  )
end

return stock_br
