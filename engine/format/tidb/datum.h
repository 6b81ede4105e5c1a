/* One stored value of a TiDB column: how it is read from untrusted bytes, and its text. */
#pragma once

#include "base/coding.h"

typedef enum {
    BR_COLUMN_SIGNED,
    BR_COLUMN_UNSIGNED,
    BR_COLUMN_FLOAT,
    BR_COLUMN_DOUBLE,
    BR_COLUMN_DECIMAL,
    BR_COLUMN_TEXT,
    BR_COLUMN_BYTES,
    BR_COLUMN_BIT,
    BR_COLUMN_DATE,
    BR_COLUMN_DATETIME,
    BR_COLUMN_TIME,
    BR_COLUMN_YEAR,
    BR_COLUMN_ENUM,
    BR_COLUMN_SET,
    BR_COLUMN_JSON,
    BR_COLUMN_VECTOR
} br_column_kind;

/* Borrows its strings. */
typedef struct {
    const char *name;
    uint32_t id;
    br_column_kind kind;
    unsigned scale;          /* The digits after the point; for BIT, the number of bytes. */
    bool is_handle;          /* The key is this integer. */
    const br_slice *members; /* Of an ENUM or a SET. */
    size_t member_count;
    size_t key_part; /* Its place in a clustered key that holds its exact value, from 1; or 0. */
    /* For a row that lacks the column: `refusal`, if set, says why its value is unknown. Otherwise the value
     * is the NUL-terminated text `fallback`, or SQL's NULL if `fallback.data` is NULL. */
    const char *refusal;
    br_slice fallback;
} br_column;

typedef enum {
    BR_DATUM_ABSENT,
    BR_DATUM_NULL,
    BR_DATUM_INTEGER,
    BR_DATUM_REAL,
    BR_DATUM_BYTES,
    BR_DATUM_DECIMAL,
    BR_DATUM_JSON,
    BR_DATUM_VECTOR,
    BR_DATUM_GROUPED, /* Bytes in the memcomparable form. */
    BR_DATUM_MALFORMED
} br_datum_type;

typedef struct {
    br_datum_type type;
    uint64_t bits; /* Of an integer or a double. */
    br_slice bytes;
} br_datum;

/* Takes a value that starts with its type, as in keys and in row format 1. A wrong form sets `in->failed`. */
br_datum br_take_datum(br_decoder *in);
/* A value of row format 2, whose type only the column tells. */
br_datum br_untagged_datum(const br_column *column, br_slice bytes);
double br_datum_real(br_datum datum);
/* Appends TiDB's text, or the bytes of a binary string or a BIT. False if `datum` does not fit the column. */
bool br_put_datum(br_buf *out, const br_column *column, br_datum datum);
