-- The public API: `local br = require("brlua")`. docs/lua.md is its manual.
local backup = require("brlua.backup")
local hooks = require("brlua.hooks")
local jobs = require("brlua.jobs")
local native = require("brlua.native")
local run = require("brlua.run")
local source = require("brlua.source")

---@class brlua
local br = {
  version = native.version,

  open = source.open,
  load = source.load,
  begin = backup.begin,

  backup = jobs.backup,
  restore = jobs.restore,
  verify = jobs.verify,
  copy = jobs.copy,
  repo = require("brlua.repository").open,
  diff = require("brlua.diff").compare,

  on = hooks.on,
  defer = run.defer,

  alert = require("brlua.alert"),
  guard = require("brlua.guard"),
  report = require("brlua.report"),

  arguments = require("brlua.cli.arguments").parse,
  usage = require("brlua.cli.arguments").refuse,
  json = require("brlua.json"),
  log = require("brlua.log"),
  exec = require("brlua.tools.exec").run,
  hmac = require("brlua.tools.hmac"),
  http = require("brlua.tools.http").public,
  secret = require("brlua.tools.secret"),
  tempdir = require("brlua.tools.tempdir"),
  time = require("brlua.tools.time"),
}

return br
