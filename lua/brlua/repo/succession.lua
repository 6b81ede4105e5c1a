-- A new backup's place in its repository: which series it continues, and whether it puts a hold on the backup before.
local doubts = require("brlua.repo.doubts")
local errors = require("brlua.util.errors")
local holds = require("brlua.repo.holds")
local json = require("brlua.util.json")
local listing = require("brlua.repo.listing")
local log = require("brlua.run.log")
local native = require("brlua.native")
local options = require("brlua.util.options")

---@class brlua.SuccessionOptions
---@field must_exist? boolean refuse to create the repository
---@field stay_encrypted? boolean refuse to continue an encrypted series without a key
---@field accept_change? boolean says that a large change is intended, and holds the previous backup
---@field hold_for? number|string how long a hold that this backup places lasts; "30d" by default

---@class brlua.Succession
---@field private backups brlua.ListedBackup[] the newest of those that were there before the source was opened
---@field private unread table<string, true> the ids of the rest
---@field private started brlua.Operation
---@field private repo brlua.Repo
---@field private handle brlua.native.Repository
---@field private options table
---@field private unlisted? brlua.Error why `backups` is not known
local Succession = {}
Succession.__index = Succession

local succession = {}

---How many records a backup reads at first. It reads the rest only if the previous backup is not among them.
local FIRST_RECORDS = 64

---@type brlua.Schema
succession.schema = {
  must_exist = options.boolean,
  stay_encrypted = options.boolean,
  accept_change = options.boolean,
  hold_for = holds.duration,
}

---Connects to a repository, and creates it if need be.
---@param repo brlua.Repo
---@param must_exist? boolean
---@return brlua.native.Repository
---@return boolean created
function succession.connect(repo, must_exist)
  local handle = repo:connect_if_present()
  if handle then return handle, false end
  if must_exist then
    errors.raise("not_found", "%s is no repository, and --must-exist forbids creating one; check the URL, and that "
      .. "its disk is mounted", repo.url)
  end
  return repo:connect(true), true
end

---Connects to the repository, which also gets the run's record. Call it before the source is opened: then every
---backup that is listed has an earlier point in time, even if several run together.
---@param started brlua.Operation
---@param repo brlua.Repo
---@param checked table
---@return brlua.Succession
function succession.begin(started, repo, checked)
  local handle, created = succession.connect(repo, checked.must_exist)
  started:record_in(started:own(handle))
  if created then started.handle:set_json("new_repository", "true") end
  local self = setmetatable({ started = started, repo = repo, handle = handle, options = checked }, Succession)
  self:list()
  return self
end

---Trouble with the old backups must not cost the new one, so a failure is only noted.
---@package
---@param before? number leaves out the backups that began at this time or later
function Succession:list(before)
  self.backups, self.unread = self:survey({ before = before }, not before and FIRST_RECORDS or nil)
end

---@private
---@param query table
---@param newest? integer
---@return brlua.ListedBackup[] backups
---@return table<string, true> unread
function Succession:survey(query, newest)
  local listed, outcome, unread = pcall(self.repo.survey, self.repo, self.handle, query, newest)
  self.unlisted = not listed and errors.from(outcome) or nil
  if self.unlisted and (native.cancellation() or self.unlisted.kind == "memory") then error(outcome, 0) end
  return listed and outcome or {}, unread or {}
end

---@param backup brlua.ListedBackup
---@param series string
local function is_comparable(backup, series)
  return backup.series == series and not backup.damaged_files and backup.state ~= "future"
end

---The earlier backups, newest first: all of them, unless the newest already include one of this series.
---@param series string
---@return brlua.ListedBackup[]
function Succession:back_to(series)
  if not next(self.unread) then return self.backups end
  for _, backup in ipairs(self.backups) do
    if is_comparable(backup, series) then return self.backups end
  end
  for _, backup in ipairs((self:survey({}))) do
    if self.unread[backup.id] then table.insert(self.backups, backup) end
  end
  self.unread = {}
  return self.backups
end

---The newest backup of `series` to compare the new one with. A damaged backup will do, since its record is still valid,
---unless the damage was in the source. A backup dated in the future is the last resort.
---@param series string
---@return brlua.ListedBackup?
function Succession:previous(series)
  local from_future
  for _, backup in ipairs(self:back_to(series)) do
    if is_comparable(backup, series) then return backup end
    if backup.series == series and not backup.damaged_files then from_future = from_future or backup end
  end
  return from_future
end

---For a run that has no key: raises if the previous backup of its series is encrypted.
---@param previous? brlua.Result
function succession.refuse_clear_after(previous)
  if not (previous and previous.encryption) then return end
  errors.raise("refused", "the series %s is encrypted, under the key with id %s, but this run has no key; give "
    .. "--crypter.key-file, or run once with --accept-change to go on in the clear", previous.series, previous.key_id)
end

---Raises if `stay_encrypted` forbids this backup. Call it before anything is sent.
---@param series string
---@param encrypted boolean
function Succession:check_encryption(series, encrypted)
  if encrypted or not self.options.stay_encrypted or self.options.accept_change then return end
  local previous = self:previous(series)
  if self.unlisted then error(self.unlisted) end
  succession.refuse_clear_after(previous)
end

---@private
---@param previous brlua.ListedBackup
---@param by string
---@param reason string
function Succession:hold(previous, by, reason)
  local result, seconds = self.started.handle, self.options.hold_for
  local hold = seconds ~= 0 and holds.place(self.handle, previous.id, by, reason, seconds)
  if not hold then return result:warn(("%s; backup %s is from before that"):format(reason, previous.id)) end
  result:set_json("held", json.encode({ hold }))
  result:warn(("backup %s is %s"):format(previous.id, holds.describe(hold)))
end

---The record of a backup from an earlier release lacks the keys of each family, but the backup itself has them.
---@param backup brlua.ListedBackup
local function read_family_counts(backup)
  local counts = {}
  for _, family in ipairs(backup.families) do counts[family.name] = family.total_kvs end
  backup.family_kvs = counts
end

---Compares the finished backup with the one before it. Call it before the commit, so that no prune can see the new
---backup without the hold.
---@param result brlua.Result
function Succession:conclude(result)
  -- If the storage has recovered, a prune may follow, and it must find the hold.
  if self.unlisted then self:list(listing.start_of(result.id, result.started_at)) end
  local recorded, previous = self.started.handle, self:previous(result.series --[[@as string]])
  if self.unlisted then
    return recorded:warn("this backup was not compared with the one before it: " .. self.unlisted.message)
  end
  if not previous then return recorded:set_json("new_series", "true") end
  self:check_encryption(previous.series, result.encryption ~= nil)
  -- What cannot be read is not compared.
  if previous.total_kvs and not previous.family_kvs then pcall(read_family_counts, previous) end
  local reasons, routine, recent = doubts.find(previous, result)
  if self.options.accept_change then table.insert(reasons, "a change was accepted with --accept-change") end
  if next(recent) then recorded:set_json("recent_doubts", json.encode(recent)) end
  for _, reason in ipairs(routine) do log.info("%s; that is routine in this series, so it holds no backup", reason) end
  if reasons[1] then self:hold(previous, result.id, table.concat(reasons, "; ")) end
end

return succession
