---A real cluster on loopback, from the programs in $BIN: PD, three stores and, for the kind "tidb", TiDB.
---It answers the calls of the stand-in (cluster.lua) that write, read, split, lock, wipe and kill. It also runs SQL and
---the stock br. Closing it raises if a store has panicked. LOGS=DIR keeps the logs of its programs.

local applications = require("spec.support.applications")
local lfs = require("lfs")
local programs = require("spec.support.cluster.real.programs")
local server = require("spec.support.server")
local shell = require("spec.support.shell")
local standin = require("spec.support.cluster")

local real = {}

local LOGS = os.getenv("LOGS") or ""
local LONGEST_LIFE, LONGEST_BR_RUN, LONGEST_START, LONGEST_TIDB_START = 7200, 120, 120, 300
local STORES, CONNECTIONS, NOBODY = 3, 8, 65534

-- Adding an index is otherwise a distributed task, which takes seconds. Statistics would only cost time.
local TIDB_SETTINGS = [[
SET GLOBAL tidb_enable_dist_task = OFF;
SET GLOBAL tidb_ddl_enable_fast_reorg = OFF;
SET GLOBAL tidb_enable_auto_analyze = OFF;]]

---Whether this run is `make test-cluster`, in which specs that can use either cluster get the real one.
real.chosen = os.getenv("BRLUA_SPEC_REAL_CLUSTER") == "1"

---@class spec.real.Cluster: spec.Cluster
---@field tidb string as --tidb takes it; root has no password
---@field tidb_port integer
---@field package options spec.real.Options
---@field package folder string
---@field package nodes spec.real.Node[]
---@field package members spec.real.Node[]
---@field package store_nodes spec.real.Node[]
---@field package problems string[]
---@field package br_runs integer
local Cluster = setmetatable({}, { __index = standin.Cluster })
Cluster.__index = Cluster

