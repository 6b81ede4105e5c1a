-- The operation that checks every object of a repository against its hash, and mends those that fail.
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local manifest = require("brlua.repo.manifest")
local marks = require("brlua.repo.repair.marks")
local native = require("brlua.native")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local repair_changes = require("brlua.repo.repair.changes")
local repair_records = require("brlua.repo.repair.records")
local side = require("brlua.repo.side")
local source = require("brlua.api.source")
local sources = require("brlua.repo.repair.sources")
local text = require("brlua.util.text")
local units = require("brlua.util.units")
local windows = require("brlua.repo.windows")

---@class brlua.RepairOptions
---@field from? string|brlua.Repo another repository with the same backups; a URL is reached with this one's options
---@field source? string the database that was backed up, which may still have some of the files
---@field wal_dir? string of `source`, as br.open takes it
---@field db_path? string|string[]
---@field series? string only this one
---@field id? string|string[] only these backups, and no changes
---@field concurrency? integer
---@field dry_run? boolean

---@class brlua.Repairing
---@field side brlua.Side that is repaired
---@field sides brlua.Side[] that one, and then the one of `from`
---@field database? brlua.Source
---@field needed table<string, brlua.NeededObject> every object that has been checked
---@field sound table<string, brlua.NeededObject[]> backups' own objects that passed, by `sources.likeness`
---@field bad table<string, brlua.BadObject>
---@field marked_shared table<string, string[]> for each backup, its shared objects that have a mark
---@field unchecked table<string, brlua.Error> the backups whose hashes could not all be learnt
---@field checked_objects integer
---@field warn fun(warning: string)
---@field settle fun(name: string) moves a sound replacement that an earlier repair left into its place

local repair = {}

repair.schema = {
  from = side.rule,
  source = options.text,
  wal_dir = options.text,
  db_path = options.texts,
  series = options.text,
  id = options.texts,
  concurrency = side.concurrency,
  dry_run = options.boolean,
}

---The backups that are here, and those that have left objects here and are committed in the other repository.
---@param self brlua.Repairing
---@param checked table
---@return brlua.ListedBackup[] newest first
local function chosen_backups(self, checked)
  local here, other, has_folder, named, chosen = self.side, self.sides[2], {}, {}, {}
  for name in pairs(here.objects) do has_folder[name:match("^[^/]*")] = true end
  for _, id in ipairs(checked.id or {}) do named[id] = true end
  local function consider(backup)
    local known = backup.series and backup or other and other.by_id[backup.id] or backup
    local is_of_series = not checked.series or (known.series or checked.series) == checked.series
    if is_of_series and (not checked.id or named[backup.id]) then table.insert(chosen, known) end
    if is_of_series then named[backup.id] = nil end
  end
  for _, backup in ipairs(here.backups) do consider(backup) end
  for _, backup in ipairs(other and other.backups or {}) do
    if has_folder[backup.id] and not here.by_id[backup.id] then consider(backup) end
  end
  if next(named) or checked.series and not chosen[1] then
    errors.raise("not_found", "%s has no backup %s; brlua list shows those that it has, and brlua sync brings whole "
      .. "backups from another repository", here.repo.url, next(named) or ("of the series " .. checked.series))
  end
  return chosen
end

---@param self brlua.Repairing
---@param object brlua.NeededObject
---@param finding string
---@param problem? string
---@return brlua.BadObject
local function note_bad(self, object, finding, problem)
  self.bad[object.name] = self.bad[object.name]
    or { object = object, finding = finding, problem = problem, backups = {} }
  return self.bad[object.name]
end

---Checks the objects of a backup that no other backup has had checked.
---@param self brlua.Repairing
---@param contents brlua.Manifest
local function check_objects(self, contents)
  local here, checks = self.side, {}
  for _, name in ipairs(text.sorted_keys(contents.objects)) do
    local object = contents.objects[name]
    if object.sha256 and not self.needed[name] then
      self.needed[name], self.checked_objects = object, self.checked_objects + 1
      table.insert(checks, options.join(object, { from = here.handle, from_iv = object.iv, only_check = true }))
    end
  end
  here:run(checks)
  for _, check in ipairs(checks) do
    local object = self.needed[check.name]
    if check.finding == "archived" then
      self.warn("some objects are in an archive class, so they were not checked")
    elseif check.finding then
      here.objects[check.name] = check.finding ~= "missing" and (here.objects[check.name] or { size = 0 }) or nil
      note_bad(self, object, check.finding, check.problem)
    else
      self.settle(check.name)
      if not check.name:find("^shared/") then
        local likeness = sources.likeness(object)
        self.sound[likeness] = self.sound[likeness] or {}
        table.insert(self.sound[likeness], object)
      end
    end
  end
