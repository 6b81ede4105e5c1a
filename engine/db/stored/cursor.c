#include "db/stored/cursor.h"

#include "backup/reader/stored_table.h"
#include "base/text.h"
#include "format/br/tikv_encoding.h"

#define READ_AHEAD (512 * BR_KIB)

typedef struct {
    br_cursor base;
    const br_stored *stored;
    const br_survey *salvaged;
    const br_catalogue_family *family;
    br_range range;
    size_t next_file;
    br_stored_table keys;   /* A raw file or a write file. Open while it has a `listed`. */
    br_stored_table values; /* The long values beside a write file. */
    br_stored_table *being_read;
    br_read_context reading;
    br_slice end; /* Of the range within the open file. */
    bool at_start, keeps_deletions;
    br_buf last_key, pair, wanted;
} stored_cursor;

/* Reading begins at the file's very start where possible, so that a key below its bounds is noticed. */
static br_status find_first_key(stored_cursor *self, const br_data_file *file, br_error *err) {
    self->wanted.size = 0;
    if (br_compare(self->range.from, file->range.from) <= 0) return BR_OK;
    br_buf_assign(&self->pair, self->stored->catalogue.key_prefix);
    br_buf_append(&self->pair, self->range.from);
    br_put_seek_key(self->stored->meta, &self->wanted, br_buf_slice(&self->pair));
    BR_TRY(br_buf_check(&self->pair, err));
    return br_buf_check(&self->wanted, err);
}

static bool has_long_values(const stored_cursor *self, const br_data_file *file) {
    return self->stored->catalogue.may_overlap && !br_is_write_file(file);
}

/* A lookup of one key leaves the long values alone if the open write file shows that it needs none. */
static bool needs_long_values(const stored_cursor *self) {
    if (!br_range_is_point(self->range) || !self->keys.listed) return true;
    br_write_record record;
    return self->keys.reader.valid && br_decode_write_record(self->keys.reader.entry.value, &record) &&
           record.type == BR_WRITE_PUT && !record.is_inline;
}

static br_status open_table(stored_cursor *self, const br_data_file *file, br_error *err) {
    self->being_read = has_long_values(self, file) ? &self->values : &self->keys;
    self->being_read->listed = file;
    BR_TRY(find_first_key(self, file, err));
    const br_surveyed_object *damaged = br_survey_damaged(self->salvaged, file->name);
    if (damaged)
        return br_stored_table_open_salvaged(self->being_read, file, damaged->table,
                                             br_buf_slice(&self->wanted), &self->reading, err);
    return br_stored_table_open(self->being_read, self->stored, file, br_buf_slice(&self->wanted),
                                self->range, &self->reading, err);
}

/* Opens the next file in the range, or the next two with the same bounds. */
static br_status open_next(stored_cursor *self, br_error *err) {
    const br_data_file *files = self->family->files.items;
    size_t count = self->family->files.count;
    while (self->next_file < count && !br_ranges_overlap(files[self->next_file].range, self->range))
        self->next_file =
            br_before_end(files[self->next_file].range.from, self->range.to) ? self->next_file + 1 : count;
    if (self->next_file == count) return BR_OK;
    br_range bounds = files[self->next_file].range;
    const br_data_file *long_values = NULL;
    while (self->next_file < count && br_ranges_overlap(files[self->next_file].range, bounds)) {
        const br_data_file *file = &files[self->next_file++];
        if (has_long_values(self, file))
            long_values = file;
        else
            BR_TRY(open_table(self, file, err));
    }
    if (long_values && needs_long_values(self)) BR_TRY(open_table(self, long_values, err));
    self->being_read = &self->keys;
    self->end = br_range_intersect(self->range, bounds).to;
    self->at_start = true;
    br_buf_assign(&self->last_key, bounds.from);
    return br_buf_check(&self->last_key, err);
}

static br_status refuse_entry(const br_entry *entry, br_error *err) {
    return br_fail(err, BR_CORRUPT, "the entry %s is not a pair of BR's", br_quote(entry->key).text);
}

static bool is_data_entry(const br_entry *entry) {
    return entry->key.size && entry->key.data[0] == BR_DATA_KEY_PREFIX[0] &&
           br_tag_type(entry->tag) == BR_ENTRY_PUT;
}

