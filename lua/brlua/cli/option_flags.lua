-- The flag that sets each option, so that an engine message that names an option can show its flag instead.
local common_flags = require("brlua.cli.common_flags")
local flags = require("brlua.cli.flags")
local program = require("brlua.cli.program")

---@param commands table<string, brlua.Command>
---@return table<string, string> flags by option; a dotted group, such as `crypter`, is listed too
return function(commands)
  local by_option = {}
  local function add(command)
    for _, flag in ipairs(command.flags) do
      local long, option = flags.names_of(flag)
      by_option[option], by_option[option:match("^[^.]*")] = long, long:match("^[^.]*")
    end
    for _, subcommand in pairs(command.subcommands or {}) do add(subcommand) end
  end
  add(program)
  for _, command in pairs(commands) do add(command) end
  add({ flags = common_flags.range }) -- To the engine, `from` and `to` are keys, not repositories.
  return by_option
end
