-- The options that say how to reach a storage.
local storage = {}

---@type brlua.Schema
storage.schema = {}

---@type brlua.Flag[]
storage.flags = {}

---What the engine's br_storage_open gets.
---@param _checked table options that passed `storage.schema`, among others
---@return table<string, string>
function storage.parameters(_checked)
  return {}
end

return storage
