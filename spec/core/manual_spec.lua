local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

describe("the manual", function()
  it("has Lua examples that run", function()
    local count = 0
    for code in shell.read_file("docs/lua.md"):gmatch("```lua\n(.-)```") do
      local writes = code:find("source = ")
      brlua.output({ brlua.policy(code), fixtures.shop(), writes and fixtures.path() or (fixtures.backup()) })
      count = count + 1
    end
    assert.is_true(count >= 3)
  end)

  it("explains every member that results have", function()
    local page = shell.read_file("docs/result.md")
    local storage, backed_up = fixtures.backup()
    local restored = br.restore({ storage = storage, target = fixtures.path(), existing = "keep" })
    for _, result in ipairs({ backed_up, restored, br.verify({ storage = storage }) }) do
      for name in pairs(result) do assert(page:find("`" .. name .. "`", 1, true), name .. " is not explained") end
    end
  end)
end)
