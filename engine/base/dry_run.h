/* The global dry run. From br_dry_run_begin until the process ends, storages discard writes
 * (storage/dry_run_storage.h), so do targets (db/dry_run_target.h), and the bindings send nothing. */
#pragma once

#include "base/status.h"

#include <stdbool.h>

/* Call it before any thread starts or anything is opened. It cannot be undone. */
void br_dry_run_begin(void);
bool br_is_dry_run(void);
/* Fails in a dry run. `action` is a verb and its object, such as "send mail". */
BR_MUST_USE br_status br_dry_run_forbid(const char *action, br_error *err);
