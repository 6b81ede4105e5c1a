---What a random workload does to an open database.

local data = require("spec.support.workload.data")
local options = require("spec.support.workload.options")

local actions = {}

---@class spec.workload.Family
---@field name string
---@field options spec.rocks.Options
---@field written_once string[] keys put exactly once, which alone a single delete may remove

---@class spec.workload.State
---@field random spec.workload.Random
---@field features table<string, boolean>
---@field families spec.workload.Family[] those that take writes
---@field reversed table<string, boolean> by the name of a family
---@field serial integer
---@field db spec.rocks.Database

local function next_serial(state)
  state.serial = state.serial + 1
  return state.serial
end

local function range_in(family, random)
  local low, high = data.bounds(random)
  if family.options.comparator then return high, low end
  return low, high
end

local function add_point_change(batch, random, family, key)
  local merge_operator = family.options.merge_operator
  if random:percent(20) then
    batch:delete(key, family.name)
  elseif merge_operator and random:percent(45) then
    batch:merge(key, data.operand(random, merge_operator), family.name)
  else
    batch:put(key, data.value(random), family.name)
  end
end

local function add_any_change(batch, state, family)
  local random, once = state.random, family.written_once
  -- A TTL database does not pass single deletes on.
  local kind = random:between(1, state.features.ttl and 90 or 100)
  if kind <= 2 then
    local from, to = range_in(family, random)
    batch:delete_range(from, to, family.name)
  elseif kind <= 90 then
    add_point_change(batch, random, family, data.key(random))
  elseif kind <= 96 or #once == 0 then
    table.insert(once, data.unique_key(random, next_serial(state)))
    batch:put(once[#once], data.value(random), family.name)
  else
    batch:single_delete(table.remove(once, random:between(1, #once)), family.name)
  end
end

function actions.write(state)
  local random = state.random
  local favourite = random:pick(state.families)
  state.db:write(function(batch)
    for _ = 1, random:pick({ 1, 3, 20, 60, 150 }) do
      add_any_change(batch, state, random:percent(60) and favourite or random:pick(state.families))
    end
  end)
end

local function distinct_keys(random, family)
  local seen, keys = {}, {}
  for _ = 1, random:pick({ 1, 5, 60 }) do
    local key = data.key(random)
    if not seen[key] then table.insert(keys, key) end
    seen[key] = true
  end
  table.sort(keys, family.options.comparator and function(a, b) return a > b end)
  return keys
end

function actions.ingest(state)
  local random = state.random
  local family = random:pick(state.families)
  local range_deletes = random:pick({ 0, 0, 1, 3 })
  state.db:ingest(function(batch)
    for _ = 1, range_deletes do
      local from, to = range_in(family, random)
      batch:delete_range(from, to, family.name)
    end
    if range_deletes > 0 and random:percent(25) then return end
    for _, key in ipairs(distinct_keys(random, family)) do add_point_change(batch, random, family, key) end
  end)
end

---Flushing one family starts a new WAL, while the others still need the old one.
function actions.flush(state)
  state.db:flush(state.random:pick(state.families).name)
end

function actions.compact(state)
  local random = state.random
  local family = random:pick(state.families)
  local range = { cf = family.name }
  if random:percent(70) then range.from, range.to = range_in(family, random) end
  if random:percent(40) and not state.features.universal_compaction then range.level = random:between(2, 6) end
  state.db:compact(range)
end

function actions.hold_snapshot(state) state.db:hold_snapshot() end
function actions.release_snapshots(state) state.db:release_snapshots() end

function actions.create_family(state)
  local random = state.random
  local name = random:pick({ "family", "a b", "Zone.é" }) .. next_serial(state)
  local family = { name = name, options = options.family(random, state.features), written_once = {} }
  state.db:create_family(name, family.options)
  state.reversed[name] = family.options.comparator ~= nil
  local stays_empty = random:percent(20)
  if not stays_empty then table.insert(state.families, family) end
end

function actions.drop_family(state)
  if #state.families == 1 then return end
  state.db:drop_family(table.remove(state.families, state.random:between(2, #state.families)).name)
end

---Prepares a transaction, and commits it, rolls it back or leaves it undecided, perhaps after a flush.
function actions.transact(state)
  local random = state.random
  local name = "transaction" .. next_serial(state)
  local outcome = random:pick({ "commit", "commit", "commit", "rollback", "undecided" })
  state.db:prepare(name, function(batch)
    for _ = 1, random:between(1, 20) do
      -- An undecided transaction keeps its locks, so it must not take keys that others will want.
      local key = outcome == "undecided" and data.unique_key(random, next_serial(state)) or data.key(random)
      add_point_change(batch, random, random:pick(state.families), key)
    end
  end)
  if random:percent(30) then actions.flush(state) end
  if outcome ~= "undecided" then state.db[outcome](state.db, name) end
end

return actions
