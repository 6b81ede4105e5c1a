local br = require("brlua")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

describe("backups of a database under a busy writer", function()
  it("restore with the writer's invariant intact, 100 times of 100", function()
    local source = fixtures.path()
    local writer <close> = rocks.busy(source)
    local points, distinct = {}, 0
    for round = 1, 100 do
      local dir = shell.scratch()
      local acknowledged = writer:counter()
      br.backup({ source = source, storage = dir .. "/backup" })
      br.restore({ storage = dir .. "/backup", target = dir .. "/restored" })
      local point = rocks.check(dir .. "/restored")
      assert.is_true(point >= acknowledged, ("round %d lacks writes that had been acknowledged"):format(round))
      distinct, points[point] = distinct + (points[point] and 0 or 1), true
      shell.remove(dir)
    end
    assert.is_true(distinct > 50, "the writer was not busy")
  end)
end)
