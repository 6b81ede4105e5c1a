#include "db/rocksdb/range_inputs.h"

#include "base/coding.h"

/* Every input that br_tree_cursor_open reads must be added here, or a count would reuse wrong totals. */

static void add_bytes(br_buf *out, br_slice bytes) {
    br_put64(out, bytes.size);
    br_buf_append(out, bytes);
}

static void add_entry(br_buf *out, const br_entry *entry) {
    br_put64(out, entry->tag);
    add_bytes(out, entry->key);
}

static void hash_write(br_sha256 *sha, const br_entry *entry) {
    uint64_t header[] = {entry->tag, entry->key.size, entry->value.size};
    br_sha256_add(sha, (br_slice){(const uint8_t *)header, sizeof header});
    br_sha256_add(sha, entry->key);
    br_sha256_add(sha, entry->value);
}

static br_status add_hash_of_writes(br_sha256 *sha, br_buf *out, br_error *err) {
    br_digest digest;
    BR_TRY(br_sha256_finish(sha, &digest, err));
    br_buf_put(out, 'w');
    br_buf_append(out, br_digest_slice(&digest));
    return BR_OK;
}

static br_status add_unflushed(const br_memtable_part *part, br_range range, br_buf *out, br_error *err) {
    size_t first = br_memtable_seek(part, range.from);
    size_t end = range.to.size ? br_memtable_seek(part, range.to) : part->entries.count;
    if (first >= end) return BR_OK;
    br_sha256 sha = {0};
    for (size_t i = first; i < end; i++) hash_write(&sha, &part->entries.items[i]);
    br_status status = add_hash_of_writes(&sha, out, err);
    br_sha256_free(&sha);
    return status;
}

static br_status add_spilled(const br_spilled_run *run, br_range range, br_buf *out, br_error *err) {
    br_sha256 sha = {0};
    br_spilled_reader reader;
    bool found = false;
    br_status status = br_spilled_reader_open(&reader, run, range.from, err);
    while (status == BR_OK && reader.valid && br_before_end(reader.entry.key, range.to)) {
        if (reader.unread && (status = br_spilled_reader_load(&reader, err)) != BR_OK) break;
        hash_write(&sha, &reader.entry);
        found = true;
        br_spilled_reader_next(&reader);
    }
    if (status == BR_OK && found) status = add_hash_of_writes(&sha, out, err);
    br_spilled_reader_close(&reader);
    br_sha256_free(&sha);
    return status;
}

static void add_range_deletions(const br_tombstones *logged, br_range range, br_buf *out) {
    for (size_t i = 0; i < logged->count; i++) {
        const br_tombstone *one = &logged->items[i];
        if (br_compare(one->end.key, range.from) < 0 || !br_before_end(one->start.key, range.to)) continue;
        br_buf_put(out, 'd');
        add_entry(out, &one->start);
        add_entry(out, &one->end);
        br_put64(out, one->sequence);
    }
}

/* Blob files are left out: a table's references fix their values, since a blob file is never changed. */
static br_status add_tables(const br_tree *tree, br_range range, br_range_inputs *out, br_error *err) {
    for (size_t i = 0; i < tree->tables.count; i++) {
        const br_tree_table *table = &tree->tables.items[i];
        if (!br_tree_table_overlaps(table, range)) continue;
        br_buf_put(&out->rest, 't');
        add_entry(&out->rest, table->lowest);
        add_entry(&out->rest, table->highest);
        br_put64(&out->rest, table->live->table.largest_sequence);
        BR_TRY(br_names_add(&out->files, br_slice_of(br_name_live_file(table->live).text), err));
    }
    return BR_OK;
}

br_status br_rocksdb_range_inputs(br_rocksdb *database, size_t family, br_range range, br_range_inputs *out,
                                  br_error *err) {
    if (br_rocksdb_check_scannable(database, family, err) != BR_OK)
        return br_rocksdb_wrap_scan_error(database, err);
    /* A policy's merge function may give other values tomorrow. */
    out->unknown = database->options.merge != NULL;
    const br_tree *tree = &database->trees[family];
    br_put64(&out->rest, tree->order);
    add_bytes(&out->rest,
              br_slice_of(br_family_option(&database->snapshot.options, tree->name, "merge_operator")));
    for (size_t i = 0; i < tree->memtable->spilled.count; i++)
        BR_TRY(add_spilled(&tree->memtable->spilled.items[i], range, &out->rest, err));
    for (size_t i = 0; i < tree->memtable->parts.count; i++)
        BR_TRY(add_unflushed(&tree->memtable->parts.items[i], range, &out->rest, err));
    add_range_deletions(&tree->logged_tombstones, range, &out->rest);
    BR_TRY(add_tables(tree, range, out, err));
    return br_buf_check(&out->rest, err);
}
