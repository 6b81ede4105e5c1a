local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local receiver = require("spec.support.receiver")
local server = require("spec.support.server")
local shell = require("spec.support.shell")

local alert, run, contains = receiver.alert, receiver.run, expect.contains
local BIN = lfs.currentdir() .. "/build/monitoring/usr/bin/"
local FAIL = 'error("the disk is on fire", 0)'
local ODD_JOB = 'eu/shöp "1"\\\nbrlua_injected 1\n'

---@param argv_for fun(address: string): string[]
---@return string url
local function serve(argv_for)
  local port = server.free_port()
  server.start(argv_for("127.0.0.1:" .. port), { port = port, cwd = "build/monitoring" })
  return "http://127.0.0.1:" .. port
end

local function lint(metrics)
  shell.output({ BIN .. "promtool", "check", "metrics" }, { stdin = metrics })
end

describe("a real Alertmanager", function()
  local url, downstream
  setup(function()
    local folder = shell.scratch()
    downstream = receiver.box()
    shell.write_file(folder .. "/conf", cjson.encode({
      global = { resolve_timeout = "1s" },
      route = { receiver = "ops", group_by = { "job" }, group_wait = "0s", group_interval = "1s" },
      receivers = { { name = "ops", webhook_configs = { { url = downstream.url } } } },
    }):gsub("\\/", "/"))
    url = serve(function(address)
      return { BIN .. "prometheus-alertmanager", "--config.file=" .. folder .. "/conf", "--storage.path=" .. folder,
        "--web.listen-address=" .. address, "--cluster.listen-address=" }
    end)
  end)

  local function firing(job)
    local found = {}
    for _, each in ipairs(cjson.decode(br.http.get(url .. "/api/v2/alerts").body)) do
      if each.labels.job:find(job, 1, true) then table.insert(found, each) end
    end
    return found
  end

  local function notified(status)
    shell.wait_until("a notification", function()
      for _, request in ipairs(downstream:requests()) do
        if request.json.status == status and request.json.groupLabels.job == "shop" then return true end
      end
    end)
  end

  it("fires one alert for repeated failures, keeps it, and resolves it only on the same job's success", function()
    local setup = alert("alertmanager", { url = url, labels = { team = "dba" } })
    run(setup .. "os.exit(9)")
    run(setup .. FAIL)
    notified("firing")
    assert.equal(0, run(setup, "--job", "crm").code)
    assert.equal(0, brlua.run({ "--job", "shop", brlua.policy(setup, "other") }).code)
    local alerts = firing("shop")
    assert.same({ 1, "dba" }, { #alerts, alerts[1].labels.team })
    contains("the disk is on fire", alerts[1].annotations.summary)
    assert.is_true(br.time.since(alerts[1].endsAt) < -365 * 86400)

    assert.equal(0, run(setup).code)
    assert.same({}, firing("shop"))
    notified("resolved")
    run(setup .. FAIL)
    assert.equal(1, #firing("shop"))
  end)

  it("resolves although our clock is ahead of its own", function()
    local setup = "local now = br.time.now; function br.time.now() return now() + 2 end\n"
      .. alert("alertmanager", { url = url })
    run(setup .. FAIL, "--job", "early")
    assert.equal(1, #firing("early"))
    assert.equal(0, run(setup, "--job", "early").code)
    shell.wait_until("the alert's end", function() return #firing("early") == 0 end)
  end)

  it("takes any job name, and a marked test that ends by itself", function()
    local setup = alert("alertmanager", { url = url .. "/api/v2/alerts" })
    run(setup .. FAIL, "--job", ODD_JOB)
    assert.equal(1, #firing("eu/shöp"))
    brlua.output({ "test-alerts", "--hooks", brlua.policy(setup) })
    local test = firing("test-alerts")[1]
    assert.equal("true", test.labels.test)
    assert.is_true(br.time.since(test.endsAt) > -3600)
  end)
end)

describe("a real Pushgateway", function()
  it("keeps the last success through a failure, for each job apart", function()
    local url = serve(function(address)
      return { BIN .. "prometheus-pushgateway", "--web.listen-address=" .. address }
    end)
    local setup = alert("prometheus", { url = url })
    local function scraped(name, job)
      local pattern = ('\n%s{backup_job="%s[^\n]*} (%%S+)\n'):format(name, job)
      return tonumber(br.http.get(url .. "/metrics").body:match(pattern))
    end
    assert.equal(0, run(setup .. receiver.backup()).code)
    local succeeded_at = assert(scraped("brlua_last_success_timestamp_seconds", "shop"))
    assert.equal(0, run(setup .. receiver.backup(), "--job", ODD_JOB).code)
    run(setup .. FAIL)
    brlua.output({ "test-alerts", "--job", "shop", "--hooks", brlua.policy(setup) })
    assert.same({ 1, 0 }, { scraped("brlua_last_run_exit_code", "shop"), scraped("brlua_last_run_exit_code", "eu") })
    assert.equal(succeeded_at, scraped("brlua_last_success_timestamp_seconds", "shop"))
    assert.equal(3, scraped("brlua_last_success_keys", "shop"))
    assert.is_nil(br.http.get(url .. "/metrics").body:find("\nbrlua_injected"))
  end)
end)

describe("promtool", function()
  local function textfile(...)
    local directory = shell.scratch()
    for _, step in ipairs({ ... }) do
      run(alert("prometheus", { directory = directory }) .. step[1], "--job", step[2])
    end
    return shell.read_file(directory .. "/" .. shell.list(directory)[1])
  end

  it("accepts the textfile after a success and after a failure, whatever the job's name", function()
    lint(textfile({ receiver.backup(), ODD_JOB }))
    local failed = textfile({ receiver.backup(), ODD_JOB }, { FAIL, ODD_JOB })
    lint(failed)
    assert.is_nil(failed:find("\nbrlua_injected"))
  end)

  it("finds that the example rules fire on the metrics that brlua writes", function()
    local function series_of(metrics)
      local input = {}
      for series, value in metrics:gmatch("\n(brlua[^\n]*}) (%S+)") do
        -- The test's clock starts at 0, which then is the time of the run.
        table.insert(input, { series = series, values = (series:find("timestamp") and "0" or value) .. "+0x2000" })
      end
      return input
    end
    local function expect_firing(at, names)
      local samples = br.json.array()
      for index, name in ipairs(names) do samples[index] = { labels = ('{alertname="%s"}'):format(name), value = 1 } end
      return { expr = 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time = at, exp_samples = samples }
    end
    local path = fixtures.path("test.yml")
    shell.write_file(path, br.json.encode({
      rule_files = { lfs.currentdir() .. "/examples/prometheus-rules.yml" },
      tests = {
        {
          interval = "1m",
          input_series = series_of(textfile({ receiver.backup(), "shop" })),
          promql_expr_test = { expect_firing("25h", {}), expect_firing("27h", { "BrluaNoRecentSuccess" }) },
        },
        {
          interval = "1m",
          input_series = series_of((textfile({ receiver.backup(), "shop" }):gsub("shop%.lua", "restore"))),
          promql_expr_test = { expect_firing("27h", { "BrluaNeverSucceeded" }) },
        },
        {
          interval = "1m",
          input_series = series_of(textfile({ FAIL, "shop" })),
          promql_expr_test = {
            expect_firing("5m", { "BrluaRunFailed" }),
            expect_firing("27h", { "BrluaRunFailed", "BrluaNeverSucceeded" }),
          },
        },
      },
    }))
    shell.output({ BIN .. "promtool", "check", "rules", "examples/prometheus-rules.yml" })
    shell.output({ BIN .. "promtool", "test", "rules", path })
  end)
end)

describe("a real ntfy", function()
  it("shows the title and the text, and makes no attachment of a long one", function()
    local config = fixtures.path("server.yml")
    shell.write_file(config, "")
    local topic = serve(function(address)
      return { "../ntfy/bin/ntfy", "serve", "--config", config, "--listen-http", address }
    end) .. "/backups"
    local long = receiver.backup({ note = ("€"):rep(5000) })
    run(alert("ntfy", { url = topic }) .. long .. FAIL, "--job", "caffè-" .. ("ü"):rep(40))
    local message = cjson.decode(br.http.get(topic .. "/json?poll=1").body)
    contains("caffè-" .. ("ü"):rep(40) .. " (shop.lua) failed on", message.title)
    assert.matches("^the disk is on fire\n.*€%.%.%.$", message.message)
    assert.same({ 4 }, { message.priority, message.attachment })
  end)
end)
