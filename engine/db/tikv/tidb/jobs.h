/* TiDB's DDL jobs, in the JSON that TiDB keeps and BR records. */
#pragma once

#include "db/tikv/tidb/schema.h"

typedef enum {
    BR_JOB_NONE = 0,
    BR_JOB_CREATE_DATABASE = 1,
    BR_JOB_CREATE_TABLE = 3,
    BR_JOB_ADD_INDEX = 7,
    BR_JOB_ADD_FOREIGN_KEY = 9,
    BR_JOB_TRUNCATE_TABLE = 11,
    BR_JOB_MODIFY_COLUMN = 12,
    BR_JOB_RECOVER_TABLE = 25,
    BR_JOB_ADD_PRIMARY_KEY = 32,
    BR_JOB_EXCHANGE_PARTITION = 42,
    BR_JOB_ADD_CHECK = 43,
    BR_JOB_ALTER_CHECK = 45,
    BR_JOB_FIRST_OF_PLACEMENT = 49,
    BR_JOB_LAST_OF_PLACEMENT = 56,
    BR_JOB_SEVERAL_CHANGES = 61,
    BR_JOB_FLASHBACK_CLUSTER = 62,
    BR_JOB_RECOVER_DATABASE = 63,
    BR_JOB_REORGANIZE_PARTITION = 64,
    BR_JOB_ADD_PARTITIONING = 71,
    BR_JOB_REMOVE_PARTITIONING = 72,
} br_job_type;

typedef struct {
    json_object *json;
    int64_t id, type, database;
    int64_t version;                   /* Of the schema that the job left. */
    int64_t table_before, table_after; /* Some jobs give a table a new id. */
} br_tidb_job;

typedef BR_LIST(br_tidb_job) br_tidb_jobs;

/* The version of the schema that the view shows. */
BR_MUST_USE br_status br_tidb_schema_version(br_view *view, int64_t *out, br_error *err);
/* Gives the finished jobs that took the schema from version `after` to the view's, oldest first. As in BR,
 * placement jobs and policies are left out. Free `out` whatever the outcome. */
BR_MUST_USE br_status br_tidb_jobs_read(br_view *view, const br_tidb_schema *schema, int64_t after,
                                        br_tidb_jobs *out, br_error *err);
void br_tidb_jobs_free(br_tidb_jobs *jobs);
