---The trees that a disk may hold after a power loss, from what durable.c recorded and what the run left.

local lfs = require("lfs")
local shell = require("spec.support.shell")

local disk = {}

---@alias spec.disk.Entry { name: string, inode: integer, is_directory: boolean }

local function synced_bytes(durable, inode)
  local path = ("%s/%d"):format(durable, inode)
  return shell.exists(path) and shell.read_file(path) or ""
end

local function by_name(entries)
  table.sort(entries, function(a, b) return a.name < b.name end)
  return entries
end

local function synced_entries(durable, inode)
  local entries = {}
  for kind, number, name in synced_bytes(durable, inode):gmatch("(%a) (%d+) ([^\n]+)") do
    table.insert(entries, { name = name, inode = math.tointeger(number), is_directory = kind == "d" })
  end
  return by_name(entries)
end

---@return table<integer, spec.disk.Entry[]> directories by inode
local function present_entries(path, directories)
  local entries = {}
  for index, name in ipairs(shell.list(path)) do
    local info = lfs.attributes(path .. "/" .. name)
    entries[index] = { name = name, inode = info.ino, is_directory = info.mode == "directory" }
    if info.mode == "directory" then present_entries(path .. "/" .. name, directories) end
  end
  directories[lfs.attributes(path, "ino")] = by_name(entries)
  return directories
end

---A flat list, parents first.
local function flatten(bytes_of, entries_of, inode, prefix, tree)
  for _, entry in ipairs(entries_of(inode, prefix)) do
    local path = prefix .. "/" .. entry.name
    local bytes = not entry.is_directory and bytes_of(entry, prefix) or nil
    table.insert(tree, { path = path, inode = entry.inode, bytes = bytes })
    if entry.is_directory then flatten(bytes_of, entries_of, entry.inode, path, tree) end
  end
  return tree
end

---No unsynced change of a directory has reached the disk; or all have; or those of one directory; or all but those.
---Files have only what was synced.
---@param root string as the run left it
---@param durable string
---@param others_write? string a pattern for the directories whose files another process has synced
---@return table[] trees
function disk.outcomes(root, durable, others_write)
  local function is_others(directory) return others_write and directory:find(others_write) end
  local function bytes_of(entry, directory)
    if is_others(directory) then return shell.read_file(root .. directory .. "/" .. entry.name) end
    return synced_bytes(durable, entry.inode)
  end
  local present = present_entries(root, {})
  local choices = { function() return false end, function() return true end }
  for chosen in pairs(present) do
    table.insert(choices, function(inode) return inode == chosen end)
    table.insert(choices, function(inode) return inode ~= chosen end)
  end
  local trees = {}
  for index, is_current in ipairs(choices) do
    local function entries_of(inode, path)
      return (is_current(inode) or is_others(path)) and present[inode] or synced_entries(durable, inode)
    end
    trees[index] = flatten(bytes_of, entries_of, lfs.attributes(root, "ino"), "", {})
  end
  return trees
end

---The same for the same outcome in different runs, whose ids and times differ.
---@return string
function disk.outline(tree)
  local lines = {}
  for index, item in ipairs(tree) do
    local state = not item.bytes and "/" or item.bytes == "" and " empty" or ""
    -- RocksDB's files grow between syncs. Ours are synced once, but vary in size from run to run.
    if item.path:find("MANIFEST%-%d+$") and item.bytes then state = " " .. #item.bytes end
    lines[index] = item.path:gsub("%d+T%d+Z%-%x+", "ID"):gsub("_%d+(_%a+%.sst)$", "_TIME%1") .. state
  end
  table.sort(lines)
  return table.concat(lines, "\n")
end

---Replaces the directory's contents with a tree.
function disk.lay_out(tree, root)
  shell.remove(root)
  assert(lfs.mkdir(root))
  local first_path = {}
  for _, item in ipairs(tree) do
    local path = root .. item.path
    if not item.bytes then
      assert(lfs.mkdir(path))
    elseif first_path[item.inode] then
      assert(lfs.link(first_path[item.inode], path))
    else
      shell.write_file(path, item.bytes)
      first_path[item.inode] = path
    end
  end
end

return disk
