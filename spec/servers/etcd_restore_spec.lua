local br = require("brlua")
local brlua = require("spec.support.brlua")
local etcd = require("spec.support.etcd")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local MIB = 1 << 20

describe("a restore into etcd", function()
  local cluster, thousand

  setup(function()
    cluster = etcd.start()
    thousand = etcd.generate(1000, etcd.numbered("/k/"))
  end)
  before_each(function() cluster:ctl("del", "--prefix", "") end)
  teardown(function() cluster:stop() end)

  local function restore(options)
    options.storage, options.target = options.storage or thousand, options.target or cluster.url
    return br.restore(options)
  end

  local function assert_whole()
    local backup <close> = br.load(thousand)
    assert.same(fixtures.collect(backup:scan_range()), cluster:dump(""))
  end

  it("counts what the other transactions under way wrote, when one is refused", function()
    local storage = etcd.generate(3000, function(number)
      return ("/k/%04d"):format(number), number == 500 and ("v"):rep(3 * MIB) or "v"
    end)
    local err = expect.raises("unsupported", "/k/0500", restore, { storage = storage })
    local written = #cluster:dump("")
    assert.is_true(written > 500 and written < 2999, written)
    expect.contains(("At least %d keys were written"):format(written), err.message)
  end)

  it("refuses a range that holds keys, before it writes", function()
    cluster:ctl("put", "/k/000900", "mine")
    local revision = cluster:revision()
    expect.refusal(1, '"/k/000900"', { "restore", "--storage", thousand, "--target", cluster.url })
    assert.equal(revision, cluster:revision())
  end)

  it("keeps or overwrites what exists, and deletes nothing", function()
    cluster:ctl("put", "/k/000900", "mine")
    cluster:ctl("put", "/k/000900x", "extra")
    local result = restore({ existing = "keep" })
    assert.same({ 999, 1 }, { result.total_kvs, result.kept_kvs })
    assert.same({ { "/k/000900", "mine" }, { "/k/000900x", "extra" } }, cluster:dump("/k/000900"))
    assert.equal(1000, restore({ existing = "overwrite" }).total_kvs)
    assert.equal("1\n", cluster:ctl("del", "/k/000900x"))
    assert_whole()
  end)

  it("brings back one namespace of Kubernetes, by the recipe of docs/etcd.md", function()
    local wanted = { { "/registry/namespaces/kube-system", "n" }, { "/registry/pods/kube-system/dns", "p" } }
    local others = { { "/registry/namespaces/shop", "x" }, { "/registry/pods/kubesystem/a", "x" } }
    for _, pair in ipairs({ wanted[1], wanted[2], others[1], others[2] }) do cluster:ctl("put", table.unpack(pair)) end
    local storage = fixtures.backup({ source = cluster.url })
    cluster:ctl("del", "--prefix", "")
    local recipe = shell.read_file("docs/etcd.md"):match("namespace%.lua.-```lua\n(.-)```")
    local code, count = recipe:gsub('"etcd://"', ("%q"):format(cluster.url))
    assert.equal(1, count)
    brlua.output({ brlua.policy(code), storage, "kube-system" })
    assert.same(wanted, cluster:dump(""))
  end)

  it("changes nothing in a dry run", function()
    local revision = cluster:revision()
    assert.equal(1000, restore({ dry_run = true }).total_kvs)
    assert.equal(revision, cluster:revision())
  end)

  it("fails rather than overwrite a key that another client has just written", function()
    local _ <close>, url = cluster:proxy("rival")
    expect.raises("exists", 'another client wrote the key "/k/000256"', restore, { target = url })
    assert.same({ { "/k/000256", "rival" } }, cluster:dump("/k/000256"))
  end)

  it("keeps a key that another client has just written", function()
    local _ <close>, url = cluster:proxy("rival")
    local result = restore({ target = url, existing = "keep" })
    assert.same({ 999, 1 }, { result.total_kvs, result.kept_kvs })
    assert.same({ { "/k/000256", "rival" } }, cluster:dump("/k/000256"))
    assert.equal(1000, #cluster:dump(""))
  end)

  it("knows its own write when the reply was lost", function()
    local _ <close>, url = cluster:proxy("lose-reply")
    assert.equal(1000, restore({ target = url }).total_kvs)
    assert_whole()
  end)

  it("says how far it got, and can be run again", function()
    local _ <close>, url = cluster:proxy("break-down")
    local ran = brlua.run({ "--json", "restore", "--storage", thousand, "--target", url, "--retry-for", "1s" })
    assert.same({ 1, 256, 256 }, { ran.code, #cluster:dump(""), br.json.decode(ran.stdout).written_kvs })
    expect.contains("--existing keep", ran.stderr)
    local result = restore({ existing = "keep" })
    assert.same({ 744, 256 }, { result.total_kvs, result.kept_kvs })
    assert_whole()
  end)

  it("restores beside the original, filtered and mapped", function()
    restore({})
    restore({
      rewrite_prefix = "/k/=/copy/",
      filter = function(key) return key:find("00$") end,
      map = function(_, value) return tostring(tonumber(value)) end,
    })
    local copies = cluster:dump("/copy/")
    assert.same({ 10, { "/copy/000100", "100" } }, { #copies, copies[1] })
    cluster:ctl("del", "--prefix", "/copy/")
    assert_whole()
  end)

  it("takes one family of a RocksDB", function()
    local shop = fixtures.backup()
    expect.raises("argument", "--cf", restore, { storage = shop })
    restore({ storage = shop, cf = "users" })
    assert.same(rocks.dump(fixtures.shop())[2].pairs, cluster:dump(""))
    expect.raises("exists", "already holds keys", restore, { storage = shop, cf = "users" })
  end)

  it("moves keys to a stand-in for raw TiKV, and back", function()
    restore({})
    local tikv <close> = standin.start({ kind = "raw" })
    br.restore({ storage = fixtures.backup({ source = cluster.url }), target = tikv.url })
    assert.same(cluster:dump(""), tikv:pairs())
    cluster:ctl("del", "--prefix", "")
    restore({ storage = fixtures.backup({ source = tikv.url, kind = "raw" }) })
    assert_whole()
  end)

  it("writes nothing of a damaged backup", function()
    local storage = etcd.generate(30000, etcd.numbered("/k/", 80))
    fixtures.flip(fixtures.tables(storage)[1])
    expect.raises("damaged", ".sst", restore, { storage = storage })
    assert.equal(0, #cluster:dump(""))
  end)

  it("names a pair that etcd cannot hold", function()
    expect.raises("unsupported", "empty key", restore, { storage = etcd.generate(1, function() return "", "v" end) })
    for _, size in ipairs({ 7 * MIB // 4, 2 * MIB + 8, 20 * MIB }) do
      local storage = etcd.generate(1, etcd.numbered("/big/", size))
      expect.raises("unsupported", '"/big/000001"', restore, { storage = storage })
    end
  end)

  describe("of leased keys", function()
    local storage, lease

    before_each(function()
      lease = cluster:lease(600)
      cluster:ctl("put", "/l/held", "1", "--lease", lease)
      cluster:ctl("put", "/l/plain", "2")
      cluster:ctl("put", "/l/shared", "3", "--lease", lease)
      storage = fixtures.backup({ source = cluster.url })
      cluster:ctl("del", "--prefix", "")
    end)

    it("skips and counts them", function()
      local result = brlua.results({ "restore", "--storage", storage, "--target", cluster.url })
      assert.same({ 1, 2 }, { result.total_kvs, result.skipped_leased_kvs })
      assert.same({ { "/l/plain", "2" } }, cluster:dump(""))
    end)

    for _, state in ipairs({ "still exists", "has ended" }) do
      it("keeps a lease that " .. state, function()
        if state == "has ended" then cluster:ctl("lease", "revoke", lease) end
        assert.equal(3, restore({ storage = storage, leases = "keep" }).total_kvs)
        assert.equal(3, #cluster:dump(""))
        expect.contains("TTL(600s)", cluster:ctl("lease", "timetolive", lease))
        cluster:ctl("lease", "revoke", lease)
        assert.same({ { "/l/plain", "2" } }, cluster:dump(""))
      end)
    end

    it("makes them permanent when asked", function()
      restore({ storage = storage, leases = "permanent" })
      cluster:ctl("lease", "revoke", lease)
      assert.equal(3, #cluster:dump(""))
    end)

    it("grants a lease again that ends midway", function()
      restore({})
      for _, key in ipairs({ "/k/000001", "/k/000256" }) do cluster:ctl("put", key, "leased", "--lease", lease) end
      storage = fixtures.backup({ source = cluster.url })
      cluster:ctl("del", "--prefix", "")
      local _ <close>, url = cluster:proxy("revoke")
      restore({ storage = storage, target = url, leases = "keep" })
      expect.contains("[/k/000256]", cluster:ctl("lease", "timetolive", "--keys", lease))
    end)
  end)
end)

describe("the limits of an etcd", function()
  it("are found for transactions", function()
    local cluster <close> = etcd.start({ flags = { "--max-txn-ops=20", "--max-request-bytes=30000" } })
    local storage = etcd.generate(400, function(number) return etcd.numbered("/k/", number * 16)(number) end)
    local result = br.restore({ storage = storage, target = cluster.url })
    assert.equal(result.crc64xor, select(2, fixtures.backup({ source = cluster.url })).crc64xor)
    assert.equal(400, #cluster:dump(""))
  end)

  describe("for space", function()
    local cluster

    before_each(function() cluster = etcd.start({ flags = { "--quota-backend-bytes=" .. 12 * MIB } }) end)
    after_each(function() cluster:stop() end)

    it("are checked before the first write, and in a dry run", function()
      local words = { "restore", "--storage", etcd.generate(4000, etcd.numbered("/k/", 2400)), "--target", cluster.url }
      expect.refusal(1, "no room in its quota of 12.0 MiB", words)
      table.insert(words, "--dry-run")
      expect.refusal(1, "no room in its quota of 12.0 MiB", words)
      assert.equal(1, cluster:revision())
      local function few(key) return key < "/k/000011" end
      assert.equal(10, br.restore({ storage = words[3], target = cluster.url, filter = few }).total_kvs)
    end)

    it("let a restore be run again that takes most of the room", function()
      local storage = etcd.generate(8000, etcd.numbered("/k/", 800))
      br.restore({ storage = storage, target = cluster.url, to = "/k/007000" })
      assert.equal(1001, br.restore({ storage = storage, target = cluster.url, existing = "keep" }).total_kvs)
    end)

    it("are watched while it writes", function()
      -- The average size says that these fit; etcd's pages do not hold them that well.
      local storage = etcd.generate(8000, function(number)
        return etcd.numbered("/k/", number <= 3400 and 2000 or 8)(number)
      end)
      local err = expect.raises("io", "no room in its quota", br.restore, { storage = storage, target = cluster.url })
      assert.is_true(cluster:revision() > 1, err.message)
      assert.equal("", cluster:ctl("alarm", "list"))
      cluster:ctl("put", "still", "writable")
    end)

    it("are assumed, with a warning, where there are no metrics", function()
      local _ <close>, url = cluster:proxy()
      local storage = etcd.generate(14, etcd.numbered("/k/", MIB))
      expect.raises("io", "quota of 12.0 MiB", br.restore, { storage = storage, target = url, quota = "12MiB" })
      local result = br.restore({ storage = storage, target = url, to = "/k/000002" })
      expect.contains("2 GiB was assumed", result.warnings[1])
    end)

    it("are read from etcd 3.6's Status, and skipped with a warning if that is only for root", function()
      local storage = etcd.generate(9, etcd.numbered("/k/", MIB))
      local _ <close>, telling = cluster:proxy("status-tells-quota")
      expect.raises("io", "quota of 8.0 MiB:", br.restore, { storage = storage, target = telling })
      local _ <close>, refusing = cluster:proxy("status-needs-root")
      local result = br.restore({ storage = storage, target = refusing, to = "/k/000003" })
      assert.equal(2, result.total_kvs)
      expect.contains("the room in its quota was not checked", result.warnings[1])
    end)

    it("are named when the quota is full, and do not stop a backup", function()
      local large = { storage = etcd.generate(40, etcd.numbered("/k/", MIB)), target = cluster.url, quota = "1GiB" }
      large.existing = "overwrite"
      -- etcd learns its own size with a delay.
      shell.wait_until("the alarm", function() return not pcall(br.restore, large) end)
      expect.raises("io", "has filled its quota", br.restore, large)
      large.quota = nil
      expect.raises("io", "no room in its quota", br.restore, large)
      assert.is_true(select(2, fixtures.backup({ source = cluster.url })).total_kvs > 5)
    end)
  end)
end)
