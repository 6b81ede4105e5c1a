/* A sorted run of unflushed writes that has moved from memory to a spill file. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "base/sort/spill_file.h"
#include "format/sst/layout.h"

typedef struct {
    br_spill_block stored;
    br_entry first; /* Without its value. */
} br_spilled_block;

/* All zero is empty. */
typedef struct {
    const br_spill_file *file;
    BR_LIST(br_spilled_block) blocks;
    br_slice last_key;
    br_arena keys;
} br_spilled_run;

/* Stores one entry or more, which must be in entry order. Free `out` whatever the outcome. */
BR_MUST_USE br_status br_spilled_run_write(br_spill_file *file, const br_entry *entries, size_t count,
                                           br_spilled_run *out, br_error *err);
/* The index of the first block that may hold a key of at least `key`; the count if there is none. */
size_t br_spilled_run_seek(const br_spilled_run *run, br_slice key);
/* Gives the run's space in the file back. */
void br_spilled_run_discard(const br_spilled_run *run);
void br_spilled_run_free(br_spilled_run *run);

/* Iterates over a run. It reads a block only in br_spilled_reader_load, so that a merge of many runs holds
 * one large value at a time. All zero is closed. */
typedef struct {
    const br_spilled_run *run;
    br_entry entry;
    bool valid;
    bool unread; /* `entry` is the first of a block, and has no value until br_spilled_reader_load. */
    size_t next_block;
    br_buf block;
    br_decoder rest; /* Of the block, after the entry. */
} br_spilled_reader;

/* Starts at the first key that is at least `from`. Close the reader whatever the outcome. */
BR_MUST_USE br_status br_spilled_reader_open(br_spilled_reader *reader, const br_spilled_run *run,
                                             br_slice from, br_error *err);
BR_MUST_USE br_status br_spilled_reader_load(br_spilled_reader *reader, br_error *err);
/* Not for an entry that is unread. */
void br_spilled_reader_next(br_spilled_reader *reader);
void br_spilled_reader_close(br_spilled_reader *reader);
