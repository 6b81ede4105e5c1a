-- Sources: a database at a fixed point in time, or a stored backup.
local databases = require("brlua.databases")
local errors = require("brlua.errors")
local json = require("brlua.json")
local native = require("brlua.native")
local options = require("brlua.options")
local scan = require("brlua.scan")
local selection = require("brlua.selection")
local text = require("brlua.text")

---@class brlua.SourceInfo
---@field url string
---@field families string[]
---@field backup_ts? string the point in time; for RocksDB, a sequence number
---@field consistent boolean
---@field partial boolean true for a backup of part of its source
---@field warnings string[]

---@class brlua.OpenOptions
---@field wal_dir? string where the write-ahead logs are, if not in the database's directory
---@field merge? fun(key: string, base: string?, operands: string[], cf: string): string for a custom operator

---@class brlua.ScanOptions: brlua.RangeOptions
---@field cf? string required when the source has several families

---@class brlua.Source
---@field package native? brlua.native.Source nil once closed
---@field package described brlua.SourceInfo
---@field package has_family table<string, boolean>
---@field package is_backup boolean
---@field driver brlua.Driver internal
local Source = { __name = "brlua.Source" }
Source.__index = Source

---@class brlua.StoredBackup: brlua.Source
---@field result? brlua.Result as it was recorded; nil in a backup that BR wrote
---@field meta table all of backupmeta, under BR's field names

local source = {}

local SCAN_SCHEMA = options.join(selection.range_schema, { cf = options.text })

---@param handle brlua.native.Source
---@param driver? brlua.Driver none for a backup
---@return brlua.Source
local function wrap(handle, driver)
  local described, has_family = json.decode(handle:info()), {}
  for _, name in ipairs(described.families) do has_family[name] = true end
  local fields = { native = handle, described = described, has_family = has_family, is_backup = not driver }
  return setmetatable(options.join(fields, { driver = driver or {} }, driver and driver.methods or {}), Source)
end

---Opens a database. What it holds is fixed when this returns, whatever its application writes later.
---@param url string "rocksdb:///path", or a path
---@param given? brlua.OpenOptions
---@return brlua.Source
function source.open(url, given)
  url = options.value("br.open: the database's URL", url, options.text)
  return source.open_checked(url, options.check("br.open", given, databases.driver(url).source_schema))
end

---@param url string
---@param checked table options that passed the driver's schema, among others
---@return brlua.Source
function source.open_checked(url, checked)
  local driver = databases.driver(url)
  return wrap(native.open_database(url, { parameters = driver.parameters(checked), merge = checked.merge }), driver)
end

---Opens a stored backup.
---@param storage string "local:///path", or a path
---@param given? {}
---@return brlua.StoredBackup
function source.load(storage, given)
  options.check("br.load", given, {})
  local handle = native.open_backup(options.value("br.load: the storage's URL", storage, options.text))
  local loaded = wrap(handle) --[[@as brlua.StoredBackup]]
  local recorded = handle:result()
  loaded.result, loaded.meta = recorded and json.decode(recorded), json.decode(handle:meta())
  return loaded
end

---A rule for an option that takes a URL or something already open.
---@param backup_only boolean
---@return brlua.Rule
function source.rule(backup_only)
  return options.rule("a URL, or what " .. (backup_only and "br.load" or "br.open") .. " returned", function(value)
    if getmetatable(value) ~= Source then return (options.text(value)) end
    return (value.is_backup or not backup_only) and value or nil
  end)
end

---The engine's handle; raises if the source is closed. Internal.
---@return brlua.native.Source
function Source:handle()
  return self.native or error(errors.new("argument", "%s is closed; keep it open while it is used", self.described.url))
end

---Puts a question to the engine's driver. Internal.
---@param question table<string, string>
---@return any
function Source:query(question)
  return json.decode(self:handle():query(question))
end

---@return brlua.SourceInfo
function Source:info()
  return json.decode(self:handle():info())
end

---The names of its column families, in the order of their ids.
---@return string[]
function Source:families()
  self:handle()
  return table.move(self.described.families, 1, #self.described.families, 1, json.array())
end

---@param self brlua.Source
---@param name? string
---@return string
local function resolve_family(self, name)
  self:handle()
  local url, families = self.described.url, self.described.families
  if not name and #families == 1 then return families[1] end
  if not name then
    error(errors.new("argument", "%s has %d families, so cf is needed; %s", url, #families, text.suggest("", families)))
  end
  if not self.has_family[name] then
    errors.raise("not_found", "%s has no family %s; %s", url, text.quote(name), text.suggest(name, families))
  end
  return name
end

---Describes the pairs of one family in [from, to).
---@param given? brlua.ScanOptions
---@return brlua.Scan
function Source:scan_range(given)
  local checked = options.check("scan_range", given, SCAN_SCHEMA)
  local from, to = selection.bounds(checked)
  return scan.new(self, from, to, { cf = resolve_family(self, checked.cf) })
end

---@param key string
---@param cf? string required when the source has several families
---@return string? value
function Source:get(key, cf)
  options.value("get: the key", key, options.bytes)
  local lookup = self:scan_range({ cf = cf, from = key, to = key .. "\0" })
  local cursor <close> = native.open_cursor(scan.spec(lookup))
  local _, value = cursor:next()
  return value
end

---Lets go of its files. Safe to repeat.
function Source:close()
  if self.native then self.native:close() end
  self.native = nil
end

Source.__close = Source.close

function Source:__tostring()
  return self.described.url
end

return source
