local br = require("brlua")
local crash = require("spec.support.crash")
local fixtures = require("spec.support.fixtures")
local promises = require("spec.support.crash.promises")
local rocks = require("spec.support.rocks")

---Two states of one database. They share a table, and each has one that the other lacks.
local function two_states()
  local dir = fixtures.path("growing")
  local db <close> = rocks.open(dir)
  db:create_family("other")
  db:put("shared", "1")
  db:put("early", "2", "other")
  db:flush()
  local early = fixtures.copy(dir)
  db:put("late", "3", "other")
  db:flush()
  db:compact({ cf = "other" })
  return early, fixtures.copy(dir)
end

local early, late = two_states()
local source_of = {}

local function back_up(root, source)
  local result = br.backup({ source = source, repo = root .. "/repo", mode = "file", series = "shop" })
  source_of[result.id] = source
  return result.id
end

---Every backup that is listed restores exactly.
---@return table<string, boolean> ids
---@return integer count
local function all_restore(root)
  local ids, listed = {}, br.repo(root .. "/repo"):list()
  for _, backup in ipairs(listed) do
    assert.is_nil(backup.damaged or backup.unreadable)
    promises.restores({ repo = root .. "/repo", id = backup.id }, source_of[backup.id] or late)
    ids[backup.id] = true
  end
  return ids, #listed
end

local function backup_scenario(earlier)
  return {
    prepare = earlier > 0 and function(root) back_up(root, early) end or nil,
    command = function(root)
      local repo = root .. "/repo"
      return { "backup", "--source", late, "--repo", repo, "--mode=file", "--series=shop", "--concurrency=1" }
    end,
    check = function(root, outcome)
      local added = select(2, all_restore(root)) - earlier
      assert.is_true(added == 0 and outcome ~= "succeeded" or added == 1 and outcome ~= "failed", added)
      if added == 0 then promises.restores({ repo = root .. "/repo", id = back_up(root, late) }, late) end
    end,
  }
end

crash.describe("the first backup into a repository", backup_scenario(0))
crash.describe("a backup that shares files with an earlier one", backup_scenario(1))

local oldest, newest, objects_after_prune

local function count_objects(root)
  local count = 0
  for _, name in ipairs(promises.objects(root .. "/repo")) do
    if not name:find("^runs/") then count = count + 1 end
  end
  return count
end

crash.describe("a prune", {
  prepare = function(root)
    oldest, newest = back_up(root, early), back_up(root, late)
    local pruned = fixtures.copy(root)
    br.repo(pruned .. "/repo"):prune({ keep_last = 1 })
    objects_after_prune = count_objects(pruned)
    assert.is_true(objects_after_prune < count_objects(root))
  end,
  command = function(root) return { "prune", "--repo", root .. "/repo", "--keep-last=1" } end,
  check = function(root, outcome)
    local ids = all_restore(root)
    assert.is_true(ids[newest])
    if outcome == "succeeded" then assert.is_nil(ids[oldest]) end
    br.repo(root .. "/repo"):prune({ keep_last = 1 })
    assert.same({ [newest] = true }, (all_restore(root)))
    assert.equal(objects_after_prune, count_objects(root))
  end,
})
