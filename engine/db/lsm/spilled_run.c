#include "db/lsm/spilled_run.h"

#include "base/threads/loop.h"

/* A scan holds a block of each run. Only a block of a single entry is larger than this. */
#define BLOCK_SIZE (32 * BR_KIB)
enum { ENTRY_OVERHEAD = 2 * BR_VARINT_MAX + BR_TAG_SIZE };

static size_t room_for(const br_entry *entry) {
    return ENTRY_OVERHEAD + entry->key.size + entry->value.size;
}

static void put_entry(br_buf *out, const br_entry *entry) {
    br_put_varint(out, entry->key.size);
    br_buf_append(out, entry->key);
    br_put_varint(out, entry->value.size);
    br_buf_append(out, entry->value);
    br_put64(out, entry->tag);
}

static br_entry take_entry(br_decoder *in) {
    br_entry entry = {.key = br_take_string(in)};
    entry.value = br_take_string(in);
    entry.tag = br_take64(in);
    return entry;
}

/* Stores the entries from `*next` on that fill one block, and moves `*next` past them. */
static br_status write_block(br_spill_file *file, const br_entry **next, const br_entry *end, br_buf *bytes,
                             br_spilled_run *run, br_error *err) {
    BR_TRY(br_loop_check(err));
    const br_entry *entry = *next;
    br_spilled_block block = {.first = {.key = br_arena_copy(&run->keys, entry->key), .tag = entry->tag}};
    do {
        /* Entries are sorted, but their bytes lie in the order of writing. */
        if (end - entry > 8) {
            __builtin_prefetch(entry[8].key.data);
            __builtin_prefetch(entry[8].key.data + 64);
        }
        put_entry(bytes, entry++);
    } while (entry < end && bytes->size + room_for(entry) <= BLOCK_SIZE);
    *next = entry;
    BR_TRY(br_spill_write(file, bytes, &block.stored, err));
    return BR_PUSH(&run->blocks, block) ? BR_OK : br_fail_memory(err);
}

br_status br_spilled_run_write(br_spill_file *file, const br_entry *entries, size_t count,
                               br_spilled_run *out, br_error *err) {
    *out = (br_spilled_run){.file = file};
    out->last_key = br_arena_copy(&out->keys, entries[count - 1].key);
    br_buf bytes = {0};
    br_status status = BR_OK;
    for (const br_entry *next = entries; status == BR_OK && next < entries + count;)
        status = write_block(file, &next, entries + count, &bytes, out, err);
    br_buf_free(&bytes);
    return status == BR_OK ? br_arena_check(&out->keys, err) : status;
}

static bool starts_below(const void *block, const void *key) {
    return br_compare(((const br_spilled_block *)block)->first.key, *(const br_slice *)key) < 0;
}

/* The versions of a key may lie on both sides of a border, so a block that starts with the key is too late.
 */
size_t br_spilled_run_seek(const br_spilled_run *run, br_slice key) {
    if (br_compare(run->last_key, key) < 0) return run->blocks.count;
    size_t below = BR_COUNT_PRECEDING(&run->blocks, &key, starts_below);
    return below ? below - 1 : 0;
}

void br_spilled_run_discard(const br_spilled_run *run) {
    for (size_t i = 0; i < run->blocks.count; i++) br_spill_discard(run->file, run->blocks.items[i].stored);
}

void br_spilled_run_free(br_spilled_run *run) {
    free(run->blocks.items);
    br_arena_free(&run->keys);
    *run = (br_spilled_run){0};
}

void br_spilled_reader_next(br_spilled_reader *reader) {
    if (reader->rest.left) {
        reader->entry = take_entry(&reader->rest);
        return;
    }
    if (reader->block.size > BLOCK_SIZE) br_buf_free(&reader->block);
    reader->valid = reader->unread = reader->next_block < reader->run->blocks.count;
    if (reader->valid) reader->entry = reader->run->blocks.items[reader->next_block].first;
}

br_status br_spilled_reader_load(br_spilled_reader *reader, br_error *err) {
    const br_spilled_run *run = reader->run;
    BR_TRY(br_spill_read(run->file, run->blocks.items[reader->next_block].stored, &reader->block, err));
    reader->next_block++;
    reader->unread = false;
    reader->rest = br_decode(br_buf_slice(&reader->block));
    reader->entry = take_entry(&reader->rest);
    return BR_OK;
}

br_status br_spilled_reader_open(br_spilled_reader *reader, const br_spilled_run *run, br_slice from,
                                 br_error *err) {
    *reader = (br_spilled_reader){.run = run, .next_block = br_spilled_run_seek(run, from)};
    br_spilled_reader_next(reader);
    while (reader->valid && br_compare(reader->entry.key, from) < 0) {
        if (reader->unread) BR_TRY(br_spilled_reader_load(reader, err));
        br_spilled_reader_next(reader);
    }
    return BR_OK;
}

void br_spilled_reader_close(br_spilled_reader *reader) {
    br_buf_free(&reader->block);
}
