---Small databases and backups for specs to start from, and ways to read and spoil them.

local br = require("brlua")
local lfs = require("lfs")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local fixtures = {}

---A path where nothing is yet, alone in its directory.
---@param name? string
---@return string
function fixtures.path(name)
  return shell.scratch() .. "/" .. (name or "new")
end

---@param dir string
---@return string copy
function fixtures.copy(dir)
  local copy = fixtures.path("copy")
  shell.output({ "cp", "-a", dir, copy })
  return copy
end

local function once(make)
  local made
  return function()
    made = made or make()
    return made
  end
end

---A stopped database that specs share, so none may change it. Its families are not in the order of their names,
---one is empty, and its last writes are only in the log: 1,002 keys in "default" and 200 in "users".
fixtures.shop = once(function()
  local dir = fixtures.path("shop")
  local db <close> = rocks.open(dir)
  db:create_family("users")
  db:create_family("archive")
  db:write(function(batch)
    for number = 1, 1100 do batch:put(("order:%04d"):format(number), ("item %d;"):format(number):rep(8)) end
    for number = 1, 200 do batch:put(("user:%03d"):format(number), ("u%d@shop.test"):format(number), "users") end
  end)
  db:flush()
  db:delete_range("order:1001", "order:2")
  db:put("\0binary\255", "\0\1\2")
  db:put("\255\255", "")
  return dir
end)

---A shared database of one family: a=1, b=2 and c=3.
fixtures.tiny = once(function()
  return rocks.create(fixtures.path("tiny"), { default = { a = "1", b = "2", c = "3" } })
end)

---Backs up a database, `fixtures.shop` by default, into a new directory.
---@param options? table as br.backup takes them
---@return string storage
---@return brlua.Result
function fixtures.backup(options)
  local given = { source = fixtures.shop(), storage = fixtures.path("backup") }
  for name, value in pairs(options or {}) do given[name] = value end
  return given.storage, br.backup(given)
end

---The paths of a directory's tables, in order.
---@param dir string
---@return string[]
function fixtures.tables(dir)
  local paths = {}
  for _, name in ipairs(shell.list(dir)) do
    if name:find("%.sst$") then table.insert(paths, dir .. "/" .. name) end
  end
  return paths
end

---Changes one bit of a file; a second call changes it back.
---@param path string
---@param offset? integer the middle by default
function fixtures.flip(path, offset)
  local file = assert(io.open(path, "r+b"))
  offset = assert(file:seek("set", offset or lfs.attributes(path, "size") // 2))
  local byte = file:read(1):byte()
  assert(file:seek("set", offset))
  assert(file:write(string.char(byte ~ 1)))
  assert(file:close())
end

---All that a scan yields, in the shape of `rocks.dump`.
---@param scan brlua.Scan
---@return { [1]: string, [2]: string }[]
function fixtures.collect(scan)
  local found = {}
  for key, value in scan do table.insert(found, { key, value }) end
  return found
end

---A function for write_sst that returns the given keys, each with the value "v".
---@param ... string
---@return brlua.Pairs
function fixtures.keys(...)
  local keys, at = { ... }, 0
  return function()
    at = at + 1
    return keys[at], keys[at] and "v"
  end
end

return fixtures
