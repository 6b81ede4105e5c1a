local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local promises = require("spec.support.crash.promises")
local proxy = require("spec.support.storage.proxy")
local rocks = require("spec.support.rocks")
local services = require("spec.support.storage.services")
local shell = require("spec.support.shell")
local store = require("spec.support.storage.store")

local VALUES = 1000

---10 MB that do not compress.
local function bulky_database()
  local values = {}
  for number = 1, VALUES do values[("%05d"):format(number)] = store.noise(10000) end
  return rocks.create(fixtures.path("bulky"), { default = values })
end

local source = bulky_database()

for _, name in ipairs({ "minio", "azurite", "gcs" }) do
  describe("through a proxy that spoils a tenth of the requests to " .. name, function()
    it("backup and restore give identical data", function()
      local service <close> = services[name]()
      local faulty <close> = proxy.start(service, { share = 0.1, seed = 1 })
      local met = {}
      local function kinds_met()
        for _, request in ipairs(faulty:requests()) do met[request.fault] = true end
        return met.drop and met.lose and met.stall and met.truncate and met["500"] and met["503"] and met["429"]
      end
      -- One large table goes in parts, and many small ones make many requests.
      for round, file_size in ipairs({ "64MiB", "256KiB" }) do
        local url, target = service:url(nil, { via = faulty }), fixtures.path()
        br.backup({ source = source, storage = url, file_size = file_size, concurrency = round ^ 2, stall_timeout = 1 })
        br.restore({ storage = url, target = target, stall_timeout = 1 })
        promises.holds(target, source)
      end
      assert.is_true(kinds_met())
    end)
  end)
end

