local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local server = require("spec.support.server")

describe("a wrong address of etcd", function()
  local member = "127.0.0.1:" .. server.free_port()

  local function refused(url, text, env)
    local ran = brlua.run({ "--json", "backup", "--source", url, "--storage", fixtures.path() }, { env = env })
    assert.equal(1, ran.code)
    expect.contains(text, ran.stderr)
    assert.not_matches("hunter", ran.stdout .. ran.stderr)
  end

  it("does not show a password that breaks the URL", function()
    for _, password in ipairs({ "hunter/hunter", "12/hunter", "hunter/hunter?hunter" }) do
      refused(("etcd://root:%s@%s"):format(password, member), "--password-file")
    end
  end)

  it("does not show a password in ETCDCTL_ENDPOINTS", function()
    refused("etcd://", "no user or password", { ETCDCTL_ENDPOINTS = "http://root:hunter@" .. member })
  end)

  it("is refused for a switch that is neither true nor false", function()
    refused("etcd://" .. member .. "?stale=0", "stale is true or false")
  end)
end)
