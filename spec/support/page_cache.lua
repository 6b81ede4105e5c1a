---Looks at how much of a directory's tables the kernel holds in memory.

local shell = require("spec.support.shell")

local page_cache = {}

local function on_tables(dir, ...)
  return shell.output({ "find", dir, "-name", "*.sst", "-exec", ... })
end

---@param dir string
function page_cache.evict(dir)
  on_tables(dir, "sync", "{}", "+")
  on_tables(dir, "dd", "if={}", "iflag=nocache", "count=0", "status=none", ";")
end

---@param dir string
---@return number share from 0 to 1
function page_cache.share(dir)
  local cached, total = 0, 0
  local report = on_tables(dir, "fincore", "--bytes", "--noheadings", "--output=RES,SIZE", "{}", "+")
  for resident, size in report:gmatch("(%d+) +(%d+)") do
    cached, total = cached + math.min(tonumber(resident), tonumber(size)), total + size
  end
  return cached / total
end

return page_cache
