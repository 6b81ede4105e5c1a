local br = require("brlua")
local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local shop_backup, shop_result
setup(function() shop_backup, shop_result = fixtures.backup({ custom = { owner = "payments" } }) end)

describe("brlua", function()
  it("prints its version", function()
    expect.contains("brlua " .. br.version, brlua.output({ "--version" }))
  end)

  it("lists its commands, each of which has help with an example", function()
    local listed = {}
    for name in brlua.output({ "--help" }):match("Commands:(\n.-)\n\n"):gmatch("\n   (%S+)") do
      listed[name] = true
      assert.matches("Examples?:\n.*brlua " .. name:gsub("%-", "%%-"), brlua.output({ name, "--help" }))
    end
    for _, name in ipairs({ "backup", "restore", "verify", "show", "scan" }) do assert.is_true(listed[name], name) end
  end)

  it("offers follow no flag that only TiKV takes, and still explains one that is given", function()
    local help = brlua.output({ "follow", "--help" })
    for _, flag in ipairs({ "--wal-dir", "--user", "--ca " }) do expect.contains(flag, help) end
    for _, word in ipairs({ "TiKV:", "TiDB:", "--gcttl", "--filter" }) do assert.is_nil(help:find(word, 1, true)) end
    expect.contains("--gcttl", brlua.output({ "backup", "--help" }))
    expect.refusal(2, "--gcttl does not apply here", { "follow", "--source", "db", "--repo", "r", "--gcttl", 5 },
      { cwd = shell.scratch() })
  end)

  for text, words in pairs({
    ["name a policy file or a command"] = {},
    ['did you mean "backup"?'] = { "bakup" },
    ['cannot read the policy "absent.lua"'] = { "absent.lua" },
    ['unknown flag "--jsno"'] = { "--jsno" },
    ["--timeout needs a value"] = { "--timeout" },
    ["--source is required"] = { "backup", "--storage", "b" },
    ["--target is required"] = { "restore", "--storage", "b" },
    ["--concurrency must be a whole number"] = { "verify", "--storage", "b", "--concurrency", "many" },
    ["--existing must be one of"] = { "restore", "--storage", "b", "--target", "t", "--existing", "merge" },
    ["--prefix cannot go with"] = { "scan", "--storage", "b", "--prefix", "a", "--end", "b" },
    ["is not hex"] = { "scan", "--storage", "b", "--prefix", "abc", "--format", "hex" },
    ["--storage"] = { "verify", "--storage", "a", "--storage", "b" },
  }) do
    it("exits 2 and says: " .. text, function()
      local dir = shell.scratch()
      expect.refusal(2, text, words, { cwd = dir })
      assert.same({}, shell.list(dir))
    end)
  end
end)

describe("a policy", function()
  it("gets all that follows its name as arguments", function()
    local policy = brlua.policy("print(#arg, arg[1], arg[2], select('#', ...))")
    assert.equal("2\t--json\ta b\t2\n", brlua.output({ policy, "--json", "a b" }))
  end)

  it("finds modules beside it", function()
    local policy = brlua.policy("print((require('settings')))")
    shell.write_file(policy:gsub("policy%.lua$", "settings.lua"), "return 'found'")
    assert.equal("found\n", brlua.output({ policy }))
  end)

  it("names the job, unless --job does", function()
    local policy = brlua.policy("br.verify({ storage = arg[1] })", "nightly")
    assert.equal("nightly", brlua.results({ policy, shop_backup }).job)
    assert.equal("shop", brlua.results({ "--job", "shop", policy, shop_backup }).job)
  end)

  it("is told the line of its mistake, with a traceback only under --verbose", function()
    local policy = brlua.policy("\n\nbr.open(arg[1]):scan_range({ prefx = 'a' })")
    expect.refusal(1, 'policy.lua:3: scan_range: unknown option "prefx"', { policy, fixtures.tiny() })
    expect.contains("stack traceback", brlua.run({ "-v", policy, fixtures.tiny() }).stderr)
  end)

  it("logs to standard error, as much as --quiet and --verbose say", function()
    local policy = brlua.policy("br.log.debug('d'); br.log('%d%%', 5); br.log.warn('50%'); br.log.error('\\27[2J')")
    local always = "brlua: warning: 50%\nbrlua: error: \\x1b[2J\n"
    assert.equal(always, brlua.run({ "--quiet", policy }).stderr)
    assert.same({ code = 0, stdout = "", stderr = "brlua: 5%\n" .. always }, brlua.run({ policy }))
    assert.equal("brlua: d\nbrlua: 5%\n" .. always, brlua.run({ "--verbose", policy }).stderr)
  end)
end)

