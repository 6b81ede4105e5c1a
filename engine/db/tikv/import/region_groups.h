/* Divides a range among threads. Each region costs round trips and a sync, however few pairs it gets, so a
 * range of many small regions is slow on one thread. */
#pragma once

#include "db/tikv/client/view.h"

/* All zero is empty. */
typedef struct {
    br_ranges ranges; /* In order, with no gap between them. The outer bounds borrow from the given range. */
    br_arena keys;
} br_region_groups;

/* Cuts a range in wire form into `most` parts or fewer, which have about as many regions each. Free `out`
 * whatever the outcome. */
BR_MUST_USE br_status br_group_regions(const br_view *view, br_range range, size_t most,
                                       br_region_groups *out, br_error *err);
void br_region_groups_free(br_region_groups *groups);
