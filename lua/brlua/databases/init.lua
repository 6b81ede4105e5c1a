-- What differs between kinds of database. Each has a module in this folder, named for its URL scheme.
local modules = require("brlua.util.modules")
local native = require("brlua.native")
local options = require("brlua.util.options")
local text = require("brlua.util.text")

---@class brlua.Driver
---@field source_schema brlua.Schema the options of br.open
---@field target_schema brlua.Schema the further options of br.restore
---@field tables_schema? brlua.Schema with the option `tidb`, they replace those and the options that choose keys
---@field source_flags brlua.Flag[]
---@field target_flags brlua.Flag[]
---@field parameters fun(checked: table): table<string, string> turns either into the engine's parameters
---@field follow_mode? "file"|"scan" of the backups that its changes continue; nil if it cannot be followed
---@field resumes? boolean whether an interrupted backup can be continued, by opening the source at its `backupts`
---@field complete? fun(url: string): string fills in from the environment what the URL leaves out
---@field methods? table<string, function> further methods of its sources
---@field selection_schema? brlua.Schema further options of br.backup, for `scans`
---@field scans? fun(source: brlua.Source, checked: table): brlua.Scan[] what br.backup writes
---@field distinctions? fun(checked: table): string[] what else, beside the range, tells one series from another
---@field holds_database? fun(url: string, backup?: brlua.Result): boolean only where a restore is all or nothing
---@field check_restore? fun(stored: brlua.StoredBackup, checked: table) raises if it cannot restore that backup
---@field restore? fun(started: brlua.Operation, stored: brlua.StoredBackup, checked: table): boolean whether it did

local databases = {}

---@return table<string, brlua.Driver>
local function drivers()
  return modules.under("brlua.databases")
end

---The driver for a URL's scheme. Raises if there is none.
---@param url string
---@return brlua.Driver
function databases.driver(url)
  return drivers()[native.database_url(url):match("^[^:]*")]
end

---The canonical URL, which results show and from which a series' name is derived.
---@param url string
---@return string
function databases.locate(url)
  local spelled, complete = native.database_url(url), databases.driver(url).complete
  return complete and native.database_url(complete(spelled)) or spelled
end

---The driver for `given.source` or `given.target`, before the options are checked. Empty unless that is a URL.
---@param given any
---@param member "source"|"target"
---@return brlua.Driver|{}
function databases.driver_in(given, member)
  local url = type(given) == "table" and options.text(given[member])
  return url and databases.driver(url) or {}
end

---The flags of all drivers. A flag that several drivers have is listed once for each.
---@param kind "source_flags"|"target_flags"
---@return brlua.Flag[]
function databases.flags(kind)
  local all, flags = drivers(), {}
  for _, scheme in ipairs(text.sorted_keys(all)) do
    table.move(all[scheme][kind], 1, #all[scheme][kind], #flags + 1, flags)
  end
  return flags
end

---The source flags for `follow`. Those of a database that cannot be followed are hidden, not left out, so that a
---command line with one is told what is wrong with it.
---@return brlua.Flag[]
function databases.follow_flags()
  local is_usable, flags = {}, {}
  for _, driver in pairs(drivers()) do
    for _, flag in ipairs(driver.follow_mode and driver.source_flags or {}) do is_usable[flag.names] = true end
  end
  for index, flag in ipairs(databases.flags("source_flags")) do
    flags[index] = is_usable[flag.names] and flag or options.join(flag, { hidden = true })
  end
  return flags
end

return databases
