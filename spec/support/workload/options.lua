---Chooses the options of a random workload.

local options = {}

-- conda-forge builds RocksDB 11 without bzip2, and 7.8 fails to compress some blobs with it.
local CODECS_BUT_BZIP2 = {
  "kNoCompression", "kSnappyCompression", "kZlibCompression", "kLZ4Compression", "kLZ4HCCompression", "kZSTD",
}
local ALL_CODECS = { "kBZip2Compression", table.unpack(CODECS_BUT_BZIP2) }
local CHECKSUMS = { "kNoChecksum", "kCRC32c", "kxxHash", "kxxHash64", "kXXH3" }
local INDEX_TYPES = { "kBinarySearch", "kHashSearch", "kTwoLevelIndexSearch", "kBinarySearchWithFirstKey" }
local SHORTENINGS = { "kNoShortening", "kShortenSeparators", "kShortenSeparatorsAndSuccessor" }
local MERGE_OPERATORS = {
  "UInt64AddOperator", "MaxOperator", "PutOperator", "BytesXOR",
  "{id=StringAppendOperator;delimiter=,;}", "{id=StringAppendTESTOperator;delimiter=--;}",
}

-- The chance of each, in percent.
local FEATURES = {
  { "atomic_flush", 20 }, { "automatic_compaction", 45 }, { "blobs", 20 }, { "dictionaries", 25 },
  { "ingestion", 60 }, { "merges", 50 }, { "recycled_wals", 25 }, { "reverse_order", 10 },
  { "transactions", 15 }, { "ttl", 8 }, { "universal_compaction", 20 }, { "wal_compression", 20 },
  { "wal_tracking", 25 },
}

---Chooses what holds for the whole life of a database.
---@param random spec.workload.Random
---@param is_v11 boolean
---@param forced table<string, boolean>
---@return table<string, boolean> features
function options.features(random, is_v11, forced)
  local features = {}
  for _, feature in ipairs(FEATURES) do features[feature[1]] = random:percent(feature[2]) end
  for name, wanted in pairs(forced) do
    assert(features[name] ~= nil, "no workload feature is named " .. name)
    features[name] = wanted
  end
  -- RocksDB 7.8 crashes when it recycles a WAL.
  if not is_v11 then features.recycled_wals = false end
  -- It can also lose ingested pairs under universal compaction.
  if not is_v11 and features.universal_compaction then features.ingestion = false end
  -- A TTL database stamps merged values with the time of reading, and ingested ones not at all.
  if features.ttl then features.merges, features.ingestion, features.transactions = false, false, false end
  return features
end

---Chooses what a family keeps for life.
---@return spec.rocks.Options
function options.family(random, features)
  local chosen = {}
  if features.reverse_order and random:percent(60) then chosen.comparator = "rocksdb.ReverseBytewiseComparator" end
  if features.merges and random:percent(75) then chosen.merge_operator = random:pick(MERGE_OPERATORS) end
  -- The library's iterator returns garbage when a compressed blob wins under MaxOperator.
  if features.blobs and chosen.merge_operator == "MaxOperator" then chosen.merge_operator = "PutOperator" end
  return chosen
end

local function table_options(random, is_v11)
  local chosen = {
    format_version = random:between(2, is_v11 and 7 or 5),
    checksum = random:pick(CHECKSUMS),
    index_type = random:pick(INDEX_TYPES),
    index_shortening = random:pick(SHORTENINGS),
    data_block_index_type = random:percent(30) and "kDataBlockBinaryAndHash" or "kDataBlockBinarySearch",
    block_size = random:pick({ 64, 256, 1024, 4096, 65536 }),
    metadata_block_size = random:pick({ 64, 512, 4096 }),
    block_restart_interval = random:pick({ 1, 2, 16, 100 }),
    index_block_restart_interval = random:pick({ 1, 1, 3, 16 }),
    enable_index_compression = random:percent(70),
  }
  if chosen.index_type == "kHashSearch" then chosen.index_block_restart_interval = 1 end
  if is_v11 then chosen.use_delta_encoding = random:percent(90) end
  if random:percent(40) then
    chosen.filter_policy = random:pick({ "bloomfilter:10", "ribbonfilter:10" })
    chosen.partition_filters = chosen.index_type == "kTwoLevelIndexSearch" and random:percent(50)
  end
  return chosen
end

local function choose_compression(chosen, random, features, codecs)
  chosen.compression = random:pick(codecs)
  if random:percent(30) then chosen.bottommost_compression = random:pick(codecs) end
  if features.dictionaries then
    chosen.compression = random:pick({ "kZSTD", "kZSTD", "kLZ4Compression", "kLZ4HCCompression", "kZlibCompression" })
    local trained = chosen.compression == "kZSTD" and not chosen.bottommost_compression and random:percent(50)
    chosen.compression_opts = {
      max_dict_bytes = random:pick({ 512, 4096 }),
      zstd_max_train_bytes = trained and 16384 or 0,
    }
  end
  if features.blobs then
    chosen.enable_blob_files = true
    chosen.min_blob_size = random:pick({ 0, 20, 200 })
    chosen.blob_file_size = random:pick({ 16384, 1 << 20 })
    chosen.blob_compression_type = random:pick(CODECS_BUT_BZIP2)
    chosen.enable_blob_garbage_collection = random:percent(50)
  end
end

local function choose_compaction(chosen, random, features)
  chosen.compaction_style = features.universal_compaction and "kCompactionStyleUniversal" or "kCompactionStyleLevel"
  chosen.disable_auto_compactions = not features.automatic_compaction
  chosen.level_compaction_dynamic_level_bytes = false
  chosen.level0_file_num_compaction_trigger = random:between(2, 4)
  chosen.target_file_size_base = random:pick({ 2048, 8192, 1 << 20 })
  chosen.max_bytes_for_level_base = random:pick({ 2048, 16384 })
  chosen.max_bytes_for_level_multiplier = 3
end

local function choose_logging(chosen, random, features)
  chosen.atomic_flush = features.atomic_flush
  chosen.allow_2pc = features.transactions
  chosen.avoid_flush_during_recovery = random:percent(50)
  chosen.track_and_verify_wals_in_manifest = features.wal_tracking
  if features.wal_compression then chosen.wal_compression = "kZSTD" end
  if features.recycled_wals then chosen.recycle_log_file_num = 2 end
  if random:percent(25) then chosen.max_manifest_file_size = 2048 end
end

---Chooses the options of one opening, so that a database comes to hold files of several kinds.
---@return spec.rocks.Options
function options.opening(random, is_v11, features)
  local chosen = { block_based_table_factory = table_options(random, is_v11), allow_fallocate = false }
  if chosen.block_based_table_factory.index_type == "kHashSearch" then chosen.prefix_extractor = "capped:2" end
  choose_compression(chosen, random, features, is_v11 and CODECS_BUT_BZIP2 or ALL_CODECS)
  choose_compaction(chosen, random, features)
  choose_logging(chosen, random, features)
  if is_v11 then chosen.track_and_verify_wals = features.wal_tracking end
  if features.ttl then chosen.ttl_seconds = 10 * 365 * 86400 end
  return chosen
end

return options
