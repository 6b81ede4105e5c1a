-- A backup in progress: write_sst or copy_files, set_result and flush_meta.
local access = require("brlua.api.access")
local counts = require("brlua.repo.counts")
local databases = require("brlua.databases")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local native = require("brlua.native")
local operation = require("brlua.run.operation")
local options = require("brlua.util.options")
local progress = require("brlua.run.progress")
local reading = require("brlua.api.reading")
local recheck = require("brlua.repo.recheck")
local repository = require("brlua.repo")
local resume = require("brlua.api.resume")
local run = require("brlua.run")
local scan = require("brlua.api.scan")
local secret = require("brlua.util.secret")
local selection = require("brlua.api.selection")
local series = require("brlua.repo.series")
local source = require("brlua.api.source")
local succession = require("brlua.repo.succession")

---@class brlua.CopyFilesOptions
---@field count? boolean|"auto" also read the keys to measure the totals; "auto" only warns if they cannot be read
---@field recheck_after? number|string in a repository, reuse the totals of unchanged ranges for at most this long
---@field include? string|string[] the application's own files and folders, inside or beside the database
---@field ignore? string|string[] patterns of files to leave out without a warning

---@class brlua.BeginOptions: brlua.OpenOptions, brlua.AccessOptions, brlua.CopyFilesOptions, brlua.SuccessionOptions
---@field storage? string a path, or a storage's URL
---@field repo? string|brlua.Repo instead of `storage`
---@field source? brlua.Source|string a URL is opened with the options of br.open, and closed with the backup
---@field series? string
---@field mode? "scan"|"file"
---@field allow_damaged? boolean in file mode, store damaged files too, and mark the backup as damaged
---@field send_credentials_to_tikv? boolean true by default
---@field compression? "zstd"|"lz4"|"snappy"|"none"
---@field compression_level? integer of zstd
---@field concurrency? integer the number of cores by default
---@field file_size? integer|string "64MiB" by default

---@class brlua.FileInfo
---@field name string
---@field cf string
---@field start_key string hex
---@field end_key string hex; exclusive
---@field total_kvs integer
---@field total_bytes integer
---@field crc64xor string
---@field size integer
---@field sha256 string

---@alias brlua.Pairs fun(): string?, string?

---@class brlua.Backup
---@field source? brlua.Source
---@field package operation brlua.Operation
---@field package native brlua.native.Backup
---@field package custom table<string, any>
---@field package series? string given by the caller
---@field package selected? string the selection, if it was known from the start
---@field package succession? brlua.Succession in a repository
---@field package concurrency? integer
---@field package url? string of the source
---@field package mode? "scan"|"file" nil unless the caller chose one
---@field package copying brlua.CopyFilesOptions
---@field package copied? boolean
---@field package in_repository boolean
---@field package selections table<string, true>
local Backup = { __name = "brlua.Backup" }
Backup.__index = Backup

local backup = {}

-- A restore of any range hashes a whole file, but each file costs a cloud several requests.
local DEFAULT_FILE_SIZE = 64 << 20
local CUSTOM_LIMIT = 1 << 20
local CUSTOM_DEPTH_LIMIT = 100
local ATTACHMENT_LIMIT = 64 << 20

---Copying a file is mostly waiting, so it pays to have more workers than cores.
backup.file_workers = math.max(native.cores, 4)

backup.concurrency = options.integer(1, 256)

local COPY_SCHEMA = {
  count = options.rule('true, false or "auto"', function(value)
    if value == "auto" then return value end
    return (options.boolean(value))
  end),
  recheck_after = recheck.duration,
  include = options.texts,
  ignore = options.texts,
}

local SCHEMA = {
  storage = options.text,
  repo = repository.rule,
  source = source.rule(false),
  series = options.text,
  mode = options.choice("scan", "file"),
  send_credentials_to_tikv = options.boolean,
  allow_damaged = options.boolean,
  compression = options.compression,
  compression_level = options.integer(-7, 19),
  concurrency = backup.concurrency,
  file_size = options.size,
}

