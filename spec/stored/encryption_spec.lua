local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local KEY = "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"
local OTHER_KEY = KEY:reverse()
local CRYPTER = { key = KEY }

local function hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function openssl_decrypt(key, iv, bytes)
  return shell.output({ "openssl", "enc", "-d", ("-aes-%d-ctr"):format(#key * 4), "-K", key, "-iv", iv },
    { stdin = bytes })
end

local function openssl_hmac(key, bytes)
  local printed = shell.output({ "openssl", "dgst", "-sha256", "-mac", "HMAC", "-macopt", "hexkey:" .. key },
    { stdin = bytes })
  return printed:match("(%x+)\n$")
end

local function key_file(content)
  local path = fixtures.path("key")
  shell.write_file(path, content)
  return path
end

---Every name and byte under a directory.
local function everything_in(dir)
  return shell.output({ "find", dir, "-print", "-type", "f", "-exec", "cat", "{}", "+" })
end

local storage, result
setup(function()
  storage, result = fixtures.backup({ crypter = CRYPTER, compression = "none", custom = { owner = "payments" } })
end)

describe("an encrypted backup", function()
  for _, key in ipairs({ KEY:sub(1, 32), KEY:sub(1, 48), KEY }) do
    local method = ("aes%d-ctr"):format(#key * 4)
    it("under " .. method .. " is decrypted by openssl enc", function()
      local dir, recorded = fixtures.backup({ source = fixtures.tiny(), crypter = { method = method, key = key } })
      assert.equal(method, recorded.encryption)
      local stored = shell.read_file(dir .. "/backupmeta")
      local meta = openssl_decrypt(key, hex(stored:sub(1, 16)), stored:sub(17))
      expect.contains(recorded.id, shell.output({ "protoc", "--decode_raw" }, { stdin = meta }):match("\n17: [^\n]*"))

      local file, plain = br.load(dir, { crypter = { key = key } }).meta.files[1], fixtures.path("plain.sst")
      assert.equal(file.sha256, shell.output({ "sha256sum", dir .. "/" .. file.name }):match("^%x+"))
      shell.write_file(plain, openssl_decrypt(key, file.cipher_iv, shell.read_file(dir .. "/" .. file.name)))
      expect.contains("'zb' seq:0, type:1 => 2", shell.output({ "sst_dump", "--command=scan", "--file=" .. plain }))
    end)
  end

  it("has a seal with the documented MAC and key id", function()
    local mac = openssl_hmac(openssl_hmac(KEY, "brlua seal"), shell.read_file(storage .. "/backupmeta"))
    local key_id = openssl_hmac(KEY, "brlua key id"):sub(1, 16)
    assert.equal(("%s  hmac-sha256 key %s\n"):format(mac, key_id),
      shell.read_file(storage .. "/backupmeta.seal." .. result.id))
    assert.equal(key_id, result.key_id)
  end)

  it("gives each object an IV of its own", function()
    local seen = {}
    local files = br.load(fixtures.backup({ crypter = CRYPTER, file_size = "4KiB" }), { crypter = CRYPTER }).meta.files
    for _, file in ipairs(files) do
      assert.is_nil(seen[file.cipher_iv])
      seen[file.cipher_iv] = true
    end
    assert.is_true(#files > 2)
  end)

  for _, mode in ipairs({ "scan", "file" }) do
    it("in " .. mode .. " mode verifies, restores and answers lookups", function()
      local dir, target = fixtures.backup({ crypter = CRYPTER, mode = mode, attach = { conf = "text" } }),
        fixtures.path()
      br.verify({ storage = dir, crypter = CRYPTER })
      br.restore({ storage = dir, target = target, crypter = CRYPTER })
      assert.same(rocks.dump(fixtures.shop()), rocks.dump(target))
      local stored <close> = br.load(dir, { crypter = CRYPTER })
      assert.same({ "u150@shop.test", "text" }, { stored:get("user:150", "users"), stored:attachment("conf") })
    end)

    it("in " .. mode .. " mode shows no key, value or custom member, even in a repository", function()
      local repo = fixtures.path()
      br.backup({ source = fixtures.shop(), repo = repo, mode = mode, crypter = CRYPTER,
        custom = { owner = "payments" },
        attach = { ["app.conf"] = "requirepass" }, prefix = mode == "scan" and "order:" or nil })
      local stored = everything_in(repo)
      for _, revealing in ipairs({ "order:", hex("order:"), "item 1", "payments", "requirepass", "app.conf", KEY }) do
        assert.is_nil(stored:find(revealing, 1, true), revealing)
      end
      assert.matches("record.jsonl", stored)
    end)
  end

  for name, fault in pairs({
    ["a policy's error"] = { map = function(key) error("bad " .. key) end },
    ["a guard's refusal"] = { guard = function(so_far) error(so_far.custom.owner .. " order:0001") end },
    ["a tool's message"] = { map = function(key) return br.json.encode({ [key] = 0 / 0 }) end },
    ["an engine's message"] = { map = function() return 1 end },
  }) do
    it("that fails by " .. name .. " leaves a record that shows nothing", function()
      local dir = fixtures.path()
      local succeeded, err = pcall(br.backup, { source = fixtures.shop(), storage = dir, crypter = CRYPTER,
        prefix = "order:", custom = { owner = "payments" }, map = fault.map, guard = fault.guard })
      assert.is_false(succeeded)
      expect.contains("order:0001", err.message)
      local record = shell.read_file(dir .. "/backup.failed.json")
      assert.equal(err.kind, br.json.decode(record).error.kind)
      assert.is_nil(record:find("order:") or record:find(hex("order:")) or record:find("payments"), record)
    end)
  end
end)

describe("the key", function()
  it("is asked for by its id when it is missing", function()
    expect.refusal(1, "encrypted, under the key with id " .. result.key_id, { "show", "--storage", storage })
  end)

  it("is called wrong, not the backup damaged, and is not printed", function()
    local ran = expect.refusal(1, "wrong key", { "verify", "--storage", storage, "--crypter.key", OTHER_KEY })
    assert.is_nil(ran.stderr:find(OTHER_KEY))
    expect.refusal(1, "wrong key", { "verify", "--storage", storage, "--crypter.key", KEY:sub(1, 32) })
  end)

  it("comes from a file as people save it", function()
    for _, content in ipairs({ KEY, KEY .. "\n", "\239\187\191" .. KEY:upper() .. " \r\n\r\n" }) do
      brlua.output({ "show", "-s", storage, "--crypter.method", "aes256-ctr", "--crypter.key-file", key_file(content) })
    end
  end)

  it("is read from a pipe once, for all operations of a run", function()
    local policy = brlua.policy([[
      local given = { storage = arg[1], crypter = { key_file = "/dev/stdin" } }
      br.verify(given)
      br.verify(given)]])
    shell.output({ "sh", "-c", 'echo "$0" | "$@"', KEY, brlua.path, policy, storage })
  end)

  it("that is malformed or absent stops a backup before it writes, without being printed", function()
    local dir = fixtures.path()
    local function refusal(code, text, ...)
      local ran = expect.refusal(code, text, { "backup", "--source", fixtures.tiny(), "--storage", dir, ... })
      assert.is_nil(ran.stderr:find(KEY:sub(1, 30)))
      assert.is_false(shell.exists(dir))
    end
    refusal(1, "must hold 64 hex digits (or 32 or 48), but it has 63", "--crypter.key-file", key_file(KEY:sub(1, 63)))
    refusal(1, "must hold 32 hex digits for aes128-ctr", "--crypter.method", "aes128-ctr", "--crypter.key", KEY)
    refusal(1, "other characters", "--crypter.key", KEY:sub(1, 63) .. "g")
    refusal(1, "cannot read the key file", "--crypter.key-file", fixtures.path())
    refusal(2, "encryption needs a key", "--crypter.method", "aes256-ctr")
    refusal(2, "plaintext, but a key is given", "--crypter.method", "plaintext", "--crypter.key", KEY)
    refusal(2, "not both", "--crypter.key", KEY, "--crypter.key-file", key_file(KEY))
    expect.raises("argument", "encryption needs a key", fixtures.backup, { crypter = { key = os.getenv("UNSET_KEY") } })
  end)
end)

describe("a change to an encrypted backup", function()
  it("is damage, in whichever object and wherever in the seal", function()
    local copy = fixtures.copy(storage)
    local function check(name, offset)
      fixtures.flip(copy .. "/" .. name, offset)
      expect.raises("damaged", name, br.verify, { storage = copy, crypter = CRYPTER })
      fixtures.flip(copy .. "/" .. name, offset)
    end
    for _, name in ipairs(shell.list(copy)) do check(name) end
    check("backupmeta", 0)
    for _, offset in ipairs({ 0, 70, 90, 98 }) do check("backupmeta.seal." .. result.id, offset) end
  end)

  it("cannot be hidden by removing the seal", function()
    local copy = fixtures.copy(storage)
    shell.remove(copy .. "/backupmeta.seal." .. result.id)
    expect.refusal(1, "--allow-unauthenticated", { "verify", "--storage", copy, "--crypter.key", KEY })
    brlua.output({ "verify", "--storage", copy, "--crypter.key", KEY, "--allow-unauthenticated" })
    expect.refusal(1, "the key or method is wrong",
      { "verify", "--storage", copy, "--crypter.key", OTHER_KEY, "--allow-unauthenticated" })
  end)

  it("cannot be hidden by sealing it as a plain one", function()
    local copy = fixtures.copy(storage)
    shell.write_file(copy .. "/backupmeta.seal." .. result.id,
      shell.output({ "sha256sum", "backupmeta" }, { cwd = copy }))
    expect.raises("denied", "not encrypted", br.load, copy, { crypter = CRYPTER })
  end)

  it("cannot be a plain backup in its place", function()
    local plain = fixtures.backup()
    expect.raises("denied", "not encrypted", br.verify, { storage = plain, crypter = CRYPTER })
    br.verify({ storage = plain, crypter = CRYPTER, allow_unauthenticated = true })
  end)

  it("in file mode fails a range restore, even outside the blocks that it reads", function()
    local dir, target = fixtures.backup({ mode = "file", crypter = CRYPTER }), fixtures.path()
    for _, path in ipairs(fixtures.tables(dir)) do fixtures.flip(path, 10) end
    local given = { storage = dir, target = target, crypter = CRYPTER, cf = "default", prefix = "order:0999" }
    expect.raises("damaged", "SHA-256", br.restore, given)
    assert.is_false(shell.exists(target))
  end)
end)
