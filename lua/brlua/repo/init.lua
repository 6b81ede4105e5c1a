-- br.repo: opens a repository, and lists, loads, pins, prunes, syncs and repairs its backups.
local access = require("brlua.api.access")
local dry_run = require("brlua.run.dry_run")
local changes = require("brlua.repo.changes")
local errors = require("brlua.util.errors")
local holds = require("brlua.repo.holds")
local json = require("brlua.util.json")
local listing = require("brlua.repo.listing")
local log = require("brlua.run.log")
local native = require("brlua.native")
local options = require("brlua.util.options")
local point = require("brlua.repo.point")
local prune = require("brlua.repo.prune")
local repair = require("brlua.repo.repair")
local result_members = require("brlua.run.result")
local selection = require("brlua.api.selection")
local source = require("brlua.api.source")
local text = require("brlua.util.text")
local sync = require("brlua.repo.sync")
local time = require("brlua.tools.time")
local windows = require("brlua.repo.windows")

---@class brlua.Query
---@field series? string
---@field job? string
---@field since? string|number a time, or a duration back from now
---@field before? string|number

---@class brlua.Repo
---@field url string
---@field package given string the URL with its parameters
---@field package options table those of `access.schema`
local Repo = { __name = "brlua.Repo" }
Repo.__index = Repo

local repository = {}

repository.moment = options.rule('a time such as "2026-12-25T04:00:00Z", or a duration such as "7d"', function(value)
  if type(value) == "number" then return value end
  local ago = type(value) == "string" and not tonumber(value) and options.duration(value)
  if ago then return time.now() - ago end
  local parsed, seconds = pcall(time.parse, value)
  return parsed and seconds or nil
end)

---@type brlua.Schema
repository.query_schema =
  { series = options.text, job = options.text, since = repository.moment, before = repository.moment }

---@type brlua.Schema
repository.changes_schema =
  options.join(selection.schema, { series = options.text, since = repository.moment, before = repository.moment })

---br.repo. It does not touch the storage yet; the first backup creates the repository.
---@param url string
---@param given? brlua.AccessOptions
---@return brlua.Repo
function repository.open(url, given)
  url = options.value("br.repo: the URL", url, options.text)
  local checked = options.check("br.repo", given, access.schema)
  return setmetatable({ url = native.storage_url(url), given = url, options = checked }, Repo)
end

repository.rule = options.rule("a URL, or what br.repo returned", function(value)
  return getmetatable(value) == Repo and value or (options.text(value))
end)

---The repository that the option `repo` names, with the key and storage settings from the same options.
---@param checked table
---@return brlua.Repo
function repository.named_in(checked)
  local repo, access_options = checked.repo, options.among(checked, access.schema)
  if type(repo) == "string" then return repository.open(repo, access_options) end
  return repository.open(repo.given, options.join(repo.options, access_options))
end

---How the engine reaches this repository. Internal.
---@return brlua.Access
function Repo:access()
  return options.join(access.of(self.given, self.options), { in_repository = true })
end

---Opens a new engine handle. Without `create`, it raises if the repository does not exist. Internal.
---@param create? boolean
---@return brlua.native.Repository
function Repo:connect(create)
  if native.in_callback() then
    errors.raise("argument", "a repository cannot be used from filter, map or another callback of an operation")
  end
  return native.open_repository(self:access(), create or dry_run.backups_in(self.url)[1] ~= nil)
end

---Internal.
---@return brlua.native.Repository?
function Repo:connect_if_present()
  self:access() -- A missing key file raises here, where it cannot be taken for a missing repository.
  local connected, handle = pcall(self.connect, self)
  if connected then return handle end
  if errors.from(handle).kind ~= "not_found" then error(handle, 0) end
end

