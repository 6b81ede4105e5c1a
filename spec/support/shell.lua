---Runs programs for specs, and gives them scratch directories.

local lfs = require("lfs")

local shell = {}

local DEFAULT_TIMEOUT = 120
local SIGKILL = 9

---@class spec.shell.Options
---@field env? table<string, string|false> added to the environment; false removes a variable
---@field cwd? string
---@field stdin? string the whole input; by default there is none
---@field timeout? number seconds after which the program is killed, and waiting for it raises
---@field interactive? boolean for `spawn`: talk to the program with `write` and `read_line`

---@class spec.shell.Result
---@field code integer the exit code, or 128 + n for a program that signal n killed
---@field signal? integer that n, which tells such a death from an exit with the same code
---@field stdout string
---@field stderr string

---@param word string|number
---@return string
function shell.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local function quote_all(words)
  local quoted = {}
  for i, word in ipairs(words) do quoted[i] = shell.quote(word) end
  return table.concat(quoted, " ")
end

---@param path string
---@return string
function shell.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return assert(file:read("a"))
end

---@param path string
---@param content string
function shell.write_file(path, content)
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  assert(file:close())
end

---Removes a file or a whole directory, if it exists.
---@param path string
function shell.remove(path)
  assert(os.execute("rm -rf -- " .. shell.quote(path)))
end

---@param path string
---@return boolean
function shell.exists(path)
  return lfs.symlinkattributes(path, "mode") ~= nil
end

---The names in a directory, in order.
---@param dir string
---@return string[]
function shell.list(dir)
  local names = {}
  for name in lfs.dir(dir) do
    if name ~= "." and name ~= ".." then table.insert(names, name) end
  end
  table.sort(names)
  return names
end

---Calls `condition` until it returns something true, and raises if that takes too long.
---@param what string what is awaited, for that error
---@param condition fun(): any
---@param seconds? number
---@return any value what `condition` returned
function shell.wait_until(what, condition, seconds)
  local deadline = os.time() + (seconds or DEFAULT_TIMEOUT)
  repeat
    local value = condition()
    if value then return value end
    os.execute("sleep 0.02")
  until os.time() > deadline
  error("timed out waiting for " .. what, 2)
end

local scratch_root = { count = 0 }

-- The janitor waits for its pipe to close, so it cleans up however this process ends.
local function create_scratch_root()
  local mktemp = assert(io.popen('mktemp -d "${TMPDIR:-/tmp}/brlua-spec.XXXXXXXX"'))
  scratch_root.path = mktemp:read("l")
  assert(mktemp:close())
  local janitor = "trap '' HUP INT TERM; read -r _; chmod -R u+rwX %s; rm -rf %s"
  local quoted = shell.quote(scratch_root.path)
  scratch_root.janitor = assert(io.popen(janitor:format(quoted, quoted), "w"))
end

---Makes an empty directory under $TMPDIR, which is removed when the specs end, at the latest.
---@return string path
function shell.scratch()
  if not scratch_root.path then create_scratch_root() end
  scratch_root.count = scratch_root.count + 1
  local path = ("%s/%d"):format(scratch_root.path, scratch_root.count)
  assert(lfs.mkdir(path))
  return path
end

local function with_environment(argv, env)
  local removed, added = {}, {}
  for name, value in pairs(env or {}) do
    if value then table.insert(added, name .. "=" .. value) else table.insert(removed, "--unset=" .. name) end
  end
  return ("env %s %s %s"):format(quote_all(removed), quote_all(added), quote_all(argv))
end

---@class spec.shell.Process
---@field pid integer
---@field package started? string when the kernel made it, which tells it from a later process with the same id
---@field package argv string[]
---@field package folder string holds the program's input and output
---@field package input file* closing it waits for the program
---@field package output? file* a FIFO, which carries the pid and then an interactive program's output
---@field package interactive? boolean
---@field package result? spec.shell.Result
local Process = {}
Process.__index = Process

---@type table<spec.shell.Process, true>
local in_background = {}

---`prologue` runs in the shell that then becomes the program.
local function start(argv, options, folder, prologue)
  local function file(name) return shell.quote(folder .. "/" .. name) end
  local script = { "exec 2>" .. file("stderr"), prologue }
  if not options.interactive then
    shell.write_file(folder .. "/stdin", options.stdin or "")
    table.insert(script, ("exec <%s >%s"):format(file("stdin"), file("stdout")))
  end
  if options.cwd then table.insert(script, "cd " .. shell.quote(options.cwd)) end
  table.insert(script, "exec setpriv --pdeathsig KILL " .. with_environment(argv, options.env))
  -- Nothing outlives the specs, however they end.
  local line = ("exec setpriv --pdeathsig KILL timeout --verbose --signal=KILL %s sh -c %s 2>%s"):format(
    options.timeout or DEFAULT_TIMEOUT, shell.quote(table.concat(script, " && ")), file("timeout"))
  local process = { argv = argv, folder = folder, input = assert(io.popen(line, "w")) }
  process.interactive = options.interactive
  return setmetatable(process, Process)
