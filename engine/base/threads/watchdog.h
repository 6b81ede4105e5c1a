/* Ends a run whose main thread is stuck: in a system call, in one long call of Lua's library, or waiting for
 * a stuck worker. The main thread is parked for good, and a new thread takes its place, to run the hooks.
 *
 * A thread that waits for a dead NFS server runs no signal handler. So the watchdog also takes the signals
 * that the main thread leaves pending. Parking does not wait for the stuck thread to respond: once the
 * parking signal is pending, that thread can run nothing but the handler. */
#pragma once

#include "base/status.h"

#include <signal.h>

typedef struct {
    sigset_t signals;
    void (*on_signal)(int number); /* For one of `signals` that the main thread has not taken. */
    void (*take_over)(void);       /* Runs on the new main thread, and does not return. */
} br_watch;

BR_MUST_USE br_status br_watchdog_start(br_watch watch, br_error *err);
/* Asks the watchdog to replace the main thread. Safe in a signal handler. */
void br_watchdog_replace_main(void);
/* The main thread calls this where it holds no lock, and is parked there if it is being replaced. */
void br_watchdog_yield(void);
