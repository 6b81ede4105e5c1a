local br = require("brlua")
local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local faults = require("spec.support.faults")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local CRYPTER = { key = ("5a"):rep(32) }
local SAMPLE = "../shared/samples/br-raw"

describe("a copy", function()
  for _, mode in ipairs({ "scan", "file" }) do
    for _, crypter in ipairs({ false, CRYPTER }) do
      local kind = ("%s backup in %s mode"):format(crypter and "an encrypted" or "a plain", mode)

      it("of " .. kind .. " has the same bytes", function()
        local storage, original = fixtures.backup({ mode = mode, crypter = crypter or nil })
        local to = fixtures.path()
        local result = br.copy({ storage = storage, to = to, crypter = crypter or nil })
        shell.output({ "diff", "--recursive", storage, to })
        assert.same({ "copy", original.id, "local://" .. to, original.stored_bytes },
          { result.operation, result.backup_id, result.destination, result.written_bytes })
      end)

      it("of " .. kind .. " from a repository stands alone, as does a copy of that", function()
        local repo, first, second, target = fixtures.path(), fixtures.path(), fixtures.path(), fixtures.path()
        for _ = 1, 2 do br.backup({ source = fixtures.shop(), repo = repo, mode = mode, crypter = crypter or nil }) end
        br.copy({ repo = repo, to = first, crypter = crypter or nil })
        shell.remove(repo)
        br.copy({ storage = first, to = second, crypter = crypter or nil })
        shell.remove(first)
        br.verify({ storage = second, crypter = crypter or nil })
        br.restore({ storage = second, target = target, crypter = crypter or nil })
        assert.same(rocks.dump(fixtures.shop()), rocks.dump(target))
      end)
    end
  end

  it("is not made of a damaged backup", function()
    local storage, to = fixtures.backup(), fixtures.path()
    local path = fixtures.tables(storage)[2]
    fixtures.flip(path)
    expect.refusal(4, path, { "copy", "--storage", storage, "--to", to })
    assert.same({ "backup.failed.json" }, shell.list(to))
  end)

  it("never replaces a backup, its original included", function()
    local storage, other = fixtures.backup(), fixtures.backup()
    for _, to in ipairs({ storage, other }) do
      local before = shell.fingerprint(to)
      expect.refusal(1, "already holds a backup", { "copy", "--storage", storage, "--to", to })
      assert.equal(before, shell.fingerprint(to))
    end
  end)

  it("is never plain when a key was given", function()
    local to = fixtures.path()
    expect.raises("argument", "a copy keeps its bytes", br.copy,
      { storage = fixtures.backup(), to = to, crypter = CRYPTER, allow_unauthenticated = true })
    assert.is_false(shell.exists(to))
  end)

  it("does not go where a repository would take it for its own", function()
    local repo = fixtures.path()
    br.backup({ source = fixtures.tiny(), repo = repo })
    expect.raises("exists", "is a repository", br.copy, { repo = repo, to = repo })
    expect.raises("argument", "lies in a repository", br.copy, { repo = repo, to = repo .. "/20200101T000000Z-abcdef" })
  end)

  it("that filled the disk does not blame the original, and can be run again", function()
    local storage, to = fixtures.backup({ compression = "none" }), fixtures.path()
    local words = { "copy", "--storage", storage, "--to", to }
    expect.refusal(1, "No space left", words, faults.disk_with_room(20000))
    assert.matches("^Copy succeeded: 1,202 keys", brlua.output(words))
    shell.output({ "diff", "--recursive", storage, to })
  end)

  it("of a backup that BR wrote goes on from what an earlier try left, if that is right", function()
    if not shell.exists(SAMPLE) then return pending("there are no sample backups") end
    local to = fixtures.copy(SAMPLE)
    shell.output({ "chmod", "-R", "u+w", to })
    shell.remove(to .. "/backupmeta")
    local kept, lost = table.unpack(fixtures.tables(to))
    shell.remove(lost)
    fixtures.flip(kept)
    expect.raises("exists", "already holds a different", br.copy, { storage = SAMPLE, to = to })
    fixtures.flip(kept)
    br.copy({ storage = SAMPLE, to = to })
    shell.output({ "diff", "--recursive", SAMPLE, to })
  end)
end)
