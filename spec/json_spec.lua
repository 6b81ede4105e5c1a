local br = require("brlua")

describe("br.json", function()
  it("keeps integers past 2^53 exact", function()
    assert.equal("9007199254740993", br.json.encode(9007199254740993))
    assert.equal(9007199254740993, br.json.decode("9007199254740993"))
  end)
end)
