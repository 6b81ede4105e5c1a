-- Refuses the restores that only BR can do, and gives the command for BR.
local errors = require("brlua.util.errors")
local selection = require("brlua.api.selection")
local text = require("brlua.util.text")

local br_handoff = {}

---@param word string
local function shell_quote(word)
  return word:find("^[%w%%+,./:=@_-]+$") and word or "'" .. word:gsub("'", [['\'']]) .. "'"
end

---Raises an error that has the command of BR to run instead.
---@param words string[] what follows `br restore`
function br_handoff.refer(words)
  local quoted = {}
  for index, word in ipairs(words) do quoted[index] = shell_quote(word) end
  errors.raise(
    "unsupported",
    "nothing was restored: %s goes back into a cluster with the br that came with it. "
      .. "With any credentials and --crypter flags added, run: br restore %s",
    words[1] == "raw" and "this backup"
      or ("brlua restore %s needs --tidb USER@HOST:PORT. Without that, this backup"):format(words[1]),
    table.concat(quoted, " ")
  )
end

---Raises for a backup that BR must restore.
---@param stored brlua.StoredBackup
---@param checked table options of br.restore
function br_handoff.check_restore(stored, checked)
  local info = stored:info()
  local form, cf = info.kind == "tidb" and "full", (checked.cf or info.families)[1]
  local words = { form or "raw", "--pd", checked.target:match("://([^/?]*)"), "--storage", info.url }
  if form then br_handoff.refer(words) end
  -- A raw backup of a cluster's write or lock family holds the records of transactions.
  if (cf ~= "write" and cf ~= "lock") or stored.meta.cluster_id == "0" then return end
  if cf == "lock" then
    errors.raise("unsupported", "nothing was restored: neither brlua nor br can put the lock family back into a "
      .. "cluster. To read it, use brlua scan, or restore it into a local directory")
  end
  if selection.ranges(checked)[2] then
    errors.raise("unsupported", "nothing was restored: br must restore this backup, and takes one range at a time")
  end
  -- BR refuses a range that reaches outside the one that was backed up.
  local from, to = selection.bounds(checked)
  for _, range in ipairs(stored.meta.raw_ranges) do
    local first, last = text.decode(range.start_key, "hex"), text.decode(range.end_key, "hex")
    if selection.precedes(first, from) then first = from end
    if to ~= "" and (last == "" or selection.precedes(to, last)) then last = to end
    if range.cf == cf and (last == "" or selection.precedes(first, last)) then
      table.move({ "--cf=write", "--start=" .. text.hex(first), "--end=" .. text.hex(last) }, 1, 3, #words + 1, words)
      br_handoff.refer(words)
    end
  end
  errors.raise("argument", "nothing was restored: the backup holds none of that range; brlua show lists its ranges")
end

return br_handoff
