"""The messages of PD, TiKV and BR, declared apart from the engine's .proto files and coded by Google's protobuf."""

from types import SimpleNamespace

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "number name type", and a type that ends in [] is repeated. Enums travel as i32.
COMMON = {
    "Empty": "",
    "Epoch": "1 conf_ver u64, 2 version u64",
    "Peer": "1 id u64, 2 store_id u64, 3 role i32",
    "Region": "1 id u64, 2 start_key bytes, 3 end_key bytes, 4 region_epoch Epoch, 5 peers Peer[]",
    "KeyRange": "1 start_key bytes, 2 end_key bytes",
}

PD = {
    "PdError": "1 type i32, 2 message string",
    "Header": "1 cluster_id u64, 2 error PdError",
    "Member": "1 name string, 2 member_id u64, 3 peer_urls string[], 4 client_urls string[]",
    "Label": "1 key string, 2 value string",
    "Store": "1 id u64, 2 address string, 3 state i32, 4 labels Label[], 5 version string, 6 peer_address string,"
             "7 status_address string, 11 last_heartbeat i64",
    "Timestamp": "1 physical i64, 2 logical i64",
    "Located": "1 region Region, 2 leader Peer",
    "GetMembersRequest": "1 header Header",
    "GetMembersReply": "1 header Header, 2 members Member[], 3 leader Member",
    "TsoRequest": "1 header Header, 2 count u32",
    "TsoReply": "1 header Header, 2 count u32, 3 timestamp Timestamp",
    "GetAllStoresRequest": "1 header Header, 2 exclude_tombstone_stores bool",
    "GetAllStoresReply": "1 header Header, 2 stores Store[]",
    "GetStoreRequest": "1 header Header, 2 store_id u64",
    "GetStoreReply": "1 header Header, 2 store Store",
    "GetRegionRequest": "1 header Header, 2 region_key bytes",
    "GetRegionReply": "1 header Header, 2 region Region, 3 leader Peer",
    "ScanRegionsRequest": "1 header Header, 2 start_key bytes, 3 limit i32, 4 end_key bytes",
    "ScanRegionsReply": "1 header Header, 2 region_metas Region[], 3 leaders Peer[], 4 regions Located[]",
    "ScatterRegionRequest": "1 header Header, 6 regions_id u64[], 8 skip_store_limit bool",
    "ScatterRegionReply": "1 header Header, 2 finished_percentage u64",
    "GetOperatorRequest": "1 header Header, 2 region_id u64",
    "GetOperatorReply": "1 header Header, 2 region_id u64, 3 desc bytes, 4 status i32",
    "EtcdPair": "1 key bytes, 5 value bytes",
    "RangeRequest": "1 key bytes, 2 range_end bytes",
    "RangeReply": "2 kvs EtcdPair[]",
    "GetGCSafePointRequest": "1 header Header",
    "GetGCSafePointReply": "1 header Header, 2 safe_point u64",
    "UpdateServiceGCSafePointRequest": "1 header Header, 2 service_id bytes, 3 ttl i64, 4 safe_point u64",
    "UpdateServiceGCSafePointReply": "1 header Header, 2 service_id bytes, 3 ttl i64, 4 min_safe_point u64",
}

