---Writes and reads RocksDB databases through librocksdb, as the yardstick for brlua's own reader and writer.
---Every call returns once its work is done, and raises the library's text if it fails.

local lfs = require("lfs")
local shell = require("spec.support.shell")

local rocks = {}

local TOOLS = os.getenv("BRLUA_TOOLS") or "build/tools"
local LONGEST_LIFE = 900

---The builds of the tool: on the library that brlua links, and on RocksDB 11.
rocks.tools = { system = TOOLS .. "/rocks", v11 = TOOLS .. "/rocks-11" }

---RocksDB's own options by name, a table standing for a nested group, and the fields below.
---A `merge_operator` named "Spec..." joins with "+"; a `comparator` named so orders by length, then bytewise.
---Families remember both, so they need not be repeated. A `wal_dir` must be.
---@class spec.rocks.Options
---@field tool? string one of `rocks.tools`
---@field ttl_seconds? integer opens a TTL database
---@field transactions? boolean opens a TransactionDB, which can only write, flush, create families and transact
---@field write_prepared? boolean with `transactions`, on RocksDB 11
---@field db_paths? string directories joined by ":"; flushes go to the first, automatic compactions to the last
---@field [string] any

local OWN_OPTIONS = { tool = true, ttl_seconds = true, transactions = true, write_prepared = true }

local HEX_OF, BYTE_OF = {}, {}
for code = 0, 255 do
  local byte, hex = string.char(code), ("%02x"):format(code)
  HEX_OF[byte], BYTE_OF[hex] = hex, byte
end

local function encode(bytes)
  return bytes == "" and "-" or (bytes:gsub(".", HEX_OF))
end

local function decode(word)
  return word == "-" and "" or (word:gsub("..", BYTE_OF))
end

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do table.insert(keys, key) end
  table.sort(keys)
  return keys
end

---@param options? spec.rocks.Options|string
---@return string text in RocksDB's own syntax
function rocks.option_string(options)
  if type(options) ~= "table" then return options or "" end
  local parts = {}
  for _, name in ipairs(sorted_keys(options)) do
    local value = options[name]
    if type(value) == "table" then value = "{" .. rocks.option_string(value) .. "}" end
    if not OWN_OPTIONS[name] then table.insert(parts, ("%s=%s;"):format(name, value)) end
  end
  return table.concat(parts)
end

