/* Opens a committed backup: unseals and decodes `backupmeta`, and loads the catalogue. */
#pragma once

#include "backup/reader/stored.h"

/* Fills the zeroed `stored`, checking `backupmeta` against its seal. Close `stored` whatever the outcome. */
BR_MUST_USE br_status br_stored_open(br_stored *stored, const br_access *access, br_error *err);
/* Like br_stored_open, over a storage that it takes over. */
BR_MUST_USE br_status br_stored_open_in(br_stored *stored, br_storage *storage, const br_access *access,
                                        br_error *err);
