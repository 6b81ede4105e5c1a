-- Scans the words of a command line ahead of argparse, twice: first for the global flags, and then, once the command or
-- the policy has been found, for its own flags.
local flags = require("brlua.cli.flags")
local options = require("brlua.util.options")
local policy = require("brlua.cli.policy")
local program = require("brlua.cli.program")

local preparser = {}

local HELP = { ["--help"] = true, ["-h"] = true }
local BOOLEANS = { ["true"] = true, t = true, ["1"] = true, ["false"] = false, f = false, ["0"] = false }

---Pairs each known flag with its value, written as `--name=value` or `--name value`. A name may have "_" for "-".
---@param words string[]
---@param declared brlua.Flag[]
---@param greedy? boolean whether the next word is a flag's value even if it looks like a flag itself
---@return { word: string, flag?: brlua.GlobalFlag, value?: string, rest: integer }[] # `rest` indexes the next word
local function tokenize(words, declared, greedy)
  local known, tokens, at = {}, {}, 1
  for _, flag in ipairs(declared) do
    for name in flag.names:gmatch("%S+") do known[name] = flag end
  end
  while words[at] do
    local word, following = words[at], words[at + 1]
    local name, value = word:match("^[^=]*"), word:match("=(.*)$")
    local flag = known[name] or name:find("^%-%-") and known[name:gsub("_", "-")]
    local is_value = following and (greedy or not (known[following] or HELP[following] or following:find("^%-%-")))
    if flag and flag.value and not value and is_value then value, at = following, at + 1 end
    at = at + 1
    table.insert(tokens, { word = word, flag = flag, value = value, rest = at })
  end
  return tokens
end

---@class brlua.Invocation
---@field global table<string, any> the values of the global flags
---@field command? string
---@field policy? string
---@field words string[] what is left for the command or the policy
---@field problem? string the first mistake in the global flags

---@param invocation brlua.Invocation
---@param flag brlua.GlobalFlag
---@param value? string
local function set_global(invocation, flag, value)
  local name, option = flags.names_of(flag)
  local rule = flag.rule or flag.value and options.text or options.boolean
  local valid, checked = pcall(options.value, name, value or not flag.value, rule)
  if valid then
    invocation.global[option] = checked
  elseif not invocation.problem then
    invocation.problem = value and checked.message or name .. " needs a value"
  end
end

---How brlua.testing starts a policy. It is not for people, so no help lists it.
local RECORD_EFFECTS = { names = "--record-effects", value = "FILE", help = "" }

---Whether the command or the shipped policy that has been found has a flag of this name itself.
---@param invocation brlua.Invocation
---@param name string
---@return boolean
local function has_own_flag(invocation, name)
  local shipped, command = policy.find_shipped(invocation.policy or ""), program.commands()[invocation.command]
  if shipped then
    -- A site may have installed it, and it cannot be run yet to learn its flags.
    local readable, code = pcall(policy.code, shipped)
    return readable and code:find("[\"']" .. name:gsub("%-", "%%-") .. "[ \"'=]") ~= nil
  end
  for _, flag in ipairs(command and command.flags or {}) do
    if flags.names_of(flag) == name then return true end
  end
  return false
end

---Scripts put these commands' own --dry-run before their names too, and rely on their hooks and alerts.
local KEEPS_DRY_RUN = { restore = true, prune = true }

---Finds the global flags and the command or policy. A mistake is noted, not raised, so that the hooks file is still
---found and can report it. Global flags may follow a command or a shipped policy, but not the user's own policy.
---@param words string[]
---@return brlua.Invocation
function preparser.split(words)
  local invocation, commands = { global = {}, words = {} }, program.commands()
  for _, token in ipairs(tokenize(words, flags.join(program.flags, { RECORD_EFFECTS }), true)) do
    local word, is_chosen = token.word, invocation.command or invocation.policy
    if token.flag and token.flag.yields and has_own_flag(invocation, token.flag.names) then
      table.insert(invocation.words, word)
      if token.value and not word:find("=") then table.insert(invocation.words, token.value) end
    elseif token.flag and (token.flag.value or not token.value) then
      set_global(invocation, token.flag, token.value)
    elseif not is_chosen and word == "help" then
      invocation.global.help = true
    elseif not is_chosen and commands[word] then
      invocation.command = word
      if KEEPS_DRY_RUN[word] and invocation.global.dry_run then
        invocation.global.dry_run = nil
        table.insert(invocation.words, "--dry-run")
      end
    elseif is_chosen or invocation.words[1] or word:find("^%-") then
      table.insert(invocation.words, word)
    elseif policy.find_shipped(word) then
      invocation.policy = word
    else
      invocation.policy, invocation.words = word, table.move(words, token.rest, #words, 1, {})
      break
    end
  end
  return invocation
end

---Rewrites each flag as `--name=value`, the one spelling that argparse always reads correctly, and takes out what it
---cannot read: the subcommand, and switches in BR's spelling, `--flag=false`. With --help, only that word is left.
---@param command brlua.Command
---@param words string[]
---@return string[] rest for argparse
---@return table<string, boolean> switches by option
---@return string? subcommand
function preparser.normalize(command, words)
  local subcommands, declared = command.subcommands or {}, command.flags
  for _, each in pairs(subcommands) do declared = flags.join(declared, each.flags) end
  local rest, switches, subcommand, help = {}, {}, nil, false
  for _, token in ipairs(tokenize(words, declared)) do
    local flag, value = token.flag, token.value
    if HELP[token.word] then
      help = true
    elseif flag and not flag.value and value and BOOLEANS[value:lower()] ~= nil then
      switches[select(2, flags.names_of(flag))] = BOOLEANS[value:lower()]
    elseif flag then
      table.insert(rest, flags.names_of(flag) .. (value and "=" .. value or ""))
    elseif not subcommand and subcommands[token.word] then
      subcommand = token.word
    else
      table.insert(rest, token.word)
    end
  end
  return help and { "--help" } or rest, switches, subcommand
end

return preparser
