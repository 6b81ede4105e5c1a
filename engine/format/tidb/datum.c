#include "format/tidb/datum.h"

#include "format/br/tikv_encoding.h"
#include "format/tidb/binary_json.h"
#include "format/tidb/scalar_text.h"

#define SIGN_BIT (UINT64_C(1) << 63)

enum { NIL, GROUPED_BYTES, COUNTED_BYTES, INT, UINT, REAL, DECIMAL, DURATION, VARINT, UVARINT, JSON };
enum { VECTOR = 20 };

static br_datum integer(uint64_t bits) {
    return (br_datum){.type = BR_DATUM_INTEGER, .bits = bits};
}

static br_datum of_bytes(br_datum_type type, br_slice bytes) {
    return (br_datum){.type = type, .bytes = bytes};
}

static uint64_t take_zigzag(br_decoder *in) {
    uint64_t folded = br_take_varint(in);
    return folded & 1 ? ~(folded >> 1) : folded >> 1;
}

/* A double is stored so that its bytes sort as the numbers do. */
static br_datum take_real(br_decoder *in) {
    uint64_t bits = br_take_big64(in);
    return (br_datum){.type = BR_DATUM_REAL, .bits = bits & SIGN_BIT ? bits ^ SIGN_BIT : ~bits};
}

static br_slice take_groups(br_decoder *in) {
    br_decoder start = *in;
    do br_take(in, 8);
    while (br_take8(in) == 0xff);
    return (br_slice){start.at, start.left - in->left};
}

br_datum br_take_datum(br_decoder *in) {
    switch (br_take8(in)) {
    case NIL:
        return (br_datum){.type = BR_DATUM_NULL};
    case GROUPED_BYTES:
        return of_bytes(BR_DATUM_GROUPED, take_groups(in));
    case COUNTED_BYTES:
        return of_bytes(BR_DATUM_BYTES, br_take(in, take_zigzag(in)));
    case INT:
    case DURATION:
        return integer(br_take_big64(in) ^ SIGN_BIT);
    case UINT:
        return integer(br_take_big64(in));
    case REAL:
        return take_real(in);
    case DECIMAL:
        return of_bytes(BR_DATUM_DECIMAL, br_take_decimal(in));
    case VARINT:
        return integer(take_zigzag(in));
    case UVARINT:
        return integer(br_take_varint(in));
    case JSON:
        return of_bytes(BR_DATUM_JSON, br_take_binary_json(in));
    case VECTOR:
        return of_bytes(BR_DATUM_VECTOR, br_take_vector(in));
    default:
        in->failed = true;
        return (br_datum){.type = BR_DATUM_MALFORMED};
    }
}

static br_datum_type stored_type(br_column_kind kind) {
    switch (kind) {
    case BR_COLUMN_FLOAT:
    case BR_COLUMN_DOUBLE:
        return BR_DATUM_REAL;
    case BR_COLUMN_DECIMAL:
        return BR_DATUM_DECIMAL;
    case BR_COLUMN_TEXT:
    case BR_COLUMN_BYTES:
        return BR_DATUM_BYTES;
    case BR_COLUMN_JSON:
        return BR_DATUM_JSON;
    case BR_COLUMN_VECTOR:
        return BR_DATUM_VECTOR;
    default:
        return BR_DATUM_INTEGER;
    }
}

br_datum br_untagged_datum(const br_column *column, br_slice bytes) {
    br_datum_type type = stored_type(column->kind);
    br_decoder in = br_decode(bytes);
    if (type == BR_DATUM_REAL) return bytes.size == 8 ? take_real(&in) : of_bytes(BR_DATUM_MALFORMED, bytes);
    if (type != BR_DATUM_INTEGER) return of_bytes(type, bytes);
    if (bytes.size != 1 && bytes.size != 2 && bytes.size != 4 && bytes.size != 8)
        return of_bytes(BR_DATUM_MALFORMED, bytes);
    bool is_signed = column->kind == BR_COLUMN_SIGNED || column->kind == BR_COLUMN_TIME;
    uint64_t bits = is_signed && bytes.data[bytes.size - 1] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = bytes.size; i-- > 0;) bits = bits << 8 | bytes.data[i];
    return integer(bits);
}

double br_datum_real(br_datum datum) {
    double real;
    memcpy(&real, &datum.bits, sizeof real);
    return real;
}

static br_civil_time unpack_time(uint64_t bits) {
    uint64_t months = bits >> 46;
    return (br_civil_time){months / 13,     months % 13,     bits >> 41 & 31, bits >> 36 & 31,
                           bits >> 30 & 63, bits >> 24 & 63, bits & 0xffffff};
}

static bool put_set(br_buf *out, const br_column *column, uint64_t bits) {
    for (size_t i = 0; bits && i < column->member_count; i++, bits >>= 1) {
        if (!(bits & 1)) continue;
        br_buf_append(out, column->members[i]);
        if (bits > 1) br_buf_put(out, ',');
    }
    return bits == 0;
}

static bool put_bits(br_buf *out, uint64_t bits, unsigned size) {
    if (size > 8 || (size < 8 && bits >> 8 * size)) return false;
    while (size-- > 0) br_buf_put(out, (uint8_t)(bits >> 8 * size));
    return true;
}

bool br_put_datum(br_buf *out, const br_column *column, br_datum datum) {
    if (datum.type == BR_DATUM_GROUPED && stored_type(column->kind) == BR_DATUM_BYTES) {
        br_decoder in = br_decode(datum.bytes);
        br_take_memcomparable(&in, out);
        return !in.failed;
    }
    if (datum.type != stored_type(column->kind)) return false;
    br_civil_time time;
    switch (column->kind) {
    case BR_COLUMN_SIGNED:
        br_put_signed(out, (int64_t)datum.bits);
        return true;
    case BR_COLUMN_UNSIGNED:
    case BR_COLUMN_YEAR:
        br_put_digits(out, datum.bits, column->kind == BR_COLUMN_YEAR ? 4 : 1);
        return true;
    case BR_COLUMN_FLOAT:
        return br_put_real(out, br_datum_real(datum), BR_REAL_FLOAT);
    case BR_COLUMN_DOUBLE:
        return br_put_real(out, br_datum_real(datum), BR_REAL_DOUBLE);
    case BR_COLUMN_DECIMAL:
        return br_put_decimal(out, datum.bytes, column->scale);
    case BR_COLUMN_BIT:
        return put_bits(out, datum.bits, column->scale);
    case BR_COLUMN_DATE:
    case BR_COLUMN_DATETIME:
        time = unpack_time(datum.bits);
        return column->kind == BR_COLUMN_DATE ? br_put_date(out, &time)
                                              : br_put_datetime(out, &time, column->scale);
    case BR_COLUMN_TIME:
        return br_put_duration(out, (int64_t)datum.bits, column->scale);
    case BR_COLUMN_ENUM: /* 0 is the empty value that a lax sql_mode stores for a wrong one. */
        if (datum.bits > column->member_count) return false;
        if (datum.bits) br_buf_append(out, column->members[datum.bits - 1]);
        return true;
    case BR_COLUMN_SET:
        return put_set(out, column, datum.bits);
    case BR_COLUMN_JSON:
        return br_put_binary_json(out, datum.bytes);
    case BR_COLUMN_VECTOR:
        return br_put_vector(out, datum.bytes);
    default:
        br_buf_append(out, datum.bytes);
        return true;
    }
}
