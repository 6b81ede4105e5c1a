-- Spreads the rereading of old data evenly over the runs, so that all of it is read again within a time limit.
local options = require("brlua.util.options")
local shape = require("brlua.util.shape")
local units = require("brlua.util.units")

---Something that was read before.
---@class brlua.Checked
---@field at number when, in Unix seconds
---@field size integer

---What one run hands to the next.
---@class brlua.RecheckPace
---@field at number when it ran
---@field credit integer the bytes of its share that it left unread, since the next item was larger

local recheck = {}

recheck.duration = options.rule('a duration such as "36h" or "7d", or 0', function(value)
  -- A bare "7" more likely means days than seconds.
  if type(value) == "string" and (tonumber(value) or 0) ~= 0 then return nil end
  return units.parse_duration(value) == 0 and 0 or options.duration(value)
end)

recheck.is_pace = shape.object_of({ at = shape.seconds, credit = shape.count })

---Chooses what this run reads again: whatever has reached the limit, and then the oldest, up to the run's share.
---@param items brlua.Checked[]
---@param limit number seconds
---@param last? brlua.RecheckPace
---@param now number
---@return table<brlua.Checked, true> due
---@return brlua.RecheckPace pace
function recheck.choose(items, limit, last, now)
  local elapsed = last and math.max(now - last.at, 0) or 0
  local oldest_first, place, total = {}, {}, 0
  for index, item in ipairs(items) do oldest_first[index], place[item], total = item, index, total + item.size end
  table.sort(oldest_first, function(a, b)
    if a.at ~= b.at then return a.at < b.at end
    return place[a] < place[b]
  end)
  local share = elapsed < limit and elapsed / limit or 1
  local due, credit, is_spent = {}, math.min((last and last.credit or 0) + total * share, total), false
  for _, item in ipairs(oldest_first) do
    -- Half an interval early, so that a run that starts a little sooner than usual does not put it off to the next.
    local is_overdue = now - item.at + elapsed / 2 >= limit or item.at > now
    is_spent = is_spent or not is_overdue and item.size > credit
    if is_overdue or not is_spent then due[item], credit = true, math.max(credit - item.size, 0) end
  end
  return due, { at = now, credit = math.floor(credit) }
end

return recheck
