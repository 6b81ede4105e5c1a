---Chooses the keys and values of a random workload.

local data = {}

local PREFIXES = {
  "", "\0", "\0\0", "a", "a\0", "a\255", "order:", "user:", "user:profile:", "z", "\255", "\255\255",
  ("long shared prefix/"):rep(9),
}
local WAL_BLOCK = 32768

---Keys come from a small set, so that they are often overwritten and deleted. Some are prefixes of others.
---@param random spec.workload.Random
---@return string
function data.key(random)
  local prefix, kind = random:pick(PREFIXES), random:between(1, 10)
  if kind == 1 then return prefix end
  if kind <= 3 then return prefix .. random:pick({ "\0", "\1", "\127", "\128", "\255" }):rep(random:between(1, 3)) end
  if kind <= 6 then return prefix .. string.pack(">I2", random:between(0, 15) * 4369) end
  return ("%s%03d"):format(prefix, random:between(0, 24))
end

---A key that `data.key` never returns, though it lies among those.
---@param serial integer
---@return string
function data.unique_key(random, serial)
  return ("%s#once%d"):format(data.key(random), serial)
end

---Two different keys, the bytewise lower first.
---@return string, string
function data.bounds(random)
  local low, high = data.key(random), data.key(random)
  if low == high or random:percent(70) then return low, low .. random:pick({ "\0", "\128", "\255\255\255\255" }) end
  if high < low then return high, low end
  return low, high
end

---@return string
function data.value(random)
  local kind = random:between(1, 400)
  if kind == 1 then return random:bytes(1024):rep(random:between(WAL_BLOCK // 1024, 3 * WAL_BLOCK // 1024)) end
  if kind == 2 then return random:bytes(WAL_BLOCK + random:between(-60, 60)) end
  if kind <= 30 then return "" end
  if kind <= 90 then return random:bytes(8) end
  if kind <= 150 then return random:bytes(random:between(1, 100)) end
  return ('{"id":%d,"state":"shipped"}'):format(random:between(1, 99999)):rep(random:between(1, 10))
end

---@param merge_operator string
---@return string
function data.operand(random, merge_operator)
  if merge_operator == "UInt64AddOperator" and random:percent(90) then return random:bytes(8) end
  return random:bytes(random:between(0, 12))
end

return data
