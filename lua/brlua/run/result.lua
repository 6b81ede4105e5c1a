-- The members of a result, declared once. The check of a stored result, what the engine discards after a failure,
-- and the type brlua.Result all come from MEMBERS. The engine or Lua sets a member by its name.
local errors = require("brlua.util.errors")
local json = require("brlua.util.json")
local shape = require("brlua.util.shape")

local count, hex, text, list_of, object_of = shape.count, shape.hex, shape.text, shape.list_of, shape.object_of

---@alias brlua.OperationName "backup"|"restore"|"verify"|"copy"|"prune"|"sync"|"repair"
---@alias brlua.TableResult { db: string, name: string, total_kvs: integer, total_bytes: integer, crc64xor: string }
---@alias brlua.PlanEntry { kind: string, db?: string, name: string, action: string, reason?: string }
---@alias brlua.RepairEntry { object: string, problem: string, backups: string[], from?: string }
---@alias brlua.SideObject { kind: string, object: string, name?: string, size: integer }

---@class brlua.LostRange
---@field cf string
---@field start_key string in hex
---@field end_key string in hex; empty is the end
---@field effect "missing"|"stale"|"no_expiry"

---@class brlua.FamilyOptions
---@field comparator string
---@field order? "bytewise"|"reverse"
---@field compression? string
---@field compaction_style? string
---@field num_levels? integer

---@alias brlua.OptionsByFamily table<string, brlua.FamilyOptions>

---@class brlua.FamilyResult
---@field name string
---@field total_kvs? integer
---@field total_bytes? integer
---@field crc64xor? string
---@field ranges { start_key: string, end_key: string }[] in hex

local NEEDS = { total_kvs = "total_bytes", files = "stored_bytes" }
local FAMILY = object_of({ name = text, ranges = list_of(object_of({ start_key = hex, end_key = hex })) },
  { total_kvs = count, total_bytes = count, crc64xor = hex }, NEEDS)
local TABLE = object_of({ db = text, name = text }, { total_kvs = count, total_bytes = count }, NEEDS)
local FAMILY_OPTIONS = object_of({ comparator = text },
  { order = text, compression = text, compaction_style = text, num_levels = count })
local SIDE_OBJECT = object_of({ kind = text, object = text, size = count }, { name = text })
local LOST_RANGE = object_of({ cf = text, start_key = hex, end_key = hex, effect = text })
local HOLD = object_of({ id = text, by = text, reason = text, placed_at = text, expires_at = text })
local REPAIR_ENTRY = object_of({ object = text, problem = text, backups = list_of(text) }, { from = text })
local PLAN_ENTRY = object_of({ kind = text, name = text, action = text }, { db = text, reason = text })
local ERROR = object_of({ kind = text, message = text })

---@param fits brlua.Shape
---@param ... string
---| "required" # every stored result has it, so a new member cannot be required
---| "discarded" # a failure removes it, since it describes work that was thrown away
---| "lazy" # a repository's public record lacks it, so repo:list reads it from the backup when it is wanted
---@return any
local function member(fits, ...)
  local declared = { fits = fits } ---@type table<string, any>
  for _, trait in ipairs({ ... }) do declared[trait] = true end
  return declared
end

