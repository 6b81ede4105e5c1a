#include "db/lsm/memtable.h"

#include "base/threads/loop.h"

enum { PART_ENTRIES = 1 << 18 };

static br_memtable_part *part_with_room(br_memtable *memtable) {
    bool full = memtable->parts.count == 0 ||
                memtable->parts.items[memtable->parts.count - 1].entries.count == PART_ENTRIES;
    if (full && !BR_PUSH(&memtable->parts, (br_memtable_part){0})) return NULL;
    return &memtable->parts.items[memtable->parts.count - 1];
}

br_status br_memtable_add(br_memtable *memtable, br_entry write, br_error *err) {
    bool deletes_range = br_tag_type(write.tag) == BR_ENTRY_RANGE_DELETE;
    br_arena *strings = deletes_range ? &memtable->tombstone_keys : &memtable->strings;
    write.key = br_arena_copy(strings, write.key);
    write.value = br_arena_copy(strings, write.value);
    BR_TRY(br_arena_check(strings, err));
    memtable->bytes += write.key.size + write.value.size;
    if (br_tag_type(write.tag) == BR_ENTRY_MERGE) memtable->has_merges = true;
    if (deletes_range) {
        br_tombstone tombstone = br_tombstone_of(write.key, write.value, br_tag_sequence(write.tag));
        return BR_PUSH(&memtable->tombstones, tombstone) ? BR_OK : br_fail_memory(err);
    }
    br_memtable_part *part = part_with_room(memtable);
    return part && BR_PUSH(&part->entries, write) ? BR_OK : br_fail_memory(err);
}

/* Represents an entry during the sort. Most comparisons end at `head`, without fetching the key. */
typedef struct {
    br_key_head head;
    const br_entry *entry;
} sort_item;

/* The sort copies the entries, and qsort copies its items. */
size_t br_memtable_cost(br_entry write) {
    if (br_tag_type(write.tag) == BR_ENTRY_RANGE_DELETE) return 0;
    return write.key.size + write.value.size + 2 * (sizeof write + sizeof(sort_item));
}

static int compare_items(const void *left, const void *right) {
    const sort_item *a = left, *b = right;
    return a->head != b->head ? BR_ORDER(a->head, b->head) : br_compare_entries(a->entry, b->entry);
}

static br_status sort_part(br_memtable_part *part, br_error *err) {
    br_entry *entries = part->entries.items;
    size_t count = part->entries.count;
    br_slice common = entries[0].key;
    for (size_t i = 1; i < count && common.size; i++) common.size = br_shared_prefix(common, entries[i].key);

    sort_item *items = reallocarray(NULL, count, sizeof *items);
    br_entry *sorted = items ? reallocarray(NULL, count, sizeof *sorted) : NULL;
    if (sorted) {
        for (size_t i = 0; i < count; i++)
            items[i] = (sort_item){br_head_of_key(entries[i].key, common.size), &entries[i]};
        qsort(items, count, sizeof *items, compare_items);
        for (size_t i = 0; i < count; i++) sorted[i] = *items[i].entry;
        free(entries);
        part->entries.items = sorted;
        part->entries.capacity = count;
    }
    free(items);
    return sorted ? BR_OK : br_fail_memory(err);
}

typedef struct {
    br_memtable *memtable;
    br_memtable_part *part;
    br_spilled_run run;
} part_task;

typedef struct {
    br_spill_file *file; /* NULL if the parts are only sorted. */
    BR_LIST(part_task) tasks;
} sorting;

static br_status run_task(void *context, size_t index, br_error *err) {
    sorting *self = context;
    part_task *task = &self->tasks.items[index];
    br_memtable_part *part = task->part;
    BR_TRY(sort_part(part, err));
    if (!self->file) return BR_OK;
    return br_spilled_run_write(self->file, part->entries.items, part->entries.count, &task->run, err);
}

static br_status sort_all(sorting *self, br_memtable *memtables, size_t count, br_error *err) {
    for (br_memtable *memtable = memtables; memtable < memtables + count; memtable++)
        for (size_t i = 0; i < memtable->parts.count; i++)
            if (!BR_PUSH(&self->tasks,
                         ((part_task){.memtable = memtable, .part = &memtable->parts.items[i]})))
                return br_fail_memory(err);
    if (self->tasks.count > 1 && !br_loop_is_running())
        return br_loop_run(run_task, self, self->tasks.count, br_core_count(), err);
    for (size_t i = 0; i < self->tasks.count; i++) BR_TRY(run_task(self, i, err));
    return BR_OK;
}

br_status br_memtables_sort(br_memtable *memtables, size_t count, br_error *err) {
    sorting self = {0};
    br_status status = sort_all(&self, memtables, count, err);
    free(self.tasks.items);
    return status;
}

static void free_parts(br_memtable *memtable) {
    for (size_t i = 0; i < memtable->parts.count; i++) free(memtable->parts.items[i].entries.items);
    memtable->parts.count = 0;
    br_arena_free(&memtable->strings);
}

br_status br_memtables_spill(br_memtable *memtables, size_t count, br_spill_file *file, br_error *err) {
    sorting self = {.file = file};
    br_status status = sort_all(&self, memtables, count, err);
    part_task *tasks = self.tasks.items;
    size_t added = 0;
    while (status == BR_OK && added < self.tasks.count) {
        if (BR_PUSH(&tasks[added].memtable->spilled, tasks[added].run))
            added++;
        else
            status = br_fail_memory(err);
    }
    for (size_t i = 0; status != BR_OK && i < self.tasks.count; i++) {
        if (i < added) tasks[i].memtable->spilled.count--;
        br_spilled_run_discard(&tasks[i].run);
        br_spilled_run_free(&tasks[i].run);
    }
    for (size_t i = 0; status == BR_OK && i < count; i++) free_parts(&memtables[i]);
    free(tasks);
    return status;
}

static bool has_key_below(const void *entry, const void *key) {
    return br_compare(((const br_entry *)entry)->key, *(const br_slice *)key) < 0;
}

size_t br_memtable_seek(const br_memtable_part *part, br_slice key) {
    return BR_COUNT_PRECEDING(&part->entries, &key, has_key_below);
}

void br_memtable_free(br_memtable *memtable) {
    free_parts(memtable);
    free(memtable->parts.items);
    for (size_t i = 0; i < memtable->spilled.count; i++) br_spilled_run_free(&memtable->spilled.items[i]);
    free(memtable->spilled.items);
    free(memtable->tombstones.items);
    br_arena_free(&memtable->tombstone_keys);
}
