-- The command line: global flags, then a command or a policy.
local console = require("brlua.console")
local errors = require("brlua.errors")
local flags = require("brlua.cli.flags")
local modules = require("brlua.modules")
local native = require("brlua.native")
local options = require("brlua.options")
local policy = require("brlua.cli.policy")
local run = require("brlua.run")
local text = require("brlua.text")

local cli = {}

---@type table<string, brlua.Command>
local commands = {}
for name, command in pairs(modules.under("brlua.cli.commands")) do commands[name:gsub("_", "-")] = command end

local HELP = [[
Usage: brlua [GLOBAL FLAG...] POLICY.lua [ARG...]
       brlua COMMAND [FLAG...]

Backs up RocksDB, running or stopped, in the format of TiDB's BR.

Commands:
%s

Global flags:
   --hooks FILE     Run this Lua file first, to set hooks. Also BRLUA_HOOKS.
   --json           Print one line of JSON for each result, and nothing else.
   --job NAME       The name in results; by default the policy's or command's.
   --timeout TIME   Fail after this long, such as 90s or 3h.
   --grace TIME     Once stopped, the time for each step of clean-up (30s).
   -q, --quiet      Print only warnings and errors.
   -v, --verbose    Also print debug messages and tracebacks.
   -h, --help       Print this, or a command's flags.
   --version        Print the version.

Examples:
   brlua backup --source /var/lib/shop/db --storage /backups/shop-monday
   brlua --timeout 3h nightly.lua /var/lib/shop/db

Exit codes: 0 success, 1 failed, 2 wrong usage, 3 a hook failed, 4 damaged
backup, 5 destination locked, 128+n stopped by signal n.
]]

---@type table<string, brlua.Rule>
local VALUED = { hooks = options.text, job = options.text, timeout = options.duration, grace = options.duration }
local SWITCHES = {
  ["--json"] = "json", ["--quiet"] = "quiet", ["-q"] = "quiet", ["--verbose"] = "verbose", ["-v"] = "verbose",
}
local QUESTIONS = { ["--help"] = "help", ["-h"] = "help", help = "help", ["--version"] = "version" }

---@class brlua.Invocation
---@field global table<string, any>
---@field command? string
---@field policy? string
---@field words string[] what is left for the command or the policy
---@field problem? string the first thing wrong with the global flags

---Takes one global flag from `words`.
---@param invocation brlua.Invocation
---@param words string[]
---@param at integer
---@return integer? next nil if there is none at `at`
local function take_global(invocation, words, at)
  local global, word = invocation.global, words[at]
  local switch = SWITCHES[word] or not invocation.command and QUESTIONS[word]
  if switch then
    global[switch] = true
    return at + 1
  end
  local name, equals, value = word:match("^%-%-(%a+)(=?)(.*)$")
  if not VALUED[name] or (equals == "" and value ~= "") then return nil end
  if equals == "" then at, value = at + 1, words[at + 1] end
  local valid, checked = pcall(options.value, "--" .. name, value, VALUED[name])
  if valid then
    global[name] = checked
  elseif not invocation.problem then
    invocation.problem = value and checked.message or word .. " needs a value"
  end
  return at + 1
end

---It goes on past a mistake, so that the hooks file is still found and hears of it.
---@param words string[]
---@return brlua.Invocation
local function split(words)
  local invocation, at = { global = {}, words = {} }, 1
  while words[at] do
    local word, after = words[at], take_global(invocation, words, at)
    at = after or at + 1
    if not after then
      if not invocation.command and commands[word] then
        invocation.command = word
      elseif invocation.command or invocation.words[1] or word:find("^%-") then
        table.insert(invocation.words, word)
      else
        invocation.policy, invocation.words = word, table.move(words, at, #words, 1, {})
        break
      end
    end
  end
  return invocation
end

local function help()
  local lines = {}
  for _, name in ipairs(text.sorted_keys(commands)) do
    table.insert(lines, ("   %-16s %s"):format(name, commands[name].summary))
  end
  return HELP:format(table.concat(lines, "\n"))
end

---Checks the command line, and gives the work that it asks for.
---@param invocation brlua.Invocation
---@return function
local function plan(invocation)
  local name, path, words = invocation.command, invocation.policy, invocation.words
  if invocation.problem then errors.raise("usage", invocation.problem) end
  if name then
    if invocation.global.help then table.insert(words, 1, "--help") end
    return flags.parse(name, commands[name], words)
  end
  if words[1] and not path then errors.raise("usage", "unknown flag %s (see brlua --help)", text.quote(words[1])) end
  if not path then error(errors.new("usage", "name a policy file or a command (see brlua --help)")) end
  if not path:find("[./]") and not policy.exists(path) then
    local advice = text.suggest(path, text.sorted_keys(commands))
    errors.raise("usage", "%s is no command or file; %s", text.quote(path), advice)
  end
  return function() policy.run("policy", path, words) end
end

---@param invocation brlua.Invocation
local function execute(invocation)
  local global, command = invocation.global, commands[invocation.command]
  if global.version or (global.help and not command) then
    local version = ("brlua %s (librocksdb %s)\n"):format(native.version, native.librocksdb_version)
    console.write(global.version and version or help())
    return
  end
  console.quiet, console.verbose = global.quiet, global.verbose
  run.job = global.job or invocation.command or invocation.policy and policy.job_name(invocation.policy) or run.job
  run.limit(global.timeout, global.grace)
  local planned, work = pcall(plan, invocation)
  if global.json then console.reserve_for_json() end

  local hooks_file = global.hooks or options.text(os.getenv("BRLUA_HOOKS"))
  if hooks_file and not (command and command.only_looks) and not native.cancellation() then
    policy.run("hooks file", hooks_file, {})
  end
  if not planned then error(work, 0) end
  work()
end

---@param words string[] the arguments, without the program's name
---@return integer exit_code
function cli.main(words)
  return run.main(function() execute(split(words)) end)
end

return cli
