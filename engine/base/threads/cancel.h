/* Stopping a run, by signal, deadline or request. It is sticky: once cancelled, every check fails.
 *
 * A cancelled run has one grace period to unwind. If that passes, a new thread ends the run (watchdog.h). At
 * a second signal the process exits at once. Only br_cancel_check and br_is_cancelled may be called off the
 * main thread. */
#pragma once

#include "base/status.h"

#include <stdbool.h>

/* Cancels on SIGINT, SIGTERM and SIGHUP, survives SIGPIPE and SIGXFSZ, and keeps SIGRTMIN for the deadline.
 * `interrupt` is called on the main thread at each cancellation, maybe inside a signal handler.
 * `end_stuck_run` is called on the thread that replaces a stuck one, and must exit. */
BR_MUST_USE br_status br_cancel_install(void (*interrupt)(void), void (*end_stuck_run)(void), br_error *err);

/* Cancels after `seconds`, replacing any earlier deadline; 0 is never. */
void br_cancel_set_deadline(double seconds);
void br_cancel_set_grace(double seconds);
/* Cancels now, for a script that wants to end. */
void br_cancel_request(void);
/* Lifts cancellation so that one step of clean-up can run, for `seconds`. With 0 there is no limit, or the
 * grace period if a signal came. After this, a first signal only starts a grace period. */
void br_cancel_resume(double seconds);

bool br_is_cancelled(void);
BR_MUST_USE br_status br_cancel_check(br_error *err);
/* The first signal received, or 0. It outlasts br_cancel_resume. */
int br_cancel_signal(void);
