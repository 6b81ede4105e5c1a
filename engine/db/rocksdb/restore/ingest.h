/* All use of librocksdb: opening a database to ingest tables. */
#pragma once

#include "db/rocksdb/family_options.h"

typedef struct {
    const char *name;
    br_names tables; /* Paths, which ingestion consumes. Their keys must not overlap. */
} br_family_load;

/* Changes nothing, and refuses a database that the linked library could harm or could not open. For example,
 * librocksdb 7.8 opens a database whose merge operator it lacks, and drops the rest of the WAL for good. */
BR_MUST_USE br_status br_ingest_check(br_rocksdb *database, br_error *err);

/* Creates a database at `path`, or opens `existing` if that is not NULL; it must have passed br_ingest_check.
 * Then it creates the missing families of `loads` in order, by the record `family_options`, ingests each
 * family's tables in one call, and closes. `*done` counts the families finished, even after a failure. */
BR_MUST_USE br_status br_ingest(const char *path, const br_rocksdb *existing,
                                const json_object *family_options, const br_family_load *loads, size_t count,
                                size_t *done, br_error *err);
