#include "format/tidb/scalar_text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const uint32_t powers_of_ten[] = {1,      10,      100,      1000,      10000,
                                         100000, 1000000, 10000000, 100000000, 1000000000};

void br_put_digits(br_buf *out, uint64_t number, size_t width) {
    uint8_t digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (uint8_t)('0' + number % 10);
        number /= 10;
    } while (at && (number || sizeof digits - at < width));
    br_buf_append(out, (br_slice){digits + at, sizeof digits - at});
}

static uint64_t put_sign(br_buf *out, int64_t number) {
    if (number >= 0) return (uint64_t)number;
    br_buf_put(out, '-');
    return 0 - (uint64_t)number;
}

void br_put_signed(br_buf *out, int64_t number) {
    br_put_digits(out, put_sign(out, number), 1);
}

typedef struct {
    uint8_t digits[DBL_DECIMAL_DIG];
    int count, exponent;
} real_digits;

static real_digits shortest_digits(double size, bool is_float, int most) {
    char text[40];
    /* Fewer digits than the type always keeps show as trailing zeros, except in a subnormal number. */
    bool is_subnormal = size < (is_float && most > FLT_DIG ? (double)FLT_MIN : DBL_MIN);
    for (int count = is_subnormal ? 1 : is_float ? FLT_DIG : DBL_DIG;; count++) {
        snprintf(text, sizeof text, "%.*e", count - 1, size);
        if (count >= most || (is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == size) break;
    }
    real_digits found = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') found.digits[found.count++] = (uint8_t)*at;
    found.exponent = (int)strtol(at + 1, NULL, 10);
    while (found.count > 1 && found.digits[found.count - 1] == '0') found.count--;
    return found;
}

bool br_put_real(br_buf *out, double number, br_real_style style) {
    bool is_float = style == BR_REAL_FLOAT || style == BR_REAL_VECTOR;
    double size = is_float ? (double)(float)fabs(number) : fabs(number);
    if (!isfinite(size)) return false;
    bool scientific =
        style != BR_REAL_VECTOR && (size >= (is_float ? (double)1e15F : 1e15) || (size != 0 && size < 1e-15));
    real_digits real = shortest_digits(size, is_float, is_float && scientific ? FLT_DIG : DBL_DECIMAL_DIG);
    if (signbit(number)) br_buf_put(out, '-');
    int whole = scientific ? 1 : real.exponent + 1;
    for (int i = BR_MIN(whole - 1, 0); i < BR_MAX(whole, real.count); i++) {
        if (i == whole) br_buf_put(out, '.');
        br_buf_put(out, i >= 0 && i < real.count ? real.digits[i] : '0');
    }
    if (scientific) {
        br_buf_put(out, 'e');
        br_put_signed(out, real.exponent);
    } else if (style == BR_REAL_JSON && whole >= real.count) {
        br_put_text(out, ".0");
    }
    return true;
}

br_slice br_take_vector(br_decoder *in) {
    br_decoder start = *in;
    br_take(in, (uint64_t)br_take32(in) * sizeof(float));
    return (br_slice){start.at, start.left - in->left};
}

bool br_put_vector(br_buf *out, br_slice vector) {
    br_decoder in = br_decode(vector);
    uint32_t count = br_take32(&in);
    if (in.failed || in.left != (uint64_t)count * sizeof(float)) return false;
    br_buf_put(out, '[');
    while (in.left) {
        uint32_t bits = br_take32(&in);
        float element;
        memcpy(&element, &bits, sizeof element);
        if (!br_put_real(out, (double)element, BR_REAL_VECTOR)) return false;
        if (in.left) br_buf_put(out, ',');
    }
    br_buf_put(out, ']');
    return true;
}

/* A decimal has big-endian groups of nine digits, counted outwards from the point. */
enum { GROUP_DIGITS = 9, MOST_DIGITS = 81 };

static size_t packed_size(unsigned digits) {
    return (size_t)(digits / GROUP_DIGITS) * 4 + (digits % GROUP_DIGITS + 1) / 2;
}

br_slice br_take_decimal(br_decoder *in) {
    const uint8_t *start = in->at;
    unsigned precision = br_take8(in), scale = br_take8(in);
    if (precision == 0 || precision > MOST_DIGITS || scale > precision) in->failed = true;
    if (in->failed) return (br_slice){0};
    return (br_slice){start, 2 + br_take(in, packed_size(precision - scale) + packed_size(scale)).size};
}

/* The first bit is set for a positive number. A negative one has all its bits inverted. */
static bool unpack_digits(br_slice packed, unsigned whole, unsigned precision, uint8_t *digits) {
    unsigned inversion = packed.data[0] & 0x80 ? 0 : 0xff;
    size_t at = 0;
    for (unsigned done = 0; done < precision;) {
        unsigned count =
            done == 0 && whole % GROUP_DIGITS ? whole % GROUP_DIGITS : BR_MIN(precision - done, GROUP_DIGITS);
        uint32_t group = 0;
        for (size_t end = at + packed_size(count); at < end; at++)
            group = group << 8 | (packed.data[at] ^ inversion ^ (at ? 0 : 0x80));
        if (group >= powers_of_ten[count]) return false;
        for (unsigned i = count; i-- > 0; group /= 10) digits[done + i] = (uint8_t)('0' + group % 10);
        done += count;
    }
    return true;
}

bool br_put_decimal(br_buf *out, br_slice decimal, unsigned scale) {
    br_decoder in = br_decode(decimal);
    br_take_decimal(&in);
    if (in.failed || in.left) return false;
    unsigned precision = decimal.data[0], whole = precision - decimal.data[1], first = 0;
    uint8_t digits[MOST_DIGITS] = {0};
    if (!unpack_digits((br_slice){decimal.data + 2, decimal.size - 2}, whole, precision, digits))
        return false;
    for (unsigned i = whole + scale; i < precision; i++)
        if (digits[i] != '0') return false;
    while (first < precision && digits[first] == '0') first++;
    if (first < precision && !(decimal.data[2] & 0x80)) br_buf_put(out, '-');
    br_buf_append(out, first < whole ? (br_slice){digits + first, whole - first} : br_slice_of("0"));
    if (scale) br_buf_put(out, '.');
    for (unsigned i = whole; i < whole + scale; i++) br_buf_put(out, i < precision ? digits[i] : '0');
    return true;
}

static void put_part(br_buf *out, uint8_t separator, uint64_t number) {
    br_buf_put(out, separator);
    br_put_digits(out, number, 2);
}

static bool put_clock(br_buf *out, const br_civil_time *time, unsigned scale) {
    if (scale > 6 || time->minute > 59 || time->second > 59 || time->microsecond > 999999) return false;
    br_put_digits(out, time->hour, 2);
    put_part(out, ':', time->minute);
    put_part(out, ':', time->second);
    if (scale == 0) return true;
    br_buf_put(out, '.');
    br_put_digits(out, time->microsecond / powers_of_ten[6 - scale], scale);
    return true;
}

bool br_put_date(br_buf *out, const br_civil_time *time) {
    br_put_digits(out, time->year, 4);
    put_part(out, '-', time->month);
    put_part(out, '-', time->day);
    return time->year <= 9999 && time->month <= 12;
}

bool br_put_datetime(br_buf *out, const br_civil_time *time, unsigned scale) {
    if (!br_put_date(out, time) || time->hour > 23) return false;
    br_buf_put(out, ' ');
    return put_clock(out, time, scale);
}

bool br_put_duration(br_buf *out, int64_t nanoseconds, unsigned scale) {
    uint64_t microseconds = put_sign(out, nanoseconds) / 1000, seconds = microseconds / 1000000;
    br_civil_time time = {.hour = seconds / 3600,
                          .minute = seconds / 60 % 60,
                          .second = seconds % 60,
                          .microsecond = microseconds % 1000000};
    return put_clock(out, &time, scale);
}
