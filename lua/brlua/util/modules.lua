-- Finds the embedded modules of one folder, so that a command or a driver is added by adding its file.
local modules = {}

---Loads every module in `folder`.
---@param folder string such as "brlua.cli.commands"
---@return table<string, any> by the last part of their names
function modules.under(folder)
  local found = {}
  for name in pairs(package.preload) do
    local parent, own = name:match("^(.*)%.([^.]+)$")
    if parent == folder then found[own] = require(name) end
  end
  return found
end

return modules
