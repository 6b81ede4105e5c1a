#include "format/sst/table_salvage.h"

#include "base/threads/loop.h"
#include "format/sst/table_index.h"

#include <stdlib.h>

/* The largest block that is found without the index, and how many bytes are summed in looking for one. */
#define LARGEST_BLOCK (2 * BR_MIB)
#define SEARCH_BUDGET (1024 * BR_MIB)

enum { ASSUMED_FORMAT = 2, RESTART_SIZE = 4 };

typedef struct {
    br_buf key;
    uint64_t tag;
} position;

typedef struct {
    br_table *table;
    const br_salvage_rules *rules;
    br_buf window, plain;
    uint64_t window_offset;
    br_decompressor decompressor;
    br_dictionary dictionary;
    br_block block;

    uint64_t next_offset; /* Just after the last block that was tried. */
    uint64_t entries;     /* In the sound blocks so far. */
    position last;        /* The last of those. */
    bool in_gap;          /* Blocks have been lost since. */
    br_buf first_key;     /* Of the block that is being tried. */
    position current;
    br_buf index, restarts;
} salvage;

static br_status fetch(salvage *self, uint64_t offset, uint64_t size, const uint8_t **out, br_error *err) {
    br_file *file = self->table->file;
    if (offset > file->size || size > file->size - offset) return br_fail(err, BR_CORRUPT, "it is cut short");
    if (offset < self->window_offset || offset + size > self->window_offset + self->window.size) {
        BR_TRY(br_loop_check(err));
        self->window_offset = offset;
        uint64_t ahead = BR_MIN(2 * LARGEST_BLOCK, file->size - offset);
        BR_TRY(br_file_read(file, offset, BR_MAX(size, ahead), &self->window, err));
    }
    *out = self->window.data + (offset - self->window_offset);
    return BR_OK;
}

static bool follows(const salvage *self, const position *before, const br_entry *entry) {
    int order = br_compare(entry->key, br_buf_slice(&before->key));
    return order ? (order < 0) == self->rules->descending : entry->tag < before->tag;
}

/* Sets `first_key`, and leaves the last entry in `current`. */
static br_status check_block(salvage *self, br_handle handle, uint64_t *count, br_error *err) {
    const uint8_t *stored;
    br_slice plain;
    BR_TRY(br_table_check_handle(self->table, handle, err));
    BR_TRY(fetch(self, handle.offset, handle.size + BR_TRAILER_SIZE, &stored, err));
    BR_TRY(br_table_unpack(self->table, handle, stored, &self->decompressor, &self->dictionary, &self->plain,
                           &plain, err));
    BR_TRY(br_block_start(&self->block, plain, (br_block_shape){.tag_size = BR_TAG_SIZE}, err));
    for (*count = 0; br_block_next(&self->block); ++*count) {
        br_entry entry = br_block_entry(&self->block);
        bool in_order = *count ? follows(self, &self->current, &entry)
                               : self->entries == 0 || follows(self, &self->last, &entry);
        if (!in_order || !self->rules->fits(self->rules->context, &entry))
            return br_fail(err, BR_CORRUPT, "a block does not belong where it is");
        if (*count == 0) br_buf_assign(&self->first_key, entry.key);
        br_buf_assign(&self->current.key, entry.key);
        self->current.tag = entry.tag;
        if (self->first_key.failed || self->current.key.failed) return br_fail_memory(err);
    }
    return br_block_check(&self->block, err);
}

static br_status end_gap(salvage *self, const br_slice *before, br_error *err) {
    if (!self->in_gap) return BR_OK;
    self->in_gap = false;
    br_slice after = br_buf_slice(&self->last.key);
    return self->rules->lose(self->rules->context, self->entries ? &after : NULL, before, err);
}

static void add_to_index(salvage *self, br_slice key, br_handle handle) {
    uint8_t value[2 * BR_VARINT_MAX];
    size_t size = (size_t)(br_store_varint(br_store_varint(value, handle.offset), handle.size) - value);
    br_put32(&self->restarts, (uint32_t)self->index.size);
    br_put_varint(&self->index, 0);
    br_put_varint(&self->index, key.size);
    br_put_varint(&self->index, size);
    br_buf_append(&self->index, key);
    br_buf_append(&self->index, (br_slice){value, size});
}

static br_status try_block(salvage *self, br_handle handle, bool *sound, br_error *err) {
    uint64_t count = 0;
    br_status status = check_block(self, handle, &count, err);
    self->next_offset = handle.offset + handle.size + BR_TRAILER_SIZE;
    *sound = status == BR_OK;
    self->in_gap |= !*sound;
    if (!*sound || count == 0) return br_is_table_damage(status) ? BR_OK : status;
    br_slice first = br_buf_slice(&self->first_key);
    BR_TRY(end_gap(self, &first, err));
    position used = self->last;
    self->last = self->current;
    self->current = used;
    self->entries += count;
    add_to_index(self, br_buf_slice(&self->last.key), handle);
    return BR_OK;
}

static br_status follow_index(salvage *self, br_error *err) {
    br_table_index index = {0};
    br_status status = br_table_index_open(&index, self->table, (br_slice){0}, err);
    for (bool sound; status == BR_OK && index.current;) {
        status = try_block(self, index.current->handle, &sound, err);
        if (status == BR_OK) status = br_table_index_next(&index, err);
    }
    if (index.table) self->table->index_users++; /* So it is not counted among the kept indexes. */
    br_table_index_close(&index);
    return status;
}