---The schema of br.begin. If the source is a URL, it includes the options of br.open.
---@param given any
---@return brlua.Schema
function backup.schema(given)
  local of_source = databases.driver_in(given, "source").source_schema or {}
  return options.join(of_source, access.schema, succession.schema, COPY_SCHEMA, SCHEMA)
end

---@param self brlua.Backup
local function record_series(self)
  local result = self.operation.handle
  if self.series then return result:set_text("series", self.series) end
  local so_far = self.operation:result()
  local selections = self.selected and { [self.selected] = true } or so_far.partial == false and {} or self.selections
  local url = self.selected and self.url or so_far.source or ""
  local earlier = self.succession and self.succession:back_to(series.derive(run.job, url, selections)) or {}
  local name, derived = series.find(earlier, run.job, url, selections)
  result:set_text("series", name)
  if name ~= derived or so_far.derived_series then result:set_text("derived_series", derived) end
end

---Identifies which part of the source is selected, for naming a series. It is empty for the whole source.
---@param checked table
---@return string
function backup.describe_selection(checked)
  local described = selection.describe(checked.cf or {}, selection.ranges(checked), scan.has_steps(checked))
  local driver = type(checked.source) == "table" and checked.source.driver
    or databases.driver_in(checked, checked.target and "target" or "source")
  return table.concat({ described, table.unpack(driver.distinctions and driver.distinctions(checked) or {}) }, " ")
end

local ONLY_FOR_SCANS = {
  "cf", "prefix", "exclude", "from", "to", "filter", "map", "rekey", "compression", "compression_level", "file_size",
}

---@param given table
function backup.check_combination(given)
  access.check_location(given)
  if given.must_exist and not given.repo then errors.raise("argument", "--must-exist is for --repo") end
  if given.compression_level and (options.compression(given.compression) or "zstd") ~= "zstd" then
    errors.raise("argument", "compression_level is only for zstd")
  end
  for _, name in ipairs(options.choice("file")(given.mode) and ONLY_FOR_SCANS or {}) do
    if given[name] ~= nil then
      errors.raise("argument", "file mode copies the whole database as it is, so it takes no %s; use --mode scan", name)
    end
  end
end

---@param self brlua.Backup
---@param checked table
---@return brlua.Access
local function locate_destination(self, checked)
  local started = self.operation
  if checked.storage then
    started:set_location("storage", native.storage_url(checked.storage))
    return access.of(checked.storage, checked)
  end
  local repo = repository.named_in(checked)
  started:set_location("repo", repo.url)
  started.repo = repo
  -- Connect before opening the source, so that the history also shows a run that could not open it.
  self.succession = succession.begin(started, repo, checked)
  record_series(self)
  local destination = repo:access()
  self.succession:check_encryption(self:result().series, destination.key ~= nil)
  return destination
end

---Begins a backup within an operation that has started. If this raises, the caller must finish the operation.
---@param started brlua.Operation
---@param checked table options that passed `backup.schema`
---@param selected? string the selection, when it is known from the start
---@return brlua.Backup
function backup.open(started, checked, selected)
  local self = setmetatable({ operation = started, custom = {}, selections = {} }, Backup)
  self.series, self.mode = checked.series, checked.mode
  self.copying = options.among(checked, COPY_SCHEMA)
  self.concurrency = checked.concurrency
  local given = checked.source
  local url = type(given) == "string" and databases.locate(given) or given and tostring(given)
  started:add_trait(selected or "")
  -- A repository takes many backups of one source, so only their series and their ranges tell them apart.
  if checked.repo then started:add_trait(checked.series or "") end
  self.in_repository = checked.repo ~= nil
  if url then started:set_location("source", url) end
  local real_url = series.real_source(url)
  if real_url and real_url ~= url then started.handle:set_text("real_source", real_url) end
  self.url, self.selected = url, selected
  record_series(self)
  started.handle:set_json("custom", "{}")
  started.handle:set_text("mode", checked.mode or "scan")
  backup.check_combination(checked)
  local destination = locate_destination(self, checked)

  -- Open the source first, so that a wrong source leaves the backup's directory untouched.
  local plan, reopened, resumed = resume.plan(checked, selected, started:result()), nil, nil
  local earlier = plan and self.succession and self.succession:back_to(self:result().series) or {}
  if plan then reopened, resumed = resume.find(started, checked, destination, plan, earlier) end
  if type(given) == "string" then
    given = started:own(reopened or source.open_checked(given, checked))
  end
  self.source = given
  for _, name in ipairs(checked.cf or {}) do assert(given):scan_range({ cf = name }) end
  self.native = started:own(native.begin_backup(started.handle, destination, given and given:handle(), {
    compression = checked.compression,
    compression_level = checked.compression_level,
    concurrency = checked.concurrency or checked.mode == "file" and backup.file_workers or native.cores,
    transform_concurrency = checked.concurrency or reading.transform_workers,
    file_size = checked.file_size or DEFAULT_FILE_SIZE,
    rate_limit = math.ceil((checked.ratelimit or 0) * (1 << 20)),
    send_credentials = checked.send_credentials_to_tikv ~= false,
    allow_damaged = checked.allow_damaged,
    plan = plan,
    resumed = resumed,
  }))
  return self
