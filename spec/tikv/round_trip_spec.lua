-- The one spec that can run against a real cluster: make test-tikv-cluster PD=HOST:PORT STORAGE=URL
local br = require("brlua")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local REAL_PD, REAL_STORAGE = os.getenv("BRLUA_SPEC_PD"), os.getenv("BRLUA_SPEC_STORAGE")
local PAIRS = 2000

describe("raw pairs", function()
  it("go into a cluster, and come back the same through its stores and through the client", function()
    local cluster <close> = not REAL_PD and standin.start() or nil
    local url = "tikv://" .. (REAL_PD or cluster and cluster.pd)
    local run = ("brlua-round-trip-%d-%08x"):format(os.time(), math.random(0, 0xffffffff))
    local prefix, wanted, at = run .. "/", {}, 0
    if cluster then cluster:split({ prefix .. "0500", prefix .. "1500" }) end

    for number = 1, PAIRS do wanted[number] = { ("%s%04d"):format(prefix, number), ("\0\255"):rep(1 + number % 99) } end
    local original = fixtures.path()
    local backup <close> = br.begin({ storage = original })
    backup:write_sst(function()
      at = at + 1
      return table.unpack(wanted[at] or {})
    end)
    backup:flush_meta()
    br.restore({ storage = original, target = url, prefix = prefix })

    local source <close> = br.open(url, { kind = "raw" })
    assert.same(wanted, fixtures.collect(source:scan_range({ prefix = prefix })))

    local storage = (REAL_STORAGE or shell.scratch()):gsub("^[^?]*", "%0/" .. run)
    br.backup({ source = url, kind = "raw", prefix = prefix, checksum = true, storage = storage })
    assert.equal(PAIRS, br.verify({ storage = storage }).total_kvs)
    local stored <close> = br.load(storage)
    assert.same(wanted, fixtures.collect(stored:scan_range()))
  end)
end)
