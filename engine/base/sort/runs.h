/* Sorted runs of pairs in a spill file, and the merging of them. */
#pragma once

#include "base/batch.h"
#include "base/coding.h"
#include "base/range.h"
#include "base/sort/spill_file.h"

/* A pair as the sorter keeps it, in memory and on disk. */
typedef struct {
    br_pair pair;
    br_lifetime lifetime;
} br_record;

static inline void br_put_record(br_buf *out, br_record record) {
    bool limited = br_lifetime_is_limited(record.lifetime);
    br_put_varint(out, record.pair.key.size);
    br_buf_append(out, record.pair.key);
    br_put_varint(out, record.pair.value.size << 1 | limited);
    br_buf_append(out, record.pair.value);
    if (limited) br_buf_append(out, (br_slice){(const uint8_t *)&record.lifetime, sizeof record.lifetime});
}

static inline br_record br_take_record(br_decoder *in) {
    br_record record = {.pair.key = br_take_string(in)};
    uint64_t size_and_flag = br_take_varint(in);
    record.pair.value = br_take(in, size_and_flag >> 1);
    br_slice lifetime = br_take(in, size_and_flag & 1 ? sizeof record.lifetime : 0);
    if (lifetime.size) memcpy(&record.lifetime, lifetime.data, lifetime.size);
    return record;
}

/* Blocks of whole records, in key order. All zero is empty; free `items`. */
typedef BR_LIST(br_spill_block) br_run;

/* Set `file` and zero the rest. Free `block` and the run whatever the outcome. */
typedef struct {
    br_spill_file *file;
    br_run run;
    br_buf block;
} br_run_writer;

BR_MUST_USE br_status br_run_add(br_run_writer *writer, br_record record, br_error *err);
/* Stores the last block. */
BR_MUST_USE br_status br_run_flush(br_run_writer *writer, br_error *err);

/* Reads `block` into `bytes`, replacing their contents, and gives its first key, which points into them. */
BR_MUST_USE br_status br_run_first_key(const br_spill_file *file, br_spill_block block, br_buf *bytes,
                                       br_slice *out, br_error *err);

/* Merges `runs` into one cursor over their pairs in `range`. It gives equal keys one after the other, and
 * holds one block of each run in memory. The file, the runs and the range's bytes must outlive it. */
BR_MUST_USE br_status br_runs_merge(const br_spill_file *file, const br_run *runs, size_t count,
                                    br_range range, br_cursor **out, br_error *err);
