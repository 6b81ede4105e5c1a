#include "format/tidb/row_line.h"

#include "base/text.h"
#include "format/tidb/binary_json.h"
#include "format/tidb/scalar_text.h"

static bool is_integer(br_column_kind kind) {
    return kind == BR_COLUMN_SIGNED || kind == BR_COLUMN_UNSIGNED;
}

static bool is_real(br_column_kind kind) {
    return kind == BR_COLUMN_FLOAT || kind == BR_COLUMN_DOUBLE;
}

static bool is_binary(br_column_kind kind) {
    return kind == BR_COLUMN_BYTES || kind == BR_COLUMN_BIT;
}

static void put_hex(br_buf *out, const char *before, br_slice bytes, uint8_t after) {
    br_put_text(out, before);
    br_append_hex(out, bytes);
    br_buf_put(out, after);
}

/* A quote inside is doubled. */
static void put_quoted(br_buf *out, const char *opening, br_slice text) {
    br_put_text(out, opening);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == (uint8_t)*opening) br_buf_put(out, text.data[i]);
        br_buf_put(out, text.data[i]);
    }
    br_buf_put(out, (uint8_t)*opening);
}

static bool put_jsonl(br_buf *out, const br_column *column, const br_cell *cell) {
    if (is_binary(column->kind))
        put_hex(out, "\"", cell->text, '"');
    else if (is_integer(column->kind) || column->kind == BR_COLUMN_JSON)
        br_buf_append(out, cell->text);
    else
        return br_put_json_string(out, cell->text);
    return true;
}

/* What a backslash means depends on sql_mode, and clients change line ends. */
static bool needs_hex(br_slice text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] == '\\') return true;
    return false;
}

static bool put_sql(br_buf *out, const br_column *column, const br_cell *cell) {
    br_column_kind kind = column->kind;
    if (is_real(kind)) { /* Without an exponent the server would read a decimal. */
        size_t start = out->size;
        if (!br_put_real(out, br_cell_real(column, cell), BR_REAL_DOUBLE)) return false;
        if (!out->failed && !memchr(out->data + start, 'e', out->size - start)) br_put_text(out, "e0");
    } else if (is_integer(kind) || kind == BR_COLUMN_DECIMAL || kind == BR_COLUMN_YEAR) {
        br_buf_append(out, cell->text);
    } else if (kind == BR_COLUMN_ENUM && cell->datum.type == BR_DATUM_INTEGER && cell->datum.bits == 0) {
        br_buf_put(out, '0');
    } else if (is_binary(kind) || !br_is_utf8(cell->text)) {
        put_hex(out, "x'", cell->text, '\'');
    } else if (needs_hex(cell->text)) {
        /* TiDB would take _utf8mb4 x'...' for bytes in the column's character set, and refuse it as JSON. */
        put_hex(out, "CONVERT(x'", cell->text, '\'');
        br_put_text(out, " USING utf8mb4)");
    } else {
        put_quoted(out, "'", cell->text);
    }
    return true;
}

/* LOAD DATA would take a stray byte over 127 for the start of a character, and swallow a tab after it. */
static bool put_tsv(br_buf *out, const br_column *column, const br_cell *cell) {
    static const char plain[] = "\\\t\n\r\0", letters[] = "\\tnr0";
    if (is_real(column->kind)) return br_put_real(out, br_cell_real(column, cell), BR_REAL_DOUBLE);
    bool is_utf8 = br_is_utf8(cell->text);
    for (size_t i = 0; i < cell->text.size; i++) {
        uint8_t byte = cell->text.data[i];
        const char *found = byte < ' ' || byte == '\\' ? memchr(plain, byte, sizeof plain - 1) : NULL;
        if (found || (byte >= 0x80 && !is_utf8)) br_buf_put(out, '\\');
        br_buf_put(out, found ? (uint8_t)letters[found - plain] : byte);
    }
    return true;
}

/* A spreadsheet would run text that starts like a formula, unless an apostrophe comes first. */
static bool put_csv(br_buf *out, const br_column *column, const br_cell *cell) {
    br_column_kind kind = column->kind;
    br_slice text = cell->text;
    if (is_binary(kind)) {
        br_append_hex(out, text);
        if (text.size == 0) br_put_text(out, "\"\"");
        return true;
    }
    bool is_free_text = kind == BR_COLUMN_TEXT || kind == BR_COLUMN_ENUM || kind == BR_COLUMN_SET;
    size_t first = 0;
    while (first < text.size && text.data[first] <= ' ') first++;
    bool is_formula = is_free_text && first < text.size && strchr("=+-@", text.data[first]);
    bool is_plain = text.size && !is_formula;
    for (size_t i = 0; is_plain && i < text.size; i++)
        is_plain = text.data[i] >= ' ' && text.data[i] != '"' && text.data[i] != ',' && text.data[i] != ';';
    if (is_plain)
        br_buf_append(out, text);
    else
        put_quoted(out, is_formula ? "\"'" : "\"", text);
    return br_is_utf8(text);
}

static const struct {
    bool (*put)(br_buf *out, const br_column *column, const br_cell *cell);
    const char *null;
} formats[] = {[BR_LINE_JSONL] = {put_jsonl, "null"},
               [BR_LINE_SQL] = {put_sql, "NULL"},
               [BR_LINE_TSV] = {put_tsv, "\\N"},
               [BR_LINE_CSV] = {put_csv, ""}};

br_status br_put_row_line(br_buf *out, br_record *record, const br_line_layout *layout, br_error *err) {
    for (size_t i = 0; i < layout->count; i++) {
        br_cell cell;
        BR_TRY(br_record_cell(record, i, &cell, err));
        if (layout->format == BR_LINE_SQL && cell.datum.type == BR_DATUM_JSON &&
            br_binary_json_has_sql_value(cell.datum.bytes))
            record->inexact = &record->columns[i];
        br_buf_append(out, layout->leads[i]);
        if (cell.is_null)
            br_put_text(out, formats[layout->format].null);
        else if (!formats[layout->format].put(out, &record->columns[i], &cell))
            return br_fail(
                err, BR_UNSUPPORTED,
                "column %s holds text that is not UTF-8, which only the formats sql and tsv can carry",
                br_quote(br_slice_of(record->columns[i].name)).text);
    }
    br_buf_append(out, layout->end);
    return br_buf_check(out, err);
}
