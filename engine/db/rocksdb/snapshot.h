/* A consistent view of a RocksDB directory that another process may be writing: the state that a crash of
 * that process would have left.
 *
 * RocksDB finishes a file before the MANIFEST names it, and deletes one only after the MANIFEST has dropped
 * it. So the snapshot opens all that the MANIFEST names, fixes the length of each WAL, and only then checks
 * that the MANIFEST has not moved. If it has, it catches up and tries again. Open descriptors keep the files
 * readable from there on. It takes no lock and writes nothing. */
#pragma once

#include "db/lsm/manifest.h"
#include "db/rocksdb/options_file.h"

typedef enum {
    BR_MAY_BE_LIVE,
    /* The caller holds the database's LOCK, which this process would lose by so much as closing that file. */
    BR_KNOWN_STOPPED
} br_liveness;

typedef struct {
    uint64_t number;
    br_file *file;
    bool has_batches; /* Set by br_replay_wals. */
} br_held_wal;

typedef struct {
    br_manifest manifest; /* Every live file in it is open. */
    br_options_file options;
    BR_LIST(br_held_wal) wals; /* Oldest first. */
    br_path wal_path;
    uint64_t oldest_needed_wal; /* Every family has flushed the logs before it. */
    bool wals_elsewhere;        /* The caller named a directory for them, other than the database's. */
    /* With the parameter "allow-damaged": unless BR_OK, what is wrong with the logs, and with which. */
    br_error wal_damage;
    uint64_t damaged_wal;
    char database_id[128];           /* Empty if it has none. */
    br_folder db_folder, wal_folder; /* Kept open for a feed of the later writes, if `holds_folders`. */
    bool holds_folders;
    bool recycles_wals;
    bool is_leveldb;
    bool live;   /* Another process has it open. */
    bool remote; /* On a network file system. */
} br_snapshot;

/* Snapshots the database at `path`. `parameters` may name "wal-dir", and "db-path-1", "db-path-2" and so on.
 * With "file-mode", a table or blob file of the wrong size is held all the same. After this function or the
 * next, free the snapshot whatever the outcome. */
BR_MUST_USE br_status br_snapshot_take(br_snapshot *snapshot, const char *path,
                                       const br_parameters *parameters, br_liveness liveness, br_error *err);
/* The snapshot whose files a backup holds. */
BR_MUST_USE br_status br_snapshot_from_files(br_snapshot *snapshot, const br_file_set *set, br_error *err);
void br_snapshot_free(br_snapshot *snapshot);

/* The number of the MANIFEST that CURRENT names. */
BR_MUST_USE br_status br_read_current(br_folder db_folder, uint64_t *number, br_error *err);

/* The process that holds the LOCK in a directory; 0 if none does, and -1 if it cannot be named. */
pid_t br_lock_holder(int directory);
