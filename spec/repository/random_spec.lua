local compare = require("spec.support.workload.compare")
local fixtures = require("spec.support.fixtures")
local histories = require("spec.support.repo_histories")

describe("a random history of a repository", function()
  local first, last = compare.seeds(4)
  local kills = 0
  for seed = first, last do
    it("leaves every listed backup restorable to its exact content, with seed " .. seed, function()
      kills = kills + histories.play(seed, fixtures.path("repo"))
    end)
  end

  lazy_teardown(function() assert(last - first < 3 or os.getenv("FILTER") or kills > 0, "no run was killed") end)
end)