static inline br_status check_order_and_bounds(stored_cursor *self, br_slice key, br_slice last, bool *past,
                                               br_error *err) {
    *past = !br_before_end(key, self->end);
    if (br_compare(key, last) < (self->at_start ? 0 : 1) ||
        (*past && !br_before_end(key, self->keys.listed->range.to)))
        return br_fail(err, BR_CORRUPT, "key %s is out of order or out of bounds", br_quote(key).text);
    self->at_start = false;
    return BR_OK;
}

/* brlua's own tables, and BR's of API V1: the entries are the pairs. */
static br_status read_plain_pairs(stored_cursor *self, br_batch *batch, br_error *err) {
    br_table_reader *reader = &self->keys.reader;
    br_slice last = br_buf_slice(&self->last_key);
    for (bool past; reader->valid && !br_batch_is_full(batch);) {
        if (!is_data_entry(&reader->entry)) return refuse_entry(&reader->entry, err);
        br_slice key = {reader->entry.key.data + 1, reader->entry.key.size - 1};
        BR_TRY(check_order_and_bounds(self, key, last, &past, err));
        if (past) break;
        BR_TRY(br_batch_add(batch, key, reader->entry.value, err));
        last = br_batch_pair(batch, batch->count - 1).key;
        BR_TRY(br_table_reader_next(reader, err));
    }
    if (batch->count) br_buf_assign(&self->last_key, last);
    br_totals_count_all(&self->keys.totals, batch);
    return br_buf_check(&self->last_key, err);
}

/* Puts the whole logical key into `pair`, and gives it without the catalogue's prefix. */
static br_status decode_key(stored_cursor *self, const br_entry *entry, br_slice *key, br_error *err) {
    br_slice prefix = self->stored->catalogue.key_prefix;
    self->pair.size = 0;
    bool valid = is_data_entry(entry) && br_decode_data_key(self->stored->meta, entry->key, &self->pair);
    if (!br_buf_reserve(&self->pair, 0) || self->pair.failed) return br_fail_memory(err);
    if (!valid || br_shared_prefix(br_buf_slice(&self->pair), prefix) < prefix.size)
        return refuse_entry(entry, err);
    *key = (br_slice){self->pair.data + prefix.size, self->pair.size - prefix.size};
    return BR_OK;
}

static br_status find_long_value(stored_cursor *self, uint64_t start_ts, br_raw_value *out, br_error *err) {
    br_table_reader *reader = &self->values.reader;
    self->wanted.size = 0;
    br_put_versioned_key(&self->wanted, br_buf_slice(&self->pair), start_ts);
    BR_TRY(br_buf_check(&self->wanted, err));
    if (self->values.listed) self->being_read = &self->values;
    int order = 1;
    while (reader->valid && (order = br_compare(reader->entry.key, br_buf_slice(&self->wanted))) < 0)
        BR_TRY(br_table_reader_next(reader, err));
    out->deleted = order != 0 && self->values.salvaged; /* The salvage has reported it as missing. */
    if (!out->deleted && (order != 0 || !is_data_entry(&reader->entry)))
        return br_fail(err, BR_CORRUPT, "the value of key %s is missing",
                       br_quote(br_buf_slice(&self->pair)).text);
    self->being_read = &self->keys;
    out->value = reader->entry.value;
    return BR_OK;
}

/* A pair counts in the totals of the file that holds its value. */
static br_status decode_value(stored_cursor *self, const br_entry *entry, br_raw_value *out,
                              br_totals **counted_in, br_error *err) {
    const Backup__BackupMeta *meta = self->stored->meta;
    *counted_in = &self->keys.totals;
    if (meta->is_raw_kv)
        return br_decode_raw_value(meta->api_version, entry->value, out) ? BR_OK : refuse_entry(entry, err);
    br_write_record record;
    if (!br_decode_write_record(entry->value, &record) ||
        (record.type != BR_WRITE_PUT && record.type != BR_WRITE_DELETE))
        return refuse_entry(entry, err);
    *out = (br_raw_value){.value = record.value, .deleted = record.type == BR_WRITE_DELETE};
    if (out->deleted || record.is_inline) return BR_OK;
    *counted_in = &self->values.totals;
    return find_long_value(self, record.start_ts, out, err);
}

