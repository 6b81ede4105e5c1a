#include "db/rocksdb/file_check.h"

#include "db/lsm/blob_file.h"
#include "db/lsm/blob_reader.h"
#include "format/sst/table_reader.h"

static br_status check_options(br_file_stream *stream, br_error *err) {
    br_slice text;
    BR_TRY(br_file_stream_take(stream, br_file_stream_left(stream), &text, err));
    return br_options_file_check(text, err);
}

static br_status check_table(const br_live_file *live, br_file_stream *stream, br_check_depth depth,
                             br_error *err) {
    br_table *table;
    BR_TRY(br_table_open(stream->file, &table, err));
    br_status status = live ? br_check_live_table(live, table, err) : BR_OK;
    if (status == BR_OK) status = br_table_check(table, stream, depth, err);
    br_table_close(table);
    return status;
}

static bool parse_table_name(const char *name, uint64_t *number) {
    return br_parse_file_name(name, BR_TABLE_FILE, number) ||
           br_parse_file_name(name, BR_LEGACY_TABLE_FILE, number);
}

br_status br_rocksdb_check_file(const char *name, br_file_stream *stream, br_check_depth depth,
                                br_error *err) {
    uint64_t number;
    if (parse_table_name(name, &number)) return check_table(NULL, stream, depth, err);
    if (br_parse_file_name(name, BR_BLOB_FILE, &number))
        return br_blob_file_check(stream, &(br_blob_file_header){0}, err);
    if (br_parse_file_name(name, BR_WAL_FILE, &number) || br_parse_file_name(name, BR_MANIFEST_FILE, &number))
        return br_log_check(stream, number, err);
    if (br_parse_file_name(name, BR_OPTIONS_FILE, &number)) return check_options(stream, err);
    /* brlua writes CURRENT itself. */
    return strcmp(name, "CURRENT") == 0 ? BR_OK : br_fail(err, BR_UNSUPPORTED, "its kind is not known");
}

br_status br_rocksdb_check_unscanned(const char *name, br_file *file, br_error *err) {
    if (!parse_table_name(name, &(uint64_t){0})) return BR_OK;
    br_table *table;
    BR_TRY(br_table_open(file, &table, err));
    br_status status = br_table_check_meta_blocks(table, err);
    br_table_close(table);
    return status;
}

static bool is_configured_codec(const br_rocksdb *database, const br_live_file *blobs, unsigned codec) {
    static const char *const names[] = {[BR_CODEC_NONE] = "kNoCompression",
                                        [BR_CODEC_SNAPPY] = "kSnappyCompression",
                                        [BR_CODEC_ZLIB] = "kZlibCompression",
                                        [BR_CODEC_BZIP2] = "kBZip2Compression",
                                        [BR_CODEC_LZ4] = "kLZ4Compression",
                                        [BR_CODEC_LZ4HC] = "kLZ4HCCompression",
                                        [BR_CODEC_ZSTD] = "kZSTD"};
    const char *family =
        (const char *)br_manifest_family(&database->snapshot.manifest, blobs->family)->name.data;
    return codec < BR_COUNT(names) && names[codec] &&
           strcmp(names[codec],
                  br_family_option(&database->snapshot.options, family, "blob_compression_type")) == 0;
}

/* Looks in a table for a reference to a blob file. A table that cannot be read has none. */
static br_status find_reference(const br_live_file *live, uint64_t number, br_blob_reference *out,
                                br_error *err) {
    br_table *table;
    br_read_context context = {.read_ahead = 256 * BR_KIB};
    br_table_reader reader = {0};
    br_status status = br_table_open(live->file, &table, err);
    if (status == BR_OK) status = br_table_reader_open(&reader, table, (br_slice){0}, &context, err);
    while (status == BR_OK && reader.valid && out->number != number) {
        if (br_tag_type(reader.entry.tag) == BR_ENTRY_BLOB)
            *out = br_decode_blob_reference(reader.entry.value);
        status = br_table_reader_next(&reader, err);
    }
    br_table_reader_close(&reader);
    br_decompressor_free(&context.decompressor);
    br_table_close(table);
    return status == BR_CORRUPT || status == BR_UNSUPPORTED ? BR_OK : status;
}

/* RocksDB refuses a blob whose reference names another codec than the file's header. If the header's `codec`
 * differs from OPTIONS, which may have changed since, it is compared with a table's reference. */
static br_status check_blob_codec(const br_rocksdb *database, const br_live_file *blobs, unsigned codec,
                                  br_error *err) {
    if (is_configured_codec(database, blobs, codec)) return BR_OK;
    const br_manifest *manifest = &database->snapshot.manifest;
    br_blob_reference found = {0};
    for (size_t i = manifest->files.count; i-- > 0 && found.number != blobs->number;) {
        const br_live_file *live = manifest->files.items[i];
        uint64_t oldest = live->table.oldest_blob;
        if (live->family == blobs->family && oldest && oldest <= blobs->number)
            BR_TRY(find_reference(live, blobs->number, &found, err));
    }
    if (found.number != blobs->number || found.codec == codec) return BR_OK;
    return br_fail(err, BR_CORRUPT, "its header names another codec than the tables that refer to it");
}

static br_status check_blobs(const br_rocksdb *database, const br_live_file *blobs, br_file_stream *stream,
                             br_error *err) {
    br_blob_file_header header;
    BR_TRY(br_blob_file_check(stream, &header, err));
    if (header.family != blobs->family) return br_fail(err, BR_CORRUPT, "its header names another family");
    return check_blob_codec(database, blobs, header.codec, err);
}

br_status br_rocksdb_check_own_file(const br_rocksdb *database, const char *name, br_file_stream *stream,
                                    br_error *err) {
    uint64_t number;
    if (!parse_table_name(name, &number) && !br_parse_file_name(name, BR_BLOB_FILE, &number))
        return br_rocksdb_check_file(name, stream, BR_CHECK_SUMS, err);
    const br_live_file *live = br_manifest_file(&database->snapshot.manifest, number);
    BR_TRY(br_check_live_size(live, stream->file, err));
    return live->is_blob ? check_blobs(database, live, stream, err)
                         : check_table(live, stream, BR_CHECK_SUMS, err);
}
