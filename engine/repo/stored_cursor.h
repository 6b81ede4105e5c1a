/* Reads pairs from a stored backup, trusting none of it.
 *
 * Every block and key is checked on the way. On leaving a file it checks the SHA-256 of all of that file, and
 * its totals if the range took in the whole. A lookup of one key checks only the blocks that it reads. */
#pragma once

#include "repo/stored.h"

/* Borrows its arguments. */
BR_MUST_USE br_status br_stored_cursor_open(const br_stored *stored, const br_catalogue_family *family,
                                            br_range range, br_cursor **out, br_error *err);
