---Runs the brlua binary as a user does.

local cjson = require("cjson")
local shell = require("spec.support.shell")

local brlua = { path = assert(os.getenv("BRLUA"), "run the specs through spec/run") }

local function command(words)
  return { brlua.path, table.unpack(words) }
end

---@param words (string|number)[]
---@param options? spec.shell.Options
---@return spec.shell.Result
function brlua.run(words, options)
  return shell.run(command(words), options)
end

---Runs a command that must succeed.
---@return string stdout
function brlua.output(words, options)
  return shell.output(command(words), options)
end

---@return spec.shell.Process
function brlua.spawn(words, options)
  return shell.spawn(command(words), options)
end

---Runs a command that must succeed, under --json, and gives its results as lua-cjson reads them.
---@return table ...
function brlua.results(words, options)
  local results = {}
  for line in brlua.output({ "--json", table.unpack(words) }, options):gmatch("[^\n]+") do
    table.insert(results, cjson.decode(line))
  end
  return table.unpack(results)
end

---Writes a policy to a scratch file, with `br` defined on its first line.
---@param code string
---@param name? string
---@return string path
function brlua.policy(code, name)
  local path = ("%s/%s.lua"):format(shell.scratch(), name or "policy")
  shell.write_file(path, 'local br = require("brlua"); ' .. code)
  return path
end

return brlua