local function joined(list, ...)
  local all = { table.unpack(list) }
  for _, more in ipairs({ ... }) do table.move(more, 1, #more, #all + 1, all) end
  return all
end

local function tail(path)
  return shell.run({ "sh", "-c", 'tail -n 25 "$0" | cut -c 1-600', path }).stdout
end

local function add_node(self, program, name, user)
  local node = {
    program = program, name = name, folder = self.folder .. "/" .. name, user = user,
    port = server.free_port(), second_port = server.free_port(),
  }
  assert(lfs.mkdir(node.folder))
  if user then shell.output({ "chown", user .. ":" .. user, node.folder }) end
  table.insert(self.nodes, node)
  return node
end

local function launch(self, node)
  local file = node.folder .. "/config.toml"
  shell.write_file(file, programs.configuration(node, self.members, self.options, self.folder))
  -- A change of user clears the signal that ends a program with the specs, so setpriv sets it again.
  local as_user = node.user
    and { "setpriv", "--reuid", node.user, "--regid", node.user, "--clear-groups", "--pdeathsig", "KILL" }
  local argv = joined({ "env", "TMPDIR=" .. node.folder }, as_user or {}, { programs.find(node.program) })
  node.process = shell.spawn(joined(argv, { "--config", file }),
    { cwd = node.folder, env = programs.ENV, timeout = LONGEST_LIFE })
end

---Kills a server, and notes it if the server had ended by itself.
local function stop(self, node)
  local process = node.process
  if not process then return end
  node.process = nil
  local was_running = process:running()
  local ended = process:stop("KILL")
  if not was_running then
    table.insert(self.problems, ("%s ended by itself, with %d:\n%s%s"):format(
      node.name, ended.code, ended.stderr:sub(-3000), tail(node.folder .. "/log")))
  end
end

---Waits until `amiss` returns nothing, but no longer than every server lives.
---@param amiss fun(): string?
local function await(self, seconds, amiss)
  local deadline = os.time() + seconds
  for problem in amiss do
    for _, node in ipairs(self.nodes) do
      if node.process and not node.process:running() then
        stop(self, node)
        error(table.remove(self.problems), 0)
      end
    end
    if os.time() > deadline then error(("the cluster was not ready in %d s: %s"):format(seconds, problem), 0) end
    os.execute("sleep 0.2")
  end
end

local function await_port(self, node, seconds)
  local problem = node.name .. " does not listen"
  await(self, seconds, function() return not server.listening(node.port) and problem or nil end)
end

---@param node { store?: integer, member?: integer }
function Cluster:kill(node)
  stop(self, node.store and self.store_nodes[node.store] or self.members[node.member])
end

function Cluster:kill_pd_leader()
  self:kill({ member = self:ask("pd_leader") })
end

function Cluster:revive()
  for _, node in ipairs(self.nodes) do
    if not node.process then launch(self, node) end
  end
  for _, node in ipairs(self.nodes) do await_port(self, node, LONGEST_START) end
  await(self, LONGEST_START, function() return self:ask("unreadiness") end)
end

---Writes pairs whose keys are the prefix and nine digits, from 1, and whose values are half compressible.
---@param prefix string
---@param count integer
---@param value_bytes integer
function Cluster:fill(prefix, count, value_bytes)
  self:ask("fill", { prefix = prefix, count = count, value_bytes = value_bytes })
end

---Starts TiDB on the stores as they are. On empty ones it creates its own tables first.
function Cluster:start_tidb()
  local node = add_node(self, "tidb-server", "tidb")
  self.tidb_port, self.tidb = node.port, "root@127.0.0.1:" .. node.port
  launch(self, node)
  await_port(self, node, LONGEST_TIDB_START)
  self:sql(TIDB_SETTINGS)
end

local function start_client(self, script, options)
  local root, env = applications.unpacked("mariadb")
  env.MYSQL_PWD = options.password or false
  return shell.spawn({
    root .. "/usr/bin/mariadb", "--no-defaults", "--protocol=tcp", "--host=127.0.0.1", "--port=" .. self.tidb_port,
    "--user=" .. (options.user or "root"), "--skip-ssl", "--batch", "--skip-column-names", "--binary-mode",
    "--comments", "--local-infile", "--default-character-set=utf8mb4", options.force and "--force" or nil,
  }, { env = env, stdin = script, timeout = LONGEST_LIFE })
end

---Runs statements in one session of MariaDB's client.
---@param script string
---@param options? { user?: string, password?: string, force?: boolean } `force` goes on after errors, without raising
---@return string rows a line each, with tabs between the columns
---@return string errors
function Cluster:sql(script, options)
  options = options or {}
  local ran = start_client(self, script, options):wait()
  if ran.code ~= 0 and not options.force then error(ran.stderr, 2) end
  return ran.stdout, ran.stderr
end

local UNESCAPED = { ["0"] = "\0", n = "\n", t = "\t", ["\\"] = "\\" }

local function parse_rows(printed)
  local rows = {}
  for line in printed:gmatch("([^\n]*)\n") do
    local row = {}
    for text in (line .. "\t"):gmatch("([^\t]*)\t") do
      table.insert(row, text ~= "NULL" and (text:gsub("\\(.)", UNESCAPED)))
    end
    table.insert(rows, row)
  end
  return rows
end

---The rows of a query, with false for NULL. The client prints the text 'NULL' alike, so select HEX() where it matters.
---@param query string
---@return (string|false)[][]
function Cluster:rows(query) return parse_rows((self:sql(query))) end

---Runs many scripts, on several connections at once. A script goes on after an error, and may inherit the settings of
---an earlier one.
---@param scripts string[] each statement ends with a semicolon
---@return { rows: (string|false)[][], errors: string[] }[] outcomes in the same order
function Cluster:run_scripts(scripts)
  local outcomes, sessions = {}, {}
  for index, script in ipairs(scripts) do
    local place = (index - 1) % CONNECTIONS + 1
    outcomes[index], sessions[place] = { rows = {}, errors = {} }, sessions[place] or { lines = {}, owners = {} }
    for line in ("SELECT 'script #%d';\n%s\n"):format(index, script):gmatch("([^\n]*)\n") do
      table.insert(sessions[place].lines, line)
      table.insert(sessions[place].owners, outcomes[index])
    end
  end
  for _, session in ipairs(sessions) do
    session.client = start_client(self, table.concat(session.lines, "\n") .. "\nSELECT 'script #0';", { force = true })
  end
  for _, session in ipairs(sessions) do
    local ran, current = session.client:wait(), nil
    assert(ran.stdout:find("script #0\n$"), "a session ended early:\n" .. ran.stderr:sub(1, 3000))
    for _, row in ipairs(parse_rows(ran.stdout)) do
      local index = tonumber((row[1] or ""):match("^script #(%d+)$"))
      if index then current = outcomes[index] else table.insert(current.rows, row) end
    end
    for code, line, message in ran.stderr:gmatch("ERROR (%d+)[^\n]- at line (%d+): ([^\n]*)") do
      line = tonumber(line)
      table.insert(session.owners[line].errors, ("error %s, %s, in: %s"):format(code, message, session.lines[line]))
    end
  end
  return outcomes
end

---The command line of the stock br on this cluster.
---@param words (string|number)[]
---@return (string|number)[] command
---@return string log
function Cluster:br_command(words)
  self.br_runs = self.br_runs + 1
  local log = ("%s/br-%d.log"):format(self.folder, self.br_runs)
  return joined({ programs.find("br") }, self:words(words), { "--log-file", log }), log
end

---Runs the stock br, which must succeed.
---@param words (string|number)[]
function Cluster:br(words)
  local command, log = self:br_command(words)
  local ran = shell.run(command, { env = programs.ENV, cwd = self.folder, timeout = LONGEST_BR_RUN })
  if ran.code ~= 0 then
    error(("br %s failed:\n%s%s"):format(table.concat(words, " "), ran.stderr:sub(-3000), tail(log)), 2)
  end
end

local KEEP_LOGS = [[
kept=$(mktemp -d "$1/$(date +%H%M%S)-$2.XXX") && cd "$0" &&
find . -maxdepth 2 \( -name '*log' -o -name config.toml \) -exec cp --parents {} "$kept" \;]]

---Kills the servers. Raises if one has panicked or ended by itself, or if a transaction was given the wrong end.
function Cluster:close()
  local nodes = self.nodes
  self.nodes = {}
  if #nodes == 0 then return end
  local sound, violations = pcall(standin.Cluster.close, self)
  if not sound then table.insert(self.problems, violations) end
  for index = #nodes, 1, -1 do stop(self, nodes[index]) end
  for _, node in ipairs(self.store_nodes) do
    local panics = shell.run({ "grep", "--text", "--fixed-strings", "[FATAL]", node.folder .. "/log" }).stdout
    if panics ~= "" then table.insert(self.problems, node.name .. " panicked: " .. panics:sub(1, 3000)) end
  end
  if LOGS ~= "" then
    shell.output({ "mkdir", "-p", LOGS })
    local kept = shell.output({ "realpath", LOGS }):gsub("\n$", "")
    shell.output({ "sh", "-c", KEEP_LOGS, self.folder, kept, self.kind .. "-" .. (self.options.api or "v1") })
  end
  shell.remove(self.folder)
  if #self.problems > 0 then error(table.concat(self.problems, "\n"), 0) end
end
Cluster.__close = Cluster.close

---@class spec.real.Options
---@field kind? "raw"|"txn"|"tidb" by default "raw"
---@field api? "v1"|"v1ttl"|"v2"
---@field members? integer of PD, by default 1
---@field tls? "mutual"
---@field compression? "Gzip"|"Deflate"
---@field other_user? boolean the stores run as nobody, if the specs run as root
---@field quick_elections? boolean for specs that kill stores

local function boot(self)
  local options = self.options
  local user = options.other_user and lfs.attributes("/proc/self", "uid") == 0 and NOBODY or nil
  if user then shell.output({ "chmod", "go+x", self.folder .. "/.." }) end
  local addresses = {}
  for index = 1, options.members or 1 do
    self.members[index] = add_node(self, "pd-server", "pd-" .. index)
    addresses[index] = "127.0.0.1:" .. self.members[index].port
  end
  for index = 1, STORES do
    self.store_nodes[index] = add_node(self, "tikv-server", "tikv-" .. index, user)
    self.stores[index] = "127.0.0.1:" .. self.store_nodes[index].port
  end
  standin.attach(self, table.concat(addresses, ","), self.folder, options)
  self:revive()
  if self.kind == "tidb" then self:start_tidb() end
end

---@param options spec.real.Options
---@return spec.real.Cluster
function real.start(options)
  local cluster = setmetatable({
    options = options, folder = shell.scratch(), nodes = {}, members = {}, store_nodes = {}, stores = {}, problems = {},
    br_runs = 0,
  }, Cluster)
  local started, problem = pcall(boot, cluster)
  if started then return cluster end
  local closed, further = pcall(cluster.close, cluster)
  error(closed and problem or problem .. "\n" .. further, 0)
end

---A real cluster under `make test-cluster`, and otherwise the stand-in.
---@param options spec.real.Options
---@return spec.Cluster
function real.or_standin(options)
  if real.chosen then return real.start(options) end
  return standin.start({
    kind = options.kind, api = options.api, members = options.members, tls = options.tls,
    compression = options.compression, version = "8.1.2",
  })
end

return real
