-- BR's flags that brlua has no use for. They are accepted so that a script written for BR runs as it is, but refused
-- where ignoring the flag would leave undone what it asks for.
local errors = require("brlua.util.errors")
local log = require("brlua.run.log")
local options = require("brlua.util.options")

---@class brlua.IgnoredFlag: brlua.Flag
---@field accepts_only? any the value that matches what brlua does anyway; if nil, any value is accepted

local ignored_flags = {}

local LOGS = "brlua logs to standard error; see --verbose and --json"
local TUNING = "there is nothing of the kind to tune"

---A flag without a value is a switch. `help` says why it does nothing.
---@type brlua.IgnoredFlag[]
ignored_flags.list = {
  { names = "--check-requirements", help = "brlua checks only what it cannot do without" },
  { names = "-L --log-level", value = "LEVEL", help = LOGS },
  { names = "--log-file", value = "FILE", help = LOGS },
  { names = "--log-format", value = "FORMAT", help = LOGS },
  { names = "--redact-info-log", help = LOGS },
  { names = "--status-addr", value = "ADDRESS", help = "brlua serves no status page" },
  { names = "--use-checkpoint", help = "a run that failed starts over" },
  { names = "--use-backupmeta-v2", help = "brlua writes version 1, which every BR reads" },
  { names = "--online", help = "brlua never switches stores to import mode" },
  { names = "-c --send-credentials-to-tikv", help = "the stores do not read the storage in a restore" },
  { names = "--checksum-concurrency", value = "N", help = "it follows --concurrency" },
  { names = "--table-concurrency", value = "N", help = TUNING },
  { names = "--switch-mode-interval", value = "TIME", help = TUNING },
  { names = "--grpc-keepalive-time", value = "TIME", help = TUNING },
  { names = "--grpc-keepalive-timeout", value = "TIME", help = TUNING },
  { names = "--ddl-batch-size", value = "N", help = TUNING },
  { names = "--batch-flush-interval", value = "TIME", help = TUNING },
  { names = "--granularity", value = "KIND", help = TUNING },
  { names = "--pd-concurrency", value = "N", help = TUNING },
  { names = "--stats-concurrency", value = "N", help = TUNING },
  { names = "--tikv-max-restore-concurrency", value = "N", help = "it follows --concurrency" },
  { names = "--merge-region-size-bytes", value = "N", help = "see --region-size" },
  { names = "--merge-region-key-count", value = "N", help = "see --region-size" },
  { names = "--load-stats", help = "brlua restores no statistics; run ANALYZE TABLE" },
  { names = "--wait-tiflash-ready", accepts_only = false, help = "brlua does not wait for TiFlash" },
  { names = "--ignore-stats", accepts_only = true, help = "brlua does not back up statistics" },
  { names = "--remove-schedulers", accepts_only = false, help = "brlua leaves PD's schedulers alone" },
  { names = "--no-schema", accepts_only = false, help = "brlua never fills a table that exists" },
  { names = "--keyspace-name", value = "NAME", accepts_only = "", help = "a raw keyspace is chosen by --keyspace-id" },
  { names = "--replica-read-label", value = "LABEL", accepts_only = "", help = "brlua reads from the leaders" },
}

---@type brlua.Schema
ignored_flags.schema = {}

for _, flag in ipairs(ignored_flags.list) do
  local long = flag.names:match("%-%-%S+")
  flag.hidden, flag.option = true, long
  ignored_flags.schema[long] = options.rule("anything", function(value)
    if flag.accepts_only == nil or value == flag.accepts_only then return value end
    errors.raise("usage", "%s cannot be honoured: %s", long, flag.help)
  end)
end

---Removes these flags from a command's options, and notes each one that has no effect.
---@param given table
function ignored_flags.strip(given)
  for _, flag in ipairs(ignored_flags.list) do
    if given[flag.option] ~= nil and flag.accepts_only == nil then
      log.info("note: %s has no effect: %s", flag.option, flag.help)
    end
    given[flag.option] = nil
  end
end

return ignored_flags
