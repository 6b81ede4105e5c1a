/* Keeps garbage collection away from a timestamp, with a service safe point in PD. Stores do not refuse a
 * read behind the GC safe point: they silently give less data than there was. */
#pragma once

#include "db/tikv/client/cluster.h"

typedef struct br_gc_hold br_gc_hold;

/* What PD knows a hold or a label rule by. */
typedef struct {
    char text[32];
} br_hold_name;

/* Gives a name that only the same `subject` gives again, or a random one if that is NULL. */
BR_MUST_USE br_status br_hold_name_of(const br_slice *subject, br_hold_name *out, br_error *err);

/* Holds GC back from `timestamp`, or fails if the safe point has passed it. The hold replaces any other of
 * its name, renews itself, and lapses `seconds` after the process dies. Release it even on failure. */
BR_MUST_USE br_status br_gc_hold_take(br_cluster *cluster, br_hold_name name, uint64_t timestamp,
                                      int64_t seconds, br_gc_hold **out, br_error *err);

/* The functions below accept NULL, and all but br_gc_hold_release are safe from any thread. */

/* Fails if a renewal has found the safe point past the timestamp. It makes no request. */
BR_MUST_USE br_status br_gc_hold_check(br_gc_hold *hold, br_error *err);
/* Like br_gc_hold_check, but also reads the safe point from PD, which never moves it back. It does not renew
 * the hold. */
BR_MUST_USE br_status br_gc_hold_confirm(br_gc_hold *hold, br_error *err);
/* Renews the hold before a commit: BR_OK means that all reads so far were whole. After a lapse the safe point
 * alone cannot show that, since TiDB destroys dropped tables before it publishes a new safe point. */
BR_MUST_USE br_status br_gc_hold_renew(br_gc_hold *hold, br_error *err);
/* After this, the release leaves the hold in PD, where it lapses by itself. */
void br_gc_hold_let_lapse(br_gc_hold *hold);
void br_gc_hold_release(br_gc_hold *hold);
