#include "format/sst/table.h"

#include "base/crypto/checksum.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* Makes XXH3 use the widest vectors that the processor has. */
#endif

#define LEGACY_MAGIC UINT64_C(0xdb4775248b80fb57)
#define PLAIN_MAGIC UINT64_C(0x8242229663bf9564)
#define LEGACY_PLAIN_MAGIC UINT64_C(0x4f3418eb7a8f13b8)
#define CUCKOO_MAGIC UINT64_C(0x926789d0c5f17873)

enum { OLDEST_FORMAT = 2, FIRST_SALTED_FORMAT = 6, NEWEST_FORMAT = 7 };
enum { LEGACY_FOOTER_SIZE = 48 };
enum { INDEX_PLAIN, INDEX_HASH, INDEX_PARTITIONED, INDEX_FIRST_KEY };

/* Indexes stay loaded between uses, which makes lookups quick, until they add up to this. */
#define KEPT_INDEX_LIMIT (32 * BR_MIB)
static atomic_size_t kept_index_bytes;

static uint32_t checksum_of(const br_table *table, br_slice bytes, uint64_t offset) {
    uint32_t sum;
    switch (table->checksum_type) {
    case BR_CHECKSUM_NONE: /* Zero is stored, which tells such a table from one whose footer has rotted. */
        sum = 0;
        break;
    case BR_CHECKSUM_CRC32C:
        sum = br_masked_crc32c(bytes);
        break;
    case BR_CHECKSUM_XXH32:
        sum = XXH32(bytes.data, bytes.size, 0);
        break;
    case BR_CHECKSUM_XXH64:
        sum = (uint32_t)XXH64(bytes.data, bytes.size, 0);
        break;
    default:
        sum = (uint32_t)XXH3_64bits(bytes.data, bytes.size - 1) ^ bytes.data[bytes.size - 1] * 0x6b9083d9U;
    }
    if (table->format_version < FIRST_SALTED_FORMAT) return sum;
    return sum + (table->checksum_base ^ ((uint32_t)offset + (uint32_t)(offset >> 32)));
}

static bool is_intact(const br_table *table, br_handle handle, const uint8_t *stored) {
    return checksum_of(table, (br_slice){stored, handle.size + 1}, handle.offset) ==
           br_load32(stored + handle.size + 1);
}

br_status br_table_check_block(const br_table *table, br_handle handle, const uint8_t *stored,
                               br_error *err) {
    bool intact = is_intact(table, handle, stored);
    /* Ingestion may overwrite the global sequence number, and leaves the checksum as it was for zeros. */
    uint64_t at = table->global_sequence_offset - handle.offset;
    if (!intact && table->global_sequence && at < handle.size && handle.size - at >= sizeof(uint64_t) &&
        br_load64(stored + at) == table->global_sequence) {
        br_buf original = {0};
        br_buf_append(&original, (br_slice){stored, handle.size + BR_TRAILER_SIZE});
        if (!original.data) return br_fail_memory(err);
        br_store64(original.data + at, 0);
        intact = is_intact(table, handle, original.data);
        br_buf_free(&original);
    }
    if (intact) return BR_OK;
    return br_fail(err, BR_CORRUPT, "the block at offset %" PRIu64 " fails its checksum", handle.offset);
}

br_status br_table_check_handle(const br_table *table, br_handle handle, br_error *err) {
    uint64_t end = table->file->size - BR_TRAILER_SIZE;
    if (handle.offset <= end && handle.size <= end - handle.offset) return BR_OK;
    return br_fail(err, BR_CORRUPT, "a block at offset %" PRIu64 " lies past the end of the file",
                   handle.offset);
}

br_status br_table_unpack(const br_table *table, br_handle handle, const uint8_t *stored,
                          br_decompressor *decompressor, br_dictionary *dictionary, br_buf *scratch,
                          br_slice *plain, br_error *err) {
    BR_TRY(br_table_check_block(table, handle, stored, err));
    /* Forks of LevelDB disagree on what the other types mean, and frame them differently from RocksDB. */
    if (table->format_version == 0 && stored[handle.size] > BR_CODEC_SNAPPY)
        return br_fail(err, BR_UNSUPPORTED,
                       "it has compression type %u; in LevelDB's format only Snappy is supported",
                       stored[handle.size]);
    return br_decompress(decompressor, stored[handle.size], dictionary, (br_slice){stored, handle.size},
                         scratch, plain, err);
}

static br_status read_stored(const br_table *table, br_handle handle, br_buf *out, br_error *err) {
    BR_TRY(br_table_check_handle(table, handle, err));
    return br_file_read(table->file, handle.offset, handle.size + BR_TRAILER_SIZE, out, err);
}

