/* A bucket counts retention and expiry from the day that an object was sent. So a table that a backup reuses
 * would lose its Object Lock, or expire, long before the backup that needs it. */
#pragma once

#include "storage/storage.h"

typedef struct {
    br_storage *shared;
    const char *const *names;
    size_t count;

    br_message warnings[2];
    size_t warning_count;
} br_reused_files;

/* Extends the reused tables' Object Lock to that of `model`, one of the backup's own objects in `own`, and
 * warns if a lifecycle rule will delete the oldest. A refused extension is a warning. Main thread only. */
BR_MUST_USE br_status br_protect_reused_files(br_reused_files *files, br_storage *own, const char *model,
                                              br_error *err);
