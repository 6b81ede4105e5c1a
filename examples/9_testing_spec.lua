-- Tests a policy with busted, against a scratch database.
--   brlua 9_testing_spec.lua
---@diagnostic disable: undefined-global, undefined-field (busted brings them)
local br = require("brlua")
local program, here = arg[-1], arg[0]:match("^(.*)/") or "."
require("busted.runner")()

---Runs a policy as cron would, but without the hooks of whoever runs the test.
local function run(policy, ...)
  return br.exec({ program, here .. "/" .. policy, ... }, { check = false, env = { BRLUA_HOOKS = false } })
end

describe("1_primitives.lua", function()
  local scratch = br.tempdir()
  local database = scratch .. "/db"
  setup(function() assert.is_true(run("sample_database.lua", database, 10).ok) end)

  it("hides email addresses, and keeps the rest", function()
    assert.is_true(run("1_primitives.lua", database, scratch .. "/good").ok)
    local backup <close> = br.load(scratch .. "/good")
    assert.equal('{"name":"User 1","email":"hidden"}', backup:get("user:00000001"))
    assert.equal(50, backup.result.total_kvs)
  end)

  it("leaves no backup when the database is missing", function()
    assert.equal(1, run("1_primitives.lua", scratch .. "/missing", scratch .. "/bad").code)
    assert.has_error(function() br.load(scratch .. "/bad") end)
  end)
end)