local function append(list, ...)
  table.move({ ... }, 1, select("#", ...), #list + 1, list)
end

local function command(name, dir, options)
  local own = type(options) == "table" and options or {}
  local argv = { own.tool or rocks.tools.system, name, dir, rocks.option_string(options) }
  if own.transactions then append(argv, "--transactions") end
  if own.write_prepared then append(argv, "--write-prepared") end
  if own.ttl_seconds then append(argv, "--ttl", own.ttl_seconds) end
  return argv
end

local function raise(result)
  error(("rocks: exit %d: %s"):format(result.code, result.stderr), 0)
end

local function next_answer(process)
  return process:read_line() or raise(process:wait())
end

local function finish(process)
  local result = process:wait()
  if result.code ~= 0 then raise(result) end
  return result.stdout
end

local function start(argv)
  local process = shell.spawn(argv, { interactive = true, timeout = LONGEST_LIFE })
  assert(next_answer(process) == "ready")
  return process
end

local function instruction(name, ...)
  local words = { name }
  for i = 1, select("#", ...) do words[i + 1] = encode((select(i, ...))) end
  return table.concat(words, " ") .. "\n"
end

---Changes that are applied together. `cf` defaults to "default".
---@class spec.rocks.Batch
local Batch = {}
Batch.__index = Batch

function Batch:put(key, value, cf) table.insert(self, instruction("put", cf or "default", key, value)) end
function Batch:merge(key, operand, cf) table.insert(self, instruction("merge", cf or "default", key, operand)) end
function Batch:delete(key, cf) table.insert(self, instruction("delete", cf or "default", key)) end
function Batch:single_delete(key, cf) table.insert(self, instruction("single_delete", cf or "default", key)) end
function Batch:delete_range(from, to, cf) table.insert(self, instruction("delete_range", cf or "default", from, to)) end

---A database that another process holds open.
---@class spec.rocks.Database
---@field pid integer
---@field package process spec.shell.Process
---@field package ended? boolean
local Database = {}
Database.__index = Database

local function send(db, text)
  assert(not db.ended, "the database is closed")
  db.ended = true -- Stays so if the step fails, since that ends the process.
  db.process:write(text)
  assert(next_answer(db.process) == "ok")
  db.ended = false
end

local function step(db, ...)
  send(db, instruction(...))
end

local function apply(db, fill, ...)
  local batch = setmetatable({}, Batch)
  fill(batch)
  send(db, table.concat(batch) .. instruction(...))
end

---Writes one atomic batch.
---@param fill fun(batch: spec.rocks.Batch)
function Database:write(fill) apply(self, fill, "write") end

---Writes one batch with `disableWAL`.
---@param fill fun(batch: spec.rocks.Batch)
function Database:write_unlogged(fill) apply(self, fill, "write_unlogged") end

---Writes entries in the WAL's own encoding, for the kinds that the C API cannot make.
---@param entries string
---@param count? integer 1 by default
function Database:write_encoded(entries, count)
  step(self, "write_encoded", string.pack("<I8I4", 0, count or 1) .. entries)
end

---Ingests one external table: of one family, with ascending keys. Range deletes may come anywhere.
---@param fill fun(batch: spec.rocks.Batch)
function Database:ingest(fill) apply(self, fill, "ingest") end

---Moves a table that something else wrote into the default family.
function Database:ingest_file(path) step(self, "ingest_file", path) end

---Prepares a transaction of puts, merges and deletes. It stays undecided until `commit` or `rollback`.
---@param name string
---@param fill fun(batch: spec.rocks.Batch)
function Database:prepare(name, fill) apply(self, fill, "prepare", name) end
function Database:commit(name) step(self, "commit", name) end
function Database:rollback(name) step(self, "rollback", name) end

function Database:put(key, value, cf) self:write(function(batch) batch:put(key, value, cf) end) end
function Database:merge(key, operand, cf) self:write(function(batch) batch:merge(key, operand, cf) end) end
function Database:delete(key, cf) self:write(function(batch) batch:delete(key, cf) end) end
function Database:single_delete(key, cf) self:write(function(batch) batch:single_delete(key, cf) end) end
function Database:delete_range(from, to, cf) self:write(function(batch) batch:delete_range(from, to, cf) end) end

---@param name string
---@param options? spec.rocks.Options|string on top of the database's own
function Database:create_family(name, options) step(self, "create_family", name, rocks.option_string(options)) end
function Database:drop_family(name) step(self, "drop_family", name) end

---@param cf? string by default every family, one after another
function Database:flush(cf)
  if cf then step(self, "flush", cf) else step(self, "flush_all") end
end

---Writes out and syncs the WAL, for `manual_wal_flush`.
function Database:flush_wal() step(self, "flush_wal") end

---@param range? { cf?: string, from?: string, to?: string, level?: integer } `level` is where the output goes
function Database:compact(range)
  range = range or {}
  step(self, "compact", range.cf or "default", range.from or "", range.to or "", tostring(range.level or 0))
end

---Removes the default family's tables below level 0, as DeleteFilesInRange does.
function Database:delete_files() step(self, "delete_files") end

---Waits for the automatic compactions of a levelled database.
function Database:settle() step(self, "settle") end

---Makes flushes and compactions keep the versions that are visible now.
function Database:hold_snapshot() step(self, "hold_snapshot") end
function Database:release_snapshots() step(self, "release_snapshots") end

function Database:checkpoint(dir) step(self, "checkpoint", dir) end
function Database:reopen() step(self, "reopen") end

---Closes cleanly, which flushes only unlogged writes. Does nothing the second time.
function Database:close()
  if self.ended then return end
  self.ended = true
  finish(self.process)
end
Database.__close = Database.close

---Ends the process without closing the database.
function Database:crash()
  step(self, "crash")
  self:close()
end

---Whether a build of the tool exists.
---@param tool string
---@return boolean
function rocks.available(tool)
  return lfs.attributes(tool, "mode") == "file"
end

local versions = {}

---The major version of a build's library, which the C API tells only through an OPTIONS file.
---@param tool string
---@return integer
function rocks.version(tool)
  if not versions[tool] then
    local dir = shell.scratch()
    shell.output({ tool, "run", dir })
    local found = shell.output({ "grep", "-rh", "--include=OPTIONS-*", "rocksdb_version=", dir })
    versions[tool] = assert(math.tointeger(tonumber(found:match("=(%d+)"))))
  end
  return versions[tool]
end

---Opens a database with all its families, creating it if need be.
---@param dir string
---@param options? spec.rocks.Options|string
---@param default_options? spec.rocks.Options|string for the default family alone, when it is created
---@return spec.rocks.Database
function rocks.open(dir, options, default_options)
  local argv = command("run", dir, options)
  if default_options then append(argv, "--default", rocks.option_string(default_options)) end
  local process = start(argv)
  return setmetatable({ process = process, pid = process.pid }, Database)
end

---Creates a closed database with its pairs in tables. After "default", families get ids in the order of their names.
---@param dir string
---@param families table<string, table<string, string>>
---@param options? spec.rocks.Options|string
---@return string dir
function rocks.create(dir, families, options)
  local db <close> = rocks.open(dir, options)
  for _, name in ipairs(sorted_keys(families)) do
    if name ~= "default" then db:create_family(name) end
    db:write(function(batch)
      for _, key in ipairs(sorted_keys(families[name])) do batch:put(key, families[name][key], name) end
    end)
  end
  db:flush()
  return dir
end

---What `dump` gives, as one text in hex, which is far quicker to compare.
---@param dir string
---@param options? spec.rocks.Options|string
---@return string
function rocks.listing(dir, options)
  return shell.output(command("dump", dir, options))
end

---What the library's iterator sees, without changing the directory. TTL values keep their time suffix.
---@param dir string
---@param options? spec.rocks.Options|string
---@return { name: string, pairs: { [1]: string, [2]: string }[] }[] families in id order
function rocks.dump(dir, options)
  local families = {}
  for first, second in rocks.listing(dir, options):gmatch("(%S+) (%S+)\n") do
    if first == "family" then
      table.insert(families, { name = decode(second), pairs = {} })
    else
      table.insert(families[#families].pairs, { decode(first), decode(second) })
    end
  end
  return families
end

---A process that writes, flushes and compacts as fast as it can.
---@class spec.rocks.Writer
---@field pid integer
---@field package process spec.shell.Process
local Writer = {}
Writer.__index = Writer

---@return integer counter the batches acknowledged so far; any later snapshot holds at least as many
function Writer:counter()
  self.process:write("\n")
  return assert(math.tointeger(tonumber(next_answer(self.process))))
end

---Stops the writer, and raises if it had failed or run out of time.
---@return integer counter
function Writer:close()
  return assert(math.tointeger(tonumber(finish(self.process))))
end
Writer.__close = Writer.close

---Starts a busy writer, on a new database or one that an earlier writer left.
---With `merge_operator = "UInt64AddOperator"` it keeps its counter by merges.
---@param dir string
---@param options? spec.rocks.Options|string
---@return spec.rocks.Writer
function rocks.busy(dir, options)
  local process = start(command("busy", dir, options))
  return setmetatable({ process = process, pid = process.pid }, Writer)
end

---Raises unless a stopped database holds exactly what a busy writer had written at some moment.
---@param dir string
---@param options? spec.rocks.Options|string
---@return integer counter the batches written until that moment
function rocks.check(dir, options)
  return assert(math.tointeger(tonumber(shell.output(command("check", dir, options)))))
end

return rocks