KV = {
    "Context": "1 region_id u64, 2 region_epoch Epoch, 3 peer Peer, 6 priority i32, 13 resolved_locks u64[],"
               "21 api_version i32, 22 committed_locks u64[]",
    "NotLeader": "1 region_id u64, 2 leader Peer",
    "EpochNotMatch": "1 current_regions Region[]",
    "ServerIsBusy": "1 reason string, 2 backoff_ms u64",
    "RegionError": "1 message string, 2 not_leader NotLeader, 3 region_not_found Empty, 4 key_not_in_region Empty,"
                   "5 epoch_not_match EpochNotMatch, 6 server_is_busy ServerIsBusy, 7 stale_command Empty,"
                   "8 store_not_match Empty, 9 raft_entry_too_large Empty, 15 disk_full Empty",
    "LockInfo": "1 primary_lock bytes, 2 lock_version u64, 3 key bytes, 4 lock_ttl u64, 6 lock_type i32,"
                "8 use_async_commit bool, 9 min_commit_ts u64, 10 secondaries bytes[]",
    "TxnNotFound": "1 start_ts u64, 2 primary_key bytes",
    "KeyError": "1 locked LockInfo, 2 retryable string, 3 abort string, 8 txn_not_found TxnNotFound",
    "KvPair": "1 error KeyError, 2 key bytes, 3 value bytes",
    "KvGetRequest": "1 context Context, 2 key bytes, 3 version u64",
    "KvGetReply": "1 region_error RegionError, 2 error KeyError, 3 value bytes, 4 not_found bool",
    "KvScanRequest": "1 context Context, 2 start_key bytes, 3 limit u32, 4 version u64, 5 key_only bool,"
                     "7 end_key bytes",
    "KvScanReply": "1 region_error RegionError, 2 pairs KvPair[], 3 error KeyError",
    "KvCheckTxnStatusRequest": "1 context Context, 2 primary_key bytes, 3 lock_ts u64, 4 caller_start_ts u64,"
                               "5 current_ts u64, 6 rollback_if_not_exist bool, 7 force_sync_commit bool,"
                               "9 verify_is_primary bool",
    "KvCheckTxnStatusReply": "1 region_error RegionError, 2 error KeyError, 3 lock_ttl u64, 4 commit_version u64,"
                             "5 action i32, 6 lock_info LockInfo",
    "KvCheckSecondaryLocksRequest": "1 context Context, 2 keys bytes[], 3 start_version u64",
    "KvCheckSecondaryLocksReply": "1 region_error RegionError, 2 error KeyError, 3 locks LockInfo[], 4 commit_ts u64",
    "KvResolveLockRequest": "1 context Context, 2 start_version u64, 3 commit_version u64, 5 keys bytes[]",
    "KvResolveLockReply": "1 region_error RegionError, 2 error KeyError",
    "RawGetRequest": "1 context Context, 2 key bytes, 3 cf string",
    "RawGetReply": "1 region_error RegionError, 2 error string, 3 value bytes, 4 not_found bool",
    "RawBatchGetRequest": "1 context Context, 2 keys bytes[], 3 cf string",
    "RawBatchGetReply": "1 region_error RegionError, 2 pairs KvPair[]",
    "RawScanRequest": "1 context Context, 2 start_key bytes, 3 limit u32, 4 key_only bool, 5 cf string,"
                      "7 end_key bytes",
    "RawScanReply": "1 region_error RegionError, 2 kvs KvPair[]",
    "RawBatchPutRequest": "1 context Context, 2 pairs KvPair[], 3 cf string, 6 ttls u64[]",
    "RawBatchPutReply": "1 region_error RegionError, 2 error string",
    "RawBatchDeleteRequest": "1 context Context, 2 keys bytes[], 3 cf string",
    "RawBatchDeleteReply": "1 region_error RegionError, 2 error string",
    "RawGetKeyTTLRequest": "1 context Context, 2 key bytes, 3 cf string",
    "RawGetKeyTTLReply": "1 region_error RegionError, 2 error string, 3 ttl u64, 4 not_found bool",
    "RawChecksumRequest": "1 context Context, 2 algorithm i32, 3 ranges KeyRange[]",
    "RawChecksumReply": "1 region_error RegionError, 2 error string, 3 checksum u64, 4 total_kvs u64,"
                        "5 total_bytes u64",
    "CoprocessorRequest": "1 context Context, 2 tp i64, 3 data bytes, 4 ranges KeyRange[], 7 start_ts u64",
    "CoprocessorReply": "1 data bytes, 2 region_error RegionError, 3 locked LockInfo, 4 other_error string",
    "Checksum": "1 checksum u64, 2 total_kvs u64, 3 total_bytes u64",
}

IMPORT = {
    "SstMeta": "1 uuid bytes, 2 range KeyRange, 5 cf_name string, 6 region_id u64, 7 region_epoch Epoch,"
               "11 api_version i32",
    "ImportPair": "1 key bytes, 2 value bytes",
    "WriteBatch": "1 commit_ts u64, 2 pairs ImportPair[]",
    "WriteRequest": "1 meta SstMeta, 2 batch WriteBatch",
    "WriteReply": "2 metas SstMeta[]",
    "MultiIngestRequest": "1 context Context, 2 ssts SstMeta[]",
    "MultiIngestReply": "1 region_error RegionError",
    "SplitRegionRequest": "1 context Context, 3 split_keys bytes[], 4 is_raw_kv bool",
    "SplitRegionReply": "1 region_error RegionError, 4 regions Region[]",
}

