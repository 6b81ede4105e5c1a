-- Finds sound bytes for a damaged or missing object, and writes them. The engine accepts only bytes that match the
-- object's recorded hash, so it is safe to try a candidate that may be wrong.
local options = require("brlua.util.options")
local side = require("brlua.repo.side")
local text = require("brlua.util.text")

---An object that failed its check.
---@class brlua.BadObject
---@field object brlua.NeededObject
---@field finding string
---@field problem? string
---@field backups string[] the ids of those that need it
---@field from? string where its bytes were found, once it is repaired
---@field unread_copy? string why a copy that may be sound could not be read

---@alias brlua.Candidate { where: string, copy: table }

local sources = {}

local TWINS_TO_TRY = 8

---The key under which objects are listed that may hold the same file.
---@param object brlua.NeededObject
---@return string
function sources.likeness(object)
  return object.iv and object.file and object.size .. " " .. object.file or object.sha256 or ""
end

---@param holder brlua.Side
---@return table<string, string[]> names of its shared objects, by tag
local function shared_by_tag(holder)
  local found = {}
  for _, name in ipairs(text.sorted_keys(holder.objects)) do
    local tag = not name:find("%.about$") and not name:find("%.damaged$") and name:match("^shared/(%x+)%-")
    if tag then
      found[tag] = found[tag] or {}
      table.insert(found[tag], name)
    end
  end
  return found
end

---@param self brlua.Repairing
---@param object brlua.NeededObject
---@param tags table<brlua.Side, table<string, string[]>>
---@return brlua.Candidate[] nearest first
local function candidates_for(self, object, tags)
  local candidates = {}
  local function add(holder, name, iv)
    local where = (holder == self.side and "" or holder.repo.url .. "/") .. name
    table.insert(candidates, { where = where, copy = { from = holder.handle, from_name = name, from_iv = iv } })
  end
  for _, holder in ipairs(self.sides) do
    if holder ~= self.side and holder.objects[object.name] then
      add(holder, object.name, object.iv)
      candidates[#candidates].where = holder.repo.url
    end
    for _, name in ipairs(tags[holder][object.name:match("^shared/(%x+)%-")] or {}) do
      local twin = self.needed[name]
      if name ~= object.name and not (holder == self.side and self.bad[name] and not self.bad[name].from) then
        twin = twin and twin.sha256 and twin or side.parse_record(holder:get(name .. ".about")) or {}
        add(holder, name, options.text(twin.iv))
      end
    end
  end
  for index, twin in ipairs(self.sound[sources.likeness(object)] or {}) do
    if index <= TWINS_TO_TRY then add(self.side, twin.name, twin.iv) end
  end
  return candidates
end

---@param self brlua.Repairing
---@param tries { bad: brlua.BadObject, candidate: brlua.Candidate }[]
---@param database? brlua.Source
local function try(self, tries, database)
  local copies = {}
  for index, one in ipairs(tries) do
    copies[index] = options.join(one.bad.object, one.candidate.copy, { only_check = self.side.dry_run })
  end
  self.side:write(copies, database)
  for index, one in ipairs(tries) do
    if not copies[index].finding then one.bad.from = one.candidate.where end
    if copies[index].finding == "unreadable" then one.bad.unread_copy = copies[index].problem end
  end
end

---Repairs what it can, and sets `from` for those.
---@param self brlua.Repairing
---@param wanted brlua.BadObject[] each with a known hash
function sources.mend(self, wanted)
  if not wanted[1] then return end
  local tags, candidates = {}, {}
  for _, holder in ipairs(self.sides) do tags[holder] = shared_by_tag(holder) end
  for _, bad in ipairs(wanted) do candidates[bad] = candidates_for(self, bad.object, tags) end
  repeat
    local tries = {}
    for _, bad in ipairs(wanted) do
      local candidate = not bad.from and table.remove(candidates[bad], 1)
      if candidate then table.insert(tries, { bad = bad, candidate = candidate }) end
    end
    try(self, tries)
  until not tries[1]

  -- The database comes last, since reading it costs its application something.
  local tries = {}
  for _, bad in ipairs(self.database and wanted or {}) do
    if not bad.from and bad.object.file then
      local candidate = { where = tostring(self.database), copy = { from_file = bad.object.file } }
      table.insert(tries, { bad = bad, candidate = candidate })
    end
  end
  try(self, tries, self.database)
end

return sources
