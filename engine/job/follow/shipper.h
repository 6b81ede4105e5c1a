/* Stores a series' segments one after another, and merges the small ones as they age. One thread at a time.
 *
 * A segment's name depends only on its serial number, and no object is ever replaced. So when a second
 * follower takes the next number, the first finds it taken and stops. For that to hold however long the first
 * was paused, the segment with which a follower begins is never merged away.
 *
 * Merging reads nothing back: the compressed bodies of recent segments are kept, and joined. */
#pragma once

#include "backup/changes/segment.h"

/* A segment is cut, and a merged one is full, at about this many bytes of records. */
#define BR_SEGMENT_BYTES (16 * BR_MIB)

typedef struct {
    br_segment segment;
    size_t offset;  /* Of its body in `bodies`. */
    unsigned level; /* How many rounds of merging made it. */
} br_recent_segment;

/* Set the first three members and zero the rest. */
typedef struct {
    br_storage *folder;
    br_key key;
    uint64_t serial; /* Of the next segment. */

    bool has_claimed;
    br_segment pending;
    br_buf body, sealed; /* Of `pending`. `sealed` is empty unless it waits to be sent. */
    BR_LIST(br_recent_segment) recent;
    br_buf bodies;
} br_shipper;

/* Numbers, compresses and seals the next segment. */
BR_MUST_USE br_status br_shipper_prepare(br_shipper *shipper, br_segment segment, br_slice records,
                                         br_error *err);
/* Stores that segment. BR_LOCKED means another follower has taken over; retry after any other failure. */
BR_MUST_USE br_status br_shipper_send(br_shipper *shipper, br_error *err);
/* Merges what is due, once a segment has been sent. A failure only leaves more objects than are needed. */
BR_MUST_USE br_status br_shipper_merge(br_shipper *shipper, br_error *err);
void br_shipper_free(br_shipper *shipper);
