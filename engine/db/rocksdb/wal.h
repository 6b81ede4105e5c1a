/* Replays a snapshot's write-ahead logs into memory: the writes that are in no table yet. */
#pragma once

#include "db/rocksdb/snapshot.h"
#include "db/rocksdb/tombstones.h"

/* One family's share. */
typedef struct {
    BR_LIST(br_entry) entries; /* In entry order. */
    br_tombstones tombstones;
    uint64_t bytes;
    bool has_merges;
} br_memtable;

/* All zero is empty. */
typedef struct {
    br_memtable *memtables; /* One for each of the MANIFEST's families, in its order. */
    size_t memtable_count;
    br_arena bytes;
    uint64_t last_sequence;    /* Of the whole snapshot. */
    uint64_t missing_sequence; /* One that neither the WALs nor an ingested table account for, or 0. */
    bool torn;                 /* A WAL ends in an unfinished record. */
    size_t undecided;          /* Transactions that are prepared and no more. */
} br_unflushed;

/* Free the outcome even after an error. */
BR_MUST_USE br_status br_replay_wals(const br_snapshot *snapshot, br_unflushed *out, br_error *err);
void br_unflushed_free(br_unflushed *unflushed);