br_status br_table_read_block(const br_table *table, br_handle handle, br_buf *out, br_error *err) {
    br_buf stored = {0};
    br_decompressor decompressor = {0};
    br_slice plain = {0};
    br_status status = read_stored(table, handle, &stored, err);
    if (status == BR_OK)
        status = br_table_unpack(table, handle, stored.data, &decompressor, NULL, out, &plain, err);
    if (status == BR_OK && plain.data == stored.data) br_buf_assign(out, plain);
    br_decompressor_free(&decompressor);
    br_buf_free(&stored);
    return status == BR_OK ? br_buf_check(out, err) : status;
}

/* From format 6 the footer has a checksum, and the metaindex lies just before it. */
static br_status parse_salted_footer(br_table *table, br_error *err) {
    uint64_t offset = table->file->size - BR_FOOTER_SIZE;
    uint8_t footer[BR_FOOTER_SIZE];
    memcpy(footer, table->footer, sizeof footer);
    uint32_t expected = br_load32(footer + 5);
    table->checksum_base = br_load32(footer + 9);
    footer[0] = (uint8_t)table->checksum_type;
    memset(footer + 5, 0, 4);
    if (br_load32(footer + 1) != 0x007a003e ||
        checksum_of(table, (br_slice){footer, sizeof footer}, offset) != expected)
        return br_fail(err, BR_CORRUPT, "the footer fails its checksum");
    if (br_load64(footer + 33) != 0)
        return br_fail(err, BR_UNSUPPORTED, "the footer uses a feature that is newer than this brlua");
    table->metaindex.size = br_load32(footer + 13);
    table->metaindex.offset = offset - BR_TRAILER_SIZE - table->metaindex.size;
    return BR_OK;
}

static br_status parse_footer(br_table *table, br_error *err) {
    if (table->format_version >= FIRST_SALTED_FORMAT) return parse_salted_footer(table, err);
    br_decoder in = br_decode((br_slice){table->footer + 1, 40});
    table->metaindex = br_take_handle(&in);
    table->index = br_take_handle(&in);
    return in.failed ? br_fail(err, BR_CORRUPT, "the footer is malformed") : BR_OK;
}

/* An unknown type is either a newer RocksDB's, or rot. It is rot if a known type fits the metaindex. */
static br_status refuse_checksum_type(br_table *table, br_buf *scratch, br_error *err) {
    for (table->checksum_type = 0; table->checksum_type <= BR_CHECKSUM_XXH3; table->checksum_type++) {
        br_status status = parse_footer(table, err);
        if (status == BR_OK) status = br_table_read_block(table, table->metaindex, scratch, err);
        if (status == BR_OK) return br_fail(err, BR_CORRUPT, "the footer names the wrong checksum type");
        if (status != BR_CORRUPT) return status;
    }
    return br_fail(err, BR_UNSUPPORTED, "checksum type %u is not supported", table->footer[0]);
}

static br_status refuse_format(const br_table *table, br_error *err) {
    return br_fail(err, BR_UNSUPPORTED,
                   "table format_version %" PRIu32 " is not supported, only 0 and %d to %d",
                   table->format_version, OLDEST_FORMAT, NEWEST_FORMAT);
}

/* LevelDB's footer has no checksum type and no version: only the two handles, padding and the magic. */
static br_status parse_legacy_footer(br_table *table, br_error *err) {
    table->footer_size = LEGACY_FOOTER_SIZE;
    table->checksum_type = BR_CHECKSUM_CRC32C;
    memmove(table->footer, table->footer + BR_FOOTER_SIZE - LEGACY_FOOTER_SIZE, LEGACY_FOOTER_SIZE);
    br_decoder in = br_decode((br_slice){table->footer, LEGACY_FOOTER_SIZE - sizeof(uint64_t)});
    table->metaindex = br_take_handle(&in);
    table->index = br_take_handle(&in);
    return in.failed ? br_fail(err, BR_CORRUPT, "the footer is malformed") : BR_OK;
}

static br_status read_footer(br_table *table, br_buf *scratch, br_error *err) {
    if (table->file->size < BR_FOOTER_SIZE) return br_fail(err, BR_CORRUPT, "too short to be a table");
    BR_TRY(br_file_read(table->file, table->file->size - BR_FOOTER_SIZE, BR_FOOTER_SIZE, scratch, err));
    const uint8_t *footer = memcpy(table->footer, scratch->data, BR_FOOTER_SIZE);
    uint64_t magic = br_load64(footer + 45);
    if (magic == PLAIN_MAGIC || magic == LEGACY_PLAIN_MAGIC || magic == CUCKOO_MAGIC)
        return br_fail(err, BR_UNSUPPORTED, "it is a %s; a scan can read only block-based tables",
                       magic == CUCKOO_MAGIC ? "CuckooTable" : "PlainTable");
    if (magic == LEGACY_MAGIC) return parse_legacy_footer(table, err);
    table->footer_size = BR_FOOTER_SIZE;
    table->format_version = br_load32(footer + 41);
    if (magic != BR_TABLE_MAGIC || table->format_version == 0)
        return br_fail(err, BR_CORRUPT, "it does not end as a block-based table does");
    table->checksum_type = footer[0];
    if (table->checksum_type > BR_CHECKSUM_XXH3) return refuse_checksum_type(table, scratch, err);
    /* A newer format is believed only if its footer's checksum holds. */
    BR_TRY(parse_footer(table, err));
    return table->format_version > NEWEST_FORMAT ? refuse_format(table, err) : BR_OK;
}

