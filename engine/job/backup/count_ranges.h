/* Counts a database range by range, and takes an earlier count's totals for each range that has not changed.
 *
 * A count is a JSON array. Each range in it has its `family`, `from` and `to` in hex, its totals, its
 * `opaque_kvs`, and `inputs`: a hash of its bounds and of all that decides its pairs. The totals are reused
 * only if that hash is the same today. */
#pragma once

#include "job/backup/store_file.h"

typedef struct br_range_count br_range_count;

/* Decides which ranges must be read. `files` has one entry for each file that `store` lists, and `source`
 * reads those. A postponed file counts as changed. Gives NULL if memory ran out; any other failure is kept
 * for br_range_count_finish. */
br_range_count *br_range_count_plan(const br_file_store *store, const br_stored_file *files,
                                    br_source *source, br_range_counts *counts);
/* About how much br_range_count_read will add to the backup's progress. */
uint64_t br_range_count_weight(const br_range_count *count);
/* Reads the ranges early, on a worker, while others send the postponed files. A failure is kept for
 * br_range_count_finish, since sending may yet find the damaged file that caused it. */
void br_range_count_read(br_range_count *count);
/* Like br_count_source, once every file is stored. It reads the ranges unless that has been done. */
BR_MUST_USE br_status br_range_count_finish(br_range_count *count, br_totals **out, br_error *err);
void br_range_count_free(br_range_count *count); /* Accepts NULL. */
