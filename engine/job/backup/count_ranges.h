/* Counts a database range by range, and takes an earlier count's totals for each range that has not changed.
 *
 * A count is a JSON array. Each range in it has its `family`, `from` and `to` in hex, its totals, its
 * `opaque_kvs`, and `inputs`: a hash of its bounds and of all that decides its pairs. The totals are reused
 * only if that hash is the same today. */
#pragma once

#include "job/backup/store_file.h"

/* Like br_count_source. `files` has one entry for each file that `store` lists, and `source` reads those. */
BR_MUST_USE br_status br_count_ranges(const br_file_store *store, const br_stored_file *files,
                                      br_source *source, br_range_counts *counts, br_totals **out,
                                      br_error *err);
