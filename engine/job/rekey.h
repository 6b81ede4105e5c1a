/* Gives pairs new keys. They are sorted on disk, and then read like any other source. */
#pragma once

#include "base/sort/sorter.h"
#include "job/scan.h"

/* For the last transform of the scans below: adds a pair under a new key, and keeps the old key with it. */
BR_MUST_USE br_status br_rekey_add(br_batch *batch, br_slice new_key, br_pair pair, br_error *err);

/* Sorts the pairs of the scans, which are of one family, into a source with that family alone. Reading it
 * fails where two pairs have the same key. `progress` may be NULL. Release `*out` whatever the outcome. */
BR_MUST_USE br_status br_rekey(const br_scan *scans, size_t count, br_sorter_options options,
                               br_progress *progress, br_source **out, br_error *err);
