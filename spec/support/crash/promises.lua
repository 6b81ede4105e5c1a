---What must hold of backups and targets after any fault, on any storage.

local assert = require("luassert")
local br = require("brlua")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")
local store = require("spec.support.storage.store")

local promises = {}

local contents = {}

---@param target string
---@param source string a database that does not change
function promises.holds(target, source)
  contents[source] = contents[source] or rocks.listing(source)
  assert.is_true(rocks.listing(target) == contents[source], "the restored data differs")
end

---@param backup table says which, as br.restore takes it
---@param source string
function promises.restores(backup, source)
  backup.target = fixtures.path()
  br.restore(backup)
  promises.holds(backup.target, source)
  shell.remove(backup.target)
end

---@param storage string
---@return string[]
function promises.objects(storage)
  local opened <close> = store.open(storage)
  return opened:names("deep")
end

---After a backup or a copy into a directory: it is there if it said so, and absent if it said it failed. Where it
---is absent, a new try works, and leaves nothing of the old one.
---@param again function
function promises.directory(storage, source, outcome, again)
  local committed = false
  for _, name in ipairs(promises.objects(storage)) do committed = committed or name == "backupmeta" end
  if outcome ~= "died" then assert.equal(outcome == "succeeded", committed) end
  if not committed then again() end
  promises.restores({ storage = storage }, source)
  local stored <close> = br.load(storage)
  for _, name in ipairs(promises.objects(storage)) do
    assert.is_truthy(name == "backupmeta" or name:find(stored.result.id, 1, true), name .. " was left behind")
  end
end

return promises
