/* One data file of a stored backup, read by one thread. Pass its errors to br_stored_table_wrap_error. */
#pragma once

#include "backup/reader/stored.h"
#include "base/threads/async.h"
#include "format/sst/table_reader.h"

/* All zero is closed. It must not move while it is open. */
typedef struct {
    const br_data_file *listed;
    br_checked_file file;
    br_table *table;
    br_table_reader reader;
    br_async hashing; /* Used if `hashing.call` is set. */
    bool salvaged;
    br_totals totals; /* The caller counts what it takes. */
} br_stored_table;

/* Opens `listed` at the stored key `first`, to read the logical keys in `range`. Close it even on failure. */
BR_MUST_USE br_status br_stored_table_open(br_stored_table *table, const br_stored *stored,
                                           const br_data_file *listed, br_slice first, br_range range,
                                           br_read_context *reading, br_error *err);
/* Like br_stored_table_open, for a damaged file. Borrows `remains`, a table of the file's sound blocks, which
 * is NULL if no block is sound. */
BR_MUST_USE br_status br_stored_table_open_salvaged(br_stored_table *table, const br_data_file *listed,
                                                    br_table *remains, br_slice first,
                                                    br_read_context *reading, br_error *err);
/* Call it after reading the logical keys in `range`. It checks the file's SHA-256, and its totals if the
 * range covers the file. After a lookup of one key it checks nothing beyond the blocks that were read. */
BR_MUST_USE br_status br_stored_table_finish(br_stored_table *table, br_range range, br_error *err);
/* Names the file in an error from reading it. */
BR_MUST_USE br_status br_stored_table_wrap_error(br_stored_table *table, const br_stored *stored,
                                                 br_error *err);
void br_stored_table_close(br_stored_table *table);
