-- Raw and transactional backups, made by one tool and restored by the other. On the stand-in, what br would write
-- stands for its backup, and the strict reader of backups for its restore.
local brlua = require("spec.support.brlua")
local real = require("spec.support.real_cluster")
local scenes = require("spec.support.cluster.scenes")
local services = require("spec.support.storage.services")
local standin = require("spec.support.cluster")

-- Between them the clusters have each hardship, so that no more need be started. br cannot read replies in Deflate, so
-- bank_spec.lua has those.
local CLUSTERS = {
  { kind = "raw", api = "v1", other_user = true },
  { kind = "raw", api = "v1ttl", tls = "mutual" },
  { kind = "raw", api = "v2", compression = "Gzip", other_user = true },
  { kind = "txn", api = "v1", tls = "mutual", compression = "Gzip", other_user = true },
  { kind = "txn", api = "v2", other_user = true },
}
local RAW_KEYSPACE, TXN_KEYSPACE = "r\0\0\0", "x\0\0\0"
local VALUE_LENGTHS = { 0, 1, 20, 255, 256, 700 }
local CIPHER = { "--crypter.method", "aes256-ctr", "--crypter.key", scenes.KEY_HEX }

local function joined(...)
  local all = {}
  for _, words in ipairs({ ... }) do table.move(words, 1, #words, #all + 1, all) end
  return all
end

---An expiry travels as the seconds that are left, so each trip may move it a little.
local function with_rough_expiries(pairs)
  for _, pair in ipairs(pairs) do
    if pair[3] and math.abs(pair[3] - scenes.FAR_EXPIRY) < 30 then pair[3] = scenes.FAR_EXPIRY end
  end
  return pairs
end

---One spec's keys, in a range that no other spec has used.
local Trip = {}
Trip.__index = Trip

local function begin_trip(cluster, options, number)
  local is_raw, is_v2 = options.kind == "raw", options.api == "v2"
  local keyspace = is_v2 and not is_raw and TXN_KEYSPACE or ""
  local start = keyspace .. string.char(("A"):byte() + number)
  cluster:wipe(keyspace .. "A", start)
  local trip = setmetatable({ cluster = cluster, start = start, stop = start .. "~", range = {}, br_range = {} }, Trip)
  if is_raw then
    local function flags(prefix)
      return { "--start", scenes.hex(prefix .. trip.start), "--end", scenes.hex(prefix .. trip.stop) }
    end
    trip.range, trip.br_range = flags(""), flags(is_v2 and RAW_KEYSPACE or "")
  end

  local lasting, expiring = { [start .. "\0"] = "first", [start .. "z\255\255"] = "\0\255" }, {}
  for at = 1, 60 do
    local group = at % 7 == 0 and expiring or lasting
    group[("%s%02d"):format(start, at)] = string.char(at):rep(VALUE_LENGTHS[at % #VALUE_LENGTHS + 1])
  end
  cluster:put(lasting)
  cluster:put(expiring, { expiry = is_raw and options.api ~= "v1" and scenes.FAR_EXPIRY or nil })
  if not is_raw then cluster:put({ [start .. "13"] = false, [start .. "40"] = ("newer"):rep(60) }) end
  -- br cannot restore a txn file that has no upper bound, nor under API V2 a raw file that ends at a region's border.
  if not (is_raw and is_v2) then cluster:split({ start .. "20", start .. "40", start .. "405", trip.stop }) end
  trip.wanted = with_rough_expiries(cluster:pairs())
  assert.equal(is_raw and 62 or 61, #trip.wanted)
  return trip
end

function Trip:brlua(verb, ...)
  return brlua.results(self.cluster:words(joined({ verb, self.cluster.kind }, self.range, ...)))
end

function Trip:br(verb, ...)
  self.cluster:br(joined({ verb, self.cluster.kind }, self.br_range, ...))
end

function Trip:assert_restores(restore)
  self.cluster:wipe(self.start, self.stop)
  assert.same({}, self.cluster:pairs())
  restore()
  assert.same(self.wanted, with_rough_expiries(self.cluster:pairs()))
  local state = self.cluster:state()
  assert.same({}, joined(state.holds, state.rules))
end

function Trip:assert_brlua_restores(...)
  local flags = joined(...)
  self:assert_restores(function() self:brlua("restore", flags) end)
end

function Trip:assert_br_restores(storage, cipher)
  if real.chosen then
    return self:assert_restores(function() self:br("restore", { "--storage", storage }, cipher or {}) end)
  end
  local stored = standin.inspect(storage:match("://(.*)"))
  assert.same(self.wanted, with_rough_expiries(stored.pairs))
  for _, range in ipairs(stored.meta.raw_ranges) do
    assert.same({ self.br_range[2], self.br_range[4] }, { scenes.hex(range.start_key), scenes.hex(range.end_key) })
  end
end

local minio

local function s3_url()
  minio = minio or services.minio()
  return minio:url(nil, { region = "us-east-1" })
end

teardown(function()
  if minio then minio:stop() end
end)

for _, options in ipairs(CLUSTERS) do
  describe(("%s keys under API %s,"):format(options.kind, options.api), function()
    local cluster, trips = nil, 0
    -- br names no API version in a raw backup's requests, which stores that keep TTLs refuse. br then keeps retrying.
    local br_backs_up = options.kind == "txn" or options.api == "v1"

    local function next_trip()
      trips = trips + 1
      return begin_trip(cluster, options, trips)
    end

    lazy_setup(function() cluster = real.or_standin(options) end)
    lazy_teardown(function() return cluster and cluster:close() end)

    it("backed up by brlua, are restored by brlua", function()
      local trip, storage = next_trip(), cluster:storage()
      trip:brlua("backup", { "--storage", storage, "--checksum" })
      trip:assert_brlua_restores({ "--storage", storage })
    end)

    it("backed up by brlua into a repository, are restored by br", function()
      local trip, repo = next_trip(), cluster:storage()
      trip:assert_br_restores(repo .. "/" .. trip:brlua("backup", { "--repo", repo }).id)
    end)

    it("backed up by br, are restored by brlua", function()
      if real.chosen and not br_backs_up then return pending("br cannot make this backup") end
      local trip, storage = next_trip(), cluster:storage()
      if real.chosen then
        trip:br("backup", { "--storage", storage })
      else
        storage = cluster:back_up_like_br({ start = trip.start, stop = trip.stop })
      end
      trip:assert_brlua_restores({ "--storage", storage })
    end)

    if options.kind == "txn" then
      it("are restored with their incremental backup, as it left them", function()
        local trip, base, changes = next_trip(), cluster:storage(), cluster:storage()
        local since = trip:brlua("backup", { "--storage", base }).backup_ts
        cluster:put({ [trip.start .. "05"] = false, [trip.start .. "22"] = "changed", [trip.start .. "99"] = "added" })
        trip.wanted = cluster:pairs()
        trip:brlua("backup", { "--storage", changes, "--lastbackupts", since })
        trip:assert_brlua_restores({ "--storage", base, "--incremental", changes })
      end)
    end

    if not real.chosen then return end

    it("encrypted by brlua into S3, are restored by br", function()
      local trip, storage = next_trip(), s3_url()
      trip:brlua("backup", { "--storage", storage }, CIPHER)
      trip:assert_br_restores(storage, CIPHER)
    end)

    if br_backs_up then
      it("encrypted by br into S3, are restored by brlua", function()
        local trip, storage = next_trip(), s3_url()
        trip:br("backup", { "--storage", storage }, CIPHER)
        trip:assert_brlua_restores({ "--storage", storage, "--allow-unauthenticated" }, CIPHER)
      end)
    end

    if options.api == "v1ttl" then
      it("are left alone by a restore of transactions, which such stores do not serve", function()
        local trip = next_trip()
        local other <close> = scenes.cluster({ kind = "txn" })
        local ran = brlua.run(cluster:words({ "restore", "txn", "--storage", (other:back_up_like_br()) }))
        assert.not_equal(0, ran.code)
        assert.matches("brlua: error: .*V1TTL", ran.stderr)
        assert.same(trip.wanted, with_rough_expiries(cluster:pairs()))
      end)
    end
  end)
end
