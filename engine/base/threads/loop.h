/* How the engine runs work in parallel and stops it. Tasks run on a pool (pool.h) while the main thread waits
 * in a loop, running their calls into Lua and reporting progress. */
#pragma once

#include "base/threads/pool.h"

/* How often a waiting thread checks whether it should stop. */
#define BR_CHECK_SECONDS 0.05

/* Runs task(context, 0 .. count - 1), started in order, on up to `workers` threads. The first error is
 * returned, and stops the other tasks at their next br_loop_check. A task may call br_loop_run: the inner
 * tasks stop when the outer ones do. A Lua callback may not, since operations cannot nest. */
BR_MUST_USE br_status br_loop_run(br_task task, void *context, size_t count, size_t workers, br_error *err);
/* Like br_loop_run, for a step that is no operation of its own. It reports no progress, and a callback may
 * use it. */
BR_MUST_USE br_status br_loop_run_step(br_task task, void *context, size_t count, size_t workers,
                                       br_error *err);
/* Whether the main thread is inside br_loop_run. */
bool br_loop_is_running(void);
/* Gives up on all work in progress. For the thread that replaces a stuck main thread. */
void br_loop_disown(void);
/* `tick(context)` is called on the main thread about ten times a second during br_loop_run. */
void br_loop_set_tick(void (*tick)(void *), void *context);

/* Fails once the run is cancelled or, on a worker, once its pool has stopped. Long work calls it often. */
BR_MUST_USE br_status br_loop_check(br_error *err);
/* Waits, unless br_loop_check fails meanwhile. */
BR_MUST_USE br_status br_loop_sleep(double seconds, br_error *err);

/* Between these two, neither cancellation nor a stopped outer pool stops this thread or the tasks that it
 * runs: for a commit, or clean-up after a stop. They nest. The grace period still ends a stuck process. */
void br_loop_shield(void);
void br_loop_unshield(void);

/* The cores that this process may use. */
unsigned br_core_count(void);
