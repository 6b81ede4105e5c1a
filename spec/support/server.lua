---Gives specs free loopback ports, and runs servers on them.

local lfs = require("lfs")
local shell = require("spec.support.shell")

local server = {}

-- Below the range from which the kernel gives out ports of its own accord.
local FIRST_PORT, LAST_PORT = 20000, 32000
local LONGEST_LIFE = 900
local LISTENING = "0A"

---The states of the machine's TCP sockets on a port, from the kernel's tables, so that nothing is connected to.
local function socket_states(port)
  local states, pattern = {}, ("%%d: %%x+:%04X %%x+:%%x+ (%%x%%x)"):format(port)
  for _, path in ipairs({ "/proc/net/tcp", "/proc/net/tcp6" }) do
    for state in (shell.exists(path) and shell.read_file(path) or ""):gmatch(pattern) do states[state] = true end
  end
  return states
end

local claims, claimed = nil, {}

---A port that nothing uses, and that no other spec gets while this process lives.
---@return integer
function server.free_port()
  claims = claims or assert(io.open("/tmp/brlua-spec-ports." .. lfs.attributes("/proc/self", "uid"), "a"))
  for _ = FIRST_PORT, LAST_PORT do
    local port = math.random(FIRST_PORT, LAST_PORT)
    if not claimed[port] and lfs.lock(claims, "w", port, 1) and not next(socket_states(port)) then
      claimed[port] = true
      return port
    end
  end
  error("no port is free")
end

---@param port integer
---@return boolean
function server.listening(port)
  return socket_states(port)[LISTENING] == true
end

---@class spec.server.Options: spec.shell.Options
---@field port? integer it is ready once it listens here
---@field ready? fun(): any and once this returns something true

---Starts a server and waits until it is ready. End it with `:stop()`; it is killed if the specs end first.
---@param argv (string|number)[]
---@param options spec.server.Options
---@return spec.shell.Process
function server.start(argv, options)
  local settings = setmetatable({ timeout = options.timeout or LONGEST_LIFE }, { __index = options })
  local process = shell.spawn(argv, settings)
  local started, problem = pcall(shell.wait_until, argv[1] .. " to be ready", function()
    if not process:running() then error(argv[1] .. " ended before it was ready", 0) end
    return (not options.port or server.listening(options.port)) and (not options.ready or options.ready())
  end)
  if not started then error(("%s\n%s"):format(problem, process:stop("KILL").stderr:sub(-4000)), 2) end
  return process
end

return server
