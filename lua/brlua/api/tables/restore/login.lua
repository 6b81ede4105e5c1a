-- The options that say how to reach TiDB's SQL port.
local errors = require("brlua.util.errors")
local options = require("brlua.util.options")
local secret = require("brlua.util.secret")
local textfile = require("brlua.util.textfile")

---@class brlua.LoginOptions
---@field tidb? string "USER@HOST:PORT"
---@field tidb_password? brlua.Text
---@field tidb_password_file? string
---@field tidb_ca? string turns TLS on
---@field tidb_cert? string
---@field tidb_key? string

---@class brlua.Login
---@field address string
---@field host string
---@field port integer
---@field user string
---@field password string
---@field ca? string
---@field cert? string
---@field key? string

local login = {}

---@type brlua.Flag[]
login.flags = {
  { names = "--tidb", value = "USER@HOST:PORT", help = "TiDB: its SQL port, through which tables are made." },
  { names = "--tidb-password-file", value = "FILE", help = "TiDB: the file with the password; else $MYSQL_PWD." },
  { names = "--tidb-ca", value = "FILE", help = "TiDB: use TLS for SQL, and trust the authorities in this PEM file." },
  { names = "--tidb-cert", value = "FILE", help = "TiDB: the client's certificate for SQL." },
  { names = "--tidb-key", value = "FILE", help = "TiDB: the private key of --tidb-cert." },
}

---@param written string
---@return string? user
---@return string? host
---@return integer? port
local function split(written)
  local user, host, digits = written:match("^(.+)@(.+):(%d+)$")
  host = host and (host:match("^%[([%x:.]+)%]$") or host:match("^[%w._-]+$"))
  local port = digits and options.integer(1, 65535)(digits)
  if host and port then return user, host, port end
end

local address = options.rule("USER@HOST:PORT, such as root@tidb-1:4000", function(value)
  local written = options.text(value)
  local password = written and written:gsub("^%a+://", ""):match("^[^:]*:(.*)@")
  if password then
    secret.remember(password)
    errors.raise("argument", "the address of TiDB must hold no password; use --tidb-password-file or MYSQL_PWD")
  end
  return written and not written:find("://") and split(written) and written or nil
end)

---@type brlua.Schema
login.schema = {
  tidb = address,
  tidb_password = options.text,
  tidb_password_file = options.text,
  tidb_ca = options.text,
  tidb_cert = options.text,
  tidb_key = options.text,
}

---@param checked table options that passed the schema
---@return brlua.Login
function login.of(checked)
  if (checked.tidb_cert == nil) ~= (checked.tidb_key == nil) or checked.tidb_cert and not checked.tidb_ca then
    errors.raise("argument", "--tidb-cert and --tidb-key go together, and need --tidb-ca")
  end
  local user, host, port = split(checked.tidb)
  local password = checked.tidb_password
    or checked.tidb_password_file and textfile.value(checked.tidb_password_file, { what = "password file" })
    or os.getenv("MYSQL_PWD") or ""
  if password ~= "" then secret.remember(password) end
  return {
    address = checked.tidb:match("[^@]*$"), host = host, port = port, user = user, password = password,
    ca = checked.tidb_ca, cert = checked.tidb_cert, key = checked.tidb_key,
  }
end

return login
