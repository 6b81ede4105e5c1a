-- What surrounds the values in each format of rows. The engine writes the values themselves.
local json = require("brlua.util.json")

---@class brlua.RowFormat
---@field leads fun(names: string[], table_name: string): string[] the text before each value
---@field line_end string
---@field header? fun(names: string[]): string
---@field footer? string
---@field is_loaded? boolean a server takes it in, and computes generated columns itself

local formats = {}

---@param name string
---@return string
function formats.identifier(name)
  return "`" .. name:gsub("`", "``") .. "`"
end

---@generic T
---@param list T[]
---@param change fun(item: T, index: integer): any
---@return any[]
function formats.map(list, change)
  local changed = {}
  for index, item in ipairs(list) do changed[index] = change(item, index) end
  return changed
end

---@param names string[]
---@param first string
---@param between string
local function separated(names, first, between)
  return formats.map(names, function(_, index) return index == 1 and first or between end)
end

---@param name string
local function csv_heading(name)
  local cell = name:find("^ *[=+@-]") and "'" .. name or name
  return cell:find('[%c,;"]') and '"' .. cell:gsub('"', '""') .. '"' or cell
end

local SQL_HEADER = [[
SET NAMES utf8mb4;
SET @brlua_mode = @@sql_mode, @brlua_zone = @@time_zone, @brlua_checks = @@foreign_key_checks;
SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00',
  foreign_key_checks = 0 /*T![auto_rand] , allow_auto_random_explicit_insert = 1 */;
]]

---@type table<string, brlua.RowFormat>
formats.by_name = {
  jsonl = {
    leads = function(names)
      return formats.map(names, function(name, index)
        return (index == 1 and "{" or ",") .. json.encode(name) .. ":"
      end)
    end,
    line_end = "}\n",
  },
  sql = {
    leads = function(names, table_name)
      local listed = table.concat(formats.map(names, formats.identifier), ", ")
      return separated(names, ("INSERT INTO %s (%s) VALUES ("):format(formats.identifier(table_name), listed), ", ")
    end,
    line_end = ");\n",
    header = function() return SQL_HEADER end,
    footer = "SET sql_mode = @brlua_mode, time_zone = @brlua_zone, foreign_key_checks = @brlua_checks;\n",
    is_loaded = true,
  },
  tsv = { leads = function(names) return separated(names, "", "\t") end, line_end = "\n", is_loaded = true },
  csv = {
    leads = function(names) return separated(names, "", ",") end,
    line_end = "\n",
    header = function(names) return table.concat(formats.map(names, csv_heading), ",") .. "\n" end,
  },
}

return formats
