---A seeded generator (SplitMix64) with its own state, so that a workload and its spec cannot disturb each other.

---@class spec.workload.Random
---@field package state integer
local Random = {}
Random.__index = Random

---@return integer bits all 64 of them
function Random:bits()
  self.state = self.state + 0x9e3779b97f4a7c15
  local bits = (self.state ~ self.state >> 30) * 0xbf58476d1ce4e5b9
  bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
  return bits ~ bits >> 31
end

---@return integer number from `low` to `high`, inclusive
function Random:between(low, high)
  return low + self:bits() % (high - low + 1)
end

---@return boolean
function Random:percent(chance)
  return self:between(1, 100) <= chance
end

function Random:pick(list)
  return list[self:between(1, #list)]
end

---@return string
function Random:bytes(size)
  local words = {}
  for i = 1, size // 8 + 1 do words[i] = string.pack("<i8", self:bits()) end
  return table.concat(words):sub(1, size)
end

---@param seed integer
---@return spec.workload.Random
return function(seed)
  return setmetatable({ state = seed }, Random)
end