describe("the commands, on MinIO,", function()
  local minio, faulty
  services.minio_with_proxy(function(...) minio, faulty = ... end)

  it("take BR's flags, and store and print no credential", function()
    local user, password = minio.parameters["access-key"], minio.parameters["secret-access-key"]
    local options = { env = { AWS_ACCESS_KEY_ID = user, AWS_SECRET_ACCESS_KEY = password } }
    local flags = { "--storage", "s3://backups/flags", "--s3.endpoint", minio.endpoint }
    assert.equal(1202, brlua.results({ "backup", "--source", fixtures.shop(), table.unpack(flags) }, options).total_kvs)
    assert.equal(1202, brlua.results({ "verify", table.unpack(flags) }, options).total_kvs)
    expect.contains("u7@shop.test", brlua.output({ "scan", "--cf", "users", table.unpack(flags) }, options))

    local result = brlua.results({ "backup", "--source", fixtures.shop(), "--storage", minio:url("url") })
    assert.equal("s3://backups/url", result.storage)
    local stored <close> = store.open(minio:url("url"))
    for _, name in ipairs(stored:names("deep")) do assert.is_nil(stored:get(name):find("spec-root", 1, true), name) end
  end)

  it("restore a table in a few large requests", function()
    br.backup({ source = source, storage = minio:url("table"), concurrency = 1 })
    faulty:plan({})
    br.restore({ storage = minio:url("table", { via = faulty }), target = fixtures.path() })
    local requests = #faulty:requests("^GET .*%.sst")
    assert.is_true(requests > 2 and requests <= 10, requests)
  end)

  it("name wrong credentials and a missing bucket, and leak no secret", function()
    for text, changes in pairs({
      ["check the secret key"] = { ["secret-access-key"] = "spec-root-wrong" },
      ["check the access key"] = { ["access-key"] = "spec-root-nobody" },
      ["NoSuchBucket"] = { bucket = "absent" },
    }) do
      for _, words in ipairs({ { "verify" }, { "backup", "--source", fixtures.shop() } }) do
        local ran = brlua.run({ "--json", "--storage=" .. minio:url("x", changes), table.unpack(words) })
        assert.equal(1, ran.code, ran.stderr)
        expect.contains(text, ran.stderr)
        assert.is_nil((ran.stdout .. ran.stderr):find("spec-root", 1, true))
      end
    end
  end)

  it("find an unwritable destination before the scan starts", function()
    faulty:plan({ rules = { { match = "^PUT", status = 403 } } })
    local scanned = false
    expect.raises("denied", "write in s3://backups/", br.backup, {
      source = source, storage = minio:url(nil, { via = faulty }), filter = function() scanned = true end,
    })
    assert.is_false(scanned)
  end)

  it("back up with credentials that cannot delete, also after a try that failed", function()
    local forbidden = { match = "^DELETE|^POST .*delete", status = 403 }
    local url, target = minio:url(nil, { via = faulty }), fixtures.path()
    faulty:plan({ rules = { forbidden, { match = "^PUT .*/backupmeta$", status = 403 } } })
    expect.raises("denied", "backupmeta", br.backup, { source = source, storage = url })
    faulty:plan({ rules = { forbidden } })
    br.backup({ source = source, storage = url })
    br.restore({ storage = url, target = target })
    promises.holds(target, source)
  end)

  it("abort their uploads and free the lock when they are stopped", function()
    faulty:plan({ rules = { { match = "partNumber", fault = "stall" } } })
    local run <close> = brlua.spawn({
      "backup", "--source", source, "--storage", minio:url("stopped", { via = faulty }), "--concurrency", 1,
    })
    shell.wait_until("a part", function() return #faulty:requests("partNumber") > 0 end)
    assert.equal(143, run:stop("TERM").code)
    assert.equal(1, #faulty:requests("^DELETE .*uploadId"))
    br.backup({ source = fixtures.shop(), storage = minio:url("stopped") })
  end)

  it("keep the files of a backup whose commit got no answer, since it may still arrive", function()
    local url = minio:url("unanswered", { via = faulty })
    faulty:plan({ rules = { { match = "^PUT .*/backupmeta$", fault = "drop" } } })
    expect.raises("unavailable", "backupmeta", br.backup, { source = fixtures.shop(), storage = url, retry_for = 0.1 })
    expect.contains(".sst", table.concat(promises.objects(url), " "))
  end)

  it("commit nothing after a pause that outlasted the lease", function()
    local policy = brlua.policy([[
      br.backup({ source = arg[1], storage = arg[2], lock_lease = 2, guard = function()
        print("scanned")
        io.stdout:flush()
        io.read()
      end })]])
    local run <close> = brlua.spawn({ policy, fixtures.shop(), minio:url("paused") }, { interactive = true })
    assert.equal("scanned", run:read_line())
    run:signal("STOP")
    shell.wait_until("the lock to end", function()
      local other <close> = store.open(minio:url("paused"))
      return (pcall(other.call, other, "lock", "exclusive"))
    end)
    run:signal("CONT")
    assert.equal(5, run:wait().code)
    expect.raises("not_found", "holds no backup", br.load, minio:url("paused"))
  end)

  -- The timeout is the bound that docs/storage.md states.
  for how, fault in pairs({ ["hangs up"] = "drop", ["says nothing"] = "stall" }) do
    it(("fail in the stated time and alert when the server %s"):format(how), function()
      local alerts <close> = proxy.start(nil, { rules = { { status = 200 } } })
      local hooks = brlua.policy(("br.alert.webhook({ url = %q })"):format(alerts.endpoint))
      local url = minio:url(nil, { via = faulty })
      br.backup({ source = source, storage = url })
      for _, words in ipairs({
        { "restore", "--storage", url, "--target", fixtures.path() },
        { "backup", "--storage", minio:url(nil, { via = faulty }), "--source", source },
      }) do
        faulty:plan({ rules = { { after = words[1] == "backup" and 10 or 4, fault = fault } } })
        local ran = brlua.run({ "--hooks", hooks, "--retry-for=0.2", "--stall-timeout=0.5", table.unpack(words) },
          { timeout = 32 })
        assert.equal(1, ran.code, ran.stderr)
        expect.contains("gave up after", ran.stderr)
        assert.equal("failure", cjson.decode(table.remove(alerts:requests()).body).status)
      end
    end)
  end
end)
