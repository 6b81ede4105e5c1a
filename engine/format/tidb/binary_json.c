#include "format/tidb/binary_json.h"

#include "base/base64.h"
#include "base/text.h"
#include "format/tidb/scalar_text.h"

enum {
    OBJECT = 1,
    ARRAY = 3,
    LITERAL = 4,
    SIGNED = 9,
    UNSIGNED,
    REAL,
    STRING,
    OPAQUE,
    DATE,
    DATETIME,
    TIMESTAMP,
    DURATION
};
enum { HEADER_SIZE = 8, KEY_ENTRY_SIZE = 6, VALUE_ENTRY_SIZE = 5, DEPTH_LIMIT = 128 };

static void put_escape(br_buf *out, uint8_t byte) {
    static const char plain[] = "\"\\\n\r\t\b\f", letters[] = "\"\\nrtbf";
    const char *found = memchr(plain, byte, sizeof plain - 1);
    br_buf_put(out, '\\');
    if (found) {
        br_buf_put(out, (uint8_t)letters[found - plain]);
    } else {
        br_put_text(out, "u00");
        br_append_hex(out, (br_slice){&byte, 1});
    }
}

bool br_put_json_string(br_buf *out, br_slice text) {
    br_buf_put(out, '"');
    for (br_decoder in = br_decode(text); in.left;) {
        size_t plain = 0;
        while (plain < in.left && in.at[plain] >= ' ' && in.at[plain] < 0x80 && in.at[plain] != '"' &&
               in.at[plain] != '\\')
            plain++;
        br_buf_append(out, br_take(&in, plain));
        if (in.left == 0) break;
        br_slice character = br_take(&in, *in.at < 0x80 ? 1 : br_utf8_length((br_slice){in.at, in.left}));
        if (character.size == 0) return false;
        if (character.size == 1)
            put_escape(out, character.data[0]);
        else if (br_equals(character, "\xe2\x80\xa8") || br_equals(character, "\xe2\x80\xa9"))
            br_put_text(out, character.data[2] == 0xa8 ? "\\u2028" : "\\u2029");
        else
            br_buf_append(out, character);
    }
    br_buf_put(out, '"');
    return true;
}

static br_slice take_value(br_decoder *in, uint8_t type) {
    br_decoder start = *in;
    if (type == OBJECT || type == ARRAY) {
        br_take32(in);
        br_take(in, (uint64_t)br_take32(in) - HEADER_SIZE);
    } else if (type == STRING || type == OPAQUE) {
        br_take(in, type == OPAQUE);
        br_take_string(in);
    } else if (type == LITERAL || (type >= SIGNED && type <= DURATION)) {
        br_take(in, type == LITERAL ? 1 : type == DURATION ? 12 : 8);
    } else {
        in->failed = true;
    }
    return (br_slice){start.at, start.left - in->left};
}

br_slice br_take_binary_json(br_decoder *in) {
    br_decoder start = *in;
    take_value(in, br_take8(in));
    return (br_slice){start.at, start.left - in->left};
}

/* Inside JSON a time has bit fields, unlike the time of a column. */
static bool put_time(br_buf *out, uint8_t type, uint64_t bits) {
    br_civil_time time = {bits >> 50,      bits >> 46 & 15, bits >> 41 & 31,    bits >> 36 & 31,
                          bits >> 30 & 63, bits >> 24 & 63, bits >> 4 & 0xfffff};
    if (type == DURATION) return br_put_duration(out, (int64_t)bits, 6);
    return type == DATE ? br_put_date(out, &time) : br_put_datetime(out, &time, 6);
}

static void put_base64(br_buf *out, br_slice bytes) {
    br_arena arena = {0};
    br_error err;
    const char *text = br_to_base64(&arena, bytes);
    if (br_arena_check(&arena, &err) == BR_OK)
        br_put_text(out, text);
    else
        out->failed = true;
    br_arena_free(&arena);
}

