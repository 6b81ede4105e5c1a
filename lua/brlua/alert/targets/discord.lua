local extend = require("brlua.alert.delivery").extend
local http = require("brlua.tools.http")
local json = require("brlua.json")
local messages = require("brlua.alert.messages")

local NO_PREVIEWS = 4

---@param content string
local function escape(content)
  return (messages.defuse(content):gsub("[\\*_~`|<>#%[%]]", "\\%0"))
end

---@type brlua.TargetKind
return {
  schema = { url = http.url },
  required = { "url" },
  url_is_secret = true,
  send = function(message, settings, delivery)
    local title = messages.fit(message.title, 300, escape)
    delivery:request({
      -- Without it Discord answers before it knows whether the message was stored.
      url = extend(settings.url, "", not settings.url:find("[?&]wait=") and "wait=true" or nil),
      json = {
        content = ("**%s**\n%s"):format(title, messages.fit(message.body, 1995 - #title, escape)),
        allowed_mentions = { parse = json.array() },
        flags = NO_PREVIEWS,
      },
    })
  end,
}
