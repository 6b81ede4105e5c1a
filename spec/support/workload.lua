---Builds databases from seeded random options and operations, for comparing a reader with `rocks.dump`.
---A seed fixes the content, apart from the time suffixes of a TTL database.

local actions = require("spec.support.workload.actions")
local new_random = require("spec.support.workload.random")
local options = require("spec.support.workload.options")
local rocks = require("spec.support.rocks")

local workload = {}

local function weighted(weights)
  local names = {}
  for name, weight in pairs(weights) do
    for _ = 1, weight do table.insert(names, name) end
  end
  table.sort(names)
  return names
end

local function menu(features, transactional)
  if transactional then return weighted({ transact = 5, flush = 1 }) end
  return weighted({
    write = 24, flush = 9, compact = 4, ingest = features.ingestion and 4 or 0,
    hold_snapshot = 3, release_snapshots = 1, create_family = 1, drop_family = 1,
  })
end

local function act(state, transactional)
  local random, features = state.random, state.features
  local choices = menu(features, transactional)
  -- Waiting keeps the shape of the tree the same from one run to the next.
  local settles = features.automatic_compaction and not features.universal_compaction and not transactional
  for _ = 1, transactional and random:between(3, 10) or random:between(10, 36) do
    actions[random:pick(choices)](state)
    if settles then state.db:settle() end
  end
end

local function feature_names(features)
  local names = {}
  for name, chosen in pairs(features) do
    if chosen then table.insert(names, name) end
  end
  table.sort(names)
  return table.concat(names, " ")
end

---@param dir string where to create the database
---@param seed integer
---@param tool? string one of `rocks.tools`; dump the database with the same one
---@param forced? table<string, boolean> features to turn on or off, as named in workload/options.lua
---@return string description of what was chosen, for failure messages
---@return table<string, boolean> reversed the families that are in reverse order
function workload.generate(dir, seed, tool, forced)
  tool = tool or rocks.tools.system
  local random, is_v11 = new_random(seed), rocks.version(tool) >= 11
  local features = options.features(random, is_v11, forced or {})
  local default = { name = "default", options = options.family(random, features), written_once = {} }
  local state = { random = random, features = features, families = { default }, serial = 0, reversed = {} }
  state.reversed.default = default.options.comparator ~= nil
  local description = { ("seed %d, %s: %s"):format(seed, tool, feature_names(features)) }

  local function open_and_act(is_first, transactional)
    local chosen = options.opening(random, is_v11, features)
    chosen.tool, chosen.transactions = tool, transactional
    local crashes = random:percent(50)
    table.insert(description, ("%s %s, then %s"):format(
      transactional and "TransactionDB" or "open", rocks.option_string(chosen), crashes and "crash" or "close"))
    local db <close> = rocks.open(dir, chosen, is_first and default.options or nil)
    state.db = db
    for _ = 1, is_first and random:between(0, 4) or 0 do actions.create_family(state) end
    act(state, transactional)
    if crashes then db:crash() end
  end

  local openings = random:between(features.transactions and 2 or 1, 3)
  for opening = 1, openings do
    local transactional = features.transactions and opening > 1 and (opening == openings or random:percent(50))
    local done, problem = pcall(open_and_act, opening == 1, transactional)
    if not done then error(("%s\n%s"):format(problem, table.concat(description, "\n")), 0) end
  end
  return table.concat(description, "\n"), state.reversed
end

return workload
