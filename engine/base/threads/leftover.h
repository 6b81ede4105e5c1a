/* Clean-ups to run if the main thread gets stuck, and so never runs them itself (see watchdog.h). */
#pragma once

/* Lives in its owner, which must not move. Only the main thread uses these. */
typedef struct br_leftover {
    void (*clear)(void *context);
    void *context;
    struct br_leftover *older;
} br_leftover;

void br_leftover_add(br_leftover *self, void (*clear)(void *context), void *context);
void br_leftover_forget(br_leftover *self); /* Accepts one that was never added. */
/* Calls each registered `clear` once, newest first. */
void br_leftovers_clear(void);
