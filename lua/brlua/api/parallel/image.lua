-- Packs a function, with all that it refers to, into a string. rebuild.lua reads it in a worker's Lua state.
--
-- A value is a tag and what follows it:
--   n t f         nil, true, false
--   i d s         an integer, a float, a string
--   r ID          the table or function that was the IDth to be packed
--   T             a table: each key and value, then n, then its metatable
--   A             the metatable of br.json's arrays
--   F CODE        a function: for each upvalue the value, or j and the function and index that share it; then its
--                 environment if it has one, and each global's name with the value or x and why not; then n
--   E             an environment, as a list of its names. It is filled by the functions that use it
--   L MODULE KEY  the worker's own module, or a member of it
--   S TEXT, C N   a secret, and the Nth counter
local console = require("brlua.run.console")
local dry_run = require("brlua.run.dry_run")
local effects = require("brlua.run.effects")
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local library = require("brlua.api.parallel.library")
local secret = require("brlua.util.secret")
local text = require("brlua.util.text")

local image = {}

local ARRAY = getmetatable(json.array())

---@class brlua.Packer
---@field parts string[]
---@field ids table<any, integer>
---@field count integer of the ids
---@field upvalues table<lightuserdata, integer[]> the function and the index under which each has been packed
---@field globals? table<table, table<string, true>> the names packed for each environment; nil in a trial
---@field counters brlua.Counter[]
---@field trail any[] the variable and the keys that lead to the value at hand
---@field places table<any, brlua.Place>
---@field originals table<function, function>
local Packer = {}
Packer.__index = Packer

---@param shared { places: table, originals: table }
---@return brlua.Packer
local function new_packer(shared)
  local fields = { parts = {}, ids = {}, count = 0, upvalues = {}, counters = {}, trail = {} }
  fields.places, fields.originals = shared.places, shared.originals
  return setmetatable(fields, Packer)
end

