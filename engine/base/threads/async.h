/* An async request: one call on a pool of its own, so that its owner need not wait for the network. */
#pragma once

#include "base/threads/loop.h"

/* The longest that a clean-up request may delay a run that is ending. */
#define BR_CLEANUP_SECONDS 5

/* All zero is idle. It must not move while it runs. Only its owner stops it, not the run's cancellation. */
typedef struct {
    br_call call;
    void *context;
    br_pool pool;
} br_async;

BR_MUST_USE br_status br_async_start(br_async *request, br_call call, void *context, br_error *err);
/* Waits for the call and gives its outcome, or stops it once br_loop_check fails. Leaves the request idle. */
BR_MUST_USE br_status br_async_wait(br_async *request, br_error *err);
/* Tells the call to stop without waiting for it, so that several can wind down together. */
void br_async_cancel(br_async *request);
/* Stops the call and waits for it. Accepts an idle request. */
void br_async_stop(br_async *request);
/* Runs `call` even in a run that was stopped, for BR_CLEANUP_SECONDS at most. A failure is ignored. */
void br_async_clean_up(br_call call, void *context);

/* Locks a mutex that others hold across network requests. The wait ends with an error once br_loop_check
 * fails, since the holder may be an async request that nobody has stopped yet. */
BR_MUST_USE br_status br_mutex_lock(pthread_mutex_t *mutex, br_error *err);
/* False if the mutex cannot be had within `seconds`. */
bool br_mutex_lock_within(pthread_mutex_t *mutex, double seconds);