end

---Checks a backup, and writes its record, seal and descriptors again where that is needed.
---@param self brlua.Repairing
---@param id string
---@return boolean is_known whether every hash was known
local function examine(self, id)
  local here = self.side
  local contents = manifest.read(self.sides, id, function(name) return not self.needed[name] end, true)
  check_objects(self, contents)
  local small = { [side.own_name(id, "record.jsonl")] = contents.record, [manifest.seal_name(id)] = contents.seal }
  local is_known = contents.record ~= nil and contents.seal ~= nil
  self.marked_shared[id] = {}
  for name, object in pairs(contents.objects) do
    is_known = is_known and self.needed[name] ~= nil
    if self.needed[name] == object then small[name .. ".about"] = object.descriptor end
    if here.objects[name .. ".damaged"] then table.insert(self.marked_shared[id], name) end
    local bad = self.bad[name]
    if bad and bad.backups[#bad.backups] ~= id then table.insert(bad.backups, id) end
  end
  for name in pairs(small) do
    if here.objects[name] and here.objects[name].replaced and here:get(name) == small[name] then self.settle(name) end
  end
  for name, finding in pairs(here:ensure(small)) do
    local bad = note_bad(self, { name = name }, finding)
    bad.from, bad.backups = "the backup's other records", { id }
  end
  self.unchecked[id] = not is_known and (contents.problem or errors.new("damaged", "its list of files is damaged"))
    or nil
  return is_known
end

---A mended `backupmeta` names the list of files, and a mended list names the files.
local ROUNDS = 3

---@param self brlua.Repairing
---@param chosen brlua.ListedBackup[]
local function mend_backups(self, chosen)
  local tried = {}
  for _ = 1, ROUNDS do
    local unknown, files, metas = {}, {}, {}
    for _, backup in ipairs(chosen) do
      if not examine(self, backup.id) then table.insert(unknown, backup) end
    end
    for _, name in ipairs(text.sorted_keys(self.bad)) do
      if not (tried[name] or self.bad[name].from) then
        table.insert(name:find("/backupmeta$") and metas or files, self.bad[name])
      end
      tried[name] = true
    end
    sources.mend(self, files)
    -- Writing a `backupmeta` that was missing commits its backup, so that comes last.
    if metas[1] and not self.side.dry_run then self.side.handle:check_lock() end
    sources.mend(self, metas)
    if not unknown[1] then return end
    chosen = unknown
  end
end

---Marks the backups that stay damaged, and clears the marks of the others.
---@param self brlua.Repairing
---@param chosen brlua.ListedBackup[]
local function update_marks(self, chosen)
  local here, mended, is_damaged = self.side, {}, {}
  for _, name in ipairs(text.sorted_keys(self.bad)) do
    local bad = self.bad[name]
    mended[name] = bad.from and true
    if bad.from then here:discard(name .. ".damaged") end
    for _, id in ipairs(bad.from and {} or bad.backups) do
      is_damaged[id] = true
      if bad.finding ~= "unreadable" then here:mark_damaged(id, name, bad.finding) end
    end
  end
  for _, backup in ipairs(chosen) do
    local id = backup.id
    local damage = self.unchecked[id] ---@type brlua.Error?
    if backup.damaged_files then
      self.warn(("backup %s stays damaged, since its source already was; restore --salvage restores what can be read")
        :format(id))
    end
    if not (damage or is_damaged[id] or backup.damaged_files) then damage = marks.clear(self, id, mended) end
    if damage and (damage.kind == "damaged" or damage.kind == "not_found") then
      self.unchecked[id] = nil
      if not is_damaged[id] then note_bad(self, { name = id }, "damaged", damage.message).backups = { id } end
    end
  end
end

local LINES = 20

---@param started brlua.Operation
---@param self brlua.Repairing
---@return table[] lost
local function report(started, self)
  local repaired, lost = {}, {}
  for _, name in ipairs(text.sorted_keys(self.bad)) do
    local bad = self.bad[name]
    local entry = { object = name, problem = bad.finding, from = bad.from, backups = json.array(bad.backups) }
    table.insert(bad.from and repaired or lost, entry)
    if bad.from and #repaired <= LINES then
      log.info("%s %s, which was %s, from %s", self.side.dry_run and "would repair" or "repaired", name, bad.finding,
        bad.from)
    elseif not bad.from and #lost <= LINES then
      local needers = name:find("^shared/") and "; it is needed by " .. table.concat(bad.backups, ", ") or ""
      local cause = (bad.finding == "unreadable" or not name:find("/")) and bad.problem
      local detail = cause and ": " .. cause:gsub("; brlua repair .*", "") or needers
      started.handle:warn(("%s stays %s%s"):format(name, bad.finding, detail))
    end
  end
  if #repaired > LINES or #lost > LINES then log.info("--json lists the rest") end
  started.handle:set_json("checked_objects", tostring(self.checked_objects))
  started.handle:set_json("repaired_objects", tostring(#repaired))
  started.handle:set_json("lost_objects", tostring(#lost))
  started.handle:set_json("repaired", json.encode(json.array(repaired)))
  started.handle:set_json("lost", json.encode(json.array(lost)))
  return lost
end

---@param self brlua.Repairing
---@param checked table
local function mend_all(self, checked)
  local chosen = chosen_backups(self, checked)
  local function note(name, finding, from) note_bad(self, { name = name }, finding).from = from end
  repair_records.mend_marker(self, note)
  mend_backups(self, chosen)
  update_marks(self, chosen)
  if checked.id then return end
  for _, series in ipairs(text.sorted_keys(windows.followed_series(chosen))) do
    repair_changes.run(self, series, note)
  end
  repair_records.mend_history(self, note)
  repair_records.mend_checks(self, note)
end

---@param self brlua.Repairing
---@param lost table[]
---@param checked table
local function raise_unless_whole(self, lost, checked)
  local unchecked = text.sorted_keys(self.unchecked)
  local cause = unchecked[1] and self.unchecked[unchecked[1]]
  local incomplete = cause and errors.new(cause.kind, "backup %s%s could not be checked: %s", unchecked[1],
    unchecked[2] and (" and %d more"):format(#unchecked - 1) or "", cause.message)
  if not lost[1] then return incomplete and error(incomplete) end
  if incomplete then self.warn(incomplete.message) end
  local kind, untried = "io", {}
  for _, entry in ipairs(lost) do
    local unread = self.bad[entry.object].unread_copy
    if unread then
      errors.raise("io", "a copy of %s could not be read: %s; run repair again once it can be", entry.object, unread)
    end
    kind = entry.problem ~= "unreadable" and "damaged" or kind
  end
  untried[#untried + 1] = not checked.from and "another repository with --from" or nil
  untried[#untried + 1] = not checked.source and "the database with --source" or nil
  errors.raise(kind, "no sound copy was found of %s; %srestore --salvage restores what can still be read",
    units.counted(#lost, "object"), untried[1] and "name " .. table.concat(untried, " or ") .. ", or else " or "")
end

---@param started brlua.Operation
---@param repo brlua.Repo
---@param checked table
---@return brlua.Side
local function connect(started, repo, checked)
  return side.new(repo, started:own(native.open_repository(repo:access(), false, true)), checked)
end

---@param repo brlua.Repo
---@param given? brlua.RepairOptions
---@return brlua.Result
function repair.run(repo, given)
  return operation.perform("repair", function(started)
    started:set_location("repo", repo.url)
    local checked = options.check("repo:repair", given, repair.schema)
    started:add_trait(("%s %s %s"):format(checked.series, table.concat(checked.id or {}, " "), checked.dry_run))
    checked.started, checked.dry_run = started, checked.dry_run or dry_run.active
    if checked.dry_run then started.handle:set_json("dry_run", "true") end
    if checked.series then started.handle:set_text("series", checked.series) end
    local other = checked.from and repo:other(checked.from)
    if other then side.check_apart(repo, other) end

    local here, said = connect(started, repo, checked), {}
    local self = {
      side = here, sides = { here, other and connect(started, other, checked) or nil }, needed = {}, sound = {},
      bad = {}, marked_shared = {}, unchecked = {}, checked_objects = 0,
    }
    function self.warn(warning)
      if not said[warning] then started.handle:warn(warning) end
      said[warning] = true
    end
    function self.settle(name)
      if here.objects[name] and here.objects[name].replaced and not here.dry_run then here.handle:settle(name) end
    end
    if checked.source then
      local opening = options.join(checked, { files_only = true, allow_damaged = true })
      self.database = started:own(source.open_checked(checked.source, opening))
      started.handle:set_text("source", tostring(self.database))
    end
    if not checked.dry_run then
      started:record_in(here.handle)
      here.handle:lock_shared()
    end
    for _, holder in ipairs(self.sides) do holder:survey() end

    mend_all(self, checked)
    if here.has_replacements then
      self.warn("the storage refused to delete the damaged objects, so their replacements stay in repaired/, which "
        .. "only --repo reads")
    end
    raise_unless_whole(self, report(started, self), checked)
  end)
end

return repair
