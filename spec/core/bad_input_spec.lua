local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

local function backup_words(source, storage, ...)
  return { "backup", "--source", source, "--storage", storage, ... }
end

local function assert_retry_works(storage)
  expect.refusal(1, "holds no backup", { "verify", "--storage", storage })
  local result = br.backup({ source = fixtures.shop(), storage = storage })
  for _, name in ipairs(shell.list(storage)) do
    if name ~= "backupmeta" then expect.contains(result.id, name) end
  end
  br.verify({ storage = storage })
end

---Starts a run that has written a table into `storage`, and commits when its input ends.
local function hold(storage)
  local process = brlua.spawn({ "-q", brlua.policy([[
    local source = br.open(arg[1])
    local backup = br.begin({ source = source, storage = arg[2] })
    backup:write_sst(source:scan_range())
    print("holding")
    io.stdout:flush()
    io.read("a")
    backup:flush_meta()
  ]]), fixtures.tiny(), storage }, { interactive = true })
  assert.equal("holding", process:read_line())
  return process
end

describe("a backup is refused, and creates nothing,", function()
  local function assert_refused(code, text, source, ...)
    local parent = shell.scratch()
    expect.refusal(code, text, backup_words(source, parent .. "/backup", ...))
    assert.is_false(shell.exists(parent .. "/backup/backupmeta"))
    return shell.list(parent)
  end

  it("when its source is missing", function()
    local source = fixtures.path()
    assert.same({}, assert_refused(1, source .. ": no such directory", source))
    assert.is_false(shell.exists(source))
  end)

  it("when its source is no database", function()
    local source = shell.scratch()
    assert.same({}, assert_refused(1, "not a RocksDB database", source))
    assert.same({}, shell.list(source))
  end)

  it("when the range starts after its end", function()
    assert.same({}, assert_refused(2, "after its end", fixtures.shop(), "--start", "b", "--end", "a"))
  end)

  it("when a flag is unknown", function()
    assert.same({}, assert_refused(2, "--compression", fixtures.shop(), "--compresion", "lz4"))
  end)

  it("when a family is unknown", function()
    assert_refused(1, 'no family "user"; did you mean "users"?', fixtures.shop(), "--cf", "user")
  end)
end)

describe("a destination", function()
  it("that holds a backup is left as it is", function()
    local storage = fixtures.backup()
    local before = shell.fingerprint(storage)
    expect.refusal(1, "already holds a backup", backup_words(fixtures.tiny(), storage))
    assert.equal(before, shell.fingerprint(storage))
  end)

  it("that is the source itself is left as it is", function()
    local source = fixtures.copy(fixtures.tiny())
    local before = shell.fingerprint(source)
    expect.refusal(1, "holds a database", backup_words(source, source))
    assert.equal(before, shell.fingerprint(source))
  end)

  it("keeps files that are not brlua's, through a failure and a success", function()
    local storage = shell.scratch()
    shell.write_file(storage .. "/000007.sst", "mine")
    expect.raises("refused", "no", fixtures.backup, { storage = storage, guard = function() error("no") end })
    fixtures.backup({ storage = storage })
    assert.equal("mine", shell.read_file(storage .. "/000007.sst"))
  end)

  it("that another run holds exits 5, and that run goes on unharmed", function()
    local storage = fixtures.path()
    local first <close> = hold(storage)
    local before = shell.fingerprint(storage)
    expect.refusal(5, storage, backup_words(fixtures.shop(), storage))
    assert.equal(before, shell.fingerprint(storage))
    assert.equal(0, first:wait().code)
    assert.equal(3, br.verify({ storage = storage }).total_kvs)
  end)

  it("is free again, and is cleared, after its run was killed", function()
    local storage = fixtures.path()
    hold(storage):stop("KILL")
    assert.equal(1, #fixtures.tables(storage))
    assert_retry_works(storage)
  end)
end)

describe("a damaged block in the source", function()
  it("fails the backup and is named", function()
    local source, storage = fixtures.copy(fixtures.shop()), fixtures.path()
    local path = fixtures.tables(source)[1]
    fixtures.flip(path, 100)
    local ran = expect.refusal(1, path:match("[^/]*$"), backup_words(source, storage))
    expect.contains("checksum", ran.stderr)
    assert.equal("corrupt", br.json.decode(shell.read_file(storage .. "/backup.failed.json")).error.kind)
    assert_retry_works(storage)
  end)
end)

describe("a full disk", function()
  it("fails a backup at a table, at the seal or at backupmeta, and the next try works", function()
    local _, whole = fixtures.backup({ concurrency = 1 })
    for _, room in ipairs({ 1000, whole.stored_bytes + 10, whole.stored_bytes + 500 }) do
      local storage = fixtures.path()
      local words = backup_words(fixtures.shop(), storage, "--concurrency", 1)
      expect.refusal(1, "No space left on device; free some space", words, faults.disk_with_room(room))
      assert.same({}, fixtures.tables(storage))
      assert_retry_works(storage)
    end
  end)

  it("fails a restore, and leaves no target", function()
    local parent = shell.scratch()
    local words = { "restore", "--storage", fixtures.backup(), "--target", parent .. "/db" }
    expect.refusal(1, "No space left on device", words, faults.disk_with_room(1000))
    assert.same({}, shell.list(parent))
  end)

  it("under standard output fails scan", function()
    local ran = shell.run({ "sh", "-c", '"$0" scan --storage "$1" > /dev/full', brlua.path, (fixtures.backup()) })
    assert.equal(1, ran.code)
    expect.contains("standard output: No space left on device", ran.stderr)
  end)
end)
