/* Restores all that can be read of a damaged backup, and records which keys it cannot vouch for. */
#pragma once

#include "job/restore/restore.h"

/* With a sound backup this is br_restore. With a damaged backup the target is still committed, with all that
 * could be read, but the result has `lost_ranges` and the status is BR_DAMAGED. */
BR_MUST_USE br_status br_salvage(br_source *backup, const br_scan *scans, size_t count,
                                 const char *target_url, const br_restore_options *options, br_result *result,
                                 br_error *err);
