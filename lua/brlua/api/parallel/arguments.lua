-- Finds out whether a function can see its first two arguments. Making a Lua string of each key is a third of what a
-- simple map costs, and most maps never look at the key.
--
-- The debug library tells only a parameter's name, and even one named _ may be read, so this reads the bytecode. All
-- releases of Lua 5.4 have the same instructions and dump them alike. Any other chunk is taken to use the key.
local arguments = {}

-- The start of a chunk that Lua 5.4 dumped, and the size of all its header.
local SIGNATURE, HEADER_SIZE = "\27Lua\x54\0", 32

local CLOSURE = 79

---The operands that are registers, for each run of Lua 5.4's opcodes (lopcodes.h), by the last opcode of the run.
---"c" is a register unless the instruction's flag k is set.
local REGISTERS = {
  { 0, "AB" }, -- MOVE
  { 11, "A" }, -- LOADI to GETTABUP
  { 12, "ABC" }, -- GETTABLE
  { 14, "AB" }, -- GETI, GETFIELD
  { 15, "c" }, -- SETTABUP
  { 16, "ABc" }, -- SETTABLE
  { 18, "Ac" }, -- SETI, SETFIELD
  { 19, "A" }, -- NEWTABLE
  { 20, "ABc" }, -- SELF
  { 33, "AB" }, -- ADDI to SHLI
  { 45, "ABC" }, -- ADD to SHR
  { 46, "AB" }, -- MMBIN
  { 48, "A" }, -- MMBINI, MMBINK
  { 52, "AB" }, -- UNM to LEN
  { 55, "A" }, -- CONCAT, CLOSE, TBC
  { 56, "" }, -- JMP
  { 59, "AB" }, -- EQ, LT, LE
  { 66, "A" }, -- EQK to TEST
  { 67, "AB" }, -- TESTSET
  { 81, "A" }, -- CALL to VARARGPREP
  { 82, "" }, -- EXTRAARG
}
local SHIFTS = { A = 7, B = 16, C = 24, c = 24 }

---The first argument is in register 0, so any range of registers that holds it starts with it.
---@param instruction integer
local function touches_first_register(instruction)
  local opcode, flag_k = instruction & 0x7f, instruction & 0x8000 ~= 0
  if opcode == CLOSURE then return true end -- The inner function may capture it.
  for _, run in ipairs(REGISTERS) do
    if opcode <= run[1] then
      for operand in run[2]:gmatch(".") do
        if instruction >> SHIFTS[operand] & 0xff == 0 and not (operand == "c" and flag_k) then return true end
      end
      return false
    end
  end
  return true
end

---@param chunk string a function that was dumped without its debug information
local function uses_first_argument(chunk)
  -- Before the code come the source's size and two lines as varints, three bytes, and the code's size as a varint.
  local size, at = chunk:match("^\x80[\0-\x7f]*[\x80-\xff][\0-\x7f]*[\x80-\xff]...([\0-\x7f]*[\x80-\xff])()",
    HEADER_SIZE + 1)
  if chunk:sub(1, #SIGNATURE) ~= SIGNATURE or not size then return true end
  local count = 0
  for index = 1, #size do count = count << 7 | size:byte(index) & 0x7f end
  for index = 0, count - 1 do
    if touches_first_register(string.unpack("I4", chunk, at + 4 * index)) then return true end
  end
  return false
end

---Whether `fn` may read its key and its value. Where its bytecode leaves a doubt, the answer is true.
---@param fn function
---@return boolean key
---@return boolean value
function arguments.seen_by(fn)
  local info = debug.getinfo(fn, "u")
  if info.isvararg then return true, true end
  return info.nparams >= 1 and uses_first_argument(string.dump(fn, true)), info.nparams >= 2
end

return arguments
