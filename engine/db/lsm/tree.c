#include "db/lsm/tree.h"

#include "base/text.h"
#include "base/threads/loop.h"
#include "format/sst/table_index.h"

/* A range gets about this many split points, but none closer than MIN_SPACING bytes. */
enum { POINTS_PER_RANGE = 512 };
#define MIN_SPACING (64 * BR_KIB)

static int compare_tables(const void *left, const void *right) {
    const br_table_meta *a = &((const br_tree_table *)left)->live->table;
    const br_table_meta *b = &((const br_tree_table *)right)->live->table;
    if (a->level != b->level) return BR_ORDER(a->level, b->level);
    if (a->level > 0)
        return br_compare_entries(((const br_tree_table *)left)->lowest,
                                  ((const br_tree_table *)right)->lowest);
    if (a->epoch != b->epoch) return BR_ORDER(b->epoch, a->epoch);
    if (a->largest_sequence != b->largest_sequence) return BR_ORDER(b->largest_sequence, a->largest_sequence);
    return BR_ORDER(b->number, a->number);
}

static bool has_timestamps(const br_family_state *family) {
    return strstr((const char *)family->comparator.data, ".u64ts");
}

static br_status add_table(br_tree *tree, const br_live_file *live, br_error *err) {
    bool reverse = tree->order == BR_ORDER_REVERSE;
    const br_entry *first = &live->table.smallest, *last = &live->table.largest;
    br_tree_table table = {.live = live, .lowest = reverse ? last : first, .highest = reverse ? first : last};
    if (tree->order_is_declared && br_compare(table.lowest->key, table.highest->key) > 0)
        return br_fail(err, BR_ARGUMENT,
                       "the keys of %s are not in %s order, as {option:comparator} declares",
                       br_name_live_file(live).text, br_key_order_name(tree->order));
    return BR_PUSH(&tree->tables, table) ? BR_OK : br_fail_memory(err);
}

static br_status add_logged_tombstones(br_tree *tree, br_error *err) {
    const br_tombstones *logged = &tree->memtable->tombstones;
    for (size_t i = 0; i < logged->count; i++) {
        if (tree->order == BR_ORDER_REVERSE)
            BR_TRY(br_add_reversed_tombstone(&tree->logged_tombstones, logged->items[i], NULL, NULL,
                                             &tree->logged_tombstone_keys, err));
        else if (!BR_PUSH(&tree->logged_tombstones, logged->items[i]))
            return br_fail_memory(err);
    }
    return BR_OK;
}

br_status br_tree_init(br_tree *tree, const br_manifest *manifest, const br_family_state *family,
                       const br_memtable *memtable, const br_parameters *parameters, br_error *err) {
    *tree = (br_tree){.manifest = manifest,
                      .family = family,
                      .name = (const char *)family->name.data,
                      .order = br_known_order(family->comparator),
                      .memtable = memtable,
                      .loading = PTHREAD_MUTEX_INITIALIZER};
    if (!br_is_utf8(family->name) || strlen(tree->name) != family->name.size)
        return br_fail(err, BR_UNSUPPORTED,
                       "the name of family %s is not text, which BR's format cannot record",
                       br_quote(family->name).text);
    if (tree->order == BR_ORDER_UNKNOWN && !has_timestamps(family)) {
        tree->order = br_declared_order(family->comparator, parameters);
        tree->order_is_declared = tree->order != BR_ORDER_UNKNOWN;
    }
    BR_TRY(add_logged_tombstones(tree, err));
    uint64_t table_bytes = 0, blob_bytes = 0;
    for (size_t i = 0; i < manifest->files.count; i++) {
        const br_live_file *live = manifest->files.items[i];
        if (live->family != family->id || !live->file) continue;
        *(live->is_blob ? &blob_bytes : &table_bytes) += live->size;
        if (!live->is_blob) BR_TRY(add_table(tree, live, err));
    }
    tree->weight_per_byte = 1 + blob_bytes / BR_MAX(table_bytes, 1);
    BR_SORT(&tree->tables, compare_tables);
    return BR_OK;
}