---Lets the later steps of a dry run see the backups that it would have stored, and the holds that they would place.
---@param listed brlua.ListedBackup[]
---@param unstored brlua.Result[]
local function add_unstored(listed, unstored)
  for _, result in ipairs(unstored) do
    for _, hold in ipairs(result.held or {}) do
      for _, backup in ipairs(listed) do
        if backup.id == hold.id then backup.held = hold end
      end
    end
    local entry = { id = result.id, result = options.join(result), pinned = false, committed_at = time.now() }
    entry.result.held = nil
    table.insert(listed, listing.backup(entry, time.now()))
  end
end

---All backups, through a handle that the caller may have locked. Internal.
---@param handle brlua.native.Repository
---@param query? table checked; it may also have prune's `hold_for`
---@param newest? integer reads the records of only about this many, the newest
---@return brlua.ListedBackup[] backups
---@return table<string, true> unread the ids of the others
function Repo:survey(handle, query, newest)
  local lazy = {}
  function lazy.__index(result, member)
    if not result_members.is_lazy[member] or result.state == "unreadable" then return nil end
    local stored <close> = self:load(result.id)
    for name in pairs(result_members.is_lazy) do result[name] = stored.result[name] end
    return rawget(result, member)
  end
  query = query or {}
  local listed, unread, now, folder = {}, {}, time.now(), self.url:gsub("/$", "")
  for _, entry in ipairs(handle:backups(newest)) do
    if entry.passed_over then
      unread[entry.id] = true
    else
      local backup = setmetatable(listing.backup(entry, now), lazy)
      backup.storage = folder .. "/" .. entry.id
      backup.held = holds.in_force(entry.id, entry.holds or {}, query.hold_for)
      table.insert(listed, backup)
    end
  end
  add_unstored(listed, dry_run.backups_in(self.url))
  holds.extend_past_damage(listing.select(listed, {}))
  return listing.select(listed, query), unread
end

local LIST_SCHEMA = options.join(repository.query_schema, { limit = options.integer(1, 1000000000) })

---A listing with a limit first tries this many records more than that, since the query may leave some out.
local SPARE_RECORDS = 64

---Its backups, newest first, damaged ones too. It needs no key.
---@param query? brlua.Query|{ limit?: integer } with `limit`, only that many, which saves reading older records
---@return brlua.ListedBackup[]
function Repo:list(query)
  local checked = options.check("repo:list", query, LIST_SCHEMA)
  local handle <close> = self:connect_if_present()
  if not handle then return json.array() end
  local listed, unread = self:survey(handle, checked, checked.limit and checked.limit + SPARE_RECORDS)
  if next(unread) and #listed < checked.limit then listed = self:survey(handle, checked) end
  for index = #listed, (checked.limit or #listed) + 1, -1 do listed[index] = nil end
  return listed
end

---The results of all operations on it, newest first, failures too. They leave out `custom` and the bytes of any key.
---@param query? brlua.Query
---@return brlua.ListedRun[]
function Repo:runs(query)
  local checked = options.check("repo:runs", query, repository.query_schema)
  local handle <close> = self:connect_if_present()
  return handle and listing.select(listing.runs(handle:runs(), handle:backups()), checked) or json.array()
end

---The newest good backup, or nil. Raises if the query leaves several series.
---@param query? brlua.Query
---@return brlua.ListedBackup?
function Repo:latest(query)
  return listing.latest(self.url, self:list(query), log.warn)
end

---@param backup any an id, or a result
---@param caller string
---@return string
local function id_of(backup, caller)
  return options.value(caller .. ": the id", type(backup) == "table" and backup.id or backup, options.text)
end

---The windows in which `at` can restore, newest first. It needs no key.
---@param query? { series?: string }
---@return brlua.Window[]
function Repo:windows(query)
  local checked = options.check("repo:windows", query, { series = options.text })
  return json.array(windows.list(self:access(), self:list(checked)))
end

---Iterates the writes that a follower has stored, oldest first.
---@param query? brlua.Query|brlua.SelectionOptions
---@return fun(): brlua.Write?
function Repo:changes(query)
  local checked = options.check("repo:changes", query, repository.changes_schema)
  local names = text.sorted_keys(windows.followed_series(self:list({ series = checked.series })))
  if not names[1] then
    errors.raise("not_found", "%s has no changes%s; brlua follow stores them", self.url,
      checked.series and " of the series " .. checked.series or "")
  end
  if names[2] then
    errors.raise("argument", "%s has the changes of %d series; choose one with --series: %s", self.url, #names,
      table.concat(names, ", "))
  end
  return changes.iterate(self:access(), names[1], checked)
