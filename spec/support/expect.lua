---Assertions on how brlua refuses. Each `text` is plain, not a pattern.

local assert = require("luassert")
local brlua = require("spec.support.brlua")

local expect = {}

---@param text string
---@param whole string
function expect.contains(text, whole)
  assert.matches(text, whole, 1, true)
end

---The call raises an error object of that kind, whose message holds the text.
---@param kind string
---@param text string
---@param call function
---@return brlua.Error
function expect.raises(kind, text, call, ...)
  local succeeded, err = pcall(call, ...)
  assert.is_false(succeeded, "it did not raise " .. text)
  assert.equal(kind, err.kind, tostring(err))
  expect.contains(text, err.message)
  return err
end

---The command exits with that code, and prints nothing but one line of error that holds the text.
---@param code integer
---@param text string
---@param words (string|number)[]
---@param options? spec.shell.Options
---@return spec.shell.Result
function expect.refusal(code, text, words, options)
  local ran = brlua.run(words, options)
  assert.equal(code, ran.code, ran.stderr)
  assert.matches("^brlua: error: [^\n]+\n$", ran.stderr)
  expect.contains(text, ran.stderr)
  assert.equal("", ran.stdout)
  return ran
end

return expect