BACKUP = {
    "Local": "1 path string",
    "S3": "1 endpoint string, 2 region string, 3 bucket string, 4 prefix string, 5 storage_class string, 6 sse string,"
          "7 acl string, 8 access_key string, 9 secret_access_key string, 10 force_path_style bool,"
          "11 sse_kms_key_id string, 12 role_arn string, 13 external_id string, 15 session_token string,"
          "16 provider string",
    "Gcs": "1 endpoint string, 2 bucket string, 3 prefix string, 4 storage_class string, 5 predefined_acl string,"
           "6 credentials_blob string",
    "Azure": "1 endpoint string, 2 bucket string, 3 prefix string, 4 storage_class string, 5 account_name string,"
             "6 shared_key string, 8 access_sig string",
    "Backend": "1 noop Empty, 2 local Local, 3 s3 S3, 4 gcs Gcs, 7 azure Azure",
    "Cipher": "1 cipher_type i32, 2 cipher_key bytes",
    "BackupRequest": "1 cluster_id u64, 2 start_key bytes, 3 end_key bytes, 4 start_version u64, 5 end_version u64,"
                     "7 rate_limit u64, 8 concurrency u32, 9 storage_backend Backend, 10 is_raw_kv bool, 11 cf string,"
                     "12 compression_type i32, 13 compression_level i32, 14 cipher_info Cipher,"
                     "15 dst_api_version i32, 16 sub_ranges KeyRange[], 20 context Context",
    "ClusterIdError": "1 current u64, 2 request u64",
    "BackupError": "1 msg string, 3 cluster_id_error ClusterIdError, 4 kv_error KeyError, 5 region_error RegionError",
    "BackupReply": "1 error BackupError, 2 start_key bytes, 3 end_key bytes, 4 files File[], 5 api_version i32",
}

# Every field that stock BR knows, since it refuses a backupmeta with any other.
META = {
    "TableMeta": "1 physical_id i64, 2 crc64xor u64, 3 total_kvs u64, 4 total_bytes u64",
    "File": "1 name string, 2 sha256 bytes, 3 start_key bytes, 4 end_key bytes, 5 start_version u64, 6 end_version u64,"
            "7 crc64xor u64, 8 total_kvs u64, 9 total_bytes u64, 10 cf string, 11 size u64, 12 cipher_iv bytes,"
            "13 table_metas TableMeta[]",
    "RawRange": "1 start_key bytes, 2 end_key bytes, 3 cf string",
    "Schema": "1 db bytes, 2 table bytes, 3 crc64xor u64, 4 total_kvs u64, 5 total_bytes u64, 6 tiflash_replicas u32,"
              "7 stats bytes, 8 stats_index bytes[], 9 is_merge_option_allowed bool, 10 partition_merge bytes[]",
    "MetaFile": "1 meta_files File[], 2 data_files File[], 3 schemas Schema[], 4 raw_ranges RawRange[], 5 ddls bytes[],"
                "6 backup_ranges bytes[]",
    "Policy": "1 info bytes",
    "BackupMeta": "1 cluster_id u64, 2 cluster_version string, 4 files File[], 5 start_version u64, 6 end_version u64,"
                  "7 schemas Schema[], 8 is_raw_kv bool, 9 raw_ranges RawRange[], 10 ddls bytes, 11 br_version string,"
                  "12 version i32, 13 file_index MetaFile, 14 schema_index MetaFile, 15 raw_range_index MetaFile,"
                  "16 ddl_indexes MetaFile, 17 backup_result string, 18 api_version i32, 19 policies Policy[],"
                  "20 new_collations_enabled string, 21 is_txn_kv bool, 22 db_maps bytes[], 23 mode i32,"
                  "24 ranges bytes[], 25 backup_size u64, 26 backup_schema_version u32",
}

Field = descriptor_pb2.FieldDescriptorProto
SCALARS = {"u64": Field.TYPE_UINT64, "i64": Field.TYPE_INT64, "u32": Field.TYPE_UINT32, "i32": Field.TYPE_INT32,
           "bool": Field.TYPE_BOOL, "bytes": Field.TYPE_BYTES, "string": Field.TYPE_STRING}


def declare_field(message, number, name, kind):
    label = Field.LABEL_REPEATED if kind.endswith("[]") else Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    kind = kind.removesuffix("[]")
    field.type = SCALARS.get(kind, Field.TYPE_MESSAGE)
    if kind not in SCALARS:
        field.type_name = ".standin." + kind


def build(declarations):
    file = descriptor_pb2.FileDescriptorProto(name="standin", package="standin", syntax="proto3")
    for name, fields in declarations.items():
        message = file.message_type.add(name=name)
        for field in filter(None, fields.split(",")):
            declare_field(message, *field.split())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    return SimpleNamespace(**{
        name: factory.GetPrototype(pool.FindMessageTypeByName("standin." + name)) for name in declarations
    })


pb = build(COMMON | PD | KV | IMPORT | BACKUP | META)


def plain(message):
    """A message as dicts and lists. Only sub-messages can be absent."""
    fields = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.label == field.LABEL_REPEATED:
            fields[field.name] = [plain(item) if field.message_type else item for item in value]
        elif not field.message_type:
            fields[field.name] = value
        elif message.HasField(field.name):
            fields[field.name] = plain(value)
    return fields