---How an operation went. docs/result.md explains each member.
---@class brlua.Result
local MEMBERS = {
  schema = member(count, "required"), ---@type integer
  operation = member(text, "required"), ---@type brlua.OperationName
  status = member(text, "required"), ---@type "success"|"failure"|"running"
  error = member(ERROR), ---@type { kind: string, message: string }?
  remedy = member(text), ---@type string?
  id = member(text, "required"), ---@type string
  job = member(text), ---@type string
  host = member(text), ---@type string
  brlua_version = member(text, "required"), ---@type string
  series = member(text), ---@type string?
  derived_series = member(text), ---@type string?
  new_series = member(shape.boolean, "discarded"), ---@type boolean?
  new_repository = member(shape.boolean), ---@type boolean?
  real_source = member(text), ---@type string?
  source = member(text), ---@type string?
  storage = member(text), ---@type string?
  target = member(text), ---@type string?
  repo = member(text), ---@type string?
  destination = member(text), ---@type string?
  mode = member(text), ---@type "scan"|"file"|nil
  engine = member(text), ---@type string?
  encryption = member(text), ---@type string?
  key_id = member(text), ---@type string?
  backup_id = member(text), ---@type string?
  backup_ts = member(text), ---@type string?
  stretch = member(text), ---@type string?
  at = member(text), ---@type string?
  at_ts = member(text), ---@type string?
  consistent = member(shape.boolean), ---@type boolean?
  database_id = member(text), ---@type string?
  wal_dir = member(text), ---@type string?
  may_lack_writes = member(shape.boolean), ---@type boolean?
  damaged_files = member(list_of(text), "discarded"), ---@type string[]?
  partial = member(shape.boolean, "discarded"), ---@type boolean?
  dry_run = member(shape.boolean), ---@type boolean?
  skipped = member(shape.boolean), ---@type boolean?
  started_at = member(text, "required"), ---@type string
  finished_at = member(text), ---@type string?
  duration_seconds = member(shape.seconds), ---@type number?
  total_ranges = member(count), ---@type integer?
  ranges_succeeded = member(count), ---@type integer?
  ranges_failed = member(count), ---@type integer?
  total_kvs = member(count, "discarded"), ---@type integer?
  total_bytes = member(count, "discarded"), ---@type integer?
  crc64xor = member(hex, "discarded"), ---@type string?
  counted_kvs = member(count, "discarded"), ---@type integer?
  kept_kvs = member(count), ---@type integer?
  added_kvs = member(count), ---@type integer?
  changed_kvs = member(count), ---@type integer?
  deleted_kvs = member(count), ---@type integer?
  salvaged_kvs = member(count), ---@type integer?
  lost_ranges = member(list_of(LOST_RANGE)), ---@type brlua.LostRange[]?
  damaged_objects = member(list_of(text)), ---@type string[]?
  not_needed = member(text), ---@type "target_exists"|"no_backup"|nil
  plan = member(list_of(PLAN_ENTRY)), ---@type brlua.PlanEntry[]?
  inserted_rows = member(count, "discarded"), ---@type integer?
  written_kvs = member(count), ---@type integer?
  leased_kvs = member(count), ---@type integer?
  expiring_kvs = member(count), ---@type integer?
  skipped_leased_kvs = member(count), ---@type integer?
  skipped_expired_kvs = member(count), ---@type integer?
  removed_backups = member(count), ---@type integer?
  kept_backups = member(count), ---@type integer?
  verified_segments = member(count), ---@type integer?
  read_bytes = member(count, "discarded"), ---@type integer?
  oldest_check_at = member(text, "discarded"), ---@type string?
  removed_runs = member(count), ---@type integer?
  removed_segments = member(count), ---@type integer?
  removed_files = member(count), ---@type integer?
  removed_bytes = member(count), ---@type integer?
  sent_backups = member(count), ---@type integer?
  skipped_backups = member(count), ---@type integer?
  sent_segments = member(count), ---@type integer?
  sent_bytes = member(count), ---@type integer?
  checked_objects = member(count), ---@type integer?
  repaired_objects = member(count), ---@type integer?
  lost_objects = member(count), ---@type integer?
  repaired = member(list_of(REPAIR_ENTRY)), ---@type brlua.RepairEntry[]?
  lost = member(list_of(REPAIR_ENTRY)), ---@type brlua.RepairEntry[]?
  versioned = member(shape.boolean), ---@type boolean?
  files = member(count, "discarded"), ---@type integer?
  included_files = member(count, "discarded"), ---@type integer?
  database_folder = member(text, "discarded"), ---@type string?
  stored_bytes = member(count, "discarded"), ---@type integer?
  written_bytes = member(count), ---@type integer?
  resumed_bytes = member(count), ---@type integer?
  resumed_at = member(text), ---@type string?
  resumed_by = member(text), ---@type string?
  reused_bytes = member(count), ---@type integer?
  kept_in = member(text), ---@type string?
  bytes_per_second = member(count, "discarded"), ---@type integer?
  families = member(list_of(FAMILY), "discarded", "lazy"), ---@type brlua.FamilyResult[]?
  family_kvs = member(shape.map_of(count), "discarded"), ---@type table<string, integer>?
  family_options = member(shape.map_of(FAMILY_OPTIONS), "discarded", "lazy"), ---@type brlua.OptionsByFamily?
  opaque_kvs = member(count, "discarded"), ---@type integer?
  prepared_transactions = member(count), ---@type integer?
  family_entries = member(shape.map_of(count), "discarded"), ---@type table<string, integer>?
  tables = member(list_of(TABLE), "discarded"), ---@type brlua.TableResult[]?
  side_objects = member(list_of(SIDE_OBJECT), "discarded"), ---@type brlua.SideObject[]?
  held = member(list_of(HOLD)), ---@type brlua.Hold[]?
  recent_doubts = member(shape.map_of(list_of(count)), "discarded"), ---@type table<string, integer[]>?
  warnings = member(list_of(text), "required"), ---@type string[]
  custom = member(object_of({}), "lazy"), ---@type table<string, any>?
}

local result = { discarded_on_failure = {}, is_lazy = {} }

local required, optional = {}, {}
for name, declared in pairs(MEMBERS --[[@as table<string, table>]]) do
  (declared.required and required or optional)[name] = declared.fits
  if declared.discarded then table.insert(result.discarded_on_failure, name) end
  result.is_lazy[name] = declared.lazy
end
local is_result = object_of(required, optional, NEEDS)

---@param stored any decoded from storage, so not to be trusted
---@return string? member one that is missing or wrong, or "form" for the whole; nil for a sound result
function result.flaw(stored)
  local sound, name = is_result(stored)
  return not sound and (name or "form") or nil
end

---Decodes a stored result, or raises that its file is damaged.
---@param stored string JSON
---@param where string the file that holds it
---@return brlua.Result
function result.decode(stored, where)
  local decoded, value = pcall(json.decode, stored)
  if not decoded and errors.from(value).kind ~= "argument" then error(value, 0) end
  if not decoded then errors.raise("damaged", "%s is damaged: its result is %s", where, value.message) end
  local flaw = result.flaw(value)
  if flaw then errors.raise("damaged", "%s is damaged: its result has no proper %s", where, flaw) end
  return value
end

return result
