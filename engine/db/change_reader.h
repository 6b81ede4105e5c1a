/* Reads the single writes in a segment's records, for people and policies to look at. */
#pragma once

#include "backup/changes/segment.h"
#include "db/feed.h"

typedef struct {
    br_write write;
    br_slice family; /* Its name; empty if the segment does not give one. */
    uint64_t position;
    uint64_t time; /* When it was first seen, in Unix milliseconds. */
} br_change;

typedef struct {
    const br_batch_format *format;
    br_decoder records, observations, batch;
    br_slice families;
    br_change_record seen; /* The first observation that includes the present batch. */
    uint64_t position, batch_end, last_time;
} br_change_reader;

/* Borrows the records, which br_segment_read has checked. */
BR_MUST_USE br_status br_change_reader_open(br_change_reader *reader, const br_segment *segment,
                                            br_slice records, br_error *err);
/* Gives the next write. At the end `out->write.kind` is NULL. */
BR_MUST_USE br_status br_change_reader_next(br_change_reader *reader, br_change *out, br_error *err);
