-- An alert target of your own: here a gateway for text messages. It gets the deadline and the retries for free.
--   SMS_URL=... SMS_TOKEN=... brlua 6_custom_alert.lua DATABASE STORAGE
local br = require("brlua")

local url, token = br.secret.env("SMS_URL"), br.secret.env("SMS_TOKEN")

br.alert.custom({
  name = "sms",
  send = function(message, delivery)
    delivery:request({
      url = url,
      headers = { Authorization = "Bearer " .. token },
      json = { to = "on-call", text = br.alert.cut(message.summary, 160) },
    })
  end,
})

br.backup({ source = arg[1], storage = arg[2] })
