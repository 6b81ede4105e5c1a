-- One of the repositories that a sync or a repair works on: what it holds, and the writing of single objects.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local listing = require("brlua.repo.listing")
local native = require("brlua.native")
local options = require("brlua.util.options")
local progress = require("brlua.run.progress")
local time = require("brlua.tools.time")

---@class brlua.ListedObject
---@field size integer
---@field used? boolean a backup's record names it
---@field archived? boolean
---@field replaced? boolean its bytes are in the folder of replacements

---An object to check or to write, and where its bytes come from. engine/repo/object_copy.h explains the members.
---@class brlua.ObjectCopy: brlua.NeededObject
---@field from? brlua.native.Repository
---@field from_name? string by default its own name
---@field from_file? string of the database
---@field from_iv? string
---@field bytes? string
---@field first? integer with `last`, the numbers of a segment of changes
---@field last? integer
---@field only_check? boolean
---@field replace? boolean
---@field finding? "exists"|"missing"|"damaged"|"archived"|"unreadable" nil if all went well
---@field problem? string
---@field stays? boolean

---@class brlua.Side
---@field repo brlua.Repo
---@field handle brlua.native.Repository
---@field objects table<string, brlua.ListedObject> by their names from the repository's root
---@field backups brlua.ListedBackup[] newest first
---@field by_id table<string, brlua.ListedBackup>
---@field holders table<string, string[]> for each backup, the ids of those that hold it
---@field written_objects integer
---@field written_bytes integer
---@field has_replacements? boolean this run replaced an object that could not be deleted
---@field started? brlua.Operation
---@field workers integer
---@field dry_run? boolean
local Side = {}
Side.__index = Side

local side = {}

side.rule = options.rule("a URL, or what br.repo returned", function(value)
  local class = type(value) == "table" and getmetatable(value)
  return class and class.__name == "brlua.Repo" and value or (options.text(value))
end)

side.concurrency = options.integer(1, 256)

---The name of an object that belongs to a backup.
---@param id string
---@param suffix string
---@return string
function side.own_name(id, suffix)
  return ("%s/%s_%s"):format(id, id, suffix)
end

---@param id string
---@return string
function side.run_name(id)
  return "runs/" .. id .. ".jsonl"
end

---The record of the run that finished a backup. For a continued backup, the record under its own id is that of the
---interrupted run.
---@param backup brlua.ListedBackup
---@return string name
function side.finishing_run(backup)
  return side.run_name((backup.resumed_by or ""):match("^%d+T%d+Z%-%x+$") or backup.id)
end

---A line of JSON as a stored record: followed by a line with its SHA-256.
---@param line string
---@return string
function side.as_record(line)
  return ('%s\n{"sha256":"%s"}\n'):format(line, native.hex(native.sha256(line)))
end

---@param bytes? string
---@return table? value nil unless they are a sound record
function side.parse_record(bytes)
  local line = bytes and bytes:match("^[^\n]*")
  if not line or side.as_record(line) ~= bytes then return nil end
  local decoded, value = pcall(json.decode, line)
  return decoded and type(value) == "table" and value or nil
end

