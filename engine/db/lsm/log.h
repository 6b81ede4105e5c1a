/* Reads the records of a MANIFEST or a WAL, which are cut into checksummed fragments within 32 KiB blocks.
 *
 * An unfinished last record is normal in a file being written, and is dropped. Anything else that is wrong
 * is an error, since it may hide acknowledged writes. */
#pragma once

#include "base/os/file_stream.h"

/* Set the members above the first blank line, and zero the rest. */
typedef struct {
    br_file *file; /* Borrowed. If its size grows, reading goes on. */
    uint64_t number;
    bool recycled; /* Whether it may overlie an older log's bytes. Reading corrects a wrong value. */
    /* The log is still being written, and will be read again. In a recycled log, a bad record then counts as
     * the end for now, and the caller must notice by other means if it was damage. */
    bool growing;

    bool torn;       /* The last read ended in an unfinished record. */
    uint64_t offset; /* Just after the last whole record. */
    bool compressed;
    br_buf window, joined, plain;
    uint64_t window_offset;
    void *zstd;
} br_log;

/* At the end `*found` is false. The record is valid until the next call. */
BR_MUST_USE br_status br_log_next(br_log *log, br_slice *record, bool *found, br_error *err);
/* Whether a WAL starts as one that RocksDB may later overwrite in place. */
BR_MUST_USE br_status br_log_is_recyclable(br_file *file, bool *recyclable, br_error *err);
void br_log_free(br_log *log);

/* Checks each fragment of a log that was cut after a whole record, as it streams past. */
BR_MUST_USE br_status br_log_check(br_file_stream *stream, uint64_t number, br_error *err);

/* Adds a record to a log that is being built in memory. */
void br_log_append(br_buf *log, br_slice record);
