-- What a cluster with tenants, other users and its own garbage collector asks of a backup.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local scenes = require("spec.support.cluster.scenes")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

describe("two keyspaces", function()
  local function tenants()
    local cluster = standin.start({ api = "v2" })
    cluster:put({ name = "zero" })
    cluster:put({ name = "five" }, { keyspace = 5 })
    return cluster
  end

  it("do not share a series, so that pruning keeps a backup of each", function()
    local cluster <close> = tenants()
    local repo = fixtures.path()
    for _, keyspace in ipairs({ 0, 5 }) do
      brlua.output({ "backup", "raw", "--pd", cluster.pd, "--repo", repo, "--keyspace-id", keyspace })
    end
    brlua.output({ "prune", "--repo", repo, "--keep-last", 1 })
    assert.equal(2, #br.repo(repo):list())
    local hidden = cluster.url .. "?keyspace=5"
    expect.raises("argument", "as an option", br.backup, { source = hidden, kind = "raw", repo = repo })
  end)

  it("do not share a series as open sources", function()
    local cluster <close> = tenants()
    local function series_of(keyspace)
      local source <close> = br.open(cluster.url, { kind = "raw", keyspace = keyspace })
      return br.backup({ source = source, storage = fixtures.path() }).series
    end
    assert.are_not.equal(series_of(0), series_of(5))
  end)

  it("are not restored over each other unasked", function()
    local cluster <close> = tenants()
    local _, _, storage = scenes.back_up(cluster, { "--keyspace-id", 5 }, { keyspace = 5 })
    local function restore(...)
      return { "restore", "raw", "--pd", cluster.pd, "--storage", storage, "--existing", "overwrite", ... }
    end
    expect.refusal(1, "the backup is of keyspace 5", restore())
    assert.same({ { "name", "zero" } }, cluster:pairs())
    brlua.output(restore("--keyspace-id", 0))
    assert.same({ { "name", "five" } }, cluster:pairs())
  end)
end)

describe("a backup by the stores", function()
  it("makes their folders, so that its own user can delete what they write", function()
    local cluster <close> = standin.start()
    cluster:put({ only = "pair" })
    local _, _, storage = scenes.back_up(cluster)
    assert.equal("1777\n", shell.output({ "find", storage, "-mindepth", 2, "-type", "d", "-printf", "%m\\n" }))
  end)

  it("is not committed until PD has confirmed the hold itself", function()
    local cluster <close> = scenes.cluster({ kind = "txn" })
    local source <close> = br.open(cluster.url, { kind = "txn", retry_for = "4s" })
    local storage = fixtures.path()
    cluster:fault({ on = "UpdateServiceGCSafePoint", does = "unavailable", times = -1 })
    expect.raises("unavailable", "PD", br.backup, { source = source, storage = storage })
    cluster:clear_faults()
    assert.is_false(shell.exists(storage .. "/backupmeta"))
  end)

  it("warns of a rule that matches no table", function()
    local cluster <close> = scenes.cluster({ kind = "tidb" })
    local ran = brlua.run((scenes.command(cluster, { "-f", "shop.orders", "-f", "s*.*", "-f", "crn.*", "-f", "!x.*" })))
    assert.same({ 0, 'brlua: warning: the filter "crn.*" matches no table\n' }, { ran.code, ran.stderr })
  end)
end)
