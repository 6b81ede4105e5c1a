-- The file of --config: it names jobs, and gives each the options that its command lines leave out.
local access = require("brlua.api.access")
local errors = require("brlua.util.errors")
local flags = require("brlua.cli.flags")
local options = require("brlua.util.options")
local repository = require("brlua.repo")
local run = require("brlua.run")
local scope = require("brlua.run.scope")
local text = require("brlua.util.text")
local textfile = require("brlua.util.textfile")

---@class brlua.ConfigFile
---@field defaults table
---@field jobs table<string, table|fun(): table>

local config = {}

---@type string?, string?, brlua.ConfigFile?
local path, chosen_job, loaded
---@type fun(): table<string, true>, table<string, true>
local list_options
---@type table<string, table>
local settings_by_job = {}

---The options of a job's backup that also say how to find and read the backup. The rest describe the source or the
---writing, and would mean something else to a restore: the source's wal_dir is not the target's.
local FOR_READING = options.join(access.schema, { repo = true, storage = true, series = true, concurrency = true })

---For a flag that is given, patterns of the options that it takes the place of.
local DISPLACES = {
  storage = { "^repo$", "^series$", "^keep_", "^hold_for$", "^must_exist$" },
  repo = { "^storage$" },
  id = { "^series$" },
  remove = { "^keep_", "^series$" },
  prefix = { "^from$", "^to$" },
  from = { "^prefix$" },
  to = { "^prefix$" },
  crypter = { "^crypter$" },
}

---@param file? string
---@param job? string the value of --job
---@param known fun(): table<string, true>, table<string, true> gives all options that a job may have, and the backup's
function config.choose(file, job, known)
  path, chosen_job, list_options = file, job, known
end

---@param format string
local function refuse(format, ...)
  local err = errors.new("usage", "%s: " .. format, path, ...)
  err.where = nil
  error(err)
end

---@return brlua.ConfigFile
local function load_file()
  if loaded then return loaded end
  if not path then errors.raise("usage", "name the file of jobs with --config or BRLUA_CONFIG") end
  local chunk, problem = textfile.load(assert(path), { what = "config file", kind = "usage", not_empty = true })
  local returned = (chunk or error(errors.new("usage", assert(problem))))()
  if type(returned) ~= "table" or type(returned.jobs) ~= "table" or not next(returned.jobs) then
    refuse("it must name a job: return { jobs = { shop = { source = ..., repo = ... } } }")
  end
  for name, value in pairs(returned) do
    if name ~= "jobs" and not (name == "defaults" and type(value) == "table") then
      refuse('%s has no place beside the tables "defaults" and "jobs"', text.quote(tostring(name)))
    end
  end
  for name in pairs(returned.jobs) do
    if type(name) ~= "string" or not options.text(name) then refuse("each job needs a name: jobs = { shop = {} }") end
  end
  loaded = { defaults = returned.defaults or {}, jobs = returned.jobs }
  return loaded
end

---A job's options over the defaults. A mistake in one job leaves the others usable.
---@param name string
---@return table
local function settings_of(name)
  if settings_by_job[name] then return settings_by_job[name] end
  local file = load_file()
  local own = file.jobs[name]
  if own == nil then refuse("no job is %s; %s", text.quote(name), text.suggest(name, text.sorted_keys(file.jobs))) end
  if type(own) == "function" then own = own() end
  if type(own) ~= "table" then refuse("the job %s must be a table, or a function that returns one", name) end
  ---@cast own table
  local settings, known = options.join(file.defaults, own), list_options()
  for option, value in pairs(settings) do
    if not known[option] and not (option == "own" and type(value) == "table") then
      local advice = type(option) == "string" and text.suggest(option, text.sorted_keys(known)) or "give it a name"
      local place = own[option] == nil and "defaults" or "the job " .. name
      refuse("unknown option %s in %s; %s", text.quote(tostring(option)), place, advice)
    end
    local shared = file.defaults[option]
    local is_group = option == "own" or access.schema[option] and option ~= "crypter"
    if is_group and type(value) == "table" and type(shared) == "table" then
      settings[option] = options.join(shared, value)
    end
  end
  settings_by_job[name] = settings
  return settings
end

