-- These build brlua from nothing, twice, which is why they are with the slow specs.
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local shell = require("spec.support.shell")

local AS_A_USER = { MAKEFLAGS = false, MAKELEVEL = false, MFLAGS = false, BUILD = false, CFLAGS = false }

local function make(folder, ...)
  return shell.output({ "make", "-j2", "CFLAGS=-O0", ... }, { cwd = folder, env = AS_A_USER, timeout = 900 })
end

local function files_in(folder)
  return shell.output({ "find", folder, "-type", "f", "-printf", "%P\\n" })
end

---With cron's bare environment, and no Lua module but the embedded ones.
local function runs_policies(prefix)
  local function installed(...)
    local bare = { "env", "-i", "LUA_PATH=/nonexistent/?.lua", "LUA_CPATH=/nonexistent/?.so", prefix .. "/bin/brlua",
      ... }
    return shell.output(bare, { cwd = "/" })
  end
  local database = fixtures.path()
  installed(prefix .. "/share/doc/brlua/examples/sample_database.lua", database, 10)
  expect.contains("Verify succeeded: 50 keys", installed("full", "--source", database, "--storage", fixtures.path()))
end

describe("an installation runs a policy with the checkout gone", function()
  it("from the archive of make dist, also as a Debian package", function()
    local out, unpacked, stage, root = shell.scratch(), shell.scratch(), shell.scratch(), shell.scratch()
    make(".", "dist", "BUILD=" .. out)
    shell.output({ "tar", "-xf", out .. "/" .. shell.list(out)[1], "-C", unpacked, "--strip-components=1" })
    make(unpacked, "install", "DESTDIR=" .. stage, "PREFIX=/opt/with space")
    make(unpacked, "deb")
    local package = shell.output({ "sh", "-c", 'mv build/*.deb "$0" && ls "$0"/*.deb', out },
      { cwd = unpacked }):match("%S+")
    shell.remove(unpacked)
    runs_policies(stage .. "/opt/with space")

    assert.matches("liblua5%.4.*librocksdb", shell.output({ "dpkg-deb", "--field", package, "Depends" }))
    shell.output({ "dpkg-deb", "--extract", package, root })
    runs_policies(root .. "/usr")
    expect.contains("usr/share/zsh/vendor-completions/_brlua\n", files_in(root))
  end)

  it("from a git clone, and uninstalls whole", function()
    if not shell.exists(".git") then return pending("this tree is not a git repository") end
    local clone, prefix = fixtures.path(), shell.scratch()
    shell.output({ "git", "clone", "--quiet", ".", clone })
    make(clone)
    local built = shell.fingerprint(clone)
    make(clone, "install", "PREFIX=" .. prefix)
    assert.equal(built, shell.fingerprint(clone), "under sudo, this would leave files of root's in the checkout")
    shell.remove(clone)
    runs_policies(prefix)
    for _, file in ipairs({ "man/man1/brlua.1", "bash-completion/completions/brlua", "zsh/site-functions/_brlua",
      "fish/vendor_completions.d/brlua.fish", "brlua/lua/brlua/init.lua", "doc/brlua/docs/alerts.md" }) do
      expect.contains("share/" .. file .. "\n", files_in(prefix))
    end
    make(".", "uninstall", "PREFIX=" .. prefix)
    assert.equal("", files_in(prefix))
  end)
end)
