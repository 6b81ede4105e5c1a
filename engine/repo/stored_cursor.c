#include "repo/stored_cursor.h"

#include "base/text.h"
#include "format/table_reader.h"
#include "repo/hashed_file.h"

#include <inttypes.h>

#define READ_AHEAD (512 * BR_KIB)

typedef struct {
    br_cursor base;
    const br_stored *stored;
    const br_catalogue_family *family;
    br_range range;
    size_t index;        /* Of the file that is open, or next. */
    br_hashed_file file; /* Open while it has an `inner`. */
    br_table *table;
    br_table_reader reader;
    br_read_context reading;
    br_totals totals;
    br_buf last_key;
} stored_cursor;

static void close_file(stored_cursor *self) {
    br_table_reader_close(&self->reader);
    br_table_close(self->table);
    self->table = NULL;
    if (self->file.inner) br_file_close(&self->file.base);
}

static br_status open_file(stored_cursor *self, const br_data_file *expected, br_error *err) {
    br_storage *storage = self->stored->storage;
    br_file *file;
    if (storage->ops->open(storage, expected->name, &file, err) != BR_OK)
        return err->status == BR_NOT_FOUND ? br_fail(err, BR_NOT_FOUND, "it is missing") : err->status;
    br_hashed_file_init(&self->file, file);
    if (expected->size && file->size != expected->size)
        return br_fail(err, BR_CORRUPT, "it has %" PRIu64 " bytes instead of %" PRIu64, file->size,
                       expected->size);
    BR_TRY(br_table_open(&self->file.base, &self->table, err));
    if (self->table->range_deletions.size) return br_fail(err, BR_CORRUPT, "it holds range deletions");

    /* From the very start where possible, so that a key below the file's bounds is seen. */
    self->last_key.size = 0;
    if (br_compare(self->range.from, expected->range.from) > 0) {
        br_buf_append(&self->last_key, br_slice_of(BR_DATA_KEY_PREFIX));
        br_buf_append(&self->last_key, self->range.from);
    }
    BR_TRY(br_buf_check(&self->last_key, err));
    self->totals = (br_totals){0};
    return br_table_reader_open(&self->reader, self->table, br_buf_slice(&self->last_key), &self->reading,
                                err);
}

static br_status check_hash(stored_cursor *self, const br_data_file *expected, br_error *err) {
    br_digest digest;
    BR_TRY(br_hashed_file_finish(&self->file, &digest, err));
    if (memcmp(&digest, &expected->sha256, sizeof digest) == 0) return BR_OK;
    return br_fail(err, BR_CORRUPT, "its SHA-256 is not the recorded one");
}

static br_status check_file(stored_cursor *self, const br_data_file *expected, br_error *err) {
    if (br_range_is_point(self->range) && !br_range_covers(self->range, expected->range)) return BR_OK;
    BR_TRY(check_hash(self, expected, err));
    if (!br_range_covers(self->range, expected->range)) return BR_OK;
    br_totals found = self->totals, recorded = expected->totals;
    if (found.kvs != recorded.kvs || found.bytes != recorded.bytes)
        return br_fail(err, BR_CORRUPT,
                       "it holds %" PRIu64 " pairs of %" PRIu64 " bytes, but backupmeta says %" PRIu64
                       " of %" PRIu64,
                       found.kvs, found.bytes, recorded.kvs, recorded.bytes);
    if (recorded.crc64xor && found.crc64xor != recorded.crc64xor)
        return br_fail(err, BR_CORRUPT, "the CRC64 of its pairs is not the one in backupmeta");
    return BR_OK;
}

/* Fills an empty batch from the open file. It stays empty at the end of the file or of the range. */
static br_status read_pairs(stored_cursor *self, const br_data_file *file, br_batch *batch, br_error *err) {
    const br_entry *entry = &self->reader.entry;
    br_slice end = br_range_intersect(self->range, file->range).to;
    br_slice last = self->totals.kvs ? br_buf_slice(&self->last_key) : file->range.from;
    while (self->reader.valid && !br_batch_is_full(batch)) {
        if (entry->key.size == 0 || entry->key.data[0] != BR_DATA_KEY_PREFIX[0] ||
            br_tag_type(entry->tag) != BR_ENTRY_PUT)
            return br_fail(err, BR_CORRUPT, "the entry %s is not a pair of BR's", br_quote(entry->key).text);
        br_slice key = {entry->key.data + 1, entry->key.size - 1};
        bool first = self->totals.kvs + batch->count == 0, past = !br_before_end(key, end);
        if (br_compare(key, last) < (first ? 0 : 1) || (past && !br_before_end(key, file->range.to)))
            return br_fail(err, BR_CORRUPT, "key %s is out of order or out of bounds", br_quote(key).text);
        if (past) break;
        BR_TRY(br_batch_add(batch, key, entry->value, err));
        last = br_batch_pair(batch, batch->count - 1).key;
        BR_TRY(br_table_reader_next(&self->reader, err));
    }
    if (batch->count) br_buf_assign(&self->last_key, last);
    br_totals_count(&self->totals, batch, 0, batch->count);
    return br_buf_check(&self->last_key, err);
}

static br_status fill_from_file(stored_cursor *self, const br_data_file *file, br_batch *batch,
                                br_error *err) {
    if (!self->file.inner) BR_TRY(open_file(self, file, err));
    BR_TRY(read_pairs(self, file, batch, err));
    return batch->count ? BR_OK : check_file(self, file, err);
}

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    stored_cursor *self = (stored_cursor *)cursor;
    for (; self->index < self->family->files.count; close_file(self), self->index++) {
        const br_data_file *file = &self->family->files.items[self->index];
        if (!br_ranges_overlap(file->range, self->range)) continue;
        if (fill_from_file(self, file, batch, err) != BR_OK) {
            /* Damage can look like a feature that we lack. The hash tells them apart. */
            br_error damage;
            if (err->status == BR_UNSUPPORTED && self->file.inner && check_hash(self, file, &damage) != BR_OK)
                *err = damage;
            return br_stored_blame(self->stored, file->name, err);
        }
        if (batch->count) break;
    }
    batch->weight = self->reading.bytes_read;
    self->reading.bytes_read = 0;
    return BR_OK;
}

static void destroy(br_cursor *cursor) {
    stored_cursor *self = (stored_cursor *)cursor;
    close_file(self);
    br_decompressor_free(&self->reading.decompressor);
    br_buf_free(&self->last_key);
    free(self);
}

br_status br_stored_cursor_open(const br_stored *stored, const br_catalogue_family *family, br_range range,
                                br_cursor **out, br_error *err) {
    static const br_cursor_ops ops = {fill, destroy};
    *out = NULL;
    stored_cursor *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (stored_cursor){
        .base = {&ops}, .stored = stored, .family = family, .range = range, .reading.read_ahead = READ_AHEAD};
    *out = &self->base;
    return BR_OK;
}