static br_status read_encoded_pairs(stored_cursor *self, br_batch *batch, br_error *err) {
    br_table_reader *reader = &self->keys.reader;
    for (bool past; reader->valid && !br_batch_is_full(batch);) {
        br_slice key = {0};
        br_raw_value found;
        br_totals *counted_in;
        BR_TRY(decode_key(self, &reader->entry, &key, err));
        BR_TRY(check_order_and_bounds(self, key, br_buf_slice(&self->last_key), &past, err));
        if (past) break;
        br_buf_assign(&self->last_key, key);
        BR_TRY(decode_value(self, &reader->entry, &found, &counted_in, err));
        if (!found.deleted) {
            BR_TRY(br_batch_add(batch, key, found.value, err));
            br_batch_set_lifetime(batch, (br_lifetime){.expiry = found.expiry});
            br_buf_append(&self->pair, found.value);
        } else if (self->keeps_deletions) {
            BR_TRY(br_batch_add(batch, key, (br_slice){0}, err));
            br_batch_set_lifetime(batch, BR_DELETION);
        }
        if (self->pair.failed || self->last_key.failed) return br_fail_memory(err);
        br_totals_add(counted_in, (br_totals){1, self->pair.size, br_crc64(br_buf_slice(&self->pair))});
        BR_TRY(br_table_reader_next(reader, err));
    }
    return BR_OK;
}

static void close_tables(stored_cursor *self) {
    br_stored_table_close(&self->keys);
    br_stored_table_close(&self->values);
}

static br_status finish_tables(stored_cursor *self, br_error *err) {
    /* The totals of a file and its partner add up only if both are whole. A survey has checked the hashes. */
    bool is_whole = !self->keys.salvaged && !self->values.salvaged;
    if (is_whole) BR_TRY(br_stored_table_finish(&self->keys, self->range, err));
    self->being_read = &self->values;
    if (is_whole && self->values.listed) BR_TRY(br_stored_table_finish(&self->values, self->range, err));
    close_tables(self);
    return BR_OK;
}

static br_status read_pairs(stored_cursor *self, br_batch *batch, br_error *err) {
    const Backup__BackupMeta *meta = self->stored->meta;
    bool plain = meta->is_raw_kv && meta->api_version == BACKUP__API_VERSION__V1;
    while (batch->count == 0) {
        if (!self->keys.listed) BR_TRY(open_next(self, err));
        if (!self->keys.listed) break;
        BR_TRY(plain ? read_plain_pairs(self, batch, err) : read_encoded_pairs(self, batch, err));
        if (batch->count == 0) BR_TRY(finish_tables(self, err));
    }
    return BR_OK;
}

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    stored_cursor *self = (stored_cursor *)cursor;
    if (read_pairs(self, batch, err) != BR_OK)
        return br_stored_table_wrap_error(self->being_read, self->stored, err);
    batch->weight = self->reading.bytes_read;
    self->reading.bytes_read = 0;
    return BR_OK;
}

static void destroy(br_cursor *cursor) {
    stored_cursor *self = (stored_cursor *)cursor;
    close_tables(self);
    br_decompressor_free(&self->reading.decompressor);
    br_buf_free(&self->last_key);
    br_buf_free(&self->pair);
    br_buf_free(&self->wanted);
    free(self);
}

br_status br_stored_cursor_open(const br_stored *stored, const br_survey *salvaged,
                                const br_catalogue_family *family, br_range range, br_cursor **out,
                                br_error *err) {
    static const br_cursor_ops ops = {.fill = fill, .destroy = destroy};
    *out = NULL;
    stored_cursor *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (stored_cursor){.base = {&ops},
                            .stored = stored,
                            .salvaged = salvaged,
                            .family = family,
                            .range = range,
                            .reading.read_ahead = READ_AHEAD};
    *out = &self->base;
    return BR_OK;
}

br_status br_stored_changes_open(const br_stored *stored, const br_catalogue_family *family, br_range range,
                                 br_cursor **out, br_error *err) {
    BR_TRY(br_stored_cursor_open(stored, NULL, family, range, out, err));
    ((stored_cursor *)*out)->keeps_deletions = true;
    return BR_OK;
}
