return require("brlua.cli.pinning")("pin", "Keep a backup from being pruned")
