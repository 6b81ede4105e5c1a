#include "backup/reader/stored_table.h"

#include "base/text.h"

#include <inttypes.h>

static br_status hash_whole_file(void *context, br_error *err) {
    const br_checked_file *file = context;
    return br_send_checked(file->inner, &file->expected, NULL, err);
}

static br_status check_hash(br_stored_table *table, br_error *err) {
    return table->hashing.call ? br_async_wait(&table->hashing, err)
                               : br_checked_file_finish(&table->file, err);
}

/* Whether another thread should hash the file, since reads that start inside it add nothing to its hash. Only
 * on a disk: two readers of one cloud object would spoil each other's read-ahead. */
static bool hashes_meanwhile(const br_stored *stored, br_slice first, br_range range) {
    return first.size && !br_range_is_point(range) && br_storage_is_local(stored->storage);
}

br_status br_stored_table_open(br_stored_table *table, const br_stored *stored, const br_data_file *listed,
                               br_slice first, br_range range, br_read_context *reading, br_error *err) {
    *table = (br_stored_table){.listed = listed};
    br_hashed_object object = br_object_of_file(listed);
    BR_TRY(br_stored_open_object(stored, &object, &table->file, err));
    if (hashes_meanwhile(stored, first, range))
        BR_TRY(br_async_start(&table->hashing, hash_whole_file, &table->file, err));
    BR_TRY(br_table_open(&table->file.base, &table->table, err));
    if (table->table->range_deletions.size) return br_fail(err, BR_CORRUPT, "it holds range deletions");
    return br_table_reader_open(&table->reader, table->table, first, reading, err);
}

br_status br_stored_table_open_salvaged(br_stored_table *table, const br_data_file *listed, br_table *remains,
                                        br_slice first, br_read_context *reading, br_error *err) {
    *table = (br_stored_table){.listed = listed, .salvaged = true};
    return remains ? br_table_reader_open(&table->reader, remains, first, reading, err) : BR_OK;
}

br_status br_stored_table_finish(br_stored_table *table, br_range range, br_error *err) {
    bool whole = br_range_covers(range, table->listed->range);
    if (br_range_is_point(range) && !whole) return BR_OK;
    BR_TRY(check_hash(table, err));
    if (!whole) return BR_OK;
    br_totals found = table->totals, recorded = table->listed->totals;
    if (found.kvs != recorded.kvs || found.bytes != recorded.bytes)
        return br_fail(err, BR_CORRUPT,
                       "it holds %" PRIu64 " pairs of %" PRIu64 " bytes, but backupmeta says %" PRIu64
                       " of %" PRIu64,
                       found.kvs, found.bytes, recorded.kvs, recorded.bytes);
    if (recorded.crc64xor && found.crc64xor != recorded.crc64xor)
        return br_fail(err, BR_CORRUPT, "the CRC64 of its pairs is not the one in backupmeta");
    return BR_OK;
}

br_status br_stored_table_wrap_error(br_stored_table *table, const br_stored *stored, br_error *err) {
    /* Damage can look like a feature that we lack. The hash tells them apart. */
    br_error damage;
    if (err->status == BR_UNSUPPORTED && table->file.inner && check_hash(table, &damage) != BR_OK)
        *err = damage;
    return br_stored_wrap_error(stored, table->listed->name, false, err);
}

void br_stored_table_close(br_stored_table *table) {
    br_async_stop(&table->hashing);
    br_table_reader_close(&table->reader);
    br_table_close(table->table);
    br_checked_file_close(&table->file);
    *table = (br_stored_table){0};
}