/* Before format 6 no checksum covers the footer's version, but the properties may contradict it. */
static br_status check_format(const br_table *table, br_error *err) {
    if (table->format_version == 0 || table->format_version >= OLDEST_FORMAT) return BR_OK;
    if (table->index_shape.tag_size && !table->index_shape.delta_handles) return refuse_format(table, err);
    return br_fail(err, BR_CORRUPT, "the footer names a format_version that is too old for the index");
}

static br_status read_metaindex(br_table *table, br_buf *scratch, br_block *block, br_handle *properties,
                                br_error *err) {
    BR_TRY(br_table_read_block(table, table->metaindex, scratch, err));
    BR_TRY(br_block_start(block, br_buf_slice(scratch), (br_block_shape){.index = true}, err));
    while (br_block_next(block)) {
        br_slice name = br_block_key(block);
        if (br_equals(name, "rocksdb.properties")) *properties = block->handle;
        if (br_equals(name, "rocksdb.index")) table->index = block->handle;
        if (br_equals(name, "rocksdb.compression_dict")) table->dictionary = block->handle;
        if (br_equals(name, "rocksdb.range_del")) table->range_deletions = block->handle;
    }
    BR_TRY(br_block_check(block, err));
    table->has_properties = properties->size > 0;
    if ((table->has_properties || table->format_version == 0) && table->index.size) return BR_OK;
    return br_fail(err, BR_CORRUPT, "the table lacks its properties or its index");
}

static br_status note_property(br_table *table, br_slice name, br_slice value, br_error *err) {
    br_decoder in = br_decode(value);
    if (br_equals(name, "rocksdb.block.based.table.index.type")) {
        uint32_t type = br_take32(&in);
        if (type > INDEX_FIRST_KEY)
            return br_fail(err, BR_UNSUPPORTED, "index type %u is not supported", type);
        table->partitioned_index = type == INDEX_PARTITIONED;
        table->index_shape.first_keys = type == INDEX_FIRST_KEY;
    } else if (br_equals(name, "rocksdb.index.key.is.user.key")) {
        table->index_shape.tag_size = br_take_varint(&in) ? 0 : BR_TAG_SIZE;
    } else if (br_equals(name, "rocksdb.index.value.is.delta.encoded")) {
        table->index_shape.delta_handles = br_take_varint(&in) != 0;
    } else if (br_equals(name, "rocksdb.external_sst_file.version")) {
        table->external = br_take32(&in) >= 2;
    } else if (br_equals(name, "rocksdb.merge.operator") && !br_equals(value, "nullptr")) {
        snprintf(table->merge_operator, sizeof table->merge_operator, "%.*s", (int)value.size, value.data);
    } else if (br_equals(name, "rocksdb.creating.session.identity") && value.size < sizeof table->session) {
        snprintf(table->session, sizeof table->session, "%.*s", (int)value.size, value.data);
    } else if (br_equals(name, "rocksdb.creating.db.identity") && value.size < sizeof table->database) {
        snprintf(table->database, sizeof table->database, "%.*s", (int)value.size, value.data);
    } else if (br_equals(name, "rocksdb.standard.index.is.stub") && br_take_varint(&in)) {
        return br_fail(err, BR_UNSUPPORTED, "it has only a user-defined index, which a scan cannot follow");
    } else if (br_equals(name, "rocksdb.original.file.number")) {
        table->original_number = br_take_varint(&in);
    } else if (br_equals(name, "rocksdb.num.entries")) {
        table->entries = br_take_varint(&in);
    } else if (br_equals(name, "rocksdb.deleted.keys")) {
        table->deletions = br_take_varint(&in);
    } else if (br_equals(name, "rocksdb.num.range-deletions")) {
        table->range_deletion_count = br_take_varint(&in);
    } else if (br_equals(name, "rocksdb.compression") && value.size && memchr(value.data, ';', value.size)) {
        /* An application's own scheme may give the type bytes other meanings. */
        if (!br_starts_with(value, ";") && !br_starts_with(value, "BuiltinV2;"))
            return br_fail(err, BR_UNSUPPORTED, "the compression scheme %s is not supported",
                           br_quote(value).text);
    }
    return in.failed ? br_fail(err, BR_CORRUPT, "the property %s is malformed", br_quote(name).text) : BR_OK;
}

