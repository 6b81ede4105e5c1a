local options = require("brlua.options")

---@type brlua.TargetKind
return {
  schema = { send = options.callback },
  required = { "send" },
  send = function(message, settings, delivery) settings.send(message, delivery) end,
}