describe("the output of an operation", function()
  it("is a short summary, or nothing under --quiet", function()
    local storage = fixtures.path()
    local ran = brlua.run({ "backup", "--source", fixtures.shop(), "--storage", storage })
    assert.matches("^Backup succeeded: 1,202 keys, [%d.]+ KiB in ", ran.stdout)
    expect.contains(storage, ran.stdout)
    assert.equal("", ran.stderr)
    assert.same({ code = 0, stdout = "", stderr = "" }, brlua.run({ "verify", "-q", "--storage", storage }))
  end)

  it("under --json is one line for each result, failed ones too, and nothing else", function()
    local ran = brlua.run({ "--json", brlua.policy([[
      print("printed")
      io.write("written\n")
      os.execute("echo executed")
      br.verify({ storage = arg[1] })
      br.verify({ storage = arg[1] .. "-gone" })
    ]]), shop_backup })
    local first, second = ran.stdout:match("^([^\n]+)\n([^\n]+)\n$")
    assert.same({ "success", "not_found" }, { cjson.decode(first).status, cjson.decode(second).error.kind })
    expect.contains("printed\nwritten\nexecuted\n", ran.stderr)
    assert.equal(1, ran.code)
  end)
end)

describe("backup and restore", function()
  it("pass on their families, range and other flags", function()
    local storage, target = fixtures.path(), fixtures.path()
    local made = brlua.results({ "backup", "--source", fixtures.shop(), "--storage", storage, "--series", "some",
      "--cf", "users", "--cf", "archive", "--start", "user:101", "--end", "user:111", "--compression", "lz4" })
    assert.same({ 10, 2, "some" }, { made.total_kvs, #made.families, made.series })
    brlua.output({ "restore", "--storage", storage, "--target", target, "--dry-run" })
    assert.is_false(shell.exists(target))
    brlua.output({ "restore", "--storage", storage, "--target", target, "--prefix", "user:11", "--dry-run=false" })
    assert.same({ { "user:110", "u110@shop.test" } }, rocks.dump(target)[2].pairs)
  end)
end)

describe("show", function()
  it("prints the recorded result for people", function()
    local shown = brlua.output({ "show", "--storage", shop_backup })
    for _, text in ipairs({ shop_result.id, shop_result.crc64xor, "users: 200 keys", 'owner = "payments"' }) do
      expect.contains(text, shown)
    end
  end)

  it("prints it exactly under --json", function()
    assert.same(shop_result, br.json.decode(brlua.output({ "show", "--storage", shop_backup, "--json" })))
  end)

  it("prints all of backupmeta under --meta", function()
    local meta = cjson.decode(brlua.output({ "show", "--storage", shop_backup, "--meta" }))
    assert.same({ true, shop_result.files }, { meta.is_raw_kv, #meta.files })
  end)

  it("says why a directory holds no backup", function()
    local storage = fixtures.path()
    pcall(fixtures.backup, { storage = storage, guard = function() error("too small") end })
    expect.refusal(1, "too small", { "show", "--storage", storage })
  end)
end)

describe("scan", function()
  local function scan(...)
    return brlua.output({ "scan", "--storage", shop_backup, ... })
  end

  it("prints a pair a line, after its family where there are several", function()
    assert.equal("user:200\tu200@shop.test\n", scan("--cf", "users", "--start", "user:2"))
    assert.equal("users\tuser:200\tu200@shop.test\n", scan("--prefix", "user:2"))
    assert.equal(1202, select(2, scan():gsub("\n", "")))
  end)

  it("escapes every byte but printable ASCII, and in the raw format keeps harmless UTF-8", function()
    local encode = require("brlua.util.text").encode
    for code = 0, 255 do
      local byte = string.char(code)
      local shown = byte == "\\" and "\\\\" or code >= 32 and code < 127 and byte or ("\\x%02x"):format(code)
      assert.same({ shown, shown }, { encode(byte, "raw"), encode(byte, "escaped") })
    end
    assert.equal("\u{e9}\\xc2\\x9b\\x1b%", encode("\u{e9}\u{9b}\27%", "raw"))
    assert.equal("\\xc3\\xa9", encode("\u{e9}", "escaped"))
  end)

  it("never prints control bytes as they are", function()
    assert.equal("\\x00binary\\xff\t\\x00\\x01\\x02\n", scan("--cf", "default", "--end", "a"))
    assert.equal("0062696e617279ff\t000102\n", scan("--cf", "default", "--end", "61", "--format", "hex"))
    assert.same({ cf = "default", key_hex = "0062696e617279ff", value = "\0\1\2" },
      cjson.decode(scan("--end", "a", "--json")))
  end)

  it("ends quietly with 141 when its reader has gone", function()
    local storage = fixtures.backup({ map = function() return ("x"):rep(2000) end })
    local ran = shell.run({ "bash", "-o", "pipefail", "-c", '"$0" scan -s "$1" | head -n 1', brlua.path, storage })
    assert.same({ 141, "" }, { ran.code, ran.stderr })
  end)
end)
