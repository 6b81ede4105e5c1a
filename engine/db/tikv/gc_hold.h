/* Keeps garbage collection away from a timestamp. Stores do not check this: read behind the safe point, they
 * silently give less than there was. */
#pragma once

#include "db/tikv/cluster.h"

typedef struct br_gc_hold br_gc_hold;

/* Fails if it is too late already. It renews itself, and lapses `seconds` after the process has died. */
BR_MUST_USE br_status br_gc_hold_take(br_cluster *cluster, uint64_t timestamp, int64_t seconds,
                                      br_gc_hold **out, br_error *err);

/* The rest accept NULL, and the first two are safe from any thread. */

/* Fails if a renewal has found the timestamp lost. It costs nothing. */
BR_MUST_USE br_status br_gc_hold_check(br_gc_hold *hold, br_error *err);
/* Asks PD. BR_OK means that all reads so far were whole, since the safe point never moves back. */
BR_MUST_USE br_status br_gc_hold_confirm(br_gc_hold *hold, br_error *err);
void br_gc_hold_release(br_gc_hold *hold);
