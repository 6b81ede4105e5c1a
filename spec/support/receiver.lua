---Loopback receivers for alerts: receiver.py, started once for each spec file that asks.

local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local server = require("spec.support.server")
local shell = require("spec.support.shell")

local receiver = {
  webhook_secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
  smtp_user = "backups",
  smtp_password = "smtp-pass-7731",
  routing_key = ("0123456789abcdef"):rep(2),
}

local SCHEMES = { "http", "https", "starttls", "smtps", "smtp" }
local folder, ports, boxes = nil, {}, 0

local function start()
  if folder then return end
  folder = shell.scratch()
  shell.write_file(folder .. "/log", "")
  shell.output({ "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
    "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "cert", "-keyout", "key" }, { cwd = folder })
  local argv = { "/usr/bin/python3", "spec/support/receiver.py", folder .. "/log", folder .. "/cert", folder .. "/key" }
  for _, scheme in ipairs(SCHEMES) do
    ports[scheme] = server.free_port()
    table.insert(argv, ports[scheme])
  end
  server.start(argv, { port = ports.smtp })
end

---The file of the certificate that the receivers show, which is its own authority.
function receiver.ca()
  start()
  return folder .. "/cert"
end

---A place that only its holder sends to.
---@class spec.receiver.Box
---@field url string
---@field address string for mail
local Box = {}
Box.__index = Box

---@param service? string such as "slack", "hang" or "status/500"; by default anything is taken, and echoed
---@param scheme? "http"|"https"|"starttls"|"smtps"|"smtp"
---@return spec.receiver.Box
function receiver.box(service, scheme)
  start()
  boxes, service, scheme = boxes + 1, service or "any", scheme or "http"
  local token = ("token%06d"):format(boxes)
  local url = ("%s://127.0.0.1:%d"):format(scheme == "starttls" and "smtp" or scheme, ports[scheme])
  if scheme:find("^http") then url = ("%s/%s/%s"):format(url, service, token) end
  return setmetatable({ url = url, token = token, address = ("%s.%s@shop.test"):format(service, token) }, Box)
end

---All that has come so far: `path`, `method`, `headers`, `body`, `json`, `time`, and the `status` that was answered.
---@return table[]
function Box:requests()
  local requests = {}
  for line in shell.read_file(folder .. "/log"):gmatch("([^\n]+)\n") do
    local request = cjson.decode(line)
    if request.path:find(self.token, 1, true) then
      request.json = select(2, pcall(cjson.decode, request.body))
      table.insert(requests, request)
    end
  end
  return requests
end

---The one request that has come, which must have been accepted.
---@return table
function Box:only()
  local requests = self:requests()
  assert(#requests == 1, #requests .. " requests came")
  assert(requests[1].status // 100 == 2, "the request was refused")
  return requests[1]
end

local function literal(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local members = {}
  for name, member in pairs(value) do table.insert(members, ("[%q] = %s"):format(name, literal(member))) end
  return "{ " .. table.concat(members, ", ") .. " }"
end

---The line of Lua that sets up an alert.
---@param kind string
---@param options table
---@return string
function receiver.alert(kind, options)
  return ("br.alert.%s(%s)\n"):format(kind, literal(options))
end

---Runs code as the policy shop.lua.
---@param code string
---@param ... string global flags
---@return spec.shell.Result
function receiver.run(code, ...)
  local words = { ... }
  table.insert(words, brlua.policy(code, "shop"))
  return brlua.run(words)
end

---The line of Lua that makes a good backup of three keys.
---@param custom? table
---@return string
function receiver.backup(custom)
  local fixtures = require("spec.support.fixtures")
  return ("br.backup(%s)\n"):format(literal({ source = fixtures.tiny(), storage = fixtures.path(), custom = custom }))
end

return receiver
