local br = require("brlua")
local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

local KEY = ("0f"):rep(16)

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
    local storage, backed_up = fixtures.backup({ attach = { note = "text" } })
    for _, result in ipairs({
      backed_up,
      br.backup({ source = fixtures.tiny(), repo = fixtures.path(), mode = "file", crypter = { key = KEY } }),
      br.restore({ storage = storage, target = fixtures.path(), existing = "keep" }),
      br.verify({ storage = storage }),
      br.copy({ storage = storage, to = fixtures.path() }),
    }) do
      for name in pairs(result) do assert(page:find("`" .. name .. "`", 1, true), name .. " is not explained") end
    end
  end)
end)
