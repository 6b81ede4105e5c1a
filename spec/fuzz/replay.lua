---Feeds a target its seeds, each of which it must accept, and then the same changes to them on every run.

local shell = require("spec.support.shell")
local target = require("spec.fuzz.targets")

local CHANGES = 400
local EDGES = { "", "\0", "\1", "\127", "\128", "\255", ("\255"):rep(4), ("\255"):rep(9) .. "\1", ("\0"):rep(8) }

local function change(input)
  local at = math.random(#input + 1)
  local new = math.random(2) == 1 and EDGES[math.random(#EDGES)] or string.char(math.random(0, 255))
  local replaced = ({ #new, #new, #new, #new, 0, 1, #input })[math.random(7)]
  return input:sub(1, at - 1) .. new .. input:sub(at + replaced)
end

local folder, seeds = ("%s/%s/seeds"):format(os.getenv("FUZZ_DIR"), os.getenv("FUZZ_TARGET")), {}
for index, name in ipairs(shell.list(folder)) do
  seeds[index] = shell.read_file(folder .. "/" .. name)
  assert(target(seeds[index]), "the seed " .. name .. " was refused")
end

math.randomseed(1)
local accepted = 0
for round = 1, CHANGES do
  local input = seeds[round % #seeds + 1]
  for _ = 1, math.random(3) do input = change(input) end
  if target(input) then accepted = accepted + 1 end
end
print(("%d accepted, %d refused"):format(accepted, CHANGES - accepted))
