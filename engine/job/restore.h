/* Loads scans into a target. Everything is read and checked before the target's data changes. */
#pragma once

#include "db/target.h"
#include "job/scan.h"

typedef struct {
    br_target_options target;
    bool dry_run;
    unsigned workers;
} br_restore_options;

/* One scan of `source` for each family, in the order in which to create them. */
BR_MUST_USE br_status br_restore(br_source *source, const br_scan *scans, size_t count,
                                 const char *target_url, const br_restore_options *options, br_result *result,
                                 br_error *err);
