local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local following = require("spec.support.following")
local receiver = require("spec.support.receiver")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")
local testing = require("brlua.testing")
local typed = require("spec.support.cluster.rows")

local SLACK_PLACEHOLDER = "https://slack%.invalid/hook"

local contains = expect.contains
local database = fixtures.path("db")

setup(function() brlua.output({ "examples/sample_database.lua", database, 100 }) end)

---A TiDB with two customers. Also gives a function that writes orders.
local function shop_cluster()
  local cluster = standin.start({ kind = "tidb" })
  local columns = { typed.column(2, "email", typed.VARCHAR), typed.column(3, "name", typed.VARCHAR) }
  typed.create(cluster, "shop", "customers", columns)({ typed.row({ nil, "secret@a", "Secret" }), typed.row({}) })
  return cluster, typed.create(cluster, "shop", "orders", { typed.column(2, "customer", typed.INT) })
end

---Runs a lesson with a loopback receiver for each variable of a secret URL, and one in place of PagerDuty.
---@return spec.shell.Result
---@return table<string, spec.receiver.Box>
local function run_lesson(path, ...)
  local boxes, env = { pagerduty = receiver.box("pagerduty") }, {}
  for name in shell.read_file(path):gmatch('br%.secret%.env%("([%w_]+)"%)') do
    boxes[name] = name:find("_URL$") and receiver.box() or nil
    env[name] = boxes[name] and boxes[name].url or receiver.routing_key
  end
  local hooks = brlua.policy(([[local pagerduty = br.alert.pagerduty
    function br.alert.pagerduty(given) given.url = %q; pagerduty(given) end]]):format(boxes.pagerduty.url), "hooks")
  return brlua.run({ "--hooks", hooks, path, ... }, { env = env }), boxes
end

local function output_of(...)
  local ran = run_lesson(...)
  assert.equal(0, ran.code, ran.stderr)
  return ran.stdout
end

---Runs the brlua command of a unit or a crontab, with scratch places for those of a real machine.
local function run_scheduled(line, env)
  local root = fixtures.path()
  line = line:gsub("^brlua", shell.quote(brlua.path)):gsub("/var/lib/shop/db", database)
  shell.output({ "env", "-i", "PATH=/usr/bin:/bin", env[1], env[2], "sh", "-c", (line:gsub("/backups/shop", root)) })
  return root
end

---Saves Lua code with scratch places, databases and a key for those of a real machine.
---@return string path
---@return string root
local function save_localized(code)
  local root = shell.scratch()
  for _, name in ipairs({ "shop", "search", "search-eu", "search-us" }) do
    shell.output({ "sh", "-c", 'mkdir "$1" && cp -r "$0" "$1/db"', database, root .. "/" .. name })
  end
  shell.write_file(root .. "/key", ("0f"):rep(32))
  code = code:gsub("/var/lib", root):gsub("/backups", root .. "/backups"):gsub("/etc/brlua", root)
  shell.write_file(root .. "/page.lua", code)
  return root .. "/page.lua", root
end

