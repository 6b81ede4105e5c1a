/* Backups of a cluster as one source: each part is a chain, merged by key, whose keys move to a new prefix.
 */
#pragma once

#include "db/source.h"

typedef struct {
    br_slice old_prefix, new_prefix;
    br_source **backups; /* Oldest first. There is at least one, and each has one family. */
    size_t backup_count;
} br_merged_part;

/* It copies the parts and retains their backups. `newest` gives the URL and the point in time. A part without
 * prefixes covers what its first backup covers, and any other all of its new prefix. A range that is read
 * must lie within one part. Release `*out` whatever the outcome. */
BR_MUST_USE br_status br_merged_source_open(const br_source *newest, const br_merged_part *parts,
                                            size_t count, br_source **out, br_error *err);
