#include "db/lsm/merging_iterator.h"

/* Read-ahead for all of a scan's runs together, and for any one of them. */
#define READ_AHEAD_BUDGET (8 * BR_MIB)
#define READ_AHEAD_LIMIT (128 * BR_KIB)

/* Runs lie in one array, newest first, so their addresses break a tie. */
static inline bool comes_before(const void *a, const void *b) {
    int order = br_compare_entries(&((const br_run *)a)->entry, &((const br_run *)b)->entry);
    return order ? order < 0 : a < b;
}

static void defer_table(br_run *run) {
    run->entry = (br_entry){.key = run->table->lowest->key, .tag = UINT64_MAX};
    run->unopened = true;
}

static void close_reader(br_run *run) {
    br_table_reader_close(&run->reader);
    if (run->backward) br_backward_reader_close(run->backward);
    if (run->spilled) br_spilled_reader_close(run->spilled);
}

/* Takes the reader's entry, or moves to the next table. False when the run has ended. */
static inline bool follow_reader(br_run *run) {
    if (run->backward) run->entry = run->backward->entry;
    if (run->backward ? run->backward->valid : run->reader.valid) {
        if (run->sequence) run->entry.tag = br_tag(run->sequence, br_tag_type(run->entry.tag));
        return true;
    }
    close_reader(run);
    if (++run->table == run->end_of_tables) return false;
    defer_table(run);
    return true;
}

/* False when the run has ended. */
static bool follow_spilled(br_run *run) {
    run->entry = run->spilled->entry;
    run->unopened = run->spilled->unread;
    return run->spilled->valid;
}

/* The current run stays outside the heap, so while it keeps winning each step costs one comparison. */
static inline void choose_current(br_merging_iter *self, bool run_has_more) {
    if (!run_has_more)
        self->current = br_heap_pop(&self->others, comes_before);
    else if (self->others.count && comes_before(self->others.items[0], self->current))
        self->current = br_heap_exchange(&self->others, self->current, comes_before);
}

static br_status open_deferred(br_merging_iter *self, br_error *err) {
    while (self->current && self->current->unopened) {
        br_run *run = self->current;
        if (!run->table) {
            BR_TRY(br_spilled_reader_load(run->spilled, err));
            choose_current(self, follow_spilled(run));
            continue;
        }
        br_table *table = run->table->table;
        run->unopened = false;
        run->sequence = table->external ? run->table->live->table.largest_sequence : 0;
        br_status status =
            run->backward ? br_backward_reader_open(run->backward, table, self->from, &self->reading, err)
                          : br_table_reader_open(&run->reader, table, self->from, &self->reading, err);
        if (status != BR_OK) return br_tree_table_wrap_error(run->table, err);
        choose_current(self, follow_reader(run));
    }
    return BR_OK;
}

br_status br_merging_iter_next(br_merging_iter *versions, br_error *err) {
    br_run *run = versions->current;
    bool has_more;
    if (run->table) {
        br_status status = run->backward ? br_backward_reader_next(run->backward, err)
                                         : br_table_reader_next(&run->reader, err);
        if (status != BR_OK) return br_tree_table_wrap_error(run->table, err);
        has_more = follow_reader(run);
    } else if (run->spilled) {
        versions->memory_read += run->entry.key.size + run->entry.value.size;
        br_spilled_reader_next(run->spilled);
        has_more = follow_spilled(run);
    } else {
        versions->memory_read += run->entry.key.size + run->entry.value.size;
        has_more = run->next_in_memory != run->end_of_memory;
        if (has_more) run->entry = *run->next_in_memory++;
        /* Entries are sorted, but their bytes lie in the order of writing. */
        if (run->end_of_memory - run->next_in_memory > 1) {
            __builtin_prefetch(run->next_in_memory[1].key.data);
            __builtin_prefetch(run->next_in_memory[1].key.data + 64);
        }
    }
    choose_current(versions, has_more);
    return open_deferred(versions, err);
}

