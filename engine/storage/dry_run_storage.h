/* A storage as a dry run sees it. Reads and listings are real. Writes, removals and locks go to noop://, and
 * so do those of a server that is told where to write. */
#pragma once

#include "storage/storage.h"

/* Replaces `*storage` with a wrapper that owns it. On failure it closes the storage and sets it to NULL. */
BR_MUST_USE br_status br_dry_run_storage(br_storage **storage, br_error *err);
