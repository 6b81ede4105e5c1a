#include "parsers.h"

#include "base/text.h"
#include "base/url.h"
#include "db/rocksdb/file_check.h"
#include "db/tikv/tidb/definition.h"
#include "db/tikv/tidb/row.h"
#include "format/br/tikv_encoding.h"
#include "format/sst/table_reader.h"
#include "format/tidb/row_line.h"
#include "net/grpc_frames.h"
#include "storage/cloud/client/document.h"

#include <assert.h>

typedef struct {
    br_file base;
    const uint8_t *data;
} memory_file;

static br_status read_memory(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    (void)err;
    if (size) memcpy(out, ((memory_file *)file)->data + offset, size);
    return BR_OK;
}

static bool read_entries(br_table *table, br_slice from) {
    br_read_context context = {.read_ahead = 4 * BR_KIB};
    br_table_reader reader = {0};
    br_buf copy = {0};
    br_error err;
    br_status status = br_table_reader_open(&reader, table, from, &context, &err);
    for (; status == BR_OK && reader.valid; status = br_table_reader_next(&reader, &err)) {
        br_buf_assign(&copy, reader.entry.key);
        br_buf_append(&copy, reader.entry.value);
    }
    br_buf_free(&copy);
    br_table_reader_close(&reader);
    br_decompressor_free(&context.decompressor);
    return status == BR_OK;
}

/* The checks of file mode get the input as each kind of file. */
static bool check_file(br_slice input) {
    static const br_file_ops ops = {.read = read_memory};
    static const char *const names[] = {"000001.sst", "000001.blob", "000001.log", "OPTIONS-000001"};
    memory_file file = {{.ops = &ops, .size = input.size}, input.data};
    bool accepted = false;
    for (size_t i = 0; i < BR_COUNT(names); i++) {
        br_error err;
        br_file_stream stream = {.file = &file.base};
        accepted |= br_rocksdb_check_file(names[i], &stream, BR_CHECK_CONTENTS, &err) == BR_OK;
        br_file_stream_free(&stream);
    }
    return accepted;
}

static bool parse_table(br_slice input) {
    static const br_file_ops ops = {.read = read_memory};
    memory_file file = {{.ops = &ops, .size = input.size}, input.data};
    br_table *table;
    br_error err;
    check_file(input);
    if (br_table_open(&file.base, &table, &err) != BR_OK) return false;
    bool accepted = read_entries(table, br_slice_of("")) && read_entries(table, br_slice_of("key:030"));
    br_table_close(table);
    return accepted;
}

