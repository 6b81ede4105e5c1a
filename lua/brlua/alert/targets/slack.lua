local http = require("brlua.tools.http")
local messages = require("brlua.alert.messages")

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---@param content string
local function escape(content)
  return (messages.defuse(content):gsub("[&<>]", ENTITIES))
end

---@type brlua.TargetKind
return {
  schema = { url = http.url },
  required = { "url" },
  url_is_secret = true,
  send = function(message, settings, delivery)
    delivery:request({ url = settings.url, json = { text = messages.fit(message.text, 4000, escape), mrkdwn = false } })
  end,
}
