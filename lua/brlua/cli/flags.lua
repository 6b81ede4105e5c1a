-- The flags of the commands, and the options of the API that they become.
local argparse = require("argparse")
local errors = require("brlua.errors")
local options = require("brlua.options")
local selection = require("brlua.selection")

---@class brlua.Flag
---@field names string as argparse takes them
---@field help string
---@field value? string the name of its value in the help; a flag without one is a switch
---@field option? string its name in the API, where that differs
---@field required? boolean
---@field repeats? boolean

---@class brlua.Command
---@field summary string one line, for the list of commands
---@field description string
---@field example string
---@field flags brlua.Flag[]
---@field schema brlua.Schema checks the flags' values
---@field only_looks? boolean then it fires no hooks
---@field run fun(given: table)

local flags = {}

---@type brlua.Flag[]
flags.range = {
  { names = "--cf", value = "NAME", repeats = true, help = "Only this column family; may be repeated." },
  { names = "--prefix", value = "KEY", help = "Only keys that start with KEY." },
  { names = "--start", value = "KEY", option = "from", help = "The first key." },
  { names = "--end", value = "KEY", option = "to", help = "The key to stop before." },
  { names = "--format", value = "FORMAT", help = "How keys are written: raw (the default), escaped or hex." },
}

---@type brlua.Flag
flags.concurrency = { names = "--concurrency", value = "N", help = "Workers; by default one for each core." }

---Those that name an existing backup.
---@type brlua.Flag[]
flags.stored = {
  { names = "-s --storage", value = "URL", required = true, help = "The backup: a path or local:///path." },
}

---@param ... brlua.Flag[]
---@return brlua.Flag[]
function flags.join(...)
  local joined = {}
  for _, list in ipairs({ ... }) do table.move(list, 1, #list, #joined + 1, joined) end
  return joined
end

---@param flag brlua.Flag
---@return string long_name
---@return string option
local function names_of(flag)
  local long = flag.names:match("%-%-%S+")
  return long, flag.option or (long:sub(3):gsub("-", "_"))
end

---@param name string
---@param command brlua.Command
local function parser_for(name, command)
  local parser = argparse("brlua " .. name, command.description)
  parser:epilog("Example:\n   " .. command.example .. "\n\nThe global flags of `brlua --help` work here too.")
  parser:help_description_margin(28):help_max_width(80):usage_max_width(80)
  local usage = { "Usage: brlua", name }
  for _, flag in ipairs(command.flags) do
    local long, option = names_of(flag)
    local added = flag.value and parser:option(flag.names):argname(flag.value) or parser:flag(flag.names)
    added:description(flag.help):target(option)
    if flag.repeats then added:count("*") else added:overwrite(false) end
    if flag.required then table.insert(usage, long .. " " .. flag.value) end
  end
  return parser:usage(table.concat(usage, " ") .. " [FLAG...]")
end

---@param command brlua.Command
---@param given table
local function check(command, given)
  for _, flag in ipairs(command.flags) do
    local long, option = names_of(flag)
    if flag.repeats and #given[option] == 0 then given[option] = nil end
    if given[option] ~= nil then
      given[option] = options.value(long, given[option], command.schema[option])
    elseif flag.required then
      errors.raise("usage", "%s is required", long)
    end
  end
  if given.prefix and (given.from or given.to) then
    errors.raise("usage", "--prefix cannot go with --start or --end")
  end
  selection.bounds(given)
end

---Raises a usage error on anything that is wrong before a file is looked at.
---@param name string
---@param command brlua.Command
---@param words string[]
---@return table options
function flags.parse(name, command, words)
  local understood, given = parser_for(name, command):pparse(words)
  local valid, problem = false, not understood and given:gsub("\nDid", "; did") or nil
  if understood then valid, problem = pcall(check, command, given) end
  if not valid then errors.raise("usage", "%s (see brlua %s --help)", errors.from(problem).message, name) end
  return given
end

return flags
