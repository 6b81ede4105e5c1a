-- A bank is backed up, wiped and restored again and again, while its cluster changes and fails under brlua.
-- ROUNDS is how often: 20 on a real cluster, and 4 on the stand-in. SEED picks other transfers.
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local real = require("spec.support.real_cluster")
local scenes = require("spec.support.cluster.scenes")

local ROUNDS = assert(math.tointeger(tonumber(os.getenv("ROUNDS") or real.chosen and 20 or 4)))
local SEED = assert(math.tointeger(tonumber(os.getenv("SEED") or 1)))
local ACCOUNTS, OPENING_BALANCE, START, STOP = 60, 1000, "bank/", "bank0"
local LIVE_SECONDS = real.chosen and 2 or 0.3
local COMMITS = { committed = true, committing = true, running = true, async = true, async_committed = true }
local LONGEST_RUN = { timeout = 300 }
local FAULTS = { "no death", "a killed store", "a killed PD leader", "a store that stays dead" }

local function key_of(account) return ("%s%02d"):format(START, account) end

local function any_key() return key_of(math.random(ACCOUNTS)) end

---Every other value is too long for TiKV to keep inline.
local function value_of(account, balance) return balance .. (" "):rep(account % 2 * 300) end

local function total_of(pairs)
  local total = 0
  for _, pair in ipairs(pairs) do total = total + tonumber(pair[2]:match("%S+")) end
  return total
end

---Keeps its own books, from how each transfer must end.
local Bank = {}
Bank.__index = Bank

---@param pairs spec.Pair[] what the cluster holds, with no lock left
local function open_books(cluster, pairs)
  local bank = setmetatable({ cluster = cluster, balances = {}, unlocked = {} }, Bank)
  for account, pair in ipairs(pairs) do
    bank.balances[account], bank.unlocked[account] = tonumber(pair[2]:match("%S+")), account
  end
  return bank
end

---One account pays two others. With a `state`, the three stay locked.
function Bank:transfer(state)
  local amount, writes = math.random(50), {}
  local accounts = {}
  for at, change in ipairs({ -2 * amount, amount, amount }) do
    local account = table.remove(self.unlocked, math.random(#self.unlocked))
    accounts[at], writes[key_of(account)] = account, value_of(account, self.balances[account] + change)
    if not state or COMMITS[state] then self.balances[account] = self.balances[account] + change end
  end
  if state then return self.cluster:lock(writes, state, LIVE_SECONDS) end
  self.cluster:put(writes)
  table.move(accounts, 1, #accounts, #self.unlocked + 1, self.unlocked)
end

function Bank:pairs()
  local pairs = {}
  for account, balance in ipairs(self.balances) do pairs[account] = { key_of(account), value_of(account, balance) } end
  return pairs
end

describe("a bank", function()
  local cluster
  local struck, exact_restores, rounds_run = { backup = 0, restore = 0 }, 0, 0

  ---Each change is made without waiting for brlua, so only those that came before its end are counted.
  local function disturb(process, work, fault)
    local function change_regions()
      cluster:move_leader(any_key())
      cluster:split_region(any_key())
    end
    local function kill()
      if fault == "a killed PD leader" then return cluster:kill_pd_leader() end
      if fault ~= "no death" then cluster:kill({ store = math.random(#cluster.stores) }) end
    end
    -- Once a node is dead, a change of the regions waits for an election, by when brlua may have finished.
    local steps = math.random(2) == 1 and { change_regions, kill } or { kill, change_regions }
    os.execute(("sleep %.2f"):format(math.random() * LIVE_SECONDS / 8))
    for _, step in ipairs(steps) do
      if step == kill and process:running() then struck[work] = struck[work] + 1 end
      step()
    end
  end

  ---@return spec.Pair[] pairs what the backup must hold
  local function back_up(storage, fault)
    local bank = open_books(cluster, cluster:pairs())
    for _, state in ipairs(scenes.LOCK_STATES) do
      if state ~= "committing" then bank:transfer(state) end
    end
    bank:transfer("committing") -- The backup has to wait for this one, which leaves time for the faults.
    local command = cluster:words({ "--json", "backup", "txn", "--storage", storage, "--checksum" })
    local process <close> = brlua.spawn(command, LONGEST_RUN)
    bank:transfer()
    disturb(process, "backup", fault)
    for _, state in ipairs({ false, "abandoned", false, "async", "running", false }) do bank:transfer(state or nil) end
    local ran = process:wait()
    cluster:revive()
    cluster:settle()
    assert.equal(0, ran.code, ran.stderr)
    assert.same(bank:pairs(), cluster:pairs())
    return cluster:pairs({ ts = math.tointeger(tonumber(cjson.decode(ran.stdout).backup_ts)) })
  end

  local function wipe()
    cluster:wipe(START, STOP)
    assert.same({}, cluster:pairs())
  end

  local function restore(storage, fault)
    local stays_dead = fault == "a store that stays dead"
    local function command(seconds)
      return cluster:words({ "restore", "txn", "--storage", storage, "--retry-for", seconds .. "s" })
    end
    wipe()
    local process <close> = brlua.spawn(command(stays_dead and math.ceil(3 * LIVE_SECONDS) or 120), LONGEST_RUN)
    disturb(process, "restore", fault)
    if not stays_dead then cluster:revive() end
    local ran = process:wait()
    cluster:revive()
    if ran.code == 0 then
      exact_restores = exact_restores + 1
      return
    end
    assert.equal(1, ran.code, ran.stderr)
    assert.matches("brlua: error: ", ran.stderr)
    assert.not_equal("no death", fault, ran.stderr)
    wipe()
    brlua.output(command(120), LONGEST_RUN)
  end

  lazy_setup(function()
    cluster = real.or_standin({ kind = "txn", members = 3, quick_elections = true, compression = "Deflate" })
  end)
  lazy_teardown(function() return cluster and cluster:close() end)

  before_each(function()
    local opening = {}
    for account = 1, ACCOUNTS do opening[key_of(account)] = value_of(account, OPENING_BALANCE) end
    cluster:revive()
    cluster:wipe(START, STOP)
    cluster:put(opening)
    for account = 10, ACCOUNTS, 10 do cluster:split_region(key_of(account)) end
  end)

  for round = 1, ROUNDS do
    local fault = FAULTS[(round - 1) % #FAULTS + 1]

    it(("is balanced after a backup and a restore beside %s, in round %d"):format(fault, round), function()
      math.randomseed(SEED, round)
      rounds_run = rounds_run + 1
      local storage = cluster:storage()
      local wanted = back_up(storage, fault)
      restore(storage, fault)
      local restored = cluster:pairs()
      assert.same(wanted, restored)
      assert.same({ ACCOUNTS, ACCOUNTS * OPENING_BALANCE }, { #restored, total_of(restored) })
    end)
  end

  it("met most faults while brlua was at work, and most restores got through them", function()
    local counts = ("of %d rounds: %d backups and %d restores were struck, and %d restores got through"):format(
      rounds_run, struck.backup, struck.restore, exact_restores)
    assert.is_true(2 * math.min(struck.backup, struck.restore, exact_restores) >= rounds_run, counts)
  end)
end)
