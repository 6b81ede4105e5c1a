/* Counts the pairs of a backup in file mode. */
#pragma once

#include "job/backup/count_ranges.h"

/* Whether the count will go range by range, as in count_ranges.h. */
bool br_counts_by_range(const br_file_store *store, const br_range_counts *ranges);

/* Counts the source's pairs, reading the repository's copy of each file that is BR_FILE_REPLACED. `files` has
 * one entry for each listed file. `*out` gets each family's totals; free it whatever the outcome. `ranges`,
 * unless NULL, has the earlier totals to reuse, and gets the new ones. `early` is NULL, or a count that read
 * the source while files were being sent. Its totals are used unless a file was replaced. */
BR_MUST_USE br_status br_count_files(const br_file_store *store, const br_stored_file *files,
                                     br_range_counts *ranges, br_range_count *early, br_totals **out,
                                     br_error *err);
