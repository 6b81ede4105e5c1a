/* What Lua, `backupmeta` and the result are told of TiDB's tables. */
#pragma once

#include "db/export.h"
#include "db/tikv/tidb/schema.h"

/* With "pattern" in `query`, gives the names of the databases and tables that this regular expression finds.
 * With "definitions", gives their JSON. Otherwise gives the tables with their ranges, and the markers. */
BR_MUST_USE br_status br_tidb_query(const br_tidb_schema *schema, const br_parameters *query,
                                    json_object **answer, br_error *err);

/* Holds what a `meta` points to. All zero is empty. */
typedef struct {
    BR_LIST(void *) blocks;
    br_arena strings;
} br_tidb_records;

/* Sets the schemas and policies of `meta`, and "tables" in `facts`. A table that the contents hold only in
 * part is an error. */
BR_MUST_USE br_status br_tidb_describe(const br_tidb_schema *schema, const br_export_contents *contents,
                                       br_tidb_records *records, Backup__BackupMeta *meta, json_object *facts,
                                       br_error *err);
void br_tidb_records_free(br_tidb_records *records);
