local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local new_random = require("spec.support.workload.random")
local repos = require("spec.support.repos")
local rocks = require("spec.support.rocks")

local function changes(given)
  local found = {}
  given.each = function(change) table.insert(found, change) end
  return found, br.diff(given)
end

local function random_pairs(random)
  local map = {}
  for _ = 1, 300 do
    local key = ""
    for _ = 1, random:between(0, 4) do key = key .. random:pick({ "\0", "a", "B", "\255" }) end
    map[key] = random:pick({ "", "1" })
  end
  return map
end

describe("diff", function()
  it("finds what a comparison of two tables finds", function()
    local random = new_random(1)
    local old, new, wanted, same = random_pairs(random), random_pairs(random), {}, 0
    for key, value in pairs(old) do
      if new[key] == value then same = same + 1 end
      if new[key] ~= value then wanted[key] = { new[key] and "changed" or "removed", value, new[key] } end
    end
    for key, value in pairs(new) do wanted[key] = not old[key] and { "added", nil, value } or wanted[key] end
    local storage = fixtures.backup({ source = rocks.create(fixtures.path(), { default = old }) })
    local found, counts = changes({ old = storage, new = rocks.create(fixtures.path(), { default = new }) })
    local by_key = {}
    for _, change in ipairs(found) do by_key[change.key] = { change.kind, change.old, change.new } end
    assert.same(wanted, by_key)
    assert.same({ #found, same }, { counts.added + counts.changed + counts.removed, counts.unchanged })
  end)

  it("counts a family that only one side has, takes a range, and leaves open sources open", function()
    local old <close> = br.open(rocks.create(fixtures.path(), { default = { a = "1", b = "1" }, gone = { a = "1" } }))
    local new = rocks.create(fixtures.path(), { default = { a = "1" }, fresh = { a = "2" } })
    assert.same({
      { kind = "added", cf = "fresh", key = "a", new = "2" }, { kind = "removed", cf = "gone", key = "a", old = "1" },
    }, (changes({ old = old, new = "rocksdb://" .. new, prefix = "a" })))
    assert.equal(1, #changes({ old = old, new = new, cf = "gone" }))
    expect.raises("not_found", 'did you mean "fresh"', br.diff, { old = old, new = new, cf = "fres" })
  end)

  it("gives the policy's merge operator to the latest backup of a repository", function()
    local dir, repo = fixtures.path(), fixtures.path()
    local db <close> = rocks.open(dir, { merge_operator = "SpecJoin" })
    db:put("k", "1")
    db:merge("k", "2")
    db:close()
    br.backup({ source = dir, repo = repo, mode = "file" })
    local function join(_, base, operands) return base .. "+" .. table.concat(operands, "+") end
    local old = rocks.create(fixtures.path(), { default = { k = "1" } })
    assert.same({ { kind = "changed", cf = "default", key = "k", old = "1", new = "1+2" } },
      (changes({ repo = repo, old = old, merge = join })))
  end)

  it("compares the backups of a repository, of either mode, with each other and with the database", function()
    local site <close> = repos.site()
    local function diff(...) return brlua.output({ "diff", "--repo", site.path, ... }) end
    local first = site:backup({ mode = "scan" })
    expect.refusal(1, "no earlier good backup", { "diff", "--repo", site.path })
    site.db:put("a:001", "new\27")
    site.db:delete("a:002")
    local second = site:backup()
    site.db:put("z\255", "1")
    assert.equal("~\tdefault\ta:001\n-\tdefault\ta:002\n", diff())
    assert.equal("+\tdefault\tz\\xff\t\t1\n", diff("--new", site.dir, "--values"))
    assert.equal('{"cf":"default","key":"7aff","kind":"removed"}\n',
      diff("--old", site.dir, "--new", "latest", "--json", "--format", "hex"))
    site:backup()
    assert.equal("~\tdefault\ta:001\n-\tdefault\ta:002\n", diff("--new", second.id))
    expect.contains("1 key added, 1 changed, 1 removed and 98 the same", diff("--old", first.id, "--summary"))
  end)

  it("warns of a backup of part of a database, and fails on a damaged one", function()
    local part = fixtures.backup({ prefix = "user:" })
    expect.contains("only part", brlua.run({ "diff", "--old", part, "--new", fixtures.shop(), "--summary" }).stderr)
    local storage = fixtures.backup()
    fixtures.flip(fixtures.tables(storage)[1], 100)
    assert.equal(4, brlua.run({ "diff", "--old", storage, "--new", fixtures.shop() }).code)
    expect.refusal(2, "needs --old and --new", { "diff", "--old", storage })
  end)
end)