void br_tree_free(br_tree *tree) {
    for (size_t i = 0; i < tree->tables.count; i++) {
        br_table_close(tree->tables.items[i].table);
        free(tree->tables.items[i].tombstones.items);
        br_arena_free(&tree->tables.items[i].tombstone_keys);
    }
    free(tree->tables.items);
    free(tree->logged_tombstones.items);
    br_arena_free(&tree->logged_tombstone_keys);
}

br_status br_tree_check_order(const br_tree *tree, br_error *err) {
    br_slice comparator = tree->family->comparator;
    if (tree->order != BR_ORDER_UNKNOWN) return BR_OK;
    return br_fail(err, BR_UNSUPPORTED, "family %s uses the comparator %s, %s",
                   br_quote(tree->family->name).text, br_quote(comparator).text,
                   has_timestamps(tree->family)
                       ? "with user timestamps, which a scan cannot follow"
                       : "whose order is not known; if it is bytewise or the reverse, back up with "
                         "{option:comparator}");
}

bool br_tree_table_overlaps(const br_tree_table *table, br_range range) {
    return br_compare(table->highest->key, range.from) >= 0 && br_before_end(table->lowest->key, range.to);
}

br_status br_tree_table_wrap_error(const br_tree_table *table, br_error *err) {
    return br_wrap(err, "%s", br_name_live_file(table->live).text);
}

static br_status read_tombstones(br_tree_table *self, br_key_order order, const br_table *table,
                                 br_buf *bytes, br_block *block, br_error *err) {
    const br_table_meta *meta = &self->live->table;
    self->tombstones.count = 0;
    BR_TRY(br_table_read_block(table, table->range_deletions, bytes, err));
    BR_TRY(br_block_start(block, br_buf_slice(bytes), (br_block_shape){.tag_size = BR_TAG_SIZE}, err));
    while (br_block_next(block)) {
        br_entry entry = br_block_entry(block);
        br_slice start = br_arena_copy(&self->tombstone_keys, entry.key);
        br_slice end = br_arena_copy(&self->tombstone_keys, entry.value);
        br_tombstone whole = br_tombstone_of(
            start, end, table->external ? meta->largest_sequence : br_tag_sequence(entry.tag));
        if (order == BR_ORDER_REVERSE)
            BR_TRY(br_add_reversed_tombstone(&self->tombstones, whole, &meta->smallest, &meta->largest,
                                             &self->tombstone_keys, err));
        else if (!BR_PUSH(&self->tombstones, br_tombstone_clip(whole, &meta->smallest, &meta->largest)))
            return br_fail_memory(err);
    }
    BR_TRY(br_arena_check(&self->tombstone_keys, err));
    return br_block_check(block, err);
}

static br_status load(br_tree_table *self, br_key_order order, br_error *err) {
    br_table *table;
    BR_TRY(br_loop_check(err));
    BR_TRY(br_open_live_table(self->live, &table, err));
    br_buf bytes = {0};
    br_block block = {0};
    br_status status =
        table->range_deletions.size ? read_tombstones(self, order, table, &bytes, &block, err) : BR_OK;
    br_block_free(&block);
    br_buf_free(&bytes);
    if (status == BR_OK)
        self->table = table;
    else
        br_table_close(table);
    return status;
}

br_status br_tree_load(br_tree *tree, br_tree_table *table, br_error *err) {
    pthread_mutex_lock(&tree->loading);
    br_status status = table->table ? BR_OK : load(table, tree->order, err);
    pthread_mutex_unlock(&tree->loading);
    return status == BR_OK ? BR_OK : br_tree_table_wrap_error(table, err);
}

br_status br_tree_load_for_scan(br_tree *tree, br_tree_table *table, br_error *err) {
    BR_TRY(br_tree_load(tree, table, err));
    if (!tree->order_is_declared || table->order_checked) return BR_OK;
    if (br_check_declared_order(table->table, tree->order, err) != BR_OK)
        return br_tree_table_wrap_error(table, err);
    table->order_checked = true;
    return BR_OK;
}

