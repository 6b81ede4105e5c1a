/* Reads a range of etcd, page by page. */
#pragma once

#include "base/batch.h"
#include "base/range.h"
#include "db/etcd/client.h"

typedef struct {
    br_etcd *etcd;
    int64_t revision; /* 0 gives keys without their values, as they are when each page is read. */
    bool chosen;      /* The user asked for that revision. */
    bool stale;       /* There may be no leader. */
} br_etcd_view;

/* A cursor weighs each key as 1. The view and the range's bytes must outlive it. */
BR_MUST_USE br_status br_etcd_read(const br_etcd_view *view, br_range range, br_cursor **out, br_error *err);
BR_MUST_USE br_status br_etcd_count(const br_etcd_view *view, br_range range, uint64_t *out, br_error *err);

/* A limit on replies that lets any one pair through. */
#define BR_ETCD_ONE_PAIR BR_PAIR_LIMIT
