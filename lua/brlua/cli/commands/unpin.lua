return require("brlua.cli.pinning")("unpin", "Let a pinned backup be pruned again")
