/* A cluster's backups as one source. Each part merges a backup and its incrementals under a new prefix. */
#pragma once

#include "db/source.h"

typedef struct {
    br_slice old_prefix, new_prefix;
    br_source **backups; /* Oldest first. There is at least one, and each has one family. */
    size_t backup_count;
} br_merged_part;

/* Copies the parts and retains their backups. `newest` gives the URL and the point in time. A part without
 * prefixes covers the ranges of its first backup; any other part covers all of its new prefix. A range that
 * is read must lie within one part. Release `*out` whatever the outcome. */
BR_MUST_USE br_status br_merged_source_open(const br_source *newest, const br_merged_part *parts,
                                            size_t count, br_source **out, br_error *err);
