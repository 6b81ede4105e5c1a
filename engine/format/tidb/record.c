#include "format/tidb/record.h"

#include "base/text.h"
#include "format/br/tikv_encoding.h"
#include "format/tidb/scalar_text.h"

#include <stdlib.h>

enum { KEY_PREFIX_SIZE = 11 }; /* "t", the table's id and "_r". */
enum { FORMAT_2 = 128, WIDE = 1, HAS_CHECKSUM = 2 };

/* The index of the column with this `id`, or `count` if it was dropped. Ids mostly come in the order of the
 * columns, so the search starts at `*next`, just after the last column found. */
static size_t find_column(const br_record *record, uint64_t id, size_t *next) {
    for (size_t tried = 0, at = *next; tried < record->count; tried++, at++) {
        if (at == record->count) at = 0;
        if (record->columns[at].id != id) continue;
        *next = at + 1;
        return at;
    }
    return record->count;
}

static uint32_t take_number(br_decoder *in, size_t width) {
    br_slice bytes = br_take(in, width);
    uint32_t number = 0;
    for (size_t i = bytes.size; i-- > 0;) number = number << 8 | bytes.data[i];
    return number;
}

/* The ids of the columns with values, those of the NULLs, the offsets at which values end, and the values. */
static bool split_format_2(br_record *record, br_decoder in) {
    br_take8(&in);
    uint8_t flags = br_take8(&in);
    size_t id_width = flags & WIDE ? 4 : 1, offset_width = flags & WIDE ? 4 : 2, next = 0;
    size_t present = take_number(&in, 2), total = present + take_number(&in, 2);
    br_decoder ids = br_decode(br_take(&in, total * id_width));
    br_decoder ends = br_decode(br_take(&in, present * offset_width));
    for (uint32_t i = 0, start = 0; i < total && !in.failed; i++) {
        uint32_t end = i < present ? take_number(&ends, offset_width) : start;
        br_slice bytes = br_take(&in, (uint64_t)end - start);
        size_t at = find_column(record, take_number(&ids, id_width), &next);
        if (at < record->count)
            record->datums[at] = i < present ? br_untagged_datum(&record->columns[at], bytes)
                                             : (br_datum){.type = BR_DATUM_NULL};
        start = end;
    }
    return !in.failed && flags <= (WIDE | HAS_CHECKSUM) && (in.left == 0 || flags & HAS_CHECKSUM);
}

/* Each id is followed by its value. A row with no values is a single NULL. */
static bool split_format_1(br_record *record, br_decoder in) {
    if (in.left <= 1) return in.left == 1 && *in.at == 0;
    for (size_t next = 0; in.left && !in.failed;) {
        br_datum id = br_take_datum(&in), value = br_take_datum(&in);
        if (id.type != BR_DATUM_INTEGER) return false;
        size_t at = find_column(record, id.bits, &next);
        if (at < record->count) record->datums[at] = value;
    }
    return !in.failed;
}

/* The row leaves out what the key holds exactly. */
static br_datum datum_in_key(const br_column *column, br_slice key) {
    br_decoder in = br_decode(key);
    br_take(&in, KEY_PREFIX_SIZE);
    br_datum datum = {.type = BR_DATUM_INTEGER};
    if (column->is_handle) datum.bits = br_take_big64(&in) ^ UINT64_C(1) << 63;
    for (size_t part = 0; part < column->key_part; part++) datum = br_take_datum(&in);
    if (in.failed || datum.type == BR_DATUM_NULL || (column->is_handle && in.left))
        datum.type = BR_DATUM_MALFORMED;
    return datum;
}

br_status br_record_split(br_record *record, br_pair pair, br_error *err) {
    for (size_t i = 0; i < record->count; i++) record->datums[i].type = BR_DATUM_ABSENT;
    br_decoder in = br_decode(pair.value);
    if (!(in.left && *in.at == FORMAT_2 ? split_format_2(record, in) : split_format_1(record, in)))
        return br_fail(err, BR_UNSUPPORTED, "its value is in no row format that brlua knows");
    for (size_t i = 0; i < record->count; i++) {
        const br_column *column = &record->columns[i];
        if (column->is_handle || (column->key_part && record->datums[i].type == BR_DATUM_ABSENT))
            record->datums[i] = datum_in_key(column, pair.key);
    }
    return BR_OK;
}

double br_cell_real(const br_column *column, const br_cell *cell) {
    double real = br_datum_real(cell->datum);
    return column->kind == BR_COLUMN_FLOAT ? (double)(float)real : real;
}

br_status br_record_cell(br_record *record, size_t index, br_cell *out, br_error *err) {
    const br_column *column = &record->columns[index];
    *out = (br_cell){.datum = record->datums[index]};
    if (out->datum.type == BR_DATUM_ABSENT) {
        if (column->refusal)
            return br_fail(err, BR_UNSUPPORTED, "it lacks column %s, %s",
                           br_quote(br_slice_of(column->name)).text, column->refusal);
        out->is_null = !column->fallback.data;
        out->text = column->fallback;
        if (out->is_null || (column->kind != BR_COLUMN_FLOAT && column->kind != BR_COLUMN_DOUBLE))
            return BR_OK;
        double real = strtod((const char *)column->fallback.data, NULL);
        out->datum.type = BR_DATUM_REAL;
        memcpy(&out->datum.bits, &real, sizeof real);
    }
    out->is_null = out->datum.type == BR_DATUM_NULL;
    if (out->is_null) return BR_OK;
    if (out->datum.type == BR_DATUM_BYTES &&
        (column->kind == BR_COLUMN_TEXT || column->kind == BR_COLUMN_BYTES)) {
        out->text = out->datum.bytes;
        return BR_OK;
    }
    record->text.size = 0;
    if (!br_put_datum(&record->text, column, out->datum))
        return br_fail(err, BR_CORRUPT, "column %s holds bytes that are no value of its type",
                       br_quote(br_slice_of(column->name)).text);
    out->text = br_buf_slice(&record->text);
    return br_buf_check(&record->text, err);
}
