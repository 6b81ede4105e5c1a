-- brlua(1), in roff.
local native = require("brlua.native")
local program = require("brlua.cli.program")

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga", ["~"] = "\\(ti", ["^"] = "\\(ha" }

local ENVIRONMENT = {
  { "BRLUA_HOOKS", "The hooks file, when --hooks is not given." },
  { "BRLUA_CONFIG", "The file of jobs, when --config is not given." },
  { "LUA_PATH, LUA_CPATH", "Where require looks, after the policy's own directory." },
  { "MYSQL_PWD", "The password for --tidb, when --tidb-password-file is not given." },
  { "TMPDIR", "Where data that outgrows memory goes, and where br.tempdir makes its directories." },
  { "https_proxy, http_proxy, no_proxy", "The proxy for alerts, br.http and remote storage." },
}

local FILES = {
  { "PREFIX/share/brlua/policies", "The policies that come with brlua, to read or to copy." },
  { "PREFIX/share/brlua/lua", "The Lua API with its annotations, for an editor." },
  { "PREFIX/share/doc/brlua", "The manual, and examples." },
}

---@param content string
local function escape(content)
  return (("\n" .. content):gsub("[\\'`~^-]", ESCAPES):gsub("\n%.", "\n\\&."):sub(2))
end

---@param label string roff
---@param help string
local function entry(label, help)
  return (".TP\n%s\n%s\n"):format(label, escape(help))
end

---@param rows string[][]
local function entries(rows)
  local parts = {}
  for index, row in ipairs(rows) do parts[index] = entry("\\fB" .. escape(row[1]) .. "\\fR", row[2]) end
  return table.concat(parts)
end

---@param content string
local function verbatim(content)
  return ".EX\n" .. escape(content) .. "\n.EE\n"
end

---@param flags brlua.Flag[]
---@param explained table<brlua.Flag, true> flags that an earlier page explains, which are only named here
local function describe_flags(flags, explained)
  local parts, repeated = {}, {}
  for _, flag in ipairs(flags) do
    local label = "\\fB" .. escape((flag.names:gsub(" ", ", "))) .. "\\fR"
    if explained[flag] and not flag.required then
      table.insert(repeated, label)
    else
      label = flag.value and ("%s \\fI%s\\fR"):format(label, escape(flag.value)) or label
      table.insert(parts, entry(label, flag.help .. (flag.required and " Required." or "")))
    end
    explained[flag] = true
  end
  return table.concat(parts) .. (repeated[1] and ".PP\nAs above:\n" .. table.concat(repeated, ",\n") .. ".\n" or "")
end

---@param title string
---@param page brlua.Page
---@param explained table<brlua.Flag, true>
local function describe_page(title, page, explained)
  local description, listing = page.command.description:match("^(.-)\n\n(.*)$")
  local parts = {
    (".SS %s\n%s\n"):format(escape(title), escape(description or page.command.description)),
    listing and ".PP\n" .. verbatim(listing) or "",
    ".IP\n" .. verbatim(page.command.example),
    describe_flags(page.flags, explained),
  }
  for _, subcommand in ipairs(page.subcommands) do
    table.insert(parts, describe_page(title .. " " .. subcommand.name, subcommand, explained))
  end
  return table.concat(parts)
end

---@param pages brlua.Page[]
---@return string
return function(pages)
  local commands, policies, explained = {}, {}, {}
  for _, page in ipairs(pages) do
    table.insert(page.is_policy and policies or commands, describe_page("brlua " .. page.name, page, explained))
  end
  return table.concat({
    ('.TH BRLUA 1 "" "brlua %s" "User Commands"\n.nr HY 0\n.nh\n.ad l\n'):format(native.version),
    ".SH NAME\nbrlua \\- back up RocksDB, TiKV and etcd\n",
    ".SH SYNOPSIS\n" .. verbatim(table.concat(program.usages, "\n")),
    ".SH DESCRIPTION\n" .. escape(program.summary) .. "\n",
    "It runs a command, or a policy: a Lua file that says what to back up and what to do with the result.\n",
    ".SH GLOBAL FLAGS\n" .. describe_flags(program.flags, explained),
    ".SH COMMANDS\n" .. table.concat(commands),
    ".SH POLICIES\nThese come with brlua, and run by name.\n" .. table.concat(policies),
    ".SH EXIT STATUS\n" .. entries(program.exit_codes),
    ".SH ENVIRONMENT\n" .. entries(ENVIRONMENT),
    ".SH FILES\n" .. entries(FILES),
    ".SH EXAMPLES\n" .. verbatim(table.concat(program.examples, "\n")),
  })
end