end

---Sends text to an interactive program.
---@param text string
function Process:write(text)
  assert(self.input:write(text))
  assert(self.input:flush())
end

---Waits for an interactive program's next line.
---@return string? line nil once its output has ended
function Process:read_line()
  assert(self.interactive, "read_line needs an interactive process")
  return self.output:read("l")
end

---@return string? state
---@return string? started both nil if there is no such process
local function status_of(pid)
  local stat <close> = io.open(("/proc/%d/stat"):format(pid))
  return (stat and stat:read("a") or ""):match(".*%) (%a)" .. (" %S+"):rep(18) .. " (%d+)")
end

---@return boolean
---@return string? state
local function is_there(process)
  if process.result then return false end
  local state, started = status_of(process.pid)
  return state ~= nil and started == process.started, state
end

---@param name string such as "TERM"
---@return boolean delivered false if the program has already ended, since its id may then be another's
function Process:signal(name)
  return is_there(self) and os.execute(("kill -s %s %d 2>/dev/null"):format(shell.quote(name), self.pid)) == true
end

---Whether the program has not ended yet.
---@return boolean
function Process:running()
  local there, state = is_there(self)
  return there and state ~= "Z"
end

---What the program has written to standard error so far.
---@return string
function Process:stderr()
  return self.result and self.result.stderr or shell.read_file(self.folder .. "/stderr")
end

---Sends a signal and waits for the program's end.
---@param name? string "TERM" by default
---@return spec.shell.Result
function Process:stop(name)
  self:signal(name or "TERM")
  return self:wait()
end

---Closes the program's input and waits for its end. An interactive program's unread output must fit a pipe.
---@return spec.shell.Result
function Process:wait()
  if self.result then return self.result end
  in_background[self] = nil
  local _, how, number = self.input:close()
  local signal = how == "signal" and number or nil
  self.result = {
    code = signal and 128 + signal or number,
    signal = signal,
    stdout = self.interactive and self.output:read("a") or shell.read_file(self.folder .. "/stdout"),
    stderr = shell.read_file(self.folder .. "/stderr"),
  }
  if self.output then assert(self.output:close()) end
  local timed_out = signal == SIGKILL and shell.read_file(self.folder .. "/timeout") ~= ""
  shell.remove(self.folder)
  if timed_out then error(("timed out: %s\n%s"):format(quote_all(self.argv), self.result.stderr), 0) end
  return self.result
end

function Process:__close()
  self:stop("KILL")
end

---Runs a program to its end.
---@param argv (string|number)[]
---@param options? spec.shell.Options
---@return spec.shell.Result
function shell.run(argv, options)
  return start(argv, options or {}, shell.scratch()):wait()
end

---Runs a program that must succeed.
---@param argv (string|number)[]
---@param options? spec.shell.Options
---@return string stdout
function shell.output(argv, options)
  local result = shell.run(argv, options)
  if result.code ~= 0 then error(("exit %d: %s\n%s"):format(result.code, quote_all(argv), result.stderr), 2) end
  return result.stdout
end

---Starts a program in the background. As a `<close>` variable it is killed, unless it was waited for.
---@param argv (string|number)[]
---@param options? spec.shell.Options
---@return spec.shell.Process
function shell.spawn(argv, options)
  local folder = shell.scratch()
  local fifo = folder .. "/fifo"
  assert(os.execute("mkfifo " .. shell.quote(fifo)))
  local process = start(argv, options or {}, folder, ("exec >%s && echo $$"):format(shell.quote(fifo)))
  process.output = assert(io.open(fifo, "rb"))
  process.pid = assert(math.tointeger(tonumber(process.output:read("l"))))
  process.started = select(2, status_of(process.pid))
  in_background[process] = true
  return process
end

---Kills what was spawned and never waited for, which Lua would otherwise wait for as it ends.
function shell.kill_all()
  while next(in_background) do pcall(Process.stop, (next(in_background)), "KILL") end
end

---A digest of the names, links and bytes under a directory, to show that nothing there has changed.
---@param dir string
---@return string
function shell.fingerprint(dir)
  local script = [[find . -type f -exec sha256sum {} + -o -printf '%y %p %l\n' | LC_ALL=C sort]]
  return shell.output({ "sh", "-c", script }, { cwd = dir })
end

return shell
