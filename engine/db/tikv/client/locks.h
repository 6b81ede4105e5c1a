/* Resolves the transaction locks that block a read. This writes to the cluster, but only to apply what a
 * transaction has already decided, or to roll back a transaction whose TTL has run out. */
#pragma once

#include "db/tikv/client/router.h"

/* BR_UNAVAILABLE if the lock's owner is alive and must be waited for. */
BR_MUST_USE br_status br_lock_resolve(br_view *view, const Tikv__Lock *lock, br_error *err);

/* For a read that met `lock`: resolves it or pauses, so that the read can be made again. */
BR_MUST_USE br_status br_lock_resolve_or_wait(br_view *view, const Tikv__Lock *lock, br_backoff *backoff,
                                              br_error *err);

/* Fails with BR_UNAVAILABLE, naming the key and its transaction. */
br_status br_fail_locked(const Tikv__Lock *lock, br_error *err);
/* Fails with the store's message, for a key error other than a lock. */
br_status br_fail_key_error(const Tikv__KeyError *error, br_error *err);
