-- Results as text for people.
local json = require("brlua.json")
local text = require("brlua.text")
local units = require("brlua.units")

local summary = {}

---Aligns label and value, leaving out rows with no value.
---@param rows { [1]: string, [2]: any }[]
---@param indent string
local function table_of(rows, indent)
  local width, lines = 0, {}
  for _, row in ipairs(rows) do width = math.max(width, row[2] and #row[1] or 0) end
  for _, row in ipairs(rows) do
    if row[2] then
      local label = row[1] .. (" "):rep(width - #row[1] + 2)
      table.insert(lines, indent .. label .. text.printable(tostring(row[2])) .. "\n")
    end
  end
  return table.concat(lines)
end

---@param totals { total_kvs?: integer, total_bytes?: integer }
---@return string?
local function amount(totals)
  return totals.total_kvs and units.counted(totals.total_kvs, "key") .. ", " .. units.size(totals.total_bytes)
end

---@param result brlua.Result
---@return string?
local function stored(result)
  return result.files and units.counted(result.files, "file") .. ", " .. units.size(result.stored_bytes)
end

---@param result brlua.Result
---@return string?
local function took(result)
  local rate = result.bytes_per_second and (" (%s/s)"):format(units.size(result.bytes_per_second)) or ""
  return result.duration_seconds and units.duration(result.duration_seconds) .. rate
end

---@param result brlua.Result
---@return string
function summary.title(result)
  local title = result.operation:gsub("^%l", string.upper)
  return result.dry_run and title .. " dry run" or title
end

---A few lines on an operation that succeeded.
---@param result brlua.Result
---@return string
function summary.brief(result)
  local headline = ("%s succeeded: %s in %s\n"):format(summary.title(result), amount(result), took(result))
  return headline .. table_of({
    { "source", result.source },
    { "backup", result.storage .. (result.files and " (" .. stored(result) .. ")" or "") },
    { "target", result.target and result.target .. (result.dry_run and " (not changed)" or "") },
    { "kept", result.kept_kvs and units.counted(result.kept_kvs, "key") .. " that the target already had" },
    { "scope", result.partial and "part of the source" },
    { "id", result.backup_id or result.operation == "backup" and result.id },
  }, "  ")
end

---@param range { start_key: string, end_key: string }
local function bounds(range)
  local function bound(hex, open)
    return hex == "" and open or text.quote(text.decode(hex, "hex"))
  end
  return bound(range.start_key, "the start") .. " to " .. bound(range.end_key, "the end")
end

---@param family brlua.FamilyResult
local function describe_family(family)
  local ranges, extent = family.ranges, ""
  if #ranges > 1 then
    extent = ", in " .. units.counted(#ranges, "range")
  elseif ranges[1] and ranges[1].start_key .. ranges[1].end_key ~= "" then
    extent = ", from " .. bounds(ranges[1])
  end
  return family.name .. ": " .. amount(family) .. extent
end

---All that a stored result says.
---@param result brlua.Result
---@return string
function summary.full(result)
  local rows = {
    { "Status", result.status },
    { "Id", result.id },
    { "Job", result.job and ("%s, on %s"):format(result.job, result.host) },
    { "Series", result.series },
    { "Source", result.source },
    { "Storage", result.storage },
    { "Point in time", result.consistent and result.backup_ts or "none: not a consistent snapshot" },
    { "Scope", result.partial and "part of the source" or "all of the source" },
    { "Started", result.started_at },
    { "Took", took(result) },
    { "Data", amount(result) },
    { "Checksum", result.crc64xor },
    { "Stored", stored(result) },
    { "Written by", "brlua " .. result.brlua_version },
  }
  for _, family in ipairs(result.families or {}) do table.insert(rows, { "Family", describe_family(family) }) end
  for _, warning in ipairs(result.warnings or {}) do table.insert(rows, { "Warning", warning }) end
  for _, name in ipairs(text.sorted_keys(result.custom or {})) do
    table.insert(rows, { "Custom", name .. " = " .. json.encode(result.custom[name]) })
  end
  return table_of(rows, "")
end

---What a backupmeta says when it holds no result of brlua's.
---@param meta table
---@param totals brlua.Result the sums of its files
---@return string
function summary.foreign(meta, totals)
  local rows = {
    { "Status", "complete, with no recorded result" },
    { "Storage", totals.storage },
    { "Data", amount(totals) },
    { "Stored", stored(totals) },
    { "Written by", meta.br_version ~= "" and meta.br_version:match("^[^\n]*\n?[^\n]*"):gsub("\n", ", ") },
    { "Cluster", meta.cluster_id ~= "0" and meta.cluster_id },
    { "Note", meta.backup_result ~= "" and meta.backup_result },
  }
  for _, range in ipairs(meta.raw_ranges) do
    table.insert(rows, { "Family", range.cf .. ": from " .. bounds(range) })
  end
  return table_of(rows, "")
end

return summary
