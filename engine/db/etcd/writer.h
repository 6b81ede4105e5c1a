/* Puts pairs into etcd, in transactions that fit the server's limits. */
#pragma once

#include "db/etcd/quota.h"
#include "db/target.h"

/* Keeps up to `at_once` transactions under way, so pairs may arrive out of order. Safe from several threads.
 * A pair's lease is first granted under the id that the pair carries, unless etcd still has that lease. */
BR_MUST_USE br_status br_etcd_write(br_etcd_quota *quota, br_existing existing, size_t at_once,
                                    br_cursor *pairs, br_load_report *report, br_error *err);
