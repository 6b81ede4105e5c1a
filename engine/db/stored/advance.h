/* Carries a backup on to a later point, by the changes that a follower stored after it. */
#pragma once

#include "db/stored/kind.h"

/* Makes `source` the state at the position `to`, by the segments in `repository` of the series `tag`, from
 * number `serial` on: the segment with the first batch after the backup. Call it once, before any read. */
BR_MUST_USE br_status br_stored_source_advance(br_source *source, const br_access *repository,
                                               const char *tag, uint64_t serial, uint64_t to, br_error *err);

/* Names the extra file that holds the changes, for a file-mode backup that has been advanced. */
BR_MUST_USE br_status br_name_changes_file(const br_source *source, br_path *out, br_error *err);
/* The file that br_name_changes_file names, in memory. */
BR_MUST_USE br_status br_load_changes_file(const br_source *source, br_file **out, br_error *err);
/* Writes that same file to `sink`, which is NULL in a dry run. */
BR_MUST_USE br_status br_send_changes_file(const br_source *source, br_sink *sink, br_error *err);
