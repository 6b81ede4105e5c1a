-- Prints the C that embeds Lua modules. An argument is a file under lua/, or the name of an installed module.

---@param argument string
---@return string name
---@return string path
local function locate(argument)
  local name = argument:match("^lua/(.*)%.lua$")
  if name then return (name:gsub("/init$", ""):gsub("/", ".")), argument end
  return argument, assert(package.searchpath(argument, package.path))
end

local lines, entries = { '#include "bind/embedded.h"' }, {}
for index, argument in ipairs(arg) do
  local name, path = locate(argument)
  assert(loadfile(path, "t"))
  local file <close> = assert(io.open(path, "rb"))
  local bytes = assert(file:read("a")):gsub(".", function(byte)
    return byte:byte() .. (byte == "\n" and ",\n" or ",")
  end)
  table.insert(lines, ("static const unsigned char source_%d[] = {%s};"):format(index, bytes))
  table.insert(entries, ('{"%s", source_%d, sizeof source_%d},'):format(name, index, index))
end
table.insert(lines, "const br_embedded_module br_embedded_modules[] = {")
table.insert(lines, table.concat(entries, "\n") .. "\n{0}};\n")
assert(io.stdout:write(table.concat(lines, "\n")))
assert(io.stdout:flush())
