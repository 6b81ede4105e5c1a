-- A backup in progress: write_sst, set_result and flush_meta.
local databases = require("brlua.databases")
local errors = require("brlua.errors")
local json = require("brlua.json")
local native = require("brlua.native")
local operation = require("brlua.operation")
local options = require("brlua.options")
local progress = require("brlua.progress")
local run = require("brlua.run")
local scan = require("brlua.scan")
local selection = require("brlua.selection")
local series = require("brlua.series")
local source = require("brlua.source")

---@class brlua.BeginOptions: brlua.OpenOptions
---@field storage string "local:///path", or a path
---@field source? brlua.Source|string a URL is opened with `wal_dir` and `merge`, and closed with the backup
---@field series? string
---@field mode? "scan"
---@field compression? "zstd"|"lz4"|"snappy"|"none"
---@field compression_level? integer of zstd
---@field concurrency? integer the number of cores by default
---@field file_size? integer|string "96MiB" by default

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
---@field package series? string chosen, or settled
---@field package selections table<string, true>
local Backup = { __name = "brlua.Backup" }
Backup.__index = Backup

local backup = {}

local DEFAULT_FILE_SIZE = 96 << 20
local CUSTOM_LIMIT = 1 << 20

backup.concurrency = options.integer(1, 256)
backup.compression = options.choice("zstd", "lz4", "snappy", "none")

local SCHEMA = {
  storage = options.text,
  source = source.rule(false),
  series = options.text,
  mode = options.choice("scan"),
  compression = backup.compression,
  compression_level = options.integer(-7, 19),
  concurrency = backup.concurrency,
  file_size = options.size,
}

---With a URL for a source, the options of br.open count too.
---@param given any
---@return brlua.Schema
function backup.schema(given)
  return options.join(databases.driver_in(given, "source").source_schema or {}, SCHEMA)
end

---@param self brlua.Backup
---@param selections table<string, true>
local function record_series(self, selections)
  local url = self.operation:result().source or ""
  self.operation.handle:set_text("series", self.series or series.derive(run.job, url, selections))
end

---@param checked table
local function check_combination(checked)
  if checked.compression_level and (checked.compression or "zstd") ~= "zstd" then
    errors.raise("argument", "compression_level is only for zstd")
  end
end

---Begins a backup within an operation that has started. The caller ends that if this raises.
---@param started brlua.Operation
---@param checked table options that passed `backup.schema`
---@param selected? string the selection, when it is known from the start
---@return brlua.Backup
function backup.open(started, checked, selected)
  local self = setmetatable({ operation = started, custom = {}, series = checked.series, selections = {} }, Backup)
  local given = checked.source
  local url = type(given) == "string" and native.database_url(given) or given and tostring(given)
  local storage = native.storage_url(checked.storage)
  started:locate("storage", storage)
  started:distinguish(selected or "")
  if url then started:locate("source", url) end
  if selected then self.series = self.series or series.derive(run.job, url, { [selected] = true }) end
  record_series(self, {})
  started.handle:set_json("custom", "{}")
  check_combination(checked)

  -- The source comes first, so that a wrong one leaves the destination alone.
  if type(given) == "string" then
    given = started:own(source.open_checked(given, checked))
  end
  self.source = given
  checked.concurrency = checked.concurrency or native.cores
  checked.file_size = checked.file_size or DEFAULT_FILE_SIZE
  self.native = started:own(native.begin_backup(started.handle, storage, given and given:handle(), checked))
  return self
end

---Starts a backup. It has failed unless `flush_meta` is called before it is closed or the run ends.
---@param given brlua.BeginOptions
---@return brlua.Backup
function backup.begin(given)
  local started = operation.start("backup")
  return started:attempt(function()
    return backup.open(started, options.check("br.begin", given, backup.schema(given), { "storage" }))
  end)
end

---@param self brlua.Backup
---@param caller string
local function check_open(self, caller)
  if getmetatable(self) ~= Backup then errors.raise("argument", "call it with a colon: backup:%s(...)", caller) end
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
---@param into? string
---@return brlua.ScanSpec[]
local function specs_of(input, into)
  if type(input) == "function" then return { { pairs = input, into = into or "default" } } end
  local list, specs = scan.is_scan(input) and { input } or input, {}
  for index, item in pairs(type(list) == "table" and list or { false }) do
    if not scan.is_scan(item) or index ~= #specs + 1 then
      errors.raise("argument", "write_sst takes a scan, a list of scans, or a function that returns key and value")
    end
    specs[index] = scan.spec(item, into)
  end
  return specs
end

---@param self brlua.Backup
---@param input any
---@param given any
local function write(self, input, given)
  operation.refuse_in_callback("write_sst")
  raise_if_failed(self)
  local specs = specs_of(input, options.check("write_sst", given, { cf = options.text }).cf)
  for _, spec in ipairs(specs) do
    local altered = spec.pairs ~= nil or #spec.steps > 0 or spec.cf ~= spec.into
    self.selections[selection.describe({ spec.into }, spec.from or "", spec.to or "", altered)] = true
  end
  local files = progress.during(self.operation, self.native.write, self.native, specs)
  raise_if_failed(self)
  return json.decode(files)
end

---Writes pairs as SST files. Any error fails the backup for good.
---@param input brlua.Scan|brlua.Scan[]|brlua.Pairs a function returns ascending key and value, then nil
---@param given? { cf?: string } the family to write into; a scan's own, or "default"
---@return brlua.FileInfo[]
function Backup:write_sst(input, given)
  check_open(self, "write_sst")
  local succeeded, files = pcall(write, self, input, given)
  if not succeeded then error(self.operation:fail(files)) end
  return files
end

---Adds members to the result's `custom`, replacing any of the same name.
---@param members table<string, any>
function Backup:set_result(members)
  check_open(self, "set_result")
  local custom = options.join(self.custom)
  for name, value in pairs(options.value("set_result: the argument", members, options.table)) do
    custom[options.value("set_result: each key", name, options.bytes)] = value
  end
  local encoded = json.encode(custom, { name = "custom" })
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

---Fails the backup for good. It does not raise; `flush_meta` will.
---@param reason string|brlua.Error
function Backup:fail(reason)
  if getmetatable(self) == Backup and self.operation:has_failed() then return end
  check_open(self, "fail")
  self.operation:fail(errors.from(reason == nil and "the policy failed the backup" or reason, "refused"))
end

---A copy of the result so far. Its status is "running" until it has failed or is committed.
---@return brlua.Result
function Backup:result()
  if not self.operation.finished then
    record_series(self, self.operation:result().partial == false and {} or self.selections)
  end
  return self.operation:result()
end

---Commits the backup, with its result inside backupmeta. Raises if it has failed.
---@return brlua.Result
function Backup:flush_meta()
  check_open(self, "flush_meta")
  operation.refuse_in_callback("flush_meta")
  self.operation:attempt(function()
    self:result()
    raise_if_failed(self)
    self.native:commit()
  end)
  self.operation:finish()
  return self:result()
end

---@param cause? any what is being raised
function Backup:__close(cause)
  if self.operation.finished then return end
  operation.refuse_in_callback("close")
  self:result()
  self.operation:abandon(cause)
end

---Gives up a backup that is not committed, which fails it. Safe to repeat.
function Backup:close()
  self:__close()
end

return backup
