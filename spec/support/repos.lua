---Repositories for specs: small real ones, and long histories whose records are written by hand.

local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local native = require("brlua.native")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local repos = {}

repos.HOUR, repos.DAY = 3600, 86400

---A database that a spec writes to, and the path of a repository for it.
---@class spec.repos.Site
---@field dir string
---@field db spec.rocks.Database
---@field path string
---@field repo brlua.Repo
local Site = {}
Site.__index = Site

---Adds a table of 100 keys that start with `prefix`.
function Site:add_table(prefix)
  self.db:write(function(batch)
    for number = 1, 100 do batch:put(("%s:%03d"):format(prefix, number), (prefix .. number):rep(20)) end
  end)
  self.db:flush()
end

---Changes a key, and compacts all into one new table.
function Site:replace_tables()
  self.db:put("a:050", "changed")
  self.db:flush()
  self.db:compact()
end

---@param options? table as br.backup takes them
---@return brlua.Result
function Site:backup(options)
  local given = { source = self.dir, repo = self.path, mode = "file", series = "shop" }
  for name, value in pairs(options or {}) do given[name] = value end
  return br.backup(given)
end

---The paths of the shared tables, in order.
---@return string[]
function Site:shared()
  return fixtures.tables(self.path .. "/shared")
end

function Site:__close()
  self.db:close()
end

---@param path? string of the repository; by default a new directory
---@param options? string of the database; by default it never compacts by itself
---@return spec.repos.Site site whose database has one table
function repos.site(path, options)
  local site = setmetatable({ dir = fixtures.path("db"), path = path or fixtures.path("repo") }, Site)
  site.db, site.repo = rocks.open(site.dir, options or { disable_auto_compactions = true }), br.repo(site.path)
  site:add_table("a")
  return site
end

---What librocksdb finds in a restore of that backup.
---@param repo brlua.Repo|string
---@param id string
---@param options? table as br.restore takes them
function repos.restored(repo, id, options)
  local given = { repo = repo, id = id, target = fixtures.path("restored") }
  for name, value in pairs(options or {}) do given[name] = value end
  br.restore(given)
  local found = rocks.dump(given.target)
  shell.remove(given.target)
  return found
end

---@param results { id: string }[]
---@return string[]
function repos.ids(results)
  local ids = {}
  for index, result in ipairs(results) do ids[index] = result.id end
  return ids
end

---@param path string of the repository
---@param id string
---@return string
function repos.record_path(path, id)
  return ("%s/%s/%s_record.jsonl"):format(path, id, id)
end

---Writes a record as docs/storage-format.md describes it.
local function write_record(path, value)
  local line = br.json.encode(value)
  shell.write_file(path, ('%s\n{"sha256":"%s"}\n'):format(line, native.hex(native.sha256(line))))
end

repos.write_record = write_record

---Makes a real backup look as if another clock had dated it.
---@param path string of the repository
---@param id string
---@param started number by the host's clock
---@param committed? number by the storage's; the same by default
function repos.redate(path, id, started, committed)
  local record = br.json.decode(shell.read_file(repos.record_path(path, id)):match("[^\n]*"))
  record.result.started_at = br.time.format(started)
  write_record(repos.record_path(path, id), record)
  assert(lfs.touch(("%s/%s/backupmeta"):format(path, id), committed or started, committed or started))
end

local serial = 0

local function shared_name(number)
  return ("shared/%032x-20260101T000000Z-000000-%06d.sst"):format(number, number)
end

local function plant_shared(path, number)
  shell.write_file(path .. "/" .. shared_name(number), "x")
  shell.write_file(path .. "/" .. shared_name(number) .. ".about", "")
end

local function plant_one(path, members, objects)
  serial = serial + 1
  local at, id = members.time, ("%s-%06x"):format(os.date("!%Y%m%dT%H%M%SZ", members.time), serial)
  local result = {
    schema = 1, operation = "backup", status = members.error and "failure" or "success", id = id, job = "nightly",
    host = "db-1", brlua_version = br.version, series = "shop", source = "rocksdb:///var/lib/shop/db", mode = "file",
    started_at = br.time.format(at), duration_seconds = 2.5, files = 1, stored_bytes = 4096, written_bytes = 1024,
    warnings = br.json.array(),
  }
  for name, value in pairs(members) do result[name] = value end
  result.time = nil
  write_record(("%s/runs/%s.jsonl"):format(path, id), result)
  if members.error then return id end
  assert(lfs.mkdir(path .. "/" .. id))
  write_record(repos.record_path(path, id), { result = result, objects = objects })
  shell.write_file(("%s/%s/backupmeta"):format(path, id), id)
  shell.write_file(("%s/%s/backupmeta.seal.%s"):format(path, id, id), native.hex(native.sha256(id)) .. "  backupmeta\n")
  assert(lfs.touch(("%s/%s/backupmeta"):format(path, id), at, at))
  return id
end

---Makes a repository of records and seals with no data, which is all that list, report and prune read.
---@param runs table[] each with `time`, and any members of a result; one with an `error` leaves no backup
---@param path? string
---@param sharing? integer how many shared files each refers to, all but one in common with the one before it
---@return string path
---@return string[] ids
function repos.plant(runs, path, sharing)
  path = path or fixtures.path("repo")
  shell.output({ "mkdir", "-p", path .. "/runs", path .. "/shared" })
  shell.write_file(path .. "/brlua-repository.json", br.json.encode({ layout = 1 }))
  local ids = {}
  for number = 1, sharing and #runs + sharing - 1 or 0 do plant_shared(path, number) end
  for index, members in ipairs(runs) do
    local objects = {}
    for number = index, index + (sharing or 0) - 1 do objects[shared_name(number)] = 1 end
    ids[index] = plant_one(path, members, objects)
  end
  return path, ids
end

local HOLD = [[
local function pause()
  io.stderr:write("paused\n")
  io.read("l")
end
local repo = br.repo(arg[2], { lock_lease = tonumber(arg[4]) })
if arg[1] == "backup" then
  br.backup({ source = arg[3], repo = repo, mode = "file", series = "shop", guard = pause })
else
  local paused = false
  repo:prune({ keep_last = 1, keep = function() paused = paused or pause() or true end })
end]]

---Starts a backup or a prune, which stops just before it would commit or remove. A line of input lets it go on.
---@param what "backup"|"prune"
---@param site spec.repos.Site
---@param lease? number seconds
---@return spec.shell.Process
function repos.hold(what, site, lease)
  local process = brlua.spawn({ brlua.policy(HOLD), what, site.path, site.dir, lease or "" }, { interactive = true })
  shell.wait_until("the " .. what .. " to pause", function()
    return process:stderr():find("paused") or not process:running() and error(process:stderr(), 0)
  end)
  return process
end

return repos
