-- Repositories that a person or a disk has meddled with.
local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local lfs = require("lfs")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local CRYPTER = { key = ("5a"):rep(16) }

local path, repo
before_each(function()
  path = fixtures.path()
  repo = br.repo(path)
end)

local function back_up(source, crypter)
  local result = br.backup({ source = source, repo = path, mode = "file", series = "s", crypter = crypter })
  return result.id, path .. "/" .. result.id
end

local function listed(id)
  for _, result in ipairs(repo:list()) do
    if result.id == id then return result end
  end
end

local function assert_restores(id, source)
  local target = fixtures.path()
  br.restore({ repo = path, id = id, target = target })
  assert.same(rocks.dump(source), rocks.dump(target))
end

describe("prune keeps", function()
  it("the older backup when the newer one's backupmeta was cut short", function()
    local older = back_up(fixtures.shop())
    local newer, folder = back_up(fixtures.tiny())
    shell.write_file(folder .. "/backupmeta", "")
    assert.equal("damaged", listed(newer).state)
    repo:prune({ keep_last = 1 })
    assert_restores(older, fixtures.shop())
  end)

  it("all of a pinned backup whose backupmeta is away, until it is unpinned", function()
    local id, folder = back_up(fixtures.shop())
    local aside = fixtures.path()
    repo:pin(id)
    back_up(fixtures.tiny())
    assert(os.rename(folder .. "/backupmeta", aside))
    assert.matches(id, repo:prune({ keep_last = 1 }).warnings[1], 1, true)
    assert(os.rename(aside, folder .. "/backupmeta"))
    assert_restores(id, fixtures.shop())
    shell.remove(folder .. "/backupmeta")
    repo:unpin(id)
    assert.same({}, repo:prune({ keep_last = 1 }).warnings)
    assert.is_false(shell.exists(folder))
  end)

  it("the shared files of a backup that was moved and linked", function()
    local id, folder = back_up(fixtures.shop())
    local aside = fixtures.path()
    back_up(fixtures.tiny())
    assert(os.rename(folder, aside))
    assert(lfs.link(aside, folder, true))
    repo:prune({ keep_last = 1 })
    assert_restores(id, fixtures.shop())
  end)
end)

describe("a mark of damage", function()
  it("leaves a repaired shared file when any backup that uses it verifies", function()
    local first, second = back_up(fixtures.tiny()), back_up(fixtures.tiny())
    local shared = fixtures.tables(path .. "/shared")[1]
    fixtures.flip(shared)
    expect.raises("damaged", shared, br.verify, { repo = path, id = first })
    assert.equal("damaged", listed(second).state)
    fixtures.flip(shared)
    br.verify({ repo = path, id = second })
    assert.equal("good", listed(second).state)
  end)

  it("is not put on an encrypted backup that has lost its seal, by a reader with no key", function()
    local id, folder = back_up(fixtures.tiny(), CRYPTER)
    shell.remove(folder .. "/backupmeta.seal." .. id)
    expect.refusal(1, "--allow-unauthenticated", { "show", "--repo", path })
    assert.equal("good", listed(id).state)
  end)
end)

describe("a forged result", function()
  it("does not crash list", function()
    local id, folder = back_up(fixtures.tiny())
    shell.remove(folder .. "/backupmeta.seal." .. id)
    shell.remove(("%s/%s_record.jsonl"):format(folder, id))
    local meta, count = shell.read_file(folder .. "/backupmeta"):gsub('"warnings":%[%],"job"', '"warnings":[null],"j"')
    assert.equal(1, count)
    shell.write_file(folder .. "/backupmeta", (meta:gsub('"host"', '"hs"')))
    assert.is_nil(brlua.run({ "list", "--repo", path }).signal)
  end)
end)

describe("a failed backup under pcall fails the run", function()
  local function exit_code(code)
    return brlua.run({ brlua.policy([[
      local source = br.open(arg[1])
      local function back_up(prefixes, fails, series)
        local backup <close> = br.begin({ source = source, repo = arg[2], series = series })
        for prefix in prefixes:gmatch(".") do backup:write_sst(source:scan_range({ prefix = prefix })) end
        if fails then backup:fail("no") end
        return pcall(backup.flush_meta, backup)
      end
    ]] .. code), fixtures.tiny(), path }).code
  end

  it("when another series of that source and repository succeeds", function()
    assert.equal(1, exit_code('back_up("a", true, "one") back_up("a", false, "two")'))
  end)

  it("when another range succeeds", function()
    assert.equal(1, exit_code('back_up("a", true) back_up("b", false)'))
  end)

  it("but not when a later try gets further with the same ranges", function()
    assert.equal(0, exit_code('back_up("", true) back_up("a", true) back_up("ab", false)'))
  end)
end)
