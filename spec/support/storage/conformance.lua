---The contract of engine/storage/storage.h, as specs that every driver must pass.

local assert = require("luassert")
local busted = require("busted")
local expect = require("spec.support.expect")
local shell = require("spec.support.shell")
local store = require("spec.support.storage.store")

local describe, it = busted.describe, busted.it
local MIB = 1 << 20
local PART = 8 * MIB

local function objects(open, large)
  it("gives back objects of every size, around the edges of a first read and of a part", function()
    local storage <close> = open()
    for _, size in ipairs({ 0, 1, 65536, 65537, PART, PART + 1, #large }) do
      storage:put("object" .. size, large:sub(1, size))
      assert.is_true(storage:get("object" .. size) == large:sub(1, size), size)
    end
  end)

  it("reads ranges in any order, overlapping or not, and refuses one past the end", function()
    local storage <close> = open()
    storage:put("table", large)
    assert.equal(#large, storage:open("table"))
    math.randomseed(5)
    local ranges, wanted, offset = {}, {}, 0
    for index = 1, 60 do
      local size = math.random(0, 400000)
      offset = math.min(index % 12 == 0 and math.random(0, #large) or offset, #large - size)
      ranges[2 * index - 1], ranges[2 * index], wanted[index] = offset, size, large:sub(offset + 1, offset + size)
      offset = math.max(0, offset + size + ({ 0, 0, -5000, 3000 })[math.random(4)])
    end
    assert.is_true(storage:read(table.unpack(ranges)) == table.concat(wanted))
    assert.equal(large:sub(-53), storage:read(#large - 53, 53))
    expect.raises("corrupt", "past the end", storage.read, storage, #large - 1, 2)
  end)

  it("names an object that is missing", function()
    local storage <close> = open()
    expect.raises("not_found", "/absent", storage.open, storage, "absent")
  end)

  it("refuses a name that leads outside", function()
    local storage <close> = open()
    for _, command in ipairs({ "open", "create", "remove" }) do
      expect.raises("argument", "cannot hold ..", storage.call, storage, command, "a/../../backupmeta")
    end
  end)

  it("keeps odd names as they are", function()
    local storage <close> = open("a place/é+&")
    local names = { "..a..", "100%41", "<tag>&amp;", "a b", "a+b", "q?x=1#y", "sub/it's", "~*()", "é漢" }
    for _, name in ipairs(names) do storage:put(name, name) end
    assert.same(names, storage:names("deep"))
    for _, name in ipairs(names) do assert.equal(name, storage:get(name)) end
    storage:call("remove", table.unpack(names))
    assert.same({}, storage:names("deep"))
  end)

  for kind, bytes in pairs({ small = "the same bytes", large = large:sub(1, PART + 5) }) do
    it(("shows a %s object only once it is committed, and never one that was discarded"):format(kind), function()
      local writer <close>, place = open()
      local reader <close> = open(place)
      writer:begin("object", bytes)
      assert.same({}, reader:names("deep"))
      expect.raises("not_found", "object", reader.open, reader, "object")
      writer:call("discard")
      assert.same({}, reader:names("deep"))
    end)

    it(("lets only one of two writers commit a %s object, even with the same bytes"):format(kind), function()
      local first <close>, place = open()
      local second <close> = open(place)
      first:begin("backupmeta", bytes)
      second:begin("backupmeta", bytes)
      first:call("commit")
      expect.raises("exists", "backupmeta already exists", second.call, second, "commit")
      expect.raises("exists", "backupmeta already exists", second.put, second, "backupmeta", bytes .. "other")
      assert.is_true(second:get("backupmeta") == bytes)
    end)
  end
end

local function directories(open)
  it("lists nothing where nothing was written", function()
    local storage <close> = open()
    assert.same({}, storage:names("deep"))
  end)

  it("lists sizes and times, folders only when asked, and never db10 for db1", function()
    local parent <close>, place = open()
    for _, name in ipairs({ "db1/b", "db1/a", "db1/sub/c", "db10/d", "db1.e" }) do parent:put(name, name) end
    local storage <close> = open(place .. "/db1")
    assert.same({ "a", "b" }, storage:names())
    assert.same({ "a", "b", "sub/c" }, storage:names("deep"))
    local row = storage:call("list", "deep")[3]
    assert.equal("9", row[2])
    assert.near(os.time(), tonumber(row[3]), 120)
  end)

  it("removes many objects at once, and counts a missing one as removed", function()
    local storage <close> = open()
    local names = { "missing" }
    for number = 1, 20 do
      names[number + 1] = ("folder%d/%d"):format(number % 3, number)
      storage:put(names[number + 1], "")
    end
    storage:put("kept", "")
    assert.equal(21, #storage:names("deep"))
    storage:call("remove", table.unpack(names))
    storage:call("remove", "missing")
    storage:call("remove")
    assert.same({ "kept" }, storage:names("deep"))
  end)

  it("steps into a folder and back", function()
    local storage <close> = open()
    storage:call("at", "inner")
    storage:put("object", "bytes")
    storage:call("at", "..")
    assert.equal("bytes", storage:get("inner/object"))
  end)

  it("sweeps without touching an object", function()
    local storage <close> = open()
    storage:put("20260101T000000Z-abcdef/backupmeta", "bytes")
    storage:call("lock", "exclusive")
    storage:call("sweep", "deep")
    storage:call("check_lock")
    assert.equal("bytes", storage:get("20260101T000000Z-abcdef/backupmeta"))
  end)
end

local function locks(open)
  for _, case in ipairs({ { "exclusive", "exclusive" }, { "exclusive", "shared" }, { "shared", "exclusive" } }) do
    it(("keeps out a run that wants it %s while it is held %s"):format(case[2], case[1]), function()
      local holder <close>, place = open()
      local refused <close> = open(place)
      holder:call("lock", case[1])
      expect.raises("locked", "is locked by another run", refused.call, refused, "lock", case[2])
      holder:call("check_lock")
      holder:close()
      local successor <close> = open(place)
      successor:call("lock", case[2])
    end)
  end

  it("is shared by two runs, does not reach into folders, and shows in no listing", function()
    local first <close>, place = open()
    local second <close> = open(place)
    local inner <close> = open(place .. "/inner")
    first:call("lock", "shared")
    second:call("lock", "shared")
    inner:call("lock", "exclusive")
    first:call("check_lock")
    second:call("check_lock")
    assert.same({}, first:names("deep"))
  end)

  it("fails the check of a run that never took it", function()
    local storage <close> = open()
    expect.raises("locked", "", storage.call, storage, "check_lock")
  end)

  it("goes to exactly one of several runs that ask at once", function()
    local first, place = open()
    local runs, winners = { first, open(place), open(place), (open(place)) }, 0
    for _, run in ipairs(runs) do run:ask("lock", "exclusive") end
    for _, run in ipairs(runs) do
      local won, problem = pcall(run.answer, run)
      if won then winners = winners + 1 else assert.equal("locked", problem.kind, tostring(problem)) end
    end
    for _, run in ipairs(runs) do run:close() end
    assert.equal(1, winners)
  end)

  it("needs nobody after its holder is killed", function()
    local holder <close>, place = open(nil, { lock_lease = 2 })
    holder:call("lock", "exclusive")
    holder.process:stop("KILL")
    shell.wait_until("the lock to end", function()
      local successor <close> = open(place)
      return (pcall(successor.call, successor, "lock", "exclusive"))
    end)
  end)
end

---@param url fun(place: string): string the storage for a relative path
---@param always? table options for every storage
return function(url, always)
  local places = 0
  local function open(place, options)
    places = places + 1
    place = place or ("conformance" .. places)
    return store.open(url(place), options or always), place
  end
  describe("objects:", function() objects(open, store.noise(2 * PART + 12345)) end)
  describe("a directory", function() directories(open) end)
  describe("the lock", function() locks(open) end)
end
