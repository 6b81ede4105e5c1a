-- Repairs what no restore needs: the repository's marker, the records of runs and of checks, and holds.
local checks = require("brlua.repo.checks")
local json = require("brlua.util.json")
local side = require("brlua.repo.side")
local text = require("brlua.util.text")

local repair_records = {}

local MARKER, LAYOUT = "brlua-repository.json", '{"layout":1}\n'

---The repository has opened, so its marker does not name a newer layout.
---@param self brlua.Repairing
---@param note fun(name: string, finding: string, from?: string)
function repair_records.mend_marker(self, note)
  local bytes = self.side:get(MARKER) or ""
  local decoded, marker = pcall(json.decode, bytes)
  local is_sound = decoded and type(marker) == "table" and marker.layout == 1 and bytes:find("\n$")
  if is_sound then return self.settle(MARKER) end
  local finding = self.side:ensure({ [MARKER] = LAYOUT })[MARKER]
  if finding then note(MARKER, finding, "the known layout") end
end

---@param self brlua.Repairing
---@param name string
---@return string? bytes
---@return string? from
local function find_copy(self, name)
  local other = self.sides[2]
  local bytes = other and other:get(name)
  if side.parse_record(bytes) then return bytes, other.repo.url end
  local id = name:match("^runs/(.*)%.jsonl$")
  local record = id and side.parse_record(self.side:get(side.own_name(id, "record.jsonl")))
  if record then return side.as_record(json.encode(record.result)), "the backup's other records" end
end

---The holds that the other repository has on backups that are here too.
---@param self brlua.Repairing
---@return string[] names
local function holds_of_other(self)
  local names = {}
  for id, holders in pairs(self.sides[2] and self.sides[2].holders or {}) do
    for _, by in ipairs(self.side.objects[id .. "/backupmeta"] and holders or {}) do
      table.insert(names, side.own_name(id, "held." .. by))
    end
  end
  return names
end

---A backup that succeeded and has lost its `backupmeta` looks like one that a prune had begun to remove.
---@param self brlua.Repairing
---@param name string
---@param run table
local function warn_if_uncommitted(self, name, run)
  local id, objects = name:match("^runs/(.*)%.jsonl$"), self.side.objects
  if id and run.status == "success" and objects[side.own_name(id, "record.jsonl")]
    and not objects[id .. "/backupmeta"] and not self.side:still_has(id) then
    self.warn(("backup %s has no backupmeta. Unless a prune was stopped while removing it, repair it with --from "
      .. "before the next prune clears its files"):format(id))
  end
end

---Losing one of these loses no data, so it is only a warning.
---@param self brlua.Repairing
---@param note fun(name: string, finding: string, from?: string)
function repair_records.mend_history(self, note)
  local here, names = self.side, {}
  for name in pairs(here.objects) do
    local is_record = name:find("^runs/[^/]*Z%-%x+%.jsonl$") or name:find("Z%-%x+_held%.[^/]*Z%-%x+$")
    if is_record then table.insert(names, name) end
  end
  local found = here.handle:read(names)
  for _, name in ipairs(holds_of_other(self)) do
    if not here.objects[name] then found[name] = "" end
  end
  for _, name in ipairs(text.sorted_keys(found)) do
    local record = side.parse_record(found[name])
    self.checked_objects = self.checked_objects + 1
    if record then
      self.settle(name)
      warn_if_uncommitted(self, name, record)
    else
      local bytes, from = find_copy(self, name)
      local finding = bytes and here:ensure({ [name] = bytes })[name]
      if finding then
        note(name, finding, from)
      elseif here.objects[name] then
        self.warn(("%s stays damaged, but no restore needs it"):format(name))
      end
    end
  end
end

---A damaged record of checks is removed. The next verify then reads the files again.
---@param self brlua.Repairing
---@param note fun(name: string, finding: string, from?: string)
function repair_records.mend_checks(self, note)
  local names = {}
  for name in pairs(self.side.objects) do names[#names + 1] = checks.parse_name(name) and name or nil end
  local found = self.side.handle:read(names)
  for _, name in ipairs(text.sorted_keys(found)) do
    self.checked_objects = self.checked_objects + 1
    if not side.parse_record(found[name]) then
      self.side:discard(name)
      note(name, "damaged", "nowhere: it is removed, since a verify writes a new one")
    end
  end
end

return repair_records
