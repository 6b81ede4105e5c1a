/* Keeps PD from merging and moving the regions of one range, with a label rule. */
#pragma once

#include "db/tikv/client/view.h"

typedef struct br_schedule_pause br_schedule_pause;

/* The range is in wire form. PD splits the regions that reach across its bounds. The rule replaces any other
 * of its name, renews itself, and lapses `seconds` after the process has died. End it whatever the outcome.
 */
BR_MUST_USE br_status br_schedule_pause_start(const br_view *view, br_hold_name name, br_range range,
                                              uint64_t seconds, br_schedule_pause **out, br_error *err);
void br_schedule_pause_end(br_schedule_pause *pause); /* Accepts NULL. */