/* Whether a block could end at `size`: a cheap test before its checksum. A plain block ends in its restart
 * points, of which the first is 0. A compressed block starts with its plain size, which exceeds `size`. */
static bool may_end_at(const uint8_t *bytes, size_t size, uint64_t plain_size) {
    enum { LAST_CODEC = 7, HASH_INDEX_BIT = 31 };
    if (bytes[size] != BR_CODEC_NONE) return bytes[size] <= LAST_CODEC && size < plain_size;
    uint64_t restarts = br_load32(bytes + size - RESTART_SIZE), tail = (restarts + 1) * RESTART_SIZE;
    if (restarts >> HASH_INDEX_BIT) return plain_size == 0;
    return restarts && tail < size && br_load32(bytes + size - tail) == 0;
}

/* Without a footer the type of checksum is not known, until the first block has shown it. */
static bool has_checksum(salvage *self, br_handle handle, const uint8_t *stored) {
    br_table *table = self->table;
    br_error mismatch;
    if (table->footer_size || self->entries)
        return br_table_check_block(table, handle, stored, &mismatch) == BR_OK;
    for (table->checksum_type = BR_CHECKSUM_XXH3; table->checksum_type; table->checksum_type--)
        if (br_table_check_block(table, handle, stored, &mismatch) == BR_OK) return true;
    return false;
}

/* `out->size` is 0 if no sound block starts at `next_offset`. */
static br_status find_block(salvage *self, br_handle *out, br_error *err) {
    uint64_t file_size = self->table->file->size, budget = SEARCH_BUDGET;
    *out = (br_handle){.offset = self->next_offset};
    if (out->offset >= file_size) return BR_OK;
    size_t available = BR_MIN(file_size - out->offset, LARGEST_BLOCK);
    const uint8_t *bytes;
    BR_TRY(fetch(self, out->offset, available, &bytes, err));
    br_decoder head = br_decode((br_slice){bytes, available});
    uint64_t plain_size = br_take_varint(&head);
    for (size_t size = RESTART_SIZE; size + BR_TRAILER_SIZE <= available && size < budget; size++) {
        if (!may_end_at(bytes, size, plain_size)) continue;
        budget -= size;
        if (!has_checksum(self, (br_handle){out->offset, size}, bytes)) continue;
        out->size = size;
        break;
    }
    return BR_OK;
}

/* Data blocks lie end to end from the file's start. Only the count of entries can show that none is left. */
static br_status follow_checksums(salvage *self, br_error *err) {
    for (bool sound = true; sound;) {
        if (self->rules->entries && self->entries == self->rules->entries) return BR_OK;
        br_handle handle;
        BR_TRY(find_block(self, &handle, err));
        if (handle.size == 0) break;
        BR_TRY(try_block(self, handle, &sound, err));
    }
    self->in_gap = true;
    return BR_OK;
}

/* Without its dictionary, the blocks that refer to it fail to decompress, and the others are still right. */
static br_status load_dictionary(salvage *self, br_error *err) {
    br_table *table = self->table;
    if (table->dictionary.size == 0) return BR_OK;
    br_status status = br_table_read_block(table, table->dictionary, &self->dictionary.bytes, err);
    if (!br_is_table_damage(status)) return status;
    br_buf_free(&self->dictionary.bytes);
    table->dictionary = (br_handle){0};
    return BR_OK;
}

static br_status find_sound_blocks(salvage *self, br_error *err) {
    const br_table *table = self->table;
    if (table->footer_size == 0) return follow_checksums(self, err);
    if (table->checksum_type == BR_CHECKSUM_NONE) {
        self->in_gap = true;
        return BR_OK;
    }
    BR_TRY(load_dictionary(self, err));
    br_status status = follow_index(self, err);
    return br_is_table_damage(status) ? follow_checksums(self, err) : status;
}

static br_status install_index(salvage *self, br_error *err) {
    br_table *table = self->table;
    if (self->restarts.size == 0) br_put32(&self->restarts, 0);
    br_buf_append(&self->index, br_buf_slice(&self->restarts));
    br_put32(&self->index, (uint32_t)(self->restarts.size / RESTART_SIZE));
    if (self->index.failed || self->restarts.failed) return br_fail_memory(err);
    br_buf damaged = table->index_bytes;
    table->index_bytes = self->index;
    self->index = damaged;
    table->index_users = 1; /* It can never be loaded again, so it stays in use. */
    table->partitioned_index = false;
    table->index_shape = (br_block_shape){.index = true};
    return BR_OK;
}

br_status br_table_salvage(br_table *table, const br_salvage_rules *rules, br_error *err) {
    salvage self = {.table = table, .rules = rules};
    br_status status = find_sound_blocks(&self, err);
    if (status == BR_OK) status = end_gap(&self, NULL, err);
    if (status == BR_OK) status = install_index(&self, err);
    br_buf *buffers[] = {&self.window,      &self.plain, &self.last.key, &self.first_key,
                         &self.current.key, &self.index, &self.restarts};
    for (size_t i = 0; i < BR_COUNT(buffers); i++) br_buf_free(buffers[i]);
    br_block_free(&self.block);
    br_dictionary_free(&self.dictionary);
    br_decompressor_free(&self.decompressor);
    return status;
}

br_status br_table_without_footer(br_file *file, br_table **out, br_error *err) {
    *out = malloc(sizeof **out);
    if (!*out) return br_fail_memory(err);
    **out = (br_table){.file = file, .format_version = ASSUMED_FORMAT, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return BR_OK;
}
