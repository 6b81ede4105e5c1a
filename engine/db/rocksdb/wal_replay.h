/* Replays a snapshot's write-ahead logs: the writes that are in no table yet. */
#pragma once

#include "db/lsm/entry_estimate.h"
#include "db/rocksdb/snapshot.h"

/* All zero is empty. */
typedef struct {
    br_memtable *memtables; /* One for each of the MANIFEST's families, in its order. */
    br_write_count *counts; /* Likewise. */
    size_t memtable_count;
    br_spill_file *spill_file; /* NULL until the writes outgrow their memory. */
    br_error spill_error;      /* Unless BR_OK, why later writes stayed in memory all the same. */
    uint64_t last_sequence;    /* Of the whole snapshot. */
    uint64_t missing_sequence; /* A number that neither the WALs nor an ingested table account for, or 0. */
    uint64_t cut_wal;          /* A WAL that is torn before writes that the MANIFEST knows of, or 0. */
    bool torn;                 /* A WAL ends in an unfinished record. */
    size_t undecided;          /* Transactions prepared, but neither committed nor rolled back. */
    br_error scan_error;       /* Unless BR_OK, the logs are valid but the memtables lack their writes. */
} br_unflushed;

/* BR_KEEP_FEW_WRITES fails with BR_IN_USE rather than hold much, for a caller that can wait for a flush. */
typedef enum { BR_KEEP_WRITES, BR_KEEP_FEW_WRITES, BR_ONLY_CHECK_WRITES } br_replay_purpose;

/* Replays the snapshot's WALs into `out`, and cuts each after its last whole record. Free `out` even after an
 * error. */
BR_MUST_USE br_status br_replay_wals(br_snapshot *snapshot, br_replay_purpose purpose, br_unflushed *out,
                                     br_error *err);
void br_unflushed_free(br_unflushed *unflushed);
