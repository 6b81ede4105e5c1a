/* Protects the shared tables that a backup reuses rather than sends, as repo/reused_files.h describes. */
#pragma once

#include "job/backup/state.h"

/* Call it after the list of copies is stored. What the bucket refuses is only a warning. */
BR_MUST_USE br_status br_backup_protect_reused_files(br_backup *backup, br_error *err);