static bool put_scalar(br_buf *out, uint8_t type, br_decoder in) {
    static const char *const literals[] = {"null", "true", "false"};
    if (type == STRING) return br_put_json_string(out, br_take_string(&in));
    uint64_t bits = type == LITERAL || type == OPAQUE ? br_take8(&in) : br_take64(&in);
    double real;
    bool valid = true;
    switch (type) {
    case LITERAL:
        if (bits >= BR_COUNT(literals)) return false;
        br_put_text(out, literals[bits]);
        return true;
    case SIGNED:
        br_put_signed(out, (int64_t)bits);
        return true;
    case UNSIGNED:
        br_put_digits(out, bits, 1);
        return true;
    case REAL:
        memcpy(&real, &bits, sizeof real);
        return br_put_real(out, real, BR_REAL_JSON);
    case OPAQUE:
        br_put_text(out, "\"base64:type");
        br_put_digits(out, bits, 1);
        br_buf_put(out, ':');
        put_base64(out, br_take_string(&in));
        break;
    default:
        br_buf_put(out, '"');
        valid = put_time(out, type, bits);
    }
    br_buf_put(out, '"');
    return valid;
}

/* A container has a count, a size, entries that hold offsets, and then its keys and values. `budget` is the
 * bytes not yet accounted for, so entries that share their bytes cannot blow a small document up. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited. */
static bool put_value(br_buf *out, uint8_t type, br_decoder *from, size_t *budget, int depth) {
    br_slice value = take_value(from, type);
    if (from->failed || depth > DEPTH_LIMIT) return false;
    br_decoder in = br_decode(value);
    if (type != OBJECT && type != ARRAY)
        return !__builtin_sub_overflow(*budget, type == LITERAL ? 0 : value.size, budget) &&
               put_scalar(out, type, in);
    uint64_t count = br_take32(&in);
    br_take32(&in);
    br_decoder keys = br_decode(br_take(&in, type == OBJECT ? count * KEY_ENTRY_SIZE : 0));
    br_decoder entries = br_decode(br_take(&in, count * VALUE_ENTRY_SIZE));
    if (in.failed || __builtin_sub_overflow(*budget, value.size - in.left, budget)) return false;
    br_buf_put(out, type == OBJECT ? '{' : '[');
    for (uint64_t i = 0; i < count; i++) {
        if (i) br_put_text(out, ", ");
        if (type == OBJECT) {
            br_decoder at = br_decode(value);
            br_take(&at, br_take32(&keys));
            size_t size = br_take8(&keys);
            br_slice key = br_take(&at, size | (size_t)br_take8(&keys) << 8);
            if (at.failed || __builtin_sub_overflow(*budget, key.size, budget) ||
                !br_put_json_string(out, key))
                return false;
            br_put_text(out, ": ");
        }
        uint8_t inner = br_take8(&entries);
        br_decoder entry = br_decode(br_take(&entries, 4)), at = br_decode(value);
        if (inner != LITERAL) br_take(&at, br_take32(&entry));
        if (!put_value(out, inner, inner == LITERAL ? &entry : &at, budget, depth + 1)) return false;
    }
    br_buf_put(out, type == OBJECT ? '}' : ']');
    return true;
}

bool br_put_binary_json(br_buf *out, br_slice document) {
    br_decoder in = br_decode(document);
    size_t budget = document.size;
    uint8_t type = br_take8(&in);
    return put_value(out, type, &in, &budget, 0) && in.left == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth was checked. */
static bool has_sql_value(uint8_t type, br_decoder value) {
    if (type != OBJECT && type != ARRAY) return type >= OPAQUE;
    br_decoder in = value;
    uint64_t count = br_take32(&in);
    br_take32(&in);
    br_take(&in, type == OBJECT ? count * KEY_ENTRY_SIZE : 0);
    for (uint64_t i = 0; i < count; i++) {
        uint8_t inner = br_take8(&in);
        br_decoder at = value;
        br_take(&at, br_take32(&in));
        if (has_sql_value(inner, at)) return true;
    }
    return false;
}

bool br_binary_json_has_sql_value(br_slice document) {
    br_decoder in = br_decode(document);
    uint8_t type = br_take8(&in);
    return has_sql_value(type, in);
}
