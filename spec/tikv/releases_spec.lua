-- What differs between releases and settings of TiKV, and what stock BR demands of a backup.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local standin = require("spec.support.cluster")

describe("stores that compress their replies unasked", function()
  for _, compression in ipairs({ "Gzip", "Deflate" }) do
    it("are read and backed up: " .. compression, function()
      local cluster <close> = scenes.cluster({ kind = "txn", compression = compression })
      local source <close> = br.open(cluster.url, { kind = "txn" })
      assert.same(scenes.plain(cluster:pairs()), fixtures.collect(source:scan_range()))
      source:close()
      scenes.back_up(cluster, { "--checksum" })
    end)
  end
end)

describe("a checksum", function()
  it("is asked for again when the store's deadline has passed", function()
    local cluster <close> = scenes.cluster({ kind = "tidb", version = "7.5.0" })
    local text = "Coprocessor task terminated due to exceeding the deadline"
    cluster:fault({ on = "Coprocessor", does = "error", text = text, times = 2 })
    scenes.back_up(cluster)
    assert.equal(2, cluster:state().fired)
  end)

  it("fails the backup on any other error", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    cluster:fault({ on = "Coprocessor", does = "error", text = "block checksum mismatch" })
    scenes.fail(cluster, "block checksum mismatch")
  end)
end)

describe("sub-ranges", function()
  for version, are_sent in pairs({
    ["6.5.10"] = false, ["6.5.11"] = true, ["6.6.0"] = false,
    ["7.1.5"] = false, ["7.1.6"] = true, ["7.5.2"] = false, ["7.5.3"] = true, ["8.1.0"] = false, ["8.1.1"] = true,
  }) do
    it(("are %s to TiKV %s"):format(are_sent and "sent" or "not sent", version), function()
      local cluster <close> = scenes.cluster({ kind = "tidb", version = version })
      scenes.back_up(cluster, { "--retry-for", "5s" })
      local sent = false
      for _, request in ipairs(cluster:state().requests) do sent = sent or #request.sub_ranges > 0 end
      assert.equal(are_sent, sent)
    end)
  end
end)

describe("a database named sys", function()
  for version, name in pairs({ ["7.5.3"] = "sys.t", ["8.1.2"] = "__TiDB_BR_Temporary_sys.t" }) do
    it(("is stored as %s from TiDB %s"):format(name, version), function()
      local cluster <close> = standin.start({ kind = "tidb", version = version })
      cluster:create_table({ db = "sys", name = "t" })
      assert.is_table(scenes.back_up(cluster).tables[name])
    end)
  end
end)

describe("a table backup that records API V2", function()
  local OLD = "spec/fixtures/format-1/tidb-v2"

  it("is warned of by verify", function()
    assert.has_error(function() standin.inspect(OLD) end)
    expect.contains("br restore would refuse it; brlua copy", br.verify({ storage = OLD }).warnings[1])
  end)

  it("is corrected by copy", function()
    local copy = fixtures.path()
    br.copy({ storage = OLD, to = copy })
    assert.equal(3, standin.inspect(copy).tables["shop.orders"].total_kvs)
    assert.same({}, br.verify({ storage = copy }).warnings)
    assert.same(br.load(OLD).result, br.load(copy).result)
  end)
end)

describe("the command that is printed for br", function()
  local function refusal(cf, text, ...)
    local cluster <close> = standin.start()
    cluster:put({ b = "1" }, { cf = cf })
    local command, storage = scenes.command(cluster, { "--cf", cf, "--start", "61", "--end", "6d" })
    brlua.output(command)
    return expect.refusal(1, text, { "restore", "raw", "--pd", cluster.pd, "--storage", storage, ... })
  end

  it("has the backup's range", function() refusal("write", "--cf=write --start=61 --end=6d") end)

  it("has the part of it that was asked for", function()
    refusal("write", "--cf=write --start=62 --end=6d", "--start", "62", "--end", "7a")
  end)

  it("is left out for the lock family, which br refuses", function()
    assert.is_nil(refusal("lock", "neither brlua nor br").stderr:find("br restore", 1, true))
  end)
end)

describe("show", function()
  it("does not call a backup of BR's complete", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    expect.contains("no result was recorded", brlua.output({ "show", "--storage", (cluster:back_up_like_br()) }))
  end)

  it("lists the user's tables before TiDB's own", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local shown = brlua.output({ "show", "--storage", (select(3, scenes.back_up(cluster))) })
    assert.is_true(shown:find("crm.people", 1, true) < shown:find("mysql.tidb", 1, true))
    assert.is_true(shown:find("shop.orders", 1, true) < shown:find("mysql.tidb", 1, true))
  end)
end)

describe("scan --limit", function()
  it("stops after that many pairs, over all families", function()
    local command = { "scan", "--storage", "spec/fixtures/format-1/scan-zstd", "--limit" }
    for limit, lines in pairs({ [1] = 1, [2] = 2, [9] = 3 }) do
      command[5] = limit
      assert.equal(lines, select(2, brlua.output(command):gsub("\n", "")))
    end
  end)
end)
