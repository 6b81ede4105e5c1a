/* A row as a line of output. docs/tables.md describes the formats. */
#pragma once

#include "format/tidb/record.h"

typedef enum { BR_LINE_JSONL, BR_LINE_SQL, BR_LINE_TSV, BR_LINE_CSV } br_line_format;

/* A line has a record's first `count` columns, each preceded by its text in `leads`, and then `end`. */
typedef struct {
    br_line_format format;
    const br_slice *leads;
    size_t count;
    br_slice end;
} br_line_layout;

BR_MUST_USE br_status br_put_row_line(br_buf *out, br_record *record, const br_line_layout *layout,
                                      br_error *err);
