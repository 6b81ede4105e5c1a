local brlua = require("spec.support.brlua")
local shell = require("spec.support.shell")

local dir, replay = shell.scratch(), brlua.path:match("^.*/") .. "replay"
brlua.output({ "-q", "spec/fuzz/seeds.lua", dir })

for _, target in ipairs(shell.list(dir)) do
  describe("the parser of " .. target, function()
    it("accepts its seeds, and accepts or cleanly refuses each change to them", function()
      local printed = shell.output({ replay }, { env = { FUZZ_DIR = dir, FUZZ_TARGET = target } })
      assert.matches("^[1-9]%d* accepted, [1-9]%d* refused", printed)
    end)
  end)
end
