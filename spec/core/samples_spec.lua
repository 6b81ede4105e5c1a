local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

local SAMPLES = "../shared/samples/"

for name, total_bytes in pairs({ ["br-raw"] = 85000, ["br-raw-ttl"] = 93000 }) do
  describe("the backup " .. name .. ", which BR wrote,", function()
    local storage = SAMPLES .. name
    if not shell.exists(storage) then return pending("needs " .. storage) end

    ---As RocksDB's own tool reads them, in hex and without BR's key prefix.
    local function expected_lines()
      local lines = {}
      local dumped = shell.output({ "sst_dump", "--file=" .. storage, "--command=scan", "--output_hex" })
      for key, value in dumped:lower():gmatch("'7a(%x*)' seq:%d+, type:1 => (%x*)") do
        table.insert(lines, key .. "\t" .. value .. "\n")
      end
      table.sort(lines)
      assert.equal(1000, #lines)
      return table.concat(lines)
    end

    it("verifies", function()
      local result = brlua.results({ "verify", "--storage", storage })
      assert.same({ "success", 1000, total_bytes }, { result.status, result.total_kvs, result.total_bytes })
    end)

    it("is shown, though it recorded no result", function()
      local shown = brlua.output({ "show", "--storage", storage })
      expect.contains("1,000 keys", shown)
      expect.contains("v5.2.1", shown)
    end)

    it("scans", function()
      assert.equal(expected_lines(), brlua.output({ "scan", "--storage", storage, "--format", "hex" }))
    end)

    it("restores", function()
      local target = fixtures.path()
      brlua.output({ "restore", "--storage", storage, "--target", target })
      local restored = shell.output({ "ldb", "--db=" .. target, "scan", "--hex" })
      assert.equal(expected_lines(), (restored:lower():gsub("0x(%x*) [:=>]+ 0x", "%1\t")))
    end)

    it("is damaged once a byte is flipped", function()
      local copy = fixtures.copy(storage)
      shell.output({ "chmod", "-R", "u+w", copy })
      local path = fixtures.tables(copy)[2]
      fixtures.flip(path)
      expect.refusal(4, path, { "verify", "--storage", copy })
    end)
  end)
end
