/* Cuts one long cursor into segments, each read as a cursor that ends. Segments grow with what has been read,
 * so that there are few, and yet an interruption loses only a small share. */
#pragma once

#include "base/batch.h"
#include "base/range.h"

/* Closing `base` leaves `input` open. */
typedef struct {
    br_cursor base;
    br_cursor *input;
    br_range whole;
    br_buf from, to;
    uint64_t bytes_read, segment_end;
    uint64_t last_value_crc64;
    bool input_ended; /* The current segment is the last. */
} br_segment_cursor;

/* `whole` is the range of `input`, and must outlive the cursor. */
br_segment_cursor br_segments_of(br_cursor *input, br_range whole);
/* Starts the first segment, or the next one. */
BR_MUST_USE br_status br_segment_begin(br_segment_cursor *self, br_error *err);
/* These two are for a segment that has been read to its end. The second needs it to have had a pair. */
br_range br_segment_range(const br_segment_cursor *self);
br_slice br_segment_last_key(const br_segment_cursor *self);
