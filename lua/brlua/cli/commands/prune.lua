local columns = require("brlua.report.history.columns")
local common_flags = require("brlua.cli.common_flags")
local console = require("brlua.run.console")
local options = require("brlua.util.options")
local prune = require("brlua.repo.prune")
local repository = require("brlua.repo")

local DECISIONS = {
  columns.of("Id", "id"),
  columns.of("Series", "series"),
  { title = "Action", cell = function(decision) return decision.keep and "keep" or "remove" end },
  { title = "Why", cell = function(decision) return table.concat(decision.reasons, "; ") end },
}

---@param given table
local function run(given)
  local result = repository.named_in(given):prune(options.among(given, prune.schema))
  if given.dry_run and result.decisions[1] and not (console.json or console.quiet) then
    console.write("\n", columns.as_text(DECISIONS, result.decisions))
  end
end

---@type brlua.Command
return {
  summary = "Remove the backups that no rule keeps",
  description = "Removes the backups that no rule keeps, then the files that nothing refers to. Rules apply to each "
    .. "series separately. Pinned and held backups, and the newest good one of each series, always stay. A series "
    .. "loses nothing unless that newest one can be read. Periods are in UTC, "
    .. "and a period without a backup is not counted. It needs no encryption key.",
  example = "brlua prune --repo /backups/shop --keep-daily 7 --keep-weekly 5 --dry-run",
  flags = common_flags.for_repository(common_flags.retention, {
    { names = "--keep-runs", value = "N", help = "Keep the records of the N newest runs, of all series together." },
    { names = "--hold-for", value = "TIME", help = "Keep held backups this long, not as each hold says (30d)." },
    { names = "--series", value = "NAME", help = "Prune only that series." },
    { names = "--remove", value = "ID", repeats = true, help = "Instead of rules, remove this one; may be repeated." },
    { names = "--dry-run", help = "Remove nothing; give the reason for each backup." },
  }),
  schema = function(given)
    -- An invalid value is passed on here, and reported later, under its flag's name.
    local own = options.among(given, prune.schema)
    for name, value in pairs(own) do own[name] = prune.schema[name](value) or value end
    prune.check_combination(own)
    return common_flags.repository_schema(prune.schema)
  end,
  run = run,
}
