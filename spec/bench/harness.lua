---What a benchmark suite works with: cached data, measured runs, and the rows of its table.

local brlua = require("spec.support.brlua")
local cjson = require("cjson")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local bench = {}

local SCALE = assert(tonumber(os.getenv("SCALE") or 1), "SCALE must be a number")
local RUNS = assert(math.tointeger(tonumber(os.getenv("RUNS") or 3)), "RUNS must be a whole number")
local BUILD = lfs.currentdir() .. "/build"
local LONGEST_RUN = { timeout = 3600 }
local HEADINGS = { "Work", "Wall s", "CPU s", "Peak MiB", "Against", "Wall s", "CPU s", "Ratio", "Goal", "Note" }

bench.peers = BUILD .. "/tools/bench"

local rows, outputs = {}, {}

---@param count number at full scale
---@return integer
function bench.scaled(count)
  return math.max(1, math.floor(count * SCALE))
end

---Builds a target of the Makefile, such as a server.
---@param target string
function bench.make(target)
  shell.output({ "make", "--no-print-directory", target }, LONGEST_RUN)
end

---A directory under build/ that is made once for each name and SCALE.
---@param name string
---@param create fun(path: string) makes the directory
---@return string path
function bench.cached(name, create)
  local path = ("%s/bench/%s@%g"):format(BUILD, name, SCALE)
  if not shell.exists(path) then
    io.stderr:write("making ", name, "\n")
    local unfinished = shell.scratch() .. "/data"
    create(unfinished)
    assert(os.rename(unfinished, path))
  end
  return path
end

---Brings a directory's files into the page cache, which brlua itself does not do.
---@param path string
---@return string path
function bench.warm(path)
  shell.output({ "sh", "-c", 'find "$0" -type f -exec cat {} + > /dev/null', path }, LONGEST_RUN)
  return path
end

---A stopped RocksDB, written in scattered order and warm. Keys are the numbers from 0, in 16 digits.
---Do not change it.
---@param count integer of pairs, at full scale
---@param value_size integer
---@param kind? "half"|"json" half compressible by default
---@param shape? string as in peers/write.c
---@return string path
function bench.database(count, value_size, kind, shape)
  kind = kind or "half"
  local name = table.concat({ count .. "x" .. value_size, kind, shape }, "-")
  return bench.warm(bench.cached(name, function(path)
    shell.output({ bench.peers, "generate", path, bench.scaled(count), value_size, kind, shape }, LONGEST_RUN)
  end))
end

---The command line that runs brlua under --json.
---@param ... string|number
---@return (string|number)[]
function bench.brlua(...)
  return { brlua.path, "--json", ... }
end

---@class spec.bench.Measurement
---@field seconds number
---@field cpu? number seconds
---@field memory? number MiB at the peak
---@field printed? string
---@field result? table the last line that it printed, if that is JSON
---@field output? string the path that the last run was given; it lasts until the suite ends

local function measure_once(argv, options)
  local report = shell.scratch() .. "/report"
  shell.output({ "sync", "--file-system", BUILD }, LONGEST_RUN)
  local printed = shell.output({ BUILD .. "/tools/measure", report, table.unpack(argv) },
    { env = options.env, timeout = LONGEST_RUN.timeout })
  local seconds, cpu, kib = shell.read_file(report):match("(%S+) (%S+) (%S+)")
  local is_json, result = pcall(cjson.decode, printed:match("([^\n]*)\n?$"))
  return {
    seconds = tonumber(seconds), cpu = tonumber(cpu), memory = kib / 1024, printed = printed,
    result = is_json and result or nil,
  }
end

---Runs a command, which must succeed, several times. Gives the run of median length, with the highest peak of all.
---@param command fun(output: string): (string|number)[] called before each run, with a path that does not exist
---@param options? { runs?: integer, env?: table<string, string|false> } `runs` is a limit, for slow commands
---@return spec.bench.Measurement
function bench.measure(command, options)
  options = options or {}
  local output, runs, memory = shell.scratch() .. "/output", {}, 0
  table.insert(outputs, output)
  for i = 1, math.min(RUNS, options.runs or RUNS) do
    shell.remove(output)
    runs[i] = measure_once(command(output), options)
    memory = math.max(memory, runs[i].memory)
  end
  table.sort(runs, function(a, b) return a.seconds < b.seconds end)
  local median = runs[(#runs + 1) // 2]
  median.output, median.memory = output, memory
  return median
end

---@class spec.bench.Row
---@field work string
---@field ours spec.bench.Measurement
---@field against? string
---@field peer? spec.bench.Measurement
---@field as_fast? number the goal: at least this many times as fast as the peer
---@field as_long? number the goal: at most this many times as long
---@field memory? number the goal: under this many MiB
---@field note? string

local function ratio_and_goals(row)
  local ratio, goals = "", {}
  local function goal(format, limit, met)
    table.insert(goals, format:format(limit) .. (met and ": met" or ": MISSED"))
  end
  if row.peer then
    local share = row.ours.seconds / row.peer.seconds
    local as_long = row.as_long or not row.as_fast and share > 1
    ratio = as_long and ("%.3gx as long"):format(share) or ("%.3gx as fast"):format(1 / share)
    if row.as_fast then goal("%gx", row.as_fast, 1 / share >= row.as_fast) end
    if row.as_long then goal("%gx", row.as_long, share <= row.as_long) end
  end
  if row.memory then goal("%g MiB", row.memory, row.ours.memory < row.memory) end
  return ratio, table.concat(goals, ", ")
end

---Adds a row to the suite's table.
---@param row spec.bench.Row
function bench.report(row)
  local function figure(format, value) return value and format:format(value) or "" end
  local peer = row.peer or {}
  local ratio, goals = ratio_and_goals(row)
  io.stderr:write(("%s: %.2f s %s\n"):format(row.work, row.ours.seconds, ratio))
  table.insert(rows, {
    row.work, figure("%.2f", row.ours.seconds), figure("%.2f", row.ours.cpu), figure("%.0f", row.ours.memory),
    row.against or "", figure("%.2f", peer.seconds), figure("%.2f", peer.cpu), ratio, goals, row.note or "",
  })
end

local function markdown_table(lines)
  local widths, rule, text = {}, {}, {}
  for column in ipairs(HEADINGS) do
    widths[column] = 0
    for _, cells in ipairs(lines) do widths[column] = math.max(widths[column], #cells[column]) end
    rule[column] = ("-"):rep(widths[column])
  end
  table.insert(lines, 2, rule)
  for i, cells in ipairs(lines) do
    local padded = {}
    for column, cell in ipairs(cells) do padded[column] = cell .. (" "):rep(widths[column] - #cell) end
    text[i] = "| " .. table.concat(padded, " | ") .. " |"
  end
  return table.concat(text, "\n")
end

---Removes what the suite's runs wrote.
---@return string table its rows, in Markdown
function bench.finish_suite()
  while #outputs > 0 do shell.remove(table.remove(outputs)) end
  local lines = { HEADINGS, table.unpack(rows) }
  rows = {}
  return markdown_table(lines)
end

---@return string
function bench.conditions()
  local processor = shell.read_file("/proc/cpuinfo"):match("model name%s*: ([^\n]*)") or "unknown processor"
  local memory = shell.read_file("/proc/meminfo"):match("MemTotal:%s*(%d+)") / 2 ^ 20
  return ("%s, %d cores, %.0f GiB. Scale %g, the median of %d runs."):format(
    processor, tonumber(shell.output({ "nproc" })), memory, SCALE, RUNS)
end

return bench
