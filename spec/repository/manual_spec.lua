local brlua = require("spec.support.brlua")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

describe("the manual of repositories", function()
  local page = shell.read_file("docs/repositories.md")

  it("has commands that run", function()
    local home, count = shell.scratch(), 0
    local source = home .. "/var/lib/shop/db"
    shell.output({ "mkdir", "-p", home .. "/var/lib/shop" })
    shell.output({ "cp", "-a", fixtures.shop(), source })
    for line in page:gmatch("\nbrlua ([^\n]*/backups/shop[^\n]*)") do
      local words = {}
      for word in line:gmatch("%S+") do table.insert(words, word:find("^/") and home .. word or word) end
      if words[1] == "diff" then brlua.output({ "nightly", "--source", source, "--repo", words[3] }) end
      brlua.output(words)
      count = count + 1
    end
    assert.is_true(count >= 8)
  end)

  it("has a Lua example that runs", function()
    local words = { brlua.policy(page:match("```lua\n(.-)```")), fixtures.shop(), fixtures.path() }
    brlua.output(words)
    assert.matches("0 keys were removed", brlua.run(words).stderr)
  end)
end)