end

---Starts a backup. It has failed unless `flush_meta` is called before it is closed or the run ends.
---@param given brlua.BeginOptions
---@return brlua.Backup
function backup.begin(given)
  local started = operation.start("backup")
  return started:attempt(function()
    return backup.open(started, options.check("br.begin", given, backup.schema(given)))
  end)
end

---@param self brlua.Backup
---@param caller string
local function check_open(self, caller)
  if self.operation.finished then
    error(self.operation:failure() or errors.new("argument", "%s: the backup is closed, since it is committed", caller))
  end
end

---@param self brlua.Backup
local function raise_if_failed(self)
  local failure = self.operation:failure()
  if failure then error(failure) end
end

---@param input any
---@return brlua.Scan[]
local function scans_of(input)
  local list, scans = scan.is_scan(input) and { input } or input, {}
  for index, item in pairs(type(list) == "table" and list or { false }) do
    if not scan.is_scan(item) or index ~= #scans + 1 then
      errors.raise("argument", "write_sst takes a scan, a list of scans, or a function that returns key and value")
    end
    scans[index] = item
  end
  return scans
end

---@param self brlua.Backup
---@param described string
local function note_selection(self, described)
  self.selections[described] = true
  if self.in_repository then self.operation:add_step(described) end
end

---@param self brlua.Backup
---@param input any
---@param given any
local function write(self, input, given)
  if self.mode == "file" then errors.raise("argument", "a backup in file mode takes copy_files, not write_sst") end
  if self.copying.include then errors.raise("argument", "include is only for copy_files; use backup:attach") end
  local checked = options.check("write_sst", given, { cf = options.text, describe = options.boolean })
  local owner <close> = reading.new(self.operation, self.concurrency)
  local specs
  if type(input) == "function" then
    specs = { { pairs = input, into = checked.cf or "default" } }
    note_selection(self, selection.describe({ specs[1].into }, selection.ranges({}), true))
  else
    local scans = scans_of(input)
    for _, one in ipairs(scans) do note_selection(self, scan.describe(one, checked.cf)) end
    specs = scan.specs(scans, owner, checked.cf)
  end
  return progress.during(self.operation, self.native.write, self.native, specs, checked.describe ~= false)
end

---Runs a step that adds data. Any error in it fails the backup permanently.
---@param self brlua.Backup
---@param caller string
---@param step function
---@return any
local function add(self, caller, step)
  check_open(self, caller)
  local succeeded, result = pcall(function()
    operation.refuse_in_callback(caller)
    raise_if_failed(self)
    return step()
  end)
  if not succeeded then error(self.operation:fail(result)) end
  raise_if_failed(self)
  return result
end

---Writes pairs as SST files. Any error fails the backup permanently.
---@param input brlua.Scan|brlua.Scan[]|brlua.Pairs a function returns ascending key and value, then nil
---@param given? { cf?: string, describe?: boolean } `cf` is the family to write into: a scan's own, or "default".
---`describe = false` leaves the list empty, which saves memory when there are very many files
---@return brlua.FileInfo[]
function Backup:write_sst(input, given)
  return add(self, "write_sst", function() return write(self, input, given) end)
end

