/* Numbers and times as TiDB prints them. Each br_put_ function appends to `out`, and gives false if its input
 * is not a valid value of that type. */
#pragma once

#include "base/coding.h"

static inline void br_put_text(br_buf *out, const char *text) {
    br_buf_append(out, br_slice_of(text));
}

/* With leading zeros up to `width` digits, which is at most 20. */
void br_put_digits(br_buf *out, uint64_t number, size_t width);
void br_put_signed(br_buf *out, int64_t number);

typedef enum {
    BR_REAL_DOUBLE, /* The fewest digits that read back as the same double. */
    BR_REAL_FLOAT,  /* The same for a float, but at most six where there is an exponent. */
    BR_REAL_JSON,   /* As a double, and never like an integer. */
    BR_REAL_VECTOR  /* The fewest digits for a float, and never an exponent. */
} br_real_style;
bool br_put_real(br_buf *out, double number, br_real_style style);

/* Takes a vector, which is a count and then that many floats. A wrong form sets `in->failed`. */
br_slice br_take_vector(br_decoder *in);
bool br_put_vector(br_buf *out, br_slice vector);

/* Takes a decimal, which starts with its precision and scale. A wrong form sets `in->failed`. */
br_slice br_take_decimal(br_decoder *in);
/* Prints `scale` digits after the point. False if that would drop any but zeros. */
bool br_put_decimal(br_buf *out, br_slice decimal, unsigned scale);

typedef struct {
    uint64_t year, month, day, hour, minute, second, microsecond;
} br_civil_time;
/* In the last two, `scale` is the number of digits of a second's fraction. */
bool br_put_date(br_buf *out, const br_civil_time *time);
bool br_put_datetime(br_buf *out, const br_civil_time *time, unsigned scale);
bool br_put_duration(br_buf *out, int64_t nanoseconds, unsigned scale);