---@param command brlua.Command
---@param given table
---@return fun(option: string): boolean
local function displaced_by(command, given)
  local patterns = {}
  for _, flag in ipairs(command.flags) do
    local option = select(2, flags.names_of(flag))
    local is_given = given[option] ~= nil and not (flag.repeats and #given[option] == 0)
    local own = is_given and DISPLACES[option:match("^[^.]*")] or {}
    table.move(own, 1, #own, #patterns + 1, patterns)
  end
  return function(option)
    for _, pattern in ipairs(patterns) do
      if option:find(pattern) then return true end
    end
    return false
  end
end

---@param flag brlua.Flag
---@param settings table
---@param option string
---@return any value in the form that the parser gives
local function value_for(flag, settings, option)
  local group, member = option:match("^(.-)%.(.*)$")
  local value = settings[group or option]
  if group and value then
    if type(value) ~= "table" then refuse("%s must be a table", group) end
    value = value[member]
  end
  if value == false and flag.value then return nil end
  return flag.repeats and value and type(value) ~= "table" and { value } or value
end

---@param name string
---@param settings table
---@param command brlua.Command
local function check_groups(name, settings, command)
  local members = {}
  for _, flag in ipairs(command.flags) do
    local group, member = select(2, flags.names_of(flag)):match("^(.-)%.(.*)$")
    if group then members[group] = options.join(members[group] or {}, { [member] = true }) end
  end
  for group, known in pairs(members) do
    local value = type(settings[group]) == "table" and settings[group]
    -- A key read from an unset variable leaves an empty table, which must not be taken to mean no encryption.
    if value and group == "crypter" and not next(value) then refuse("the crypter of the job %s has no key", name) end
    for member in pairs(value or {}) do
      if not known[member] then
        refuse("unknown option %s.%s in the job %s; %s", group, member, name,
          text.suggest(tostring(member), text.sorted_keys(known)))
      end
    end
  end
end

---@param command brlua.Command
---@param long string
---@return brlua.Flag?
local function find_flag(command, long)
  for _, flag in ipairs(command.flags) do
    if flags.names_of(flag) == long then return flag end
  end
end

---The job whose options apply to a command now, if any.
---@param command brlua.Command
---@return string? name
local function job_for(command)
  if not path or command.ignores_config or not command.flags[1] then return nil end
  if scope.is_in_job() then return load_file().jobs[run.job] ~= nil and run.job or nil end
  return chosen_job
end

---Fills in the flags that a command line leaves out, from the current job.
---@param command brlua.Command
---@param given table as argparse gives it
---@return string advice to follow the pointer to --help in an error
function config.apply(command, given)
  local name, reads_source = job_for(command), find_flag(command, "--source")
  if not name then
    local could_apply = path and not command.ignores_config and find_flag(command, "--repo")
    return could_apply and (", or choose a job of %s with --job"):format(path) or ""
  end
  local settings, is_displaced = settings_of(name), displaced_by(command, given)
  local _, of_backup = list_options()
  check_groups(name, settings, command)
  for _, flag in ipairs(command.flags) do
    local option = select(2, flags.names_of(flag))
    local head = option:match("^[^.]*")
    local applies = not is_displaced(head) and (reads_source or FOR_READING[head] or not of_backup[head])
    local value = value_for(flag, applies and settings or {}, option)
    local is_own = (flag --[[@as brlua.OwnFlag]]).rule and settings.own and settings.own[option] ~= nil
    if is_own then value = value_for(flag, settings.own, option) end
    local is_absent = given[option] == nil or flag.repeats and #given[option] == 0
    if is_absent and value ~= nil then given[option] = value end
  end
  return (", and the job %s in %s"):format(name, path)
end

---@param newest table<string, brlua.ListedBackup> by series
---@return string
local function describe_series(newest)
  local described = {}
  for index, name in ipairs(text.sorted_keys(newest)) do
    local backup = newest[name]
    described[index] = ("%s (%s of %s, last from %s on %s)"):format(name, backup.partial and "part" or "all",
      backup.source or "no source", backup.host, backup.started_at:sub(1, #"2026-12-25"))
  end
  return table.concat(described, ", ")
end

---Limits a command that reads or prunes a repository to its job's backups, since jobs may share a repository. It sets
---`given.job` or `given.series`; a series' name depends on the host that made it, and so is looked up.
---@param command brlua.Command
---@param given table checked
function config.choose_series(command, given)
  local name, flag = job_for(command), find_flag(command, "--series")
  local is_chosen = given.series or given.id or given.remove or given.old and given.new
  if not (name and flag and given.repo) or is_chosen or find_flag(command, "--source") then return end
  if command.filters_by_job then
    given.job = name
    return
  end
  local repo, own, all = repository.named_in(given), {}, {}
  for _, backup in ipairs(repo:list()) do
    if backup.series then all[backup.series] = all[backup.series] or backup end
    if backup.series and backup.job == name then own[backup.series] = all[backup.series] end
  end
  local names = text.sorted_keys(own)
  if not next(all) then return end
  if not names[1] then
    errors.raise("not_found", "%s has no backup of the job %s; choose another's with --series: %s", repo.url, name,
      describe_series(all))
  end
  if names[2] and not flag.repeats then
    errors.raise("argument", "the job %s has %d series in %s; choose one with --series: %s", name, #names, repo.url,
      describe_series(own))
  end
  given.series = flag.repeats and names or names[1]
end

---@class brlua.config
config.public = {}

---The names of the file's jobs, in order; or only the one that --job names.
---@return string[]
function config.public.jobs()
  if chosen_job then return settings_of(chosen_job) and { chosen_job } end
  return text.sorted_keys(load_file().jobs)
end

return config