---Raises if two repositories are one, or one lies in the other.
---@param one brlua.Repo
---@param other brlua.Repo
function side.check_apart(one, other)
  local function place(repo)
    local path = repo.url:match("^local://(.*)")
    return (path and "local://" .. (native.real_path(path) or path) or repo.url):gsub("/$", "") .. "/"
  end
  local first, second = place(one), place(other)
  -- Two servers may have buckets of one name, and the URL as it is shown leaves out the endpoint.
  local function endpoint(repo)
    local parameters = repo:access()
    local scheme = repo.url:match("^%w+")
    return scheme ~= "local" and (parameters.url:match("[?&]endpoint=([^&]*)") or parameters.parameters[scheme
      .. ".endpoint"]) or ""
  end
  if endpoint(one) ~= endpoint(other) then return end
  if first == second then errors.raise("argument", "%s is the repository itself; name another one", other.url) end
  if first:sub(1, #second) == second or second:sub(1, #first) == first then
    errors.raise("argument", "one of %s and %s lies inside the other; keep them apart", one.url, other.url)
  end
end

---A side that has not been listed, and so looks empty.
---@param repo brlua.Repo
---@param handle? brlua.native.Repository nil for a repository that a dry run would create
---@param how { started?: brlua.Operation, concurrency?: integer, dry_run?: boolean }
---@return brlua.Side
function side.new(repo, handle, how)
  return setmetatable({
    repo = repo, handle = handle, objects = {}, backups = {}, by_id = {}, holders = {}, written_objects = 0,
    written_bytes = 0, started = how.started, workers = how.concurrency or math.max(native.cores, 4),
    dry_run = how.dry_run,
  }, Side)
end

---Lists the backups and the objects.
---@return brlua.Side self
function Side:survey()
  local entries, objects = self.handle:inventory()
  local listed, now = {}, time.now()
  for index, entry in ipairs(entries) do
    listed[index], self.holders[entry.id] = listing.backup(entry, now), {}
    self.by_id[entry.id] = listed[index]
    for _, mark in ipairs(entry.holds or {}) do table.insert(self.holders[entry.id], mark.by) end
  end
  self.backups, self.objects = listing.select(listed, {}), objects
  return self
end

---Reads a small object.
---@param name string
---@return string? bytes nil if it is missing or archived
function Side:get(name)
  return self.handle:read({ name })[name]
end

---Whether the backup is committed now, whatever the listing showed.
---@param id string
---@return boolean
function Side:still_has(id)
  return self.handle:names(id).backupmeta ~= nil
end

---Runs the copies and checks, and sets the `finding` of each.
---@param copies brlua.ObjectCopy[]
---@param database? brlua.Source
function Side:run(copies, database)
  if not copies[1] then return end
  local handle, source = self.handle, database and database:handle()
  if self.started then
    return progress.during(self.started, handle.copy_in, handle, self.started.handle, copies, self.workers, source)
  end
  local unreported <close> = native.new_result("sync", { discarded_on_failure = {} })
  handle:copy_in(unreported, copies, self.workers, source)
end

---Writes objects, in place of those that are there. A dry run only makes the copies that are checks.
---@param copies brlua.ObjectCopy[]
---@param database? brlua.Source
function Side:write(copies, database)
  local to_run = {}
  for _, copy in ipairs(copies) do
    copy.replace, copy.size = self.objects[copy.name] ~= nil, copy.size or #copy.bytes
    if copy.only_check or not self.dry_run then table.insert(to_run, copy) end
  end
  self:run(to_run, database)
  for _, copy in ipairs(copies) do
    if not copy.finding then
      self.written_objects, self.written_bytes = self.written_objects + 1, self.written_bytes + copy.size
    end
    -- Another run has just written that name. What it wrote has passed the same check.
    if copy.finding == "exists" then copy.finding = nil end
    if not copy.finding then self.objects[copy.name] = { size = copy.size, used = true } end
    self.has_replacements = self.has_replacements or copy.stays
  end
end

---Makes small objects hold these bytes. Those that do already are left alone.
---@param wanted table<string, string> by name
---@return table<string, "missing"|"damaged"> written how each that had to be written was before
function Side:ensure(wanted)
  local present, copies, written = {}, {}, {}
  for name in pairs(wanted) do present[#present + 1] = self.objects[name] and name or nil end
  local found = present[1] and self.handle:read(present) or {}
  for name, bytes in pairs(wanted) do
    local listed = self.objects[name]
    if found[name] ~= bytes and not (listed and listed.archived) then
      table.insert(copies, { name = name, bytes = bytes })
      written[name] = listed and "damaged" or "missing"
    end
  end
  table.sort(copies, function(a, b) return a.name < b.name end)
  self:write(copies)
  return written
end

---Removes an object, or hides it where nothing can be removed.
---@param name string
function Side:discard(name)
  if self.objects[name] and not self.dry_run then self.handle:discard(name) end
  self.objects[name] = nil
end

---Marks a backup as damaged, and the object too if it is shared, as a verify would. A reader may have no right to.
---@param id string
---@param name string
---@param finding string
function Side:mark_damaged(id, name, finding)
  if self.dry_run then return end
  local note, marks = ("%s is %s\n"):format(name:match("/(.*)"), finding), {}
  for _, mark in ipairs({ side.own_name(id, "damaged"), finding == "damaged" and name:match("^shared/.*")
    and name .. ".damaged" or nil }) do
    if not self.objects[mark] then table.insert(marks, { name = mark, bytes = note, size = #note }) end
    self.objects[mark] = self.objects[mark] or { size = #note }
  end
  if not pcall(self.run, self, marks) and native.cancellation() then error(native.cancellation()) end
end

return side