static br_status add_spilled(br_merging_iter *self, const br_spilled_run *spilled, br_range range,
                             br_error *err) {
    if (br_compare(spilled->last_key, range.from) < 0) return BR_OK;
    if (!BR_PUSH(&self->runs, (br_run){.reader.valid = false})) return br_fail_memory(err);
    br_run *run = &self->runs.items[self->runs.count - 1];
    run->spilled = malloc(sizeof *run->spilled);
    if (!run->spilled) return br_fail_memory(err);
    BR_TRY(br_spilled_reader_open(run->spilled, spilled, range.from, err));
    follow_spilled(run);
    return BR_OK;
}

static br_status add_memtable(br_merging_iter *self, const br_memtable *memtable, br_range range,
                              br_error *err) {
    for (size_t i = 0; i < memtable->parts.count; i++) {
        const br_memtable_part *part = &memtable->parts.items[i];
        size_t first = br_memtable_seek(part, range.from), count = part->entries.count;
        if (first == count) continue;
        const br_entry *entries = part->entries.items;
        br_run run = {.reader.entry = entries[first],
                      .next_in_memory = entries + first + 1,
                      .end_of_memory = entries + count};
        if (!BR_PUSH(&self->runs, run)) return br_fail_memory(err);
    }
    for (size_t i = 0; i < memtable->spilled.count; i++)
        BR_TRY(add_spilled(self, &memtable->spilled.items[i], range, err));
    return BR_OK;
}

static br_status add_table(br_merging_iter *self, br_key_order order, br_tree_table *table, br_range range,
                           br_error *err) {
    br_run *last = self->runs.count ? &self->runs.items[self->runs.count - 1] : NULL;
    /* Tables that follow one another in key order make one run, as those of a deeper level always do. */
    if (last && last->end_of_tables == table && br_compare(table[-1].highest->key, table->lowest->key) < 0) {
        last->end_of_tables++;
    } else {
        br_run run = {.reader.valid = false, .table = table, .end_of_tables = table + 1};
        defer_table(&run);
        if (!BR_PUSH(&self->runs, run)) return br_fail_memory(err);
        last = &self->runs.items[self->runs.count - 1];
        if (order == BR_ORDER_REVERSE && !(last->backward = calloc(1, sizeof *last->backward)))
            return br_fail_memory(err);
    }
    return br_tombstone_sweep_add(&self->tombstones, &table->tombstones, range, err);
}

br_status br_merging_iter_open(br_merging_iter *versions, br_tree *tree, br_range range, br_error *err) {
    versions->from = range.from;
    BR_TRY(add_memtable(versions, tree->memtable, range, err));
    BR_TRY(br_tombstone_sweep_add(&versions->tombstones, &tree->logged_tombstones, range, err));
    for (size_t i = 0; i < tree->tables.count; i++) {
        br_tree_table *table = &tree->tables.items[i];
        if (!br_tree_table_overlaps(table, range)) continue;
        BR_TRY(br_tree_load_for_scan(tree, table, err));
        BR_TRY(add_table(versions, tree->order, table, range, err));
    }
    BR_TRY(br_tombstone_sweep_start(&versions->tombstones, err));
    if (versions->runs.count == 0) return BR_OK;

    versions->reading.read_ahead = BR_MIN(READ_AHEAD_BUDGET / versions->runs.count, READ_AHEAD_LIMIT);
    versions->others.items = calloc(versions->runs.count, sizeof *versions->others.items);
    if (!versions->others.items) return br_fail_memory(err);
    for (size_t i = 0; i < versions->runs.count; i++)
        br_heap_push(&versions->others, &versions->runs.items[i], comes_before);
    choose_current(versions, false);
    return open_deferred(versions, err);
}

void br_merging_iter_close(br_merging_iter *versions) {
    for (size_t i = 0; i < versions->runs.count; i++) {
        close_reader(&versions->runs.items[i]);
        free(versions->runs.items[i].backward);
        free(versions->runs.items[i].spilled);
    }
    free(versions->runs.items);
    free(versions->others.items);
    br_tombstone_sweep_free(&versions->tombstones);
    br_decompressor_free(&versions->reading.decompressor);
}
