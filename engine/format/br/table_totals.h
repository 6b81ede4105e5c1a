/* The totals that a TiDB backup records for each table, which its files must add up to. */
#pragma once

#include "base/list.h"
#include "format/br/data_file.h"

/* All zero is empty. */
typedef struct {
    uint64_t schema_count, table_count; /* With or without a checksum. A database has a schema too. */
    BR_LIST(struct br_table_total) tables;
    BR_LIST(struct br_table_id) ids; /* Of the tables and their partitions. */
    bool files_span_tables;          /* Then a file's bounds do not tell its table, and nothing is checked. */
} br_table_totals;

/* Counts a schema, and records its table's totals if it has a checksum. */
BR_MUST_USE br_status br_table_totals_add(br_table_totals *totals, const Backup__Schema *schema,
                                          br_error *err);
/* Adds up `files` for each table, and compares with the recorded totals. A difference is BR_CORRUPT. */
BR_MUST_USE br_status br_table_totals_check(const br_table_totals *totals, const br_data_file *files,
                                            size_t count, br_error *err);
void br_table_totals_free(br_table_totals *totals);