static bool lies_within(br_slice part, br_slice whole) {
    return part.size == 0 || (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

/* A key has one spelling, or two keys could decode as one. */
static bool parse_versioned_key(br_slice input) {
    br_buf key = {0}, again = {0};
    uint64_t timestamp;
    bool accepted = br_decode_versioned_key(input, &key, &timestamp);
    if (accepted) br_put_versioned_key(&again, br_buf_slice(&key), timestamp);
    assert(!accepted || br_compare(br_buf_slice(&again), input) == 0);
    br_buf_free(&key);
    br_buf_free(&again);
    return accepted;
}

static bool parse_mvcc(br_slice input) {
    br_write_record record;
    bool is_record = br_decode_write_record(input, &record);
    assert(!is_record || !record.is_inline || lies_within(record.value, input));
    for (int api = 0; api <= BACKUP__API_VERSION__V2; api++) {
        br_raw_value raw;
        bool is_raw = br_decode_raw_value((Backup__ApiVersion)api, input, &raw);
        assert(!is_raw || lies_within(raw.value, input));
    }
    return parse_versioned_key(input) || is_record;
}

static bool parse_tidb_row(br_slice input) {
    br_slice column = br_tidb_text_column(input, 2);
    assert(lies_within(column, input));
    return column.size > 0;
}

/* There is a column of each kind, whose id is its kind plus one. The input is a row, and also a clustered
 * key. */
static bool parse_tidb_record(br_slice input) {
    enum { COUNT = BR_COLUMN_VECTOR + 1 };
    const br_slice members[] = {br_slice_of("a"), br_slice_of("")}, leads[COUNT] = {0};
    br_column columns[COUNT];
    br_datum datums[COUNT];
    for (unsigned i = 0; i < COUNT; i++)
        columns[i] = (br_column){.name = "c",
                                 .id = i + 1,
                                 .kind = (br_column_kind)i,
                                 .scale = 2,
                                 .members = members,
                                 .member_count = BR_COUNT(members)};
    br_record record = {.columns = columns, .datums = datums, .count = COUNT};
    br_buf line = {0};
    br_error err;
    bool accepted = false, is_row = br_record_split(&record, (br_pair){input, input}, &err) == BR_OK;
    for (unsigned format = BR_LINE_JSONL; is_row && format <= BR_LINE_CSV; format++) {
        br_line_layout layout = {.format = (br_line_format)format, .leads = leads, .count = COUNT};
        line.size = 0;
        if (br_put_row_line(&line, &record, &layout, &err) != BR_OK) continue;
        accepted = true;
        assert(format == BR_LINE_TSV || br_is_utf8(br_buf_slice(&line)));
        assert(format == BR_LINE_CSV || !memchr(line.data, '\n', line.size));
    }
    for (unsigned i = 0; i < COUNT; i++) columns[i].key_part = i % 3 + 1;
    if (br_record_split(&record, (br_pair){input, {(const uint8_t *)"", 1}}, &err) == BR_OK)
        for (size_t i = 0; i < COUNT; i++)
            accepted |= br_record_cell(&record, i, &(br_cell){0}, &err) == BR_OK && i == 0;
    br_buf_free(&line);
    br_buf_free(&record.text);
    return accepted;
}

static bool parse_tidb_table(br_slice input) {
    br_arena strings = {0};
    br_ranges ranges = {0};
    br_definition table;
    br_error err;
    bool accepted = br_definition_parse(br_arena_text(&strings, input), &table, &err) == BR_OK;
    if (accepted) {
        accepted = br_table_prepare(&table, (int64_t[BR_COUNTER_KINDS]){1, 2, 3, 4}, &err) == BR_OK &&
                   br_table_ranges(&table, &strings, &ranges, &err) == BR_OK;
        br_definition_free(&table);
    }
    free(ranges.items);
    br_arena_free(&strings);
    return accepted;
}

static bool gather_messages(br_slice input, size_t chunk, br_buf *messages) {
    br_grpc_frames frames = {.limit = BR_KIB};
    br_status status = BR_OK;
    for (size_t at = 0; status == BR_OK && at < input.size; at += chunk) {
        br_error err;
        status =
            br_grpc_frames_add(&frames, (br_slice){input.data + at, BR_MIN(chunk, input.size - at)}, &err);
        for (br_slice message; br_grpc_frames_take(&frames, &message); br_buf_put(messages, '\n'))
            br_buf_append(messages, message);
    }
    bool accepted = status == BR_OK && !br_grpc_frames_has_part(&frames);
    br_buf_free(&frames.bytes);
    return accepted;
}

/* How the network cuts the bytes must not matter. */
static bool parse_grpc_frames(br_slice input) {
    br_buf at_once = {0}, in_chunks = {0};
    bool accepted = gather_messages(input, input.size, &at_once);
    bool also_accepted = gather_messages(input, input.size % 7 + 1, &in_chunks);
    assert(accepted == also_accepted && br_compare(br_buf_slice(&at_once), br_buf_slice(&in_chunks)) == 0);
    br_buf_free(&at_once);
    br_buf_free(&in_chunks);
    return accepted;
}

static bool parse_cloud_reply(br_slice input) {
    br_document document = {0};
    br_error err;
    bool accepted = br_document_parse(&document, input, &err) == BR_OK && document.root;
    br_document_free(&document);
    return accepted;
}

/* The spelling that is recorded must be fit for JSON, and lead to the same place. */
static void check_spelling(const br_url *url) {
    static br_url again;
    br_error err;
    assert(br_is_utf8(br_slice_of(url->text)));
    if (strlen(url->text) >= PATH_MAX) return; /* Escapes have made it longer than may be typed. */
    br_status status = br_url_parse(url->text, "local", &again, &err);
    assert(status == BR_OK && strcmp(again.host, url->host) == 0 &&
           strcmp(again.path.text, url->path.text) == 0);
}

static bool parse_url(br_slice input) {
    static br_url url;
    br_arena strings = {0};
    br_parameters parameters = {0};
    br_error err;
    const char *text = br_arena_text(&strings, input);
    bool accepted = br_url_parse(text, "local", &url, &err) == BR_OK &&
                    br_url_parameters(text, &parameters, &err) == BR_OK;
    if (accepted) check_spelling(&url);
    br_parameters_free(&parameters);
    br_arena_free(&strings);
    return accepted;
}

const fuzz_parser fuzz_parsers[] = {{"table", parse_table},
                                    {"check_file", check_file},
                                    {"mvcc", parse_mvcc},
                                    {"grpc_frames", parse_grpc_frames},
                                    {"url", parse_url},
                                    {"cloud_reply", parse_cloud_reply},
                                    {"tidb_row", parse_tidb_row},
                                    {"tidb_record", parse_tidb_record},
                                    {"tidb_table", parse_tidb_table},
                                    {NULL, NULL}};
