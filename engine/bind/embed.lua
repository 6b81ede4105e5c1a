-- Prints the C that embeds Lua code. An argument is a file under lua/ or policies/, or the name of an installed module.
-- Modules are compiled here, since parsing them would be half of every start. Policies stay text, for users to read.

local LIBRARY_CHUNK = "=[brlua] " -- As BR_LIBRARY_CHUNK in bind.h.

---@param argument string
---@return "modules"|"policies" list
---@return string name
---@return string path
local function locate(argument)
  local name = argument:match("^lua/(.*)%.lua$")
  if name then return "modules", (name:gsub("/init$", ""):gsub("/", ".")), argument end
  name = argument:match("^policies/(.*)%.lua$")
  if name then return "policies", name, argument end
  return "modules", argument, assert(package.searchpath(argument, package.path))
end

local lines, entries = { '#include "bind/embedded.h"' }, { modules = {}, policies = {} }
for index, argument in ipairs(arg) do
  local list, name, path = locate(argument)
  assert(loadfile(path, "t"))
  local file <close> = assert(io.open(path, "rb"))
  local code = assert(file:read("a"))
  if list == "modules" then code = string.dump(assert(load(code, LIBRARY_CHUNK .. name, "t"))) end
  local bytes = code:gsub(".", function(byte)
    return byte:byte() .. (byte == "\n" and ",\n" or ",")
  end)
  table.insert(lines, ("static const unsigned char code_%d[] = {%s};"):format(index, bytes))
  table.insert(entries[list], ('{"%s", code_%d, sizeof code_%d},'):format(name, index, index))
end
for _, list in ipairs({ "modules", "policies" }) do
  table.insert(lines, ("const br_embedded_module br_embedded_%s[] = {"):format(list))
  table.insert(lines, table.concat(entries[list], "\n") .. "\n{0}};\n")
end
assert(io.stdout:write(table.concat(lines, "\n")))
assert(io.stdout:flush())
