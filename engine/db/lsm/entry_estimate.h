/* Estimates how many keys a family has without reading them, from the counts in its tables and logs.
 *
 * Each put or merge adds one and each delete takes one away, so a key that was overwritten counts more than
 * once until a compaction. A range deletion takes away only the tables, and the logged writes, that it covers
 * whole. That is enough to show a family that was emptied. Where the order of the keys is not known, it is
 * taken to be bytewise: most comparators are close to that, and to miss a loss is worse than to suspect one.
 */
#pragma once

#include "db/lsm/tree.h"

/* Counts a family's logged writes. All zero is empty. */
typedef struct {
    int64_t net;
    bool has_keys;
    br_buf lowest, highest;
} br_write_count;

/* Writes must come oldest first. The value of a range deletion is its end. */
BR_MUST_USE br_status br_write_count_add(br_write_count *count, br_entry write, br_error *err);
void br_write_count_free(br_write_count *count);

/* Estimates from `logged` and each table's properties. A LevelDB table has none, and is read whole. */
BR_MUST_USE br_status br_estimate_entries(br_tree *tree, const br_write_count *logged, uint64_t *out,
                                          br_error *err);
