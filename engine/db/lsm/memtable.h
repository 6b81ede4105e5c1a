/* One family's unflushed writes: in memory, but for those that were spilled to disk. */
#pragma once

#include "db/lsm/range_tombstones.h"
#include "db/lsm/spilled_run.h"

/* Parts are sorted on all cores, and merged by the scan. */
typedef struct {
    BR_LIST(br_entry) entries; /* In entry order, once sorted. */
} br_memtable_part;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_memtable_part) parts;
    br_arena strings; /* Of the parts. */
    BR_LIST(br_spilled_run) spilled;
    br_tombstones tombstones; /* These are never spilled. */
    br_arena tombstone_keys;
    uint64_t bytes;
    bool has_merges;
} br_memtable;

/* Copies the write. The value of a range deletion is its end. */
BR_MUST_USE br_status br_memtable_add(br_memtable *memtable, br_entry write, br_error *err);
/* The memory that a write takes until it is spilled, with what sorting it needs. */
size_t br_memtable_cost(br_entry write);
BR_MUST_USE br_status br_memtables_sort(br_memtable *memtables, size_t count, br_error *err);
/* Moves all parts to `file`, which must outlive the memtables. After an error they still hold every write. */
BR_MUST_USE br_status br_memtables_spill(br_memtable *memtables, size_t count, br_spill_file *file,
                                         br_error *err);
/* The index of the first entry whose key is at least `key`. */
size_t br_memtable_seek(const br_memtable_part *part, br_slice key);
void br_memtable_free(br_memtable *memtable);
