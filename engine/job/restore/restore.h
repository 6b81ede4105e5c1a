/* Loads a backup into a target. Everything is read and checked before the target's data changes. */
#pragma once

#include "db/target.h"
#include "job/restore/restore_filter.h"
#include "job/scan.h"

typedef struct {
    br_target_options target;
    br_slice old_prefix, new_prefix; /* The scans lie within the old one. */
    br_lease_choice leases;
    bool as_it_was; /* The scans are the whole backup, unchanged, so its files may be put back. */
    /* What else decides the staged data, beside the backup, the scans and the other members. NULL if that is
     * not known, as with a policy's functions: then the restore cannot be continued. */
    const char *plan;
    const char *reuse; /* An old copy of the database, or NULL. */
    bool may_be_empty; /* To find no keys is no reason for a warning. */
    bool dry_run;
    unsigned workers;
} br_restore_options;

/* One scan of `source` for each family, in the order in which to create them. */
BR_MUST_USE br_status br_restore(br_source *source, const br_scan *scans, size_t count,
                                 const char *target_url, const br_restore_options *options, br_result *result,
                                 br_error *err);
