/* Every version of every key in a range of one family, in entry order: a merge of its sorted runs. */
#pragma once

#include "db/lsm/tree.h"
#include "format/sst/backward_reader.h"

/* A part or a spilled run of the memtable, one table of level 0, or all the tables of a deeper level. */
typedef struct {
    union { /* A reader starts with its entry, so `entry` needs no copying. */
        br_entry entry;
        br_table_reader reader;
    };
    br_backward_reader *backward; /* Read instead of `reader`, where the family's keys descend. */
    br_spilled_reader *spilled;   /* NULL unless it is a spilled run. */
    const br_entry *next_in_memory, *end_of_memory;
    br_tree_table *table, *end_of_tables; /* NULL for the memtable. */
    /* `entry` is only the first key of a table or a spilled block, which is read when the merge reaches it.
     */
    bool unopened;
    uint64_t sequence; /* The sequence number of all entries in an ingested table, or 0. */
} br_run;

_Static_assert(offsetof(br_table_reader, entry) == 0, "a run shares its reader's entry");

/* All zero is closed. */
typedef struct {
    br_run *current; /* Its `entry` is the next version. NULL at the end, which may lie past the range. */
    br_heap others;
    br_tombstone_sweep tombstones;

    br_slice from;
    BR_LIST(br_run) runs;
    br_read_context reading;
    uint64_t memory_read;
} br_merging_iter;

/* Close the iterator whatever the outcome. */
BR_MUST_USE br_status br_merging_iter_open(br_merging_iter *versions, br_tree *tree, br_range range,
                                           br_error *err);
BR_MUST_USE br_status br_merging_iter_next(br_merging_iter *versions, br_error *err);
void br_merging_iter_close(br_merging_iter *versions);
