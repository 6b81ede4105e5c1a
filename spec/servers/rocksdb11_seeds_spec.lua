local compare = require("spec.support.workload.compare")
local rocks = require("spec.support.rocks")

describe("a random database written by RocksDB 11", function()
  local first, last = compare.seeds(25)
  for seed = first, last do
    it("reads as its iterator does, with seed " .. seed, function() compare.seed(seed, rocks.tools.v11) end)
  end
end)