---Instead of `write_sst`: copies the source's own files, which makes this a backup in file mode.
---@param given? brlua.CopyFilesOptions by default those given to br.begin
function Backup:copy_files(given)
  add(self, "copy_files", function()
    local chosen = options.join(self.copying, options.check("copy_files", given, COPY_SCHEMA))
    if self.mode == "scan" then errors.raise("argument", "a backup in scan mode takes write_sst, not copy_files") end
    local ignore = {}
    for index, pattern in ipairs(chosen.ignore or {}) do
      ignore[index] = pattern:gsub("^%./", ""):gsub("(.)/+$", "%1")
    end
    local count = chosen.count == true and "always" or chosen.count or "never"
    local earlier_count, pace
    if count ~= "never" and self.succession and (chosen.recheck_after or 0) > 0 then
      local so_far = self:result()
      local previous = self.succession:previous(so_far.series --[[@as string]])
      earlier_count, pace = counts.reusable(self.operation.repo, previous, so_far, chosen.recheck_after)
    end
    local counted = progress.during(self.operation, self.native.copy_files, self.native,
      { count = count, include = chosen.include or {}, ignore = ignore, earlier_count = earlier_count })
    if counted and counted.ranges[1] then self.native:attach(counts.ATTACHMENT, counts.encode(counted, pace)) end
    self.copied = true
  end)
end

---Keeps a small file with the backup, such as the application's configuration.
---@param name string
---@param bytes string
function Backup:attach(name, bytes)
  add(self, "attach", function()
    name = options.value("attach: the name", name, options.text)
    bytes = options.value("attach: the content", bytes, options.bytes)
    if #bytes > ATTACHMENT_LIMIT then
      errors.raise("argument", "the attachment %s takes %d bytes; the limit is 64 MiB", name, #bytes)
    end
    self.native:attach(name, bytes)
  end)
end

---Adds members to the result's `custom`, replacing any of the same name.
---@param members table<string, any>
function Backup:set_result(members)
  check_open(self, "set_result")
  local custom = options.join(self.custom)
  for name, value in pairs(options.value("set_result: the argument", members, options.table)) do
    custom[options.value("set_result: each key", name, options.bytes)] = value
  end
  local encoded = json.encode(secret.masked(custom), { name = "custom", depth_limit = CUSTOM_DEPTH_LIMIT })
  if #encoded > CUSTOM_LIMIT then
    errors.raise("argument", "custom takes %d bytes as JSON; the limit is 1 MiB", #encoded)
  end
  self.operation.handle:set_json("custom", encoded)
  self.custom = json.decode(encoded)
end

---Adds a warning to the result.
---@param warning string
function Backup:warn(warning)
  check_open(self, "warn")
  self.operation.handle:warn(options.value("warn: the warning", warning, options.bytes))
end

---Fails the backup permanently. It does not raise; `flush_meta` will.
---@param reason string|brlua.Error
function Backup:fail(reason)
  if self.operation:has_failed() then return end
  check_open(self, "fail")
  self.operation:fail(errors.from(reason == nil and "the policy failed the backup" or reason, "refused"))
end

---A copy of the result so far. Its status is "running" until it has failed or is committed.
---@return brlua.Result
function Backup:result()
  if not self.operation.finished then record_series(self) end
  return self.operation:result()
end

---Commits the backup, with its result inside backupmeta. Raises if it has failed.
---@return brlua.Result
function Backup:flush_meta()
  check_open(self, "flush_meta")
  operation.refuse_in_callback("flush_meta")
  self.operation:attempt(function()
    record_series(self)
    raise_if_failed(self)
    if self.mode == "file" and not self.copied then
      errors.raise("argument", "a backup in file mode needs backup:copy_files() before flush_meta")
    end
    if self.succession then self.succession:conclude(self.operation:result()) end
    self.native:commit()
  end)
  self.operation:finish()
  return self:result()
end

---@param cause? any what is being raised
function Backup:__close(cause)
  if self.operation.finished then return end
  operation.refuse_in_callback("close")
  record_series(self)
  self.operation:abandon(cause)
end

---Abandons the backup unless it is committed; it then counts as failed. Safe to repeat.
function Backup:close()
  self:__close()
end

options.require_colon(Backup, "backup")

return backup
