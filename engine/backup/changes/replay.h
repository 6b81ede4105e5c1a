/* Reads the stored write batches between two positions of a stretch (an unbroken run of changes). It takes no
 * lock, and copes with segments being merged while it reads. */
#pragma once

#include "backup/changes/segment.h"

typedef struct br_replay {
    br_storage *folder; /* Of the series' segments. */
    br_key key;
    br_id stretch;
    uint64_t serial;   /* Of the segment that holds the first batch after `from`. */
    uint64_t from, to; /* Positions at which batches end. */
} br_replay;

typedef br_status (*br_batch_visitor)(void *context, const br_change_record *batch, br_error *err);

/* Visits every batch after `from`, up to `to`, in order. A segment that is missing, or that holds the changes
 * of another database engine than `engine`, is BR_DAMAGED. */
BR_MUST_USE br_status br_replay_batches(const br_replay *replay, const char *engine, br_batch_visitor visit,
                                        void *context, br_error *err);

/* A state of the database, and a time at which it was seen, in Unix milliseconds. */
typedef struct {
    uint64_t position, time;
} br_point;

/* The last point observed at or before `time`. Here and below, `records` come from br_segment_read. */
br_point br_point_at_time(br_slice records, uint64_t time);
/* The last end of a batch at or before `position`, with the first time at which it was seen written. */
br_point br_point_at_position(const br_segment *segment, br_slice records, uint64_t position);
