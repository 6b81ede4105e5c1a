-- An application that writes without a log must be stopped for a backup, but only while the source is opened.
--   brlua 7_pause_application.lua DATABASE STORAGE SERVICE
local br = require("brlua")

local service, stopped = arg[3], true

local function resume()
  if stopped then br.exec({ "systemctl", "start", service }) end
  stopped = false
end

br.defer(resume) -- First, so that it resumes whatever happens next: an error, a timeout or a signal.
br.exec({ "systemctl", "stop", service }, { timeout = "2m" })
local source <close> = br.open(arg[1])
resume()

br.backup({ source = source, storage = arg[2] })
