/* Ships a database's changes from two threads of its own, so that they flow while Lua takes a backup.
 *
 * One thread polls the feed and notes when it saw each position; the other stores what gathers as segments.
 * While the storage is down, one segment waits and one more fills; then the feed is no longer read. If it
 * loses its place, that gap ends the stretch (an unbroken run of changes), and Lua decides what follows. */
#pragma once

#include "backup/access.h"
#include "backup/changes/segment.h"
#include "db/source.h"

typedef struct br_follower br_follower;

typedef struct {
    const char *tag; /* Of the series' folder. */
    const char *writer;
    uint64_t serial; /* Of the first segment to write. */
    double interval;
    double heartbeat; /* How often an idle source is confirmed as current. */
    uint64_t max_held;
} br_follower_options;

/* The follower is idle until it is given a source. Close it whatever the outcome. */
BR_MUST_USE br_status br_follower_open(const br_access *repository, const br_follower_options *options,
                                       br_follower **out, br_error *err);
/* Drops whatever has not been stored. Accepts NULL. */
void br_follower_close(br_follower *follower);

/* Either may be called only while the follower is neither `following` nor `unsent`. The first starts a new
 * stretch at the source's position. The second goes on after the segment with those serial numbers. */
BR_MUST_USE br_status br_follower_begin(br_follower *follower, br_source *source, br_error *err);
BR_MUST_USE br_status br_follower_resume(br_follower *follower, br_source *source, uint64_t first,
                                         uint64_t last, br_error *err);
/* Has the follower store all writes so far, and end the stretch. Waits for up to `seconds`, even in a run
 * that has been stopped, and returns whether all was stored. */
bool br_follower_stop(br_follower *follower, double seconds);

typedef struct {
    br_id stretch;
    bool following;          /* The stretch has not ended. */
    bool unsent;             /* A segment that begins or ends a stretch is yet to be stored. */
    uint64_t observations;   /* How many polls have reached the end of the writes. */
    uint64_t position, time; /* As of the last poll. The time is in Unix milliseconds. */
    uint64_t bytes;          /* Of all batches so far. */
    br_segment sent;         /* The last segment that was stored; all zero before the first. */
    const char *gap;         /* Why the stretch ended. */
    br_error gap_error;
    br_error send_error; /* Why the last try to store a segment failed; BR_OK once one succeeds. */
    bool has_failed;     /* That failure is final. */
} br_follower_state;

void br_follower_get_state(br_follower *follower, br_follower_state *out);
