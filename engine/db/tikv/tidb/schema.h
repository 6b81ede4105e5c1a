/* TiDB's databases and tables at one timestamp, read from its keys and made ready for `backupmeta`. */
#pragma once

#include "db/tikv/client/cursor.h"

/* A backup is a set of ranges, and yet an empty database or the placement policies have no rows. Each gets a
 * marker: a range among TiDB's own records, which a scan can take but which is never read or written. */
#define BR_TIDB_RECORDS "m"
#define BR_TIDB_POLICIES_MARKER ((br_range){br_slice_of("mPolicies"), br_slice_of("mPoliciet")})

typedef struct {
    int64_t id;
    const char *name, *json;
    bool has_tables, is_system;
    br_range marker; /* Used only if the database has no tables. */
} br_tidb_database;

typedef struct {
    int64_t id;
    size_t database; /* An index into `databases`. */
    const char *name, *json;
    size_t first_range, range_count; /* In `table_ranges`. */
} br_tidb_table;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_tidb_database) databases;
    BR_LIST(br_tidb_table) tables;
    BR_LIST(br_slice) policies;
    br_ranges table_ranges;
    br_ranges ranges; /* The markers and then all of `table_ranges`, in key order. */
    size_t marker_count;
    const char *new_collations; /* "True" or "False"; NULL if the cluster does not say. */
    br_arena strings;
} br_tidb_schema;

/* Free it whatever the outcome. */
BR_MUST_USE br_status br_tidb_schema_read(br_view *view, br_tidb_schema *out, br_error *err);
void br_tidb_schema_free(br_tidb_schema *schema);

/* Visits the rows of a table of the database mysql, if there is such a table. */
BR_MUST_USE br_status br_tidb_each_system_row(br_view *view, const br_tidb_schema *schema, const char *name,
                                              br_pair_visitor visit, void *context, br_error *err);