/* Turns a rising series of keys and weights into split points that are at least `spacing` apart. */
typedef struct {
    br_split_points *points;
    uint64_t spacing, pending;
} sampler;

static br_status sample(sampler *self, br_slice key, uint64_t weight, bool last, br_error *err) {
    self->pending += weight;
    if (self->pending < self->spacing && !last) return BR_OK;
    weight = self->pending;
    self->pending = 0;
    return br_split_points_add(self->points, key, weight, err);
}

static br_status sample_table(br_tree *tree, br_tree_table *table, br_range range, sampler *out,
                              br_error *err) {
    br_slice largest = table->highest->key;
    uint64_t weight = table->live->size * tree->weight_per_byte;
    if (weight <= out->spacing) return sample(out, largest, weight, true, err);

    BR_TRY(br_tree_load(tree, table, err));
    br_table_index index = {0};
    bool reverse = tree->order == BR_ORDER_REVERSE;
    br_status status = br_table_index_open(&index, table->table, reverse ? (br_slice){0} : range.from, err);
    for (bool inside = true; status == BR_OK && index.current && inside;) {
        br_slice key = br_block_key(index.current);
        inside = reverse ? br_compare(key, range.from) >= 0 : br_before_end(key, range.to);
        /* An empty key would stand for the end. */
        if (!reverse || (key.size && br_before_end(key, range.to)))
            status = sample(out, key, (index.current->handle.size + BR_TRAILER_SIZE) * tree->weight_per_byte,
                            false, err);
        if (status == BR_OK) status = br_table_index_next(&index, err);
    }
    br_table_index_close(&index);
    return status == BR_OK ? sample(out, largest, 0, true, err) : br_tree_table_wrap_error(table, err);
}

static br_status sample_part(const br_memtable_part *part, br_range range, sampler *out, br_error *err) {
    size_t end = range.to.size ? br_memtable_seek(part, range.to) : part->entries.count;
    for (size_t i = br_memtable_seek(part, range.from); i < end; i++) {
        const br_entry *entry = &part->entries.items[i];
        BR_TRY(sample(out, entry->key, entry->key.size + entry->value.size, i + 1 == end, err));
    }
    return BR_OK;
}

static br_status sample_spilled(const br_spilled_run *run, br_range range, sampler *out, br_error *err) {
    const br_spilled_block *blocks = run->blocks.items;
    bool last = false;
    for (size_t i = br_spilled_run_seek(run, range.from); !last && i < run->blocks.count; i++) {
        br_slice end = i + 1 < run->blocks.count ? blocks[i + 1].first.key : run->last_key;
        last = i + 1 == run->blocks.count || !br_before_end(end, range.to);
        BR_TRY(sample(out, end, blocks[i].stored.size, last, err));
    }
    return BR_OK;
}

br_status br_tree_split(br_tree *tree, br_range range, br_split_points *points, br_error *err) {
    const br_memtable *memtable = tree->memtable;
    uint64_t total = memtable->bytes;
    for (size_t i = 0; i < tree->tables.count; i++)
        if (br_tree_table_overlaps(&tree->tables.items[i], range))
            total += tree->tables.items[i].live->size * tree->weight_per_byte;

    sampler out = {points, BR_MAX(total / POINTS_PER_RANGE, MIN_SPACING), 0};
    for (size_t i = 0; i < tree->tables.count; i++)
        if (br_tree_table_overlaps(&tree->tables.items[i], range))
            BR_TRY(sample_table(tree, &tree->tables.items[i], range, &out, err));
    for (size_t i = 0; i < memtable->parts.count; i++)
        BR_TRY(sample_part(&memtable->parts.items[i], range, &out, err));
    for (size_t i = 0; i < memtable->spilled.count; i++)
        BR_TRY(sample_spilled(&memtable->spilled.items[i], range, &out, err));
    return BR_OK;
}
