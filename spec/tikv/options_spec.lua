local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local scenes = require("spec.support.cluster.scenes")
local standin = require("spec.support.cluster")

describe("a table filter", function()
  local cluster, source

  setup(function()
    cluster = standin.start({ kind = "tidb" })
    for _, name in ipairs({ "a*b", "a.b", "a/b", "a]b", "a`b", "aXb", "a-b", "aéb", "ab" }) do
      cluster:create_table({ db = "odd", name = name, rows = 0 })
    end
    cluster:create_table({ db = "Ünï", name = "t", rows = 0 })
    source = br.open(cluster.url, { kind = "tidb" })
  end)

  teardown(function()
    source:close()
    cluster:close()
  end)

  local function names(filter, given)
    local found = {}
    for _, entry in ipairs(source:tables(filter, given)) do table.insert(found, entry.name) end
    table.sort(found)
    return found
  end

  for filter, wanted in pairs({
    ["odd.a\\*b"] = { "a*b" },
    ["odd.a\\.b"] = { "a.b" },
    ['odd."a.b"'] = { "a.b" },
    ["odd.`a``b`"] = { "a`b" },
    ["odd./a\\/b/"] = { "a/b" },
    ["odd./^ab/"] = { "ab" },
    ["odd.a[]x]b"] = { "aXb", "a]b" },
    ["odd.a[*\\-/]b"] = { "a*b", "a-b", "a/b" },
    ["odd.a[!!-~]b"] = { "aéb" },
    ["odd.A?"] = { "ab" },
    ["  ü?Ï.*  "] = { "t" },
  }) do
    it("reads " .. filter, function() assert.same(wanted, names(filter)) end)
  end

  it("lets the last rule that matches decide", function()
    assert.same({ "aXb", "ab" }, names({ "odd.*", "# a remark", "!odd.a?b", "odd.axb" }))
    assert.same({ "ab" }, names({ "odd.axb", "odd.ab" }, { case_sensitive = true }))
  end)

  for filter, cause in pairs({
    odd = "write one db.table",
    ["a.b.c"] = "write one db.table",
    ["odd."] = "a name is missing",
    ["odd.[ab"] = "a bracket is not closed",
    ["`odd.a"] = "a quote is not closed",
    ["odd./a"] = "a regular expression is not closed",
    ["odd./(/"] = "missing closing parenthesis",
    ["odd.\\d"] = "a backslash",
  }) do
    it("refuses " .. filter, function() expect.raises("argument", cause, names, filter) end)
  end
end)

describe("backupts", function()
  it("takes a time in the zone that it names, or else in the local one", function()
    local cluster <close> = standin.start({ kind = "txn" })
    local moment = os.time() - 5
    local function timestamp_of(written)
      local command = scenes.command(cluster, { "--backupts", written })
      return brlua.results(command, { env = { TZ = "EAST-3" } }).backup_ts
    end
    local wanted, in_the_east = tostring(moment * 1000 << 18), os.date("!%Y-%m-%d %H:%M:%S", moment + 3 * 3600)
    assert.equal(wanted, timestamp_of(in_the_east))
    assert.equal(wanted, timestamp_of(os.date("!%Y-%m-%d %H:%M:%S -01:00", moment - 3600)))
  end)

  it("refuses a float, which has lost digits", function()
    expect.raises("argument", "backupts", br.open, "tikv://127.0.0.1:1", { kind = "txn", backupts = 4.5e17 })
  end)
end)

describe("a tikv:// URL", function()
  it("refuses a parameter that would be ignored", function()
    expect.raises("argument", "lastbackups", br.open, "tikv://127.0.0.1:1?lastbackups=5", { kind = "txn" })
  end)
end)

describe("restore raw", function()
  it("keeps expiring pairs for good in a cluster without TTLs only when told to", function()
    local origin <close> = standin.start({ api = "v1ttl" })
    local target <close> = standin.start()
    origin:put({ brief = "1" }, { expiry = scenes.FAR_EXPIRY })
    local command, storage = scenes.command(origin)
    brlua.output(command)
    expect.refusal(1, "--drop-ttl", { "restore", "raw", "--pd", target.pd, "--storage", storage, "--dry-run" })
    brlua.output({ "restore", "raw", "--pd", target.pd, "--storage", storage, "--drop-ttl" })
    assert.same({ { "brief", "1" } }, target:pairs())
  end)

  it("leaves the records of transactions to BR", function()
    local cluster <close> = standin.start()
    cluster:put({ record = "1" }, { cf = "write" })
    local command, storage = scenes.command(cluster, { "--cf", "write" })
    brlua.output(command)
    expect.refusal(1, "--cf=write", { "restore", "raw", "--pd", cluster.pd, "--storage", storage })
    assert.same({}, cluster:pairs())
  end)
end)
