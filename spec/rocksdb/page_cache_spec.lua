local fixtures = require("spec.support.fixtures")
local new_random = require("spec.support.workload.random")
local page_cache = require("spec.support.page_cache")
local cases = require("spec.support.reader_cases")
local shell = require("spec.support.shell")

describe("a backup and the page cache", function()
  local dir

  setup(function()
    local value = new_random(1):bytes(100000)
    dir = cases.written({ compression = "kNoCompression" }, function(db)
      for key = 1, 100 do db:write_encoded("\1" .. string.pack("s1", key) .. "\xa0\x8d\x06" .. value) end
      db:flush()
    end)
  end)

  local function evict()
    page_cache.evict(dir)
    if page_cache.share(dir) > 0 then pending("this file system keeps its files in memory") end
  end

  it("leaves a cold source cold", function()
    evict()
    fixtures.backup({ source = dir })
    assert.is_true(page_cache.share(dir) < 0.1)
  end)

  it("leaves cached what was cached", function()
    evict()
    shell.output({ "cksum", fixtures.tables(dir)[1] })
    fixtures.backup({ source = dir })
    assert.is_true(page_cache.share(dir) > 0.9)
  end)
end)
