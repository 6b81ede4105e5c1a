/* Puts the files of a file-mode backup back as they were, checking each on the way. Main thread only. */
#pragma once

#include "db/stored/kind.h"
#include "db/target.h"
#include "job/result.h"

/* With a NULL `target` it only checks. It does not fetch files that an earlier run has staged, nor tables
 * that an old copy of the database has. `reuse` is the directory of that copy, or NULL. */
BR_MUST_USE br_status br_restore_files(const br_source *backup, br_target *target, const char *reuse,
                                       unsigned workers, br_result *result, br_error *err);
