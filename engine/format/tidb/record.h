/* A row of a TiDB table, from its untrusted key and value, in either row format. */
#pragma once

#include "base/batch.h"
#include "format/tidb/datum.h"

/* The caller provides both arrays, and frees `text`. */
typedef struct {
    const br_column *columns;
    br_datum *datums; /* One for each column. They borrow from the pair. */
    size_t count;
    br_buf text;
    const br_column *inexact; /* The last column whose SQL text would load as another value; else NULL. */
} br_record;

typedef struct {
    bool is_null;
    br_slice text; /* As br_put_datum gives it. It holds until the next cell is taken. */
    br_datum datum;
} br_cell;

/* Finds each column's value, but decodes none, so a column that is not asked for cannot fail. */
BR_MUST_USE br_status br_record_split(br_record *record, br_pair pair, br_error *err);
/* Decodes the value of column `index`, after br_record_split. An error names the column. */
BR_MUST_USE br_status br_record_cell(br_record *record, size_t index, br_cell *out, br_error *err);
/* The exact value in a cell of a FLOAT or a DOUBLE that is not NULL. */
double br_cell_real(const br_column *column, const br_cell *cell);
