/* Counts the pairs of a backup in file mode. */
#pragma once

#include "job/backup/store_file.h"

/* Reads the source, but the repository's copy of each file that is BR_FILE_REPLACED. `files` has one entry
 * for each listed file. `*out` gets each family's totals; the caller frees it whatever the outcome. `ranges`
 * may be NULL. */
BR_MUST_USE br_status br_count_files(const br_file_store *store, const br_stored_file *files,
                                     br_range_counts *ranges, br_totals **out, br_error *err);
