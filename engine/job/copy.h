/* Copies a stored backup to another storage, byte for byte, checking each object. Main thread only. */
#pragma once

#include "backup/access.h"
#include "job/result.h"

/* The copy stays under the backup's own key. */
BR_MUST_USE br_status br_copy(br_source *backup, br_access to, unsigned workers, br_result *result,
                              br_error *err);
