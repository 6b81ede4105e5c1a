local options = require("brlua.options")

local WAL_DIR = { names = "--wal-dir", value = "DIR", help = "RocksDB: where its *.log files are, if elsewhere." }

---@type brlua.Driver
return {
  source_schema = { wal_dir = options.text, merge = options.callback },
  target_schema = { wal_dir = options.text, compression = options.choice("zstd", "lz4", "snappy", "none") },
  source_flags = { WAL_DIR },
  target_flags = {
    WAL_DIR,
    { names = "--compression", value = "CODEC", help = "RocksDB: of the new tables; by default its own, or snappy." },
  },
  parameters = function(checked) return { ["wal-dir"] = checked.wal_dir } end,
}