local CHECKS = {
  ["sample_database.lua"] = function()
    assert.equal(500, br.backup({ source = database, storage = fixtures.path() }).total_kvs)
  end,

  ["1_primitives.lua"] = function(path)
    contains("500 keys, owned by payments", output_of(path, database, fixtures.path()))
  end,

  ["2_hooks.lua"] = function(path)
    assert.matches("verify\tsuccess\nalways, and last: exit code\t0", output_of(path, database, fixtures.path()))
    contains("on any failure", run_lesson(path, fixtures.path(), fixtures.path()).stdout)
  end,

  ["3_guard.lua"] = function(path)
    local first = fixtures.path()
    output_of(path, database, first)
    contains("rose from 500 to 1,202", run_lesson(path, fixtures.shop(), fixtures.path(), first).stderr)
  end,

  ["4_report.lua"] = function(path)
    assert.matches("| 1,202 |.*%[total%-kv=1202%]", output_of(path, (fixtures.backup())))
  end,

  ["5_paging.lua"] = function(path)
    local _, failed = run_lesson(path, fixtures.path(), fixtures.path())
    local _, recovered = run_lesson(path, database, fixtures.path())
    local trigger, resolve = failed.pagerduty:only().json, recovered.pagerduty:requests()[1].json
    assert.same({ "trigger", "resolve", trigger.dedup_key },
      { trigger.event_action, resolve.event_action, resolve.dedup_key })
    contains("/0?", recovered.HEALTHCHECKS_URL:requests()[2].path)
  end,

  ["6_custom_alert.lua"] = function(path)
    local _, boxes = run_lesson(path, fixtures.path(("long"):rep(50)), fixtures.path())
    local request = boxes.SMS_URL:only()
    assert.same({ 160, "Bearer " .. receiver.routing_key }, { #request.json.text, request.headers.authorization })
  end,

  ["7_pause_application.lua"] = function(path)
    for source, code in pairs({ [database] = 0, [fixtures.path()] = 1 }) do
      local bin = shell.scratch()
      shell.write_file(bin .. "/systemctl", '#!/bin/sh\necho "$@" >> "$0.log"\n')
      shell.output({ "chmod", "+x", bin .. "/systemctl" })
      assert.equal(code, brlua.run({ path, source, fixtures.path(), "shop" }, { env = { PATH = bin } }).code)
      assert.equal("stop shop\nstart shop\n", shell.read_file(bin .. "/systemctl.log"))
    end
  end,

  ["8_arguments.lua"] = function(path)
    local result = brlua.results({ path, "--source", database, "--storage", fixtures.path(), "--owner", "dba" })
    assert.equal("dba", result.custom.owner)
  end,

  ["9_testing_spec.lua"] = function(path)
    local box = receiver.box()
    local file, root = save_localized((shell.read_file(path):gsub(SLACK_PLACEHOLDER, box.url)))
    shell.output({ "cp", "examples/1_primitives.lua", "examples/act_on_result.lua", root })
    contains("3 successes / 0 failures / 0 errors", output_of(file))
    assert.same({}, box:requests())
  end,

  ["act_on_result.lua"] = function(path)
    local repo, source = fixtures.path(), testing.source({ ["order:1"] = "a", ["order:2"] = "b", ["user:1"] = "c" })
    for _ = 1, 3 do assert.same({}, select(2, run_lesson(path, source, repo)).SLACK_URL:requests()) end
    local ran, boxes = run_lesson(path, testing.source({ ["user:1"] = "c" }, source), repo)
    local messages = boxes.SLACK_URL:requests()
    assert.same({ 0, 2 }, { ran.code, #messages })
    contains("the shop has no orders", messages[1].json.text)
    contains("the number of keys is 1, but it was about 3", messages[2].json.text)
  end,

  ["jobs.lua"] = function(path)
    local file, root = save_localized(shell.read_file(path))
    contains("\nsearch-us  ok", brlua.output({ "--config", file, "fleet" }))
    brlua.output({ "--config", file, "--job", "shop", "restore", "--target", root .. "/new" })
  end,

  ["demo.sh"] = function(path)
    contains("finds the same 250001 pairs", shell.output({ path, brlua.path, fixtures.path() }))
  end,

  ["crontab"] = function(path)
    local box, file, content = receiver.box("healthchecks"), fixtures.path(), shell.read_file(path)
    shell.write_file(file, box.url .. "\n")
    local hooks, variable = content:match("\n(BRLUA_HOOKS=%S+)\n(BRLUA_%S+=)")
    local root = run_scheduled(content:match("\n30 2 %* %* %* shop ([^\n]+)"):gsub("\\%%", "%%"),
      { hooks, variable .. file })
    assert.matches("^%d+%-%d%d%-%d%d$", shell.list(root)[1])
    assert.equal(2, #box:requests())
  end,

  ["brlua-shop.service"] = function(path)
    local box = receiver.box("slack")
    local line = shell.read_file(path):gsub("\\\n", ""):match("ExecStart=([^\n]+)")
    run_scheduled(line, { "BRLUA_SLACK_URL=" .. box.url, "BRLUA_ALERT_WHEN=always" })
    contains("Verify succeeded: 500 keys", box:only().json.text)
  end,

  ["brlua-follow.service"] = function(path)
    local scene <close> = following.scene()
    local line = shell.read_file(path):gsub("\\\n", ""):match("ExecStart=([^\n]+)")
    line = line:gsub("^brlua", shell.quote(brlua.path)):gsub("/var/lib/shop/db", database)
    local box = receiver.box("slack")
    scene.follower = shell.spawn({ "sh", "-c", "exec " .. line:gsub("/backups/shop", scene.url) },
      { env = { BRLUA_SLACK_URL = box.url } })
    scene:wait_until("window", function() return scene.repo:windows()[1] end)
    -- The alerts would hear of a prune that the signal cut short.
    scene:wait_until("prune", function()
      return shell.run({ "grep", "-rq", '"operation":"prune"', scene.url .. "/runs" }).code == 0
    end)
    assert.equal(0, scene.follower:stop().code)
    assert.same({}, box:requests())
  end,

  ["mass_delete.lua"] = function(path)
    local scene <close> = following.scene()
    local db <close> = rocks.open(scene.db)
    local box = receiver.box("pagerduty")
    local hooks = brlua.policy(([[local pagerduty = br.alert.pagerduty
      function br.alert.pagerduty(given) given.url = %q; pagerduty(given) end
      dofile(%q)]]):format(box.url, path), "hooks")
    db:put("a", "1")
    scene.follower = brlua.spawn(scene:command("--hooks", hooks), { env = { PAGERDUTY_KEY = receiver.routing_key } })
    scene:settle()
    db:delete_range("a", "z")
    scene:wait_until("page", function()
      for _, request in ipairs(box:requests()) do
        if request.json.event_action == "trigger" then return br.json.encode(request.json):find("at%-ts 1") end
      end
    end)
  end,

  ["masked_copy.lua"] = function(path)
    local cluster <close> = shop_cluster()
    local printed = brlua.output({ path, (cluster:back_up_like_br()) })
    contains("CREATE TABLE `customers`", printed)
    contains("VALUES (1, 'customer1@example.invalid', 'Customer 1');", printed)
    contains("VALUES (2, 'customer2@example.invalid', NULL);", printed)
    assert.is_nil(printed:lower():find("secret"))
  end,

  ["orphan_orders.lua"] = function(path)
    local cluster <close>, write_orders = shop_cluster()
    for customer, is_missing in pairs({ ["\2"] = false, ["\3"] = true }) do
      local box, paged = receiver.box("pagerduty"), false
      local hooks = brlua.policy(([[local pagerduty = br.alert.pagerduty
        function br.alert.pagerduty(given) given.url = %q; pagerduty(given) end
        dofile(%q)]]):format(box.url, path), "hooks")
      write_orders({ typed.row({ nil, customer }) })
      brlua.output({ "--hooks", hooks, "backup", "db", "--db", "shop", "--pd", cluster.pd, "-s", fixtures.path() },
        { env = { PAGERDUTY_KEY = receiver.routing_key } })
      for _, request in ipairs(box:requests()) do
        paged = paged or br.json.encode(request.json):find("Order 1 names customer 3") ~= nil
      end
      assert.equal(is_missing, paged)
    end
  end,

  ["brlua-shop.timer"] = function(path)
    if not shell.exists("/usr/bin/systemd-analyze") then return pending("systemd is not installed") end
    local folder, service = shell.scratch(), shell.read_file("examples/brlua-shop.service")
    shell.write_file(folder .. "/brlua-shop.service", (service:gsub("ExecStart=brlua", "ExecStart=" .. brlua.path)))
    shell.write_file(folder .. "/brlua-shop.timer", shell.read_file(path))
    local checked = shell.run({ "systemd-analyze", "verify", "./brlua-shop.timer", "./brlua-shop.service" },
      { cwd = folder })
    assert.same({ 0 }, { checked.code, checked.stderr:match("[^\n]*brlua[^\n]*") })
  end,

  -- It needs promtool, which `make test-servers` fetches.
  ["prometheus-rules.yml"] = function(path) contains(path, shell.read_file("spec/servers/monitoring_spec.lua")) end,
}

describe("examples/", function()
  for _, name in ipairs(shell.list("examples")) do
    it(name, function() assert(CHECKS[name], "it has no check here")("examples/" .. name) end)
  end
end)

describe("docs/fleets.md and docs/testing.md", function()
  local function block(page, language, number)
    local blocks = shell.read_file(page):gmatch("\n```" .. language .. "\n(.-\n)```")
    for _ = 2, number do blocks() end
    return blocks()
  end

  it("have a config file and commands that work together", function()
    local file, root = save_localized(block("docs/fleets.md", "lua", 1))
    local script = block("docs/fleets.md", "sh", 1):gsub("/etc/brlua/jobs.lua", file):gsub("/var/lib", root)
    shell.output({ "sh", "-ec", (script:gsub("\nbrlua", "\n" .. shell.quote(brlua.path))) })
    assert.is_true(shell.exists(root .. "/shop/db-new/CURRENT"))
  end)

  it("have a policy with jobs that runs", function()
    assert.matches("\nshop +ok +500 .*\nsearch +ok ", output_of((save_localized(block("docs/fleets.md", "lua", 2)))))
  end)

  it("have a spec that passes", function()
    local code = block("docs/testing.md", "lua", 1):gsub(SLACK_PLACEHOLDER, receiver.box().url)
    contains("1 success / 0 failures", output_of((save_localized(code))))
  end)
end)

-- A block gets the database as arg[1], and unused paths as arg[2] and arg[3], unless it reads flags.
for _, page in ipairs({ "README.md", "docs/alerts.md", "docs/policies.md", "docs/tools.md" }) do
  describe(page, function()
    local count = 0
    for block in (shell.exists(page) and shell.read_file(page) or ""):gmatch("\n```lua\n(.-\n)```") do
      count = count + 1
      it("runs its Lua block " .. count, function()
        local root, path = shell.scratch(), fixtures.path("page.lua")
        local code = block:gsub("s3://backups", "/backups"):gsub("/backups", root):gsub("/var/lib/shop/db", database)
        for scheme in code:gmatch("(%w+)://") do
          assert(scheme == "local" or scheme == "rocksdb" or scheme == "noop", "it names a remote place: " .. scheme)
        end
        shell.write_file(path, 'local br = require("brlua"); ' .. code)
        local arguments = code:find("br%.arguments") and {} or { database, fixtures.path(), fixtures.path() }
        output_of(path, table.unpack(arguments))
      end)
    end
    if shell.exists(page) then it("has Lua blocks", function() assert.is_true(count > 0) end) end
  end)
end
