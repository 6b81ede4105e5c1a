-- Finds and runs the user's Lua files.
local textfile = require("brlua.textfile")

local policy = {}

---@param path string
---@return string
function policy.job_name(path)
  return (path:match("[^/]*$"):gsub("%.lua$", ""))
end

---@param path string
---@return boolean
function policy.exists(path)
  local file <close> = io.open(path)
  return file ~= nil
end

---Runs a file as the `lua` program would. `require` also finds the modules beside it.
---@param what string "policy" or "hooks file"
---@param path string
---@param arguments string[]
function policy.run(what, path, arguments)
  local chunk, problem = textfile.load(path, { what = what, kind = "usage" })
  if not chunk then error(problem, 0) end
  local folder = path:match("^(.*)/") or "."
  if not folder:find("[;?]") then package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path) end
  rawset(_G, "arg", table.move(arguments, 1, #arguments, 1, { [0] = path }))
  chunk(table.unpack(arguments))
end

return policy
