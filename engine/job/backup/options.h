#pragma once

#include "backup/names.h"
#include "format/json.h"
#include "format/sst/codec.h"

typedef struct {
    bool in_repository; /* Then the URL is the repository's. */
    bool allow_damaged; /* File mode stores a damaged file, and marks the backup, instead of failing. */
    /* With a plan (backup/checkpoint.h), a later run can continue this one. Valid only while it begins. */
    const char *plan;
    br_id resumed; /* The unfinished backup of that plan that this run continues; empty for none. */
    br_codec codec;
    int level;
    uint64_t file_size;
    unsigned workers;
    unsigned transform_workers; /* Used instead of `workers` when they have to wait for a transform. */
    /* For a source whose servers write the tables. */
    uint64_t rate_limit;
    bool send_credentials;
} br_backup_options;

typedef enum { BR_COUNT_NEVER, BR_COUNT_ALWAYS, BR_COUNT_IF_POSSIBLE } br_count_choice;

/* For a count that reuses totals: see job/backup/count_ranges.h. */
typedef struct {
    json_object *earlier;       /* Some or all ranges of an earlier count. They may be malformed. */
    json_object *earlier_files; /* See job/backup/known_files.h. */
    json_object *
        *found; /* Gets the new `ranges` and `files`. Those that are reused keep all their members. */
} br_range_counts;

/* For copying a source's files. */
typedef struct {
    br_count_choice count;
    const char *const *include, *const *ignore; /* Paths and patterns. Each list is NULL or ends in NULL. */
    br_range_counts *ranges;                    /* NULL unless the count is to be kept range by range. */
} br_copy_options;
