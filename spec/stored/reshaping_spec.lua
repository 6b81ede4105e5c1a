local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local PAIRS = { ["a/1"] = "1", ["a/2"] = "2", ["a0"] = "beside", ["b/1"] = "3", ["\255\255x"] = "last" }

for _, mode in ipairs({ "scan", "file" }) do
  describe("a restore from " .. mode .. " mode", function()
    local source, storage
    setup(function()
      source = rocks.create(fixtures.path(), { default = PAIRS })
      storage = fixtures.backup({ source = source, mode = mode })
    end)

    local function restore(options)
      options.storage, options.target = storage, options.target or fixtures.path()
      local result = br.restore(options)
      return rocks.dump(options.target)[1].pairs, result
    end

    it("filters and then maps, and counts what arrived", function()
      local found, result = restore({
        filter = function(key) return key:find("/1$") end,
        map = function(key, value, cf) return key .. value .. cf end,
      })
      assert.same({ { "a/1", "a/11default" }, { "b/1", "b/13default" } }, found)
      assert.same({ 2, 28, true }, { result.total_kvs, result.total_bytes, result.partial })
    end)

    it("creates nothing if a function raises", function()
      local target = fixtures.path()
      expect.raises("script", "no", restore, { target = target, map = function() error("no") end })
      assert.is_false(shell.exists(target))
    end)

    it("puts the keys of one prefix under another, and takes no others", function()
      assert.same({ { "old/a/1", "1" }, { "old/a/2", "2" } }, (restore({ rewrite_prefix = "a/=old/a/" })))
      assert.same({ { "1", "1" }, { "2", "2" } }, (restore({ rewrite_prefix = { "a/", "" } })))
      assert.same({ { "=x", "last" } }, (restore({ rewrite_prefix = "ffff=3d", format = "hex" })))
      assert.same({ { "\255\255" .. "2", "2" } },
        (restore({ rewrite_prefix = "a/=\255\255", from = "a/2", to = "a/3" })))
      assert.equal(5, #restore({ rewrite_prefix = "=all/" }))
    end)

    it("shows a filter the keys as they are in the backup", function()
      assert.same({ { "c/2", "2" } },
        (restore({ rewrite_prefix = "a/=c/", filter = function(key) return key == "a/2" end })))
    end)

    it("restores beside the original, and judges --existing by the new keys", function()
      local target = fixtures.copy(source)
      brlua.output({ "restore", "--storage", storage, "--target", target, "--rewrite-prefix", "a/=c/" })
      assert.equal(7, #rocks.dump(target)[1].pairs)
      expect.raises("exists", '"b/1"', restore, { target = target, rewrite_prefix = "a/=b/" })
      local found, result = restore({ target = target, rewrite_prefix = "a/=b/", existing = "keep" })
      assert.same({ { "b/1", "3" }, { "b/2", "2" }, 1, 1 }, { found[4], found[5], result.total_kvs, result.kept_kvs })
    end)

    it("refuses a range that reaches beyond the prefix to rewrite", function()
      expect.raises("argument", "do not start with", restore, { rewrite_prefix = "a/=c/", prefix = "a" })
      expect.refusal(2, "OLD=NEW", { "restore", "-s", storage, "--target", fixtures.path(), "--rewrite-prefix", "a/" })
    end)

    it("refuses to keep leases in a database that has none", function()
      expect.raises("argument", "has no leases", restore, { leases = "keep" })
    end)
  end)
end
