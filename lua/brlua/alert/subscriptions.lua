-- The alert targets of this run, and the events at which each is sent a message.
local delivery = require("brlua.alert.delivery")
local effects = require("brlua.run.effects")
local hooks = require("brlua.run.hooks")
local http = require("brlua.tools.http")
local messages = require("brlua.alert.messages")
local options = require("brlua.util.options")
local run = require("brlua.run")
local scope = require("brlua.run.scope")
local secret = require("brlua.util.secret")

---@class brlua.AlertOptions: brlua.ConnectionOptions
---@field name? string what messages call this target; its kind by default
---@field instance? string stands for the host's name, where that changes from run to run
---@field timeout? number|string for one message with all its tries; "20s" by default
---@field when? "failure"|"warning" with "warning", a success with warnings is reported too
---@field retries? integer 3 by default
---@field headers? table<string, brlua.Text> added to each HTTP request

---@class brlua.NotificationOptions: brlua.AlertOptions
---@field when? "failure"|"warning"|"always" "failure" by default

---@class brlua.ChatOptions: brlua.NotificationOptions
---@field url brlua.Text

---One module of targets/.
---@class brlua.TargetKind
---@field schema brlua.Schema beside the options that all have
---@field required? string[]
---@field check? fun(settings: table) raises on options that do not go together
---@field keeps_state? boolean true if the service tracks failure and recovery: it is told of every end
---@field spans_jobs? boolean true if the service cannot tell jobs apart, so that it hears only of the whole run
---@field read_by_people? boolean true if it is told of a new hold, even in a run that succeeded
---@field notified_at_start? boolean
---@field url_is_secret? boolean
---@field send fun(message: brlua.Message, settings: table, delivery: brlua.Delivery)

---@class brlua.Target
---@field name string
---@field what string such as "the slack alert"
---@field kind brlua.TargetKind
---@field scope brlua.Scope in which it was added
---@field when? string
---@field wants_notices boolean whether br.alert.send includes it by default
---@field send fun(described: brlua.Run, test?: boolean)

local subscriptions = {}

---@type brlua.Target[]
subscriptions.targets = {}

local COMMON = options.join(http.connection_schema, {
  name = options.text,
  instance = options.text,
  timeout = options.duration,
  retries = options.integer(0, 10),
  headers = http.headers,
})
local WHEN = { when = options.choice("failure", "warning", "always") }
local WHEN_WITH_STATE = { when = options.choice("failure", "warning") }

---The targets of the whole run, and those of the job that is running.
---@return brlua.Target[]
function subscriptions.in_force()
  local found = {}
  for _, target in ipairs(subscriptions.targets) do
    if target.scope == scope.whole or target.scope == scope.current then table.insert(found, target) end
  end
  return found
end

---@param target brlua.Target
---@param described brlua.Run
---@return boolean
local function wants(target, described)
  return target.kind.keeps_state or target.when == "always" or described.status == "failure"
    or target.when == "warning" and messages.warnings(described)[1] ~= nil
    or target.kind.read_by_people and messages.new_holds(described)[1] ~= nil
    or false
end

---Whether a job has the run's own name and command, and so the same incident and metrics.
---@param ended brlua.Run
local function has_namesake(ended)
  for _, job in ipairs(ended.jobs or {}) do
    if job.job == ended.job and job.command == ended.command then return true end
  end
  return false
end

---Sends `target` a message, if it is due one, when the run ends. Jobs have reported their own ends, so unless the kind
---`spans_jobs`, only the work outside jobs decides whether to send, and the state of the run's own incident.
---@param target brlua.Target
local function listen_for_end(target)
  local kind, ended_in_success = target.kind, false
  local function tell(ended, only_of_failure)
    local own = ended.jobs and not kind.spans_jobs and run.describe_own_end() or ended
    only_of_failure = only_of_failure or kind.keeps_state and not kind.spans_jobs and has_namesake(ended)
    local is_due = own.status == "failure" or not only_of_failure and wants(target, own)
    if is_due then target.send(kind.keeps_state and own or ended) end
    ended_in_success = own.status == "success"
  end
  hooks.subscribe("finish", target.what, tell)
  -- A later hook or alert may still fail the run. The targets that saw a success are then told of that failure.
  run.at_exit(target.what, function(ended)
    if ended_in_success then tell(ended, true) end
  end)
end

---A long run reports again and again, so people hear of a failure only when it begins, and of each result once.
---@param target brlua.Target
local function listen_for_reports(target)
  local was_failing, last_id = false, nil
  hooks.subscribe("report", target.what, function(state)
    local is_failing, id = state.status == "failure", state.results[1] and state.results[1].id
    local is_news = is_failing and not was_failing or not is_failing and id ~= last_id
    if target.kind.keeps_state then
      target.send(options.join(state, { repeats_results = id == last_id }))
    elseif is_news and wants(target, state) or target.when == "always" and was_failing and not is_failing then
      target.send(state)
    end
    was_failing, last_id = is_failing, id
  end)
end

---@param kind_name string
---@param kind brlua.TargetKind
---@param given any
function subscriptions.add(kind_name, kind, given)
  local schema = options.join(COMMON, kind.keeps_state and WHEN_WITH_STATE or WHEN, kind.schema)
  local settings = options.check("br.alert." .. kind_name, given, schema, kind.required)
  if kind.url_is_secret then secret.remember(settings.url) end
  if kind.check then kind.check(settings) end

  local name = settings.name or kind_name
  local target = { name = name, what = ("the %s alert"):format(name), kind = kind, scope = scope.current }
  target.when, target.wants_notices = settings.when, not kind.keeps_state
  function target.send(described, test)
    local message = messages.compose(described, settings.instance, test)
    local entry = options.join(message, { target = name, kind = kind_name })
    if effects.withhold(("tell %s: %s"):format(name, message.title), "alerts", entry) then return end
    kind.send(message, settings, delivery.begin(settings))
  end
  table.insert(subscriptions.targets, target)
  if kind.notified_at_start then hooks.subscribe("start", target.what, target.send) end
  listen_for_end(target)
  listen_for_reports(target)
  if not kind.spans_jobs then hooks.subscribe("job", target.what, function() listen_for_end(target) end) end
end

return subscriptions
