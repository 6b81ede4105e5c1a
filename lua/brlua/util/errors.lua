-- Makes and raises brlua's errors: objects with a kind and a message, in which secrets are masked.
local native = require("brlua.native")

---@class brlua.Error
---@field kind string such as "argument", "io" or "damaged"; docs/result.md lists them
---@field message string
---@field where? string the policy's file and line
---@field skips? boolean true if the operation that meets it has nothing to do in a dry run, rather than fails
---@field result? brlua.Result of a restore that salvaged a damaged backup
---@field retry_after? number seconds that a server asked us to wait

local errors = {}

---@param self brlua.Error
function native.error_metatable.__tostring(self)
  -- A script's own error already starts with its line.
  return native.mask(self.where and self.kind ~= "script" and self.where .. ": " .. self.message or self.message)
end

function native.error_metatable.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param kind string
---@param format string used as it is when nothing follows
---@return brlua.Error
function errors.new(kind, format, ...)
  return native.error(kind, native.mask(select("#", ...) > 0 and format:format(...) or format))
end

---@param kind string
---@param format string
function errors.raise(kind, format, ...)
  error(errors.new(kind, format, ...))
end

---Calls `work`. If that fails, other than by the run's being stopped, the error starts with `context`.
---@param context string
---@param work function
---@return any ...
function errors.within(context, work, ...)
  local returned = table.pack(pcall(work, ...))
  if returned[1] then return table.unpack(returned, 2, returned.n) end
  local err = errors.from(returned[2])
  error(native.cancellation() or errors.new(err.kind, "%s: %s", context, err.message))
end

---Makes an error object of whatever was raised.
---@param value any
---@param kind? string for a value that is not one already; "script" by default
---@return brlua.Error
function errors.from(value, kind)
  if getmetatable(value) == native.error_metatable then
    value.message = native.mask(value.message)
    return value
  end
  local described, _, message = pcall(native.describe_error, value)
  local err = native.error(kind or "script", described and native.mask(message) or "an error that cannot be printed")
  err.where = nil
  return err
end

return errors
