-- Makes a small RocksDB to try the lessons on: a backup of pairs that Lua invents, restored.
--   brlua sample_database.lua DATABASE [USERS]
local br = require("brlua")

local database, users = arg[1], math.tointeger(tonumber(arg[2] or 1000))

local function numbered(count, key_format, value_of)
  local number = 0
  return function()
    number = number + 1
    if number <= count then return key_format:format(number), value_of(number) end
  end
end

local storage = br.tempdir() .. "/seed"
local backup <close> = br.begin({ storage = storage })
backup:write_sst(numbered(users * 4, "order:%08d", function(number)
  return ('{"user":%d,"cents":%d}'):format(number % users + 1, number * 7919 % 20000)
end))
backup:write_sst(numbered(users, "user:%08d", function(number)
  return ('{"name":"User %d","email":"user%d@example.com"}'):format(number, number)
end))
backup:flush_meta()

br.restore({ storage = storage, target = database })
