-- A policy's side effects. A dry run prints alerts, br.exec, br.http and what `io` and `os` would run or change, in
-- place of doing them. A run under brlua.testing records the first three for the spec, also in place of doing them; it
-- neither records nor stops os.execute, io.popen or writes to files. A `read_only` call is always made.
local dry_run = require("brlua.run.dry_run")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local log = require("brlua.run.log")
local secret = require("brlua.util.secret")
local text = require("brlua.util.text")

local effects = {}

---@type file*?
local recording
---The directories of br.tempdir and the files of os.tmpname, where a dry run may write.
---@type table<string, true>
effects.scratch = {}

---@param path string gets a line of JSON for each effect
function effects.record_to(path)
  local file, problem = io.open(path, "w")
  recording = file or error(errors.new("io", "write %s", problem))
end

---@param value any
---@return any copy that JSON can hold
local function as_text(value)
  if type(value) == "string" then return text.valid(value) end
  if type(value) ~= "table" or getmetatable(value) then return value end
  local copy = {}
  for name, member in pairs(value) do copy[name] = as_text(member) end
  return copy
end

---@param list "alerts"|"commands"|"requests"|"run"
---@param entry table
function effects.record(list, entry)
  if not recording then return end
  assert(recording:write(json.encode({ list = list, entry = as_text(secret.masked(entry)) }), "\n"))
  assert(recording:flush())
end

---Whether the caller must leave out an effect.
---@param action string such as "run systemctl stop shop"
---@param list "alerts"|"commands"|"requests"
---@param entry table
---@return boolean
function effects.withhold(action, list, entry)
  if dry_run.active then log.info("would %s", action) end
  effects.record(list, entry)
  return dry_run.active or recording ~= nil
end

---@param path string
---@return string path
function effects.allow_in(path)
  effects.scratch[path] = true
  return path
end

---@param path any
local function is_scratch(path)
  path = tostring(path)
  for place in pairs(effects.scratch) do
    if (path .. "/"):sub(1, #place + 1) == place .. "/" and not path:find("/%.%./") then return true end
  end
  return path:find("^/dev/std%a+$") ~= nil or path == "/dev/null"
end

---For a dry run: replaces the functions of Lua's own library that run programs or change files.
function effects.disarm_library()
  local open, output, remove, rename, tmpname = io.open, io.output, os.remove, os.rename, os.tmpname
  ---@return true
  local function would(format, ...)
    log.info("would " .. format, ...)
    return true
  end
  local function open_unless_changing(path, mode)
    if not (type(mode) == "string" and mode:find("[wa+]")) or is_scratch(path) then return open(path, mode) end
    return would("write %s", path) and open("/dev/null", mode)
  end
  rawset(io, "open", open_unless_changing)
  rawset(io, "output", function(file)
    return output(type(file) == "string" and open_unless_changing(file, "w") or file)
  end)
  rawset(io, "popen", function(command, mode) return would("run %s", command) and open("/dev/null", mode) end)
  rawset(os, "execute", function(command) return not command or would("run %s", command), "exit", 0 end)
  rawset(os, "tmpname", function() return effects.allow_in(tmpname()) end)
  rawset(os, "remove", function(path)
    if is_scratch(path) then return remove(path) end
    return would("remove %s", path)
  end)
  rawset(os, "rename", function(from, to)
    if is_scratch(from) and is_scratch(to) then return rename(from, to) end
    return would("rename %s to %s", from, to)
  end)
end

return effects