end

---Opens the point that `at` or `at_ts` means. Internal.
---@param checked table options that passed `point.schema` and `source.load_schema`, and perhaps `series` or `id`
---@param warn fun(warning: string)
---@return brlua.StoredBackup
function Repo:load_point(checked, warn)
  local loading, backups = options.join(self.options, checked), {}
  for _, backup in ipairs(self:list({ series = checked.series })) do
    if (checked.id or backup.id) == backup.id then table.insert(backups, backup) end
  end
  if not checked.series then backups = windows.narrow_to_followed(backups) end
  local latest, reach = listing.latest(self.url, backups, warn), access.of(self.given, loading)
  if not latest then
    self:connect():close()
    error(errors.new("not_found", "%s has no good backup%s; brlua list shows what it has", self.url,
      checked.id and " " .. checked.id or checked.series and " of the series " .. checked.series or ""))
  end
  local found = point.find(reach, self.url, backups, latest, checked)
  if found.warning then warn(found.warning) end
  local stored = source.load_checked(self.given, loading, found.backup.id)
  if found.tag then native.advance_backup(stored:handle(), reach, found.tag, found.serial, found.position) end
  stored.point = { at = windows.format_time(found.time), at_ts = found.position and tostring(found.position) }
  return stored
end

local POINT_SCHEMA = options.join(source.load_schema, point.schema, { series = options.text, id = options.text })

---Opens one of its backups, or a point between them: repo:load({ at = TIME }).
---@param backup string|brlua.Result|table|nil its id or its result; or options with `at` or `at_ts`
---@param given? brlua.LoadOptions|brlua.PointOptions
---@return brlua.StoredBackup
function Repo:load(backup, given)
  if type(backup) == "table" and not backup.operation and (backup.at or backup.at_ts) then
    backup, given = nil, backup
  end
  if type(given) == "table" and point.is_wanted(given) then
    local wanted = options.check("repo:load", given, POINT_SCHEMA)
    return self:load_point(options.join(wanted, { id = backup and id_of(backup, "repo:load") }), log.warn)
  end
  local checked = options.join(self.options, options.check("repo:load", given, source.load_schema))
  return source.load_checked(self.given, checked, id_of(backup, "repo:load"))
end

---Keeps a backup from being pruned.
---@param backup string|brlua.Result
function Repo:pin(backup)
  local handle <close> = self:connect()
  handle:pin(id_of(backup, "repo:pin"), true)
end

---@param backup string|brlua.Result
function Repo:unpin(backup)
  local handle <close> = self:connect()
  handle:pin(id_of(backup, "repo:unpin"), false)
end

---Removes the backups that no rule keeps, and the files that nothing refers to.
---@param given brlua.PruneOptions
---@return brlua.PruneResult
function Repo:prune(given)
  return prune.run(self, given)
end

---A second repository, for sync and repair. A URL takes this one's options; a repository only its key. Internal.
---@param other string|brlua.Repo
---@return brlua.Repo
function Repo:other(other)
  if type(other) == "string" then return repository.open(other, self.options) end
  return repository.open(other.given, options.join({ crypter = self.options.crypter }, other.options))
end

---Sends another repository the backups, changes and run records that it lacks.
---@param given brlua.SyncOptions
---@return brlua.Result
function Repo:sync(given)
  return sync.run(self, given)
end

---Checks every object, and mends the bad ones from wherever a sound copy is. Raises if any stays lost.
---@param given? brlua.RepairOptions
---@return brlua.Result
function Repo:repair(given)
  return repair.run(self, given)
end

options.require_colon(Repo, "repo")

function Repo:__tostring()
  return self.url
end

return repository
