-- Keeps prune from removing anything of a series whose keeper, the newest good backup that stays, cannot be read.
local errors = require("brlua.util.errors")
local native = require("brlua.native")

local keepers = {}

---@param backups brlua.ListedBackup[] newest first
---@param decisions brlua.Decision[] in the same order
---@return brlua.ListedBackup[] keepers one for each series that is to lose a backup
local function find(backups, decisions)
  local losing, found = {}, {}
  for _, decision in ipairs(decisions) do
    if decision.series and not decision.keep then losing[decision.series] = true end
  end
  for index, backup in ipairs(backups) do
    if losing[backup.series] and backup.state == "good" and decisions[index].keep then
      losing[backup.series] = nil
      table.insert(found, backup)
    end
  end
  return found
end

---@param decisions brlua.Decision[]
---@param keeper brlua.ListedBackup
local function spare_series(decisions, keeper)
  for _, decision in ipairs(decisions) do
    if decision.series == keeper.series and not decision.keep then
      decision.keep, decision.reasons = true, { ("backup %s failed its check"):format(keeper.id) }
    end
  end
end

---@param handle brlua.native.Repository
---@param keeper brlua.ListedBackup
---@return boolean seal_checked
local function prove(handle, keeper)
  if keeper.dry_run then return true end -- This dry run made it, so there is nothing to read.
  if keeper.archived then errors.raise("io", "%s is in an archive class; back up again", keeper.archived) end
  return handle:prove(keeper.id)
end

---Checks each keeper, and changes the decisions so that a series whose keeper fails loses nothing.
---@param handle brlua.native.Repository
---@param backups brlua.ListedBackup[] newest first
---@param decisions brlua.Decision[] in the same order
---@param warn fun(warning: string)
---@return brlua.Error[] failures
function keepers.prove(handle, backups, decisions, warn)
  local failures = {}
  for _, keeper in ipairs(find(backups, decisions)) do
    local proved, outcome = pcall(prove, handle, keeper)
    if not proved then
      if native.cancellation() then error(native.cancellation()) end
      local cause = errors.from(outcome)
      local advice = cause.kind == "damaged" and ("; run brlua verify --id %s, or back up again"):format(keeper.id)
      spare_series(decisions, keeper)
      table.insert(failures, errors.new(cause.kind, "the series %s is not pruned, because backup %s, the newest that "
        .. "would stay, cannot be read: %s%s", keeper.series, keeper.id, cause.message, advice or ""))
    elseif not outcome then
      warn(("the seal of backup %s was not checked, since that takes the key with id %s")
        :format(keeper.id, keeper.key_id))
    end
  end
  return failures
end

return keepers
