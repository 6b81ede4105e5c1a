/* One record of a MANIFEST: a change to the set of live files. */
#pragma once

#include "base/list.h"
#include "db/lsm/file_names.h"
#include "format/sst/layout.h"

typedef struct {
    uint64_t number, size, level;
    br_entry smallest, largest; /* Without values. */
    uint64_t smallest_sequence, largest_sequence;
    uint8_t unique_id[16];
    bool has_unique_id;
    uint64_t epoch;       /* Higher is newer within level 0; 0 if not recorded. */
    uint64_t oldest_blob; /* The oldest blob file that it refers to, or 0. */
} br_table_meta;

typedef struct {
    uint64_t number, count, bytes;
} br_blob_meta;

/* A WAL that must exist, at least this long. */
typedef struct {
    uint64_t number, size;
} br_tracked_wal;

/* All zero is empty. Slices borrow the record's bytes. */
typedef struct {
    uint64_t family;
    bool creates_family, drops_family;
    br_slice family_name, comparator, database_id;
    bool has_log_number, has_next_file, has_last_sequence, in_group;
    uint64_t log_number, last_sequence, min_log_to_keep, untracked_below;
    uint64_t group_remaining; /* Edits still to come in its atomic group. */

    br_numbers removed_tables;
    BR_LIST(br_table_meta) tables;
    BR_LIST(const uint8_t *) path_ids; /* The bytes that put a table in another than the first of db_paths. */
    BR_LIST(br_blob_meta) blobs, garbage;
    BR_LIST(br_tracked_wal) wals;
    bool has_rocksdb_fields; /* Any that LevelDB lacks. */
} br_version_edit;

/* Free the edit whatever the outcome. */
BR_MUST_USE br_status br_version_edit_decode(br_slice record, br_version_edit *edit, br_error *err);
void br_version_edit_free(br_version_edit *edit);

/* Encodes the edit that adds family `id` to a database with no writes yet. Family 0 is the default. */
void br_put_empty_family_edit(br_buf *out, uint64_t id, br_slice name, br_slice comparator,
                              uint64_t next_file);
