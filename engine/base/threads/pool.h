/* The worker pool: threads that share out numbered tasks until one fails. Every thread that the engine starts
 * belongs to a pool. Most code uses one through loop.h, which waits for it, or async.h, which does not.
 *
 * Pools nest: a task may run a pool of its own, which stops when its parent does. Only the main thread may
 * enter the policy's Lua state, so workers at any depth queue their calls, which it runs while it waits. */
#pragma once

#include "base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef br_status (*br_task)(void *context, size_t index, br_error *err);
typedef br_status (*br_call)(void *context, br_error *err);

/* Set the members up to `shielded`, and zero the rest. It must not move while it runs. */
typedef struct br_pool {
    br_task task;
    void *context;
    size_t count;
    const struct br_pool *parent; /* May be NULL. It must outlive this pool. */
    bool shielded;                /* The pool goes on when the run is cancelled. */

    pthread_t *threads; /* NULL unless the pool is running. */
    size_t thread_count, busy_threads;
    unsigned call_depth; /* How many calls the main thread was inside when this work began. */
    unsigned generation; /* How many main threads had been replaced when this work began. */
    atomic_size_t next_index;
    atomic_bool stopped;
    pthread_cond_t finished;
    br_error first_error;
} br_pool;

/* Starts task(context, 0 .. count - 1), in order, on up to `workers` threads. It fails only if no thread can
 * be had. Workers block all signals, so their system calls are never interrupted. */
BR_MUST_USE br_status br_pool_start(br_pool *pool, size_t workers, br_error *err);
/* Whether all workers have ended within `seconds`. The main thread runs queued calls meanwhile. */
bool br_pool_wait(br_pool *pool, double seconds);
/* Tells the workers, and those of nested pools, to stop at their next check. It does not wait. */
void br_pool_stop(br_pool *pool);
/* Waits for the workers, and gives the first error of a task. Accepts a pool that is not running. */
BR_MUST_USE br_status br_pool_join(br_pool *pool, br_error *err);
/* Stops the workers, waits for them, and ignores their errors. Accepts a pool that is not running. */
void br_pool_abandon(br_pool *pool);
/* Gives the first error of a task so far, without waiting. Safe from any thread. */
BR_MUST_USE br_status br_pool_error(const br_pool *pool, br_error *err);

/* Stops every pool for good, without waiting. For the thread that replaces a stuck main thread. */
void br_pool_disown_all(void);

/* The pool that this thread works for, or NULL on the main thread. */
const br_pool *br_pool_current(void);
/* Fails once the run is cancelled, or once `pool` or one of its parents has stopped. Accepts NULL. */
BR_MUST_USE br_status br_pool_check(const br_pool *pool, br_error *err);
/* Runs `call` on the main thread and gives its status. A worker queues the call and waits for it. */
BR_MUST_USE br_status br_pool_call_main(br_call call, void *context, br_error *err);
