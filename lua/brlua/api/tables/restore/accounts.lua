-- Brings users, roles and grants back, by merging the backup's rows into TiDB's own tables.
local errors = require("brlua.util.errors")
local formats = require("brlua.api.tables.formats")
local inserts = require("brlua.api.tables.restore.inserts")
local text = require("brlua.util.text")

local accounts = {}

---The tables of `mysql`, and whether each decides how an account logs in.
accounts.TABLES = {
  user = true, global_priv = true, db = false, tables_priv = false, columns_priv = false, global_grants = false,
  default_roles = false, role_edges = false,
}

local ROWS_AT_ONCE = 500
local NO_SUCH_COLUMN, NO_SUCH_TABLE = 1054, 1146

local OWN_ACCOUNT = "SELECT User, Host, authentication_string FROM mysql.user "
  .. "WHERE CONCAT(User, '@', Host) = CURRENT_USER()"
---No backup holds resource groups.
local LEAVE_MISSING_GROUPS = "UPDATE mysql.user SET User_attributes = JSON_REMOVE(User_attributes, '$.resource_group') "
  .. "WHERE LOWER(JSON_UNQUOTE(JSON_EXTRACT(User_attributes, '$.resource_group'))) "
  .. "NOT IN (SELECT LOWER(name) FROM information_schema.resource_groups)"

---Raises unless the cluster's table has every column of the backup's.
---@param entry brlua.CatalogTable
---@param live? table its definition in the cluster
function accounts.check(entry, live)
  local known = {}
  for _, column in ipairs(live and live.cols or {}) do known[column.name.L] = true end
  for _, column in ipairs(entry.definition.cols) do
    if not known[column.name.L] then
      errors.raise("unsupported", "the cluster's mysql.%s has no column %s, so its TiDB is older than the backup's; "
        .. "restore without --with-sys-table", entry.name, text.quote(column.name.O))
    end
  end
end

---@param session brlua.Session
---@param insertion brlua.Insertion
---@param entry brlua.CatalogTable
---@param is_kept fun(row: table): boolean
local function merge_table(session, insertion, entry, is_kept)
  local reader <close> = insertion:open(entry.definition.id)
  local command, lines = "REPLACE INTO mysql." .. formats.identifier(entry.name), {}
  repeat
    local has_row = reader:next()
    if has_row and not is_kept(reader:row()) then table.insert(lines, reader:line()) end
    if lines[has_row and ROWS_AT_ONCE or 1] then
      insertion:send(session, command, table.concat(lines))
      lines = {}
    end
  until not has_row
end

---All changes are one transaction. The session's own account keeps its login, so that the command can be repeated.
---@param session brlua.Session
---@param chain brlua.Catalog[]
---@param items brlua.PlannedObject[]
---@param warn fun(warning: string)
function accounts.merge(session, chain, items, warn)
  local own = session:ask(OWN_ACCOUNT)[1] or {}
  session:run("BEGIN PESSIMISTIC")
  for _, item in ipairs(items) do
    merge_table(session, inserts.of(chain, item.origin), item.origin, function(row)
      local is_own = accounts.TABLES[item.name:lower()] and row.User == own[1] and row.Host == own[2]
      if is_own and item.name:lower() == "user" and (row.authentication_string or "") ~= (own[3] or "") then
        warn(("%s@%s ran this restore, so it keeps its password, which is not the backup's"):format(own[1], own[2]))
      end
      return is_own
    end)
  end
  local reply = session:try(LEAVE_MISSING_GROUPS)
  if reply.code and reply.code ~= NO_SUCH_COLUMN and reply.code ~= NO_SUCH_TABLE then
    session:fail(reply, "check the users' resource groups")
  elseif not reply.code and reply.affected_rows > 0 then
    warn("users whose resource group the cluster lacks are now in the default group")
  end
  session:run("COMMIT")
  session:run("FLUSH PRIVILEGES")
end

return accounts
