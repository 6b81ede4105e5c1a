#include "db/tikv/tidb/row.h"

#include "base/coding.h"

enum { INDEXED_ROW = 128, WIDE = 1 };
enum { NULL_DATUM = 0, BYTES_DATUM = 2, SIGNED_DATUM = 8 };

static uint32_t take_number(br_decoder *in, size_t width) {
    br_slice bytes = br_take(in, width);
    uint32_t number = 0;
    for (size_t i = bytes.size; i-- > 0;) number = number << 8 | bytes.data[i];
    return number;
}

/* Row format 2: the ids of the columns, the offsets at which their values end, and then the values. */
static br_slice indexed_column(br_decoder in, uint32_t column) {
    bool wide = br_take8(&in) & WIDE;
    size_t id_width = wide ? 4 : 1, offset_width = wide ? 4 : 2;
    size_t present = take_number(&in, 2), nulls = take_number(&in, 2);
    br_decoder ids = br_decode(br_take(&in, (present + nulls) * id_width));
    br_decoder ends = br_decode(br_take(&in, present * offset_width));
    for (uint32_t start = 0; present-- > 0;) {
        uint32_t end = take_number(&ends, offset_width);
        br_slice value = br_take(&in, end - start);
        if (take_number(&ids, id_width) == column) return value;
        start = end;
    }
    return (br_slice){0};
}

/* Row format 1: each column's id is followed by its value. Numbers are non-negative zigzag varints. */
static br_slice listed_column(br_decoder in, uint32_t column) {
    while (br_take8(&in) == SIGNED_DATUM) {
        uint64_t id = br_take_varint(&in) / 2;
        uint8_t type = br_take8(&in);
        if (type == SIGNED_DATUM) br_take_varint(&in);
        if (type == NULL_DATUM || type == SIGNED_DATUM) continue;
        if (type != BYTES_DATUM) break;
        br_slice value = br_take(&in, br_take_varint(&in) / 2);
        if (id == column) return value;
    }
    return (br_slice){0};
}

br_slice br_tidb_text_column(br_slice row, uint32_t column) {
    br_decoder in = br_decode(row);
    return br_take8(&in) == INDEXED_ROW ? indexed_column(in, column) : listed_column(br_decode(row), column);
}