---@param format string for string.pack, after the tag
---@param tag string
function Packer:put(tag, format, ...)
  self.parts[#self.parts + 1] = string.pack("c1" .. format, tag, ...)
end

---@param what string
function Packer:refuse(what)
  local path = ""
  for _, step in ipairs(self.trail) do
    if type(step) == "table" and step.variable then
      path = (path ~= "" and path .. ", whose " or "") .. step.variable
    else
      path = path .. (type(step) == "string" and "." .. text.printable(text.cut(step, 40)) or "[...]")
    end
  end
  errors.raise("argument", "br.parallel cannot take along %s, which is %s; it takes plain data, functions and modules. "
    .. "Pass only what the function needs, or leave out br.parallel", path ~= "" and "the " .. path or "the function",
    what)
end

---@param step any a key, or { variable = description }
---@param value any
function Packer:value_at(step, value)
  local trail = self.trail
  trail[#trail + 1] = step
  self:value(value)
  trail[#trail] = nil
end

---Tries to copy a value, on a packer of its own which follows no globals.
---@param value any
---@param step any
---@param as_module? boolean copy it although it is a module
---@return brlua.Error? refusal
function Packer:try(value, step, as_module)
  local trial = new_packer(self)
  if as_module then trial.places = setmetatable({ [value] = false }, { __index = self.places }) end
  local succeeded, problem = pcall(trial.value_at, trial, step, value)
  if succeeded then return nil end
  return type(problem) == "table" and problem.kind == "argument" and problem or error(problem, 0)
end

---@param value table|function
---@return integer id
function Packer:number(value)
  self.count = self.count + 1
  self.ids[value] = self.count
  return self.count
end

---@param value table
function Packer:table(value)
  local metatable = debug.getmetatable(value)
  local class = metatable and rawget(metatable, "__name")
  if type(class) == "string" and class:find("^brlua%.") then self:refuse("a " .. class:sub(7):lower()) end
  if metatable and rawget(metatable, "__gc") then self:refuse("a table with a finalizer") end
  self:number(value)
  self:put("T", "")
  for key, member in next, value do
    self:value(key)
    self:value_at(type(key) == "string" and key or true, member)
  end
  self:value(nil)
  self:value_at("metatable", metatable)
end

---@param environment table
function Packer:environment(environment)
  if self.ids[environment] then return self:value(environment) end
  self:number(environment)
  self:put("E", "")
  for name in next, environment do
    if type(name) == "string" then self:value(name) end
  end
  self:value(nil)
end

---Packs the globals that a function may read. Any name among its constants may be one, so a value that cannot be
---taken along is an error only when the worker reads it.
---@param fn function
---@param environment table
function Packer:globals_of(fn, environment)
  local packed = self.globals[environment] or {}
  self.globals[environment] = packed
  for name in string.dump(fn, true):gmatch("[%a_][%w_]*") do
    local defined, value = pcall(function() return environment[name] end)
    if defined and value ~= nil and not packed[name] then
      packed[name] = true
      local step = { variable = "global " .. name }
      local refusal = self:try(value, step)
      self:value(name)
      if refusal then self:put("x", "s4", refusal.message) else self:value_at(step, value) end
    end
  end
end

---@param fn function
function Packer:closure(fn)
  local author = library.author(fn)
  if author == "C" then self:refuse("a C function that belongs to no module") end
  if author == "brlua" then self:refuse("a part of brlua that runs only on the main thread") end
  local id, environment = self:number(fn), nil
  self:put("F", "s4", string.dump(fn))
  for index = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, index)
    local upvalue = debug.upvalueid(fn, index)
    if name == "_ENV" and type(value) == "table" then environment = value end
    if self.upvalues[upvalue] then
      self:put("j", "I4B", table.unpack(self.upvalues[upvalue]))
    else
      self.upvalues[upvalue] = { id, index }
      if name == "_ENV" and environment then
        self:environment(environment)
      else
        self:value_at({ variable = "upvalue " .. name }, value)
      end
    end
  end
  if environment and self.globals then
    self:environment(environment)
    self:globals_of(fn, environment)
  end
  self:value(nil)
end

---@param value any
function Packer:value(value)
  local kind, parts = type(value), self.parts
  if kind == "string" then
    parts[#parts + 1] = string.pack("c1s4", "s", value)
  elseif kind == "number" then
    local tag = math.type(value) == "integer" and "i" or "d"
    parts[#parts + 1] = string.pack(tag == "i" and "c1j" or "c1n", tag, value)
  elseif kind == "boolean" or kind == "nil" then
    parts[#parts + 1] = value and "t" or value == false and "f" or "n"
  else
    self:object(value)
  end
end

---Whether to pack `module` by value, which keeps what the policy has set in it, rather than have the worker load its
---own. In a trial (Packer:try) the answer is no, since a module can always be packed by name.
---@param module any
---@param place brlua.Place
---@return boolean?
function Packer:copies_module(module, place)
  return place.copied and self.globals and not self:try(module, true, true)
end

---@param value any a table, a function, a userdata or a coroutine
function Packer:object(value)
  while self.originals[value] do value = self.originals[value] end
  local place, kind = self.places[value], type(value)
  if self.ids[value] then return self:put("r", "I4", self.ids[value]) end
  if place and not self:copies_module(value, place) then
    return self:put("L", "s4s4", place.module, place.member or "")
  end
  if rawequal(value, ARRAY) then return self:put("A", "") end
  if rawequal(value, _G) then return self:environment(value) end
  if not rawequal(secret.reveal(value), value) then return self:put("S", "s4", secret.reveal(value)) end
  if kind == "table" then return self:table(value) end
  if kind == "function" then return self:closure(value) end
  local class = kind == "userdata" and (debug.getmetatable(value) or {}).__name
  if class ~= "brlua.Counter" then
    self:refuse(kind == "thread" and "a coroutine" or class == "FILE*" and "a file" or "a userdata")
  end
  table.insert(self.counters, value)
  self:number(value)
  self:put("C", "I4", #self.counters)
end

---@return table<string, table<string, any[]>> settings the arguments that set each, by module and function
local function cjson_settings()
  local settings = {}
  for _, name in ipairs({ "cjson", "cjson.safe" }) do
    local module = package.loaded[name]
    for _, setting in ipairs(type(module) == "table" and library.CJSON_SETTINGS or {}) do
      settings[name] = settings[name] or {}
      settings[name][setting] = module[setting] and { module[setting]() }
    end
  end
  return settings
end

---Raises if the function has an upvalue that cannot be taken along.
---@param fn function
---@param originals table<function, function> what to pack in place of each function that br.parallel returned
---@return string image the surroundings, the additions to Lua's library, and the function
---@return brlua.Counter[]
function image.pack(fn, originals)
  local packer = new_packer({ places = library.places(), originals = originals })
  packer.globals = {}
  packer:value({
    path = package.path, cpath = package.cpath, cjson = cjson_settings(),
    quiet = console.quiet, verbose = console.verbose, dry_run = dry_run.active, scratch = effects.scratch,
  })
  local extensions = {}
  for _, extension in ipairs(library.extensions()) do
    if not packer:try(extension.value, true) then table.insert(extensions, extension) end
  end
  packer:value(extensions)
  packer:value(fn)
  return table.concat(packer.parts), packer.counters
end

return image
