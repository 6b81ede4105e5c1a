/* Writes raw pairs through the client, a batch and a region at a time. */
#pragma once

#include "db/target.h"
#include "db/tikv/client/view.h"

/* With `checksum`, each batch is compared with what the stores hold right after it is written, while its
 * pairs are still at hand to explain a difference: other keys may lie between them, and some expire. */
BR_MUST_USE br_status br_raw_load(br_view *view, br_cursor *pairs, bool checksum, br_load_report *report,
                                  br_error *err);
