/* What an incremental backup of tables needs beside the changed keys: the DDL jobs that `br restore` replays
 * first, and the ranges for which the changed keys are not enough. */
#pragma once

#include "db/tikv/tidb/schema.h"

/* All zero is empty. */
typedef struct {
    json_object *jobs; /* An array. */
    br_ranges whole;   /* In key order. They borrow from the schema. */
} br_tidb_history;

/* Reads what happened after `since`. `schema` is that of `view`, which must still show TiDB's own records.
 * Free `out` whatever the outcome. */
BR_MUST_USE br_status br_tidb_history_read(br_view *view, const br_tidb_schema *schema, uint64_t since,
                                           br_tidb_history *out, br_error *err);
void br_tidb_history_free(br_tidb_history *history);
