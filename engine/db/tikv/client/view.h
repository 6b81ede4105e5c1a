/* One way to look at a cluster: its raw pairs as they are now, or its transactions at a timestamp. Safe from
 * any thread.
 *
 * A key has up to three forms. Users know the plain one. Stores take the wire form, which for raw pairs under
 * API V2 has the keyspace in front. Regions have the boundary form, which is the wire form made
 * memcomparable, except for raw pairs under API V1. */
#pragma once

#include "db/tikv/client/gc_hold.h"

/* Enough for all the long transactions of a busy cluster. Locks beyond this many are waited for. */
enum { BR_MOST_PASSED_LOCKS = 256 };

/* A growing list of transactions that can only commit after the timestamp, so reads may ignore their locks.
 */
typedef struct {
    uint64_t start_ts[BR_MOST_PASSED_LOCKS];
    _Atomic size_t count;
} br_passed_locks;

typedef struct {
    br_cluster *cluster;
    uint64_t timestamp; /* 0 for raw pairs. */
    const char *cf;     /* Of raw pairs; empty for the default. */
    bool reads_expiries;
    br_gc_hold *hold;
    /* Where there can be keys, in order and in wire form. */
    const br_range *spans;
    size_t span_count;
    br_passed_locks passed;
} br_view;

void br_view_of_raw(br_view *view, br_cluster *cluster);
void br_view_at(br_view *view, br_cluster *cluster, uint64_t timestamp);

static inline bool br_view_is_raw(const br_view *view) {
    return view->timestamp == 0;
}

/* What the wire form has before a plain key. */
br_slice br_view_prefix(const br_view *view);

/* This and the next replace the contents of `out`, and leave an empty bound empty. */
void br_view_to_boundary(const br_view *view, br_slice wire, br_buf *out);
/* Converts a boundary to wire form. It fails on a boundary that is not in the view's form, which means that
 * the cluster holds raw data: a store would crash if asked to back up transactions across that boundary. */
BR_MUST_USE br_status br_view_from_boundary(const br_view *view, br_slice boundary, br_buf *out,
                                            br_error *err);
/* Checks that both boundaries of the region that holds a key are in the view's form. */
BR_MUST_USE br_status br_view_check_region(const br_view *view, br_slice wire, br_error *err);

/* Visits the region boundaries strictly inside a range. The range and the boundaries are in wire form. */
BR_MUST_USE br_status br_view_each_boundary(const br_view *view, br_range range, br_boundary_visitor visit,
                                            void *context, br_error *err);