/* The properties have not passed their checksum yet. */
static br_status find_global_sequence(br_table *table, br_handle handle, br_slice bytes, br_block *block,
                                      br_error *err) {
    BR_TRY(br_block_start(block, bytes, (br_block_shape){0}, err));
    while (br_block_next(block)) {
        if (!br_equals(br_block_key(block), "rocksdb.external_sst_file.global_seqno") ||
            block->value.size != 8)
            continue;
        table->global_sequence = br_load64(block->value.data);
        table->global_sequence_offset = handle.offset + (uint64_t)(block->value.data - bytes.data);
    }
    return br_block_check(block, err);
}

static br_status read_properties(br_table *table, br_handle handle, br_buf *stored, br_block *block,
                                 br_error *err) {
    BR_TRY(read_stored(table, handle, stored, err));
    br_slice bytes = {stored->data, handle.size};
    if (!is_intact(table, handle, stored->data)) {
        if (find_global_sequence(table, handle, bytes, block, err) == BR_NOMEM) return BR_NOMEM;
        BR_TRY(br_table_check_block(table, handle, stored->data, err));
    }
    BR_TRY(br_block_start(block, bytes, (br_block_shape){0}, err));
    while (br_block_next(block)) BR_TRY(note_property(table, br_block_key(block), block->value, err));
    return br_block_check(block, err);
}

br_status br_table_open(br_file *file, br_table **out, br_error *err) {
    *out = NULL;
    br_table *table = malloc(sizeof *table);
    if (!table) return br_fail_memory(err);
    *table = (br_table){.file = file,
                        .index_shape = {.tag_size = BR_TAG_SIZE, .index = true},
                        .mutex = PTHREAD_MUTEX_INITIALIZER};
    br_buf scratch = {0};
    br_block block = {0};
    br_handle properties = {0};
    br_status status = read_footer(table, &scratch, err);
    if (status == BR_OK) status = read_metaindex(table, &scratch, &block, &properties, err);
    if (status == BR_OK && table->has_properties)
        status = read_properties(table, properties, &scratch, &block, err);
    if (status == BR_OK) status = check_format(table, err);
    br_block_free(&block);
    br_buf_free(&scratch);
    if (status == BR_OK)
        *out = table;
    else
        br_table_close(table);
    return status;
}

void br_table_close(br_table *table) {
    if (!table) return;
    if (table->index_kept) kept_index_bytes -= table->index_bytes.capacity;
    br_buf_free(&table->index_bytes);
    free(table);
}

/* RocksDB derives the 128-bit id from the session, which is two numbers in base 36, a head and a tail. One
 * half of the id mixes those two. The other is a hash of the database's id, XORed with the file's number. */
br_status br_table_check_id(const br_table *table, const uint8_t id[static 16], br_error *err) {
    enum { SESSION_DIGITS = 20, HEAD_DIGITS = 8, BASE = 36 };
    if (strlen(table->session) != SESSION_DIGITS || !*table->database) return BR_OK;
    char head_digits[HEAD_DIGITS + 1] = "";
    memcpy(head_digits, table->session, HEAD_DIGITS);
    uint64_t head = strtoull(head_digits, NULL, BASE),
             tail = strtoull(table->session + HEAD_DIGITS, NULL, BASE);
    uint64_t hash = XXH3_128bits_withSeed(table->database, strlen(table->database), head >> 2).high64;
    if (br_load64(id) == (head << 62 | (tail & UINT64_MAX >> 2)) &&
        br_load64(id + 8) == (hash ^ table->original_number))
        return BR_OK;
    return br_fail(
        err, BR_CORRUPT,
        "it is not the table that the MANIFEST names, so it may belong to another database or copy");
}

br_status br_table_acquire_index(br_table *table, br_slice *index, br_error *err) {
    pthread_mutex_lock(&table->mutex);
    bool loaded = table->index_users || table->index_kept;
    br_status status = loaded ? BR_OK : br_table_read_block(table, table->index, &table->index_bytes, err);
    if (status == BR_OK) table->index_users++;
    *index = br_buf_slice(&table->index_bytes);
    pthread_mutex_unlock(&table->mutex);
    return status;
}

void br_table_release_index(br_table *table) {
    pthread_mutex_lock(&table->mutex);
    if (--table->index_users == 0 && !table->index_kept) {
        table->index_kept = kept_index_bytes + table->index_bytes.capacity <= KEPT_INDEX_LIMIT;
        if (table->index_kept)
            kept_index_bytes += table->index_bytes.capacity;
        else
            br_buf_free(&table->index_bytes);
    }
    pthread_mutex_unlock(&table->mutex);
}
