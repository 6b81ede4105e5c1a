local compare = require("spec.support.workload.compare")
local rocks = require("spec.support.rocks")

describe("a random database written by the linked librocksdb", function()
  local first, last = compare.seeds(25)
  for seed = first, last do
    it("reads as its iterator does, with seed " .. seed, function() compare.seed(seed, rocks.tools.system) end)
  end

  it("keeps in file mode a log that is flushed but still tracked", function() compare.seed(138, rocks.tools.system) end)
end)
