#include "db/stored/merged_source.h"

#include "base/text.h"
#include "db/stored/chain.h"

typedef struct {
    br_source base;
    BR_LIST(br_merged_part) parts; /* In the order of their new prefixes. */
    br_ranges extents;             /* Of each part. */
    br_ranges covered;
} merged_source;

typedef struct {
    br_cursor base;
    const br_merged_part *part;
    br_stream pairs;
    br_arena bounds;
    br_buf key;
} moving_cursor;

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    moving_cursor *self = (moving_cursor *)cursor;
    br_stream *pairs = &self->pairs;
    size_t old_size = self->part->old_prefix.size;
    for (; !br_batch_is_full(batch); pairs->at++) {
        BR_TRY(br_stream_fetch(pairs, err));
        if (pairs->ended) break;
        if (pairs->at == 0) batch->weight += pairs->batch.weight;
        br_pair pair = br_batch_pair(&pairs->batch, pairs->at);
        br_buf_assign(&self->key, self->part->new_prefix);
        br_buf_append(&self->key, (br_slice){pair.key.data + old_size, pair.key.size - old_size});
        BR_TRY(br_buf_check(&self->key, err));
        BR_TRY(br_batch_add(batch, br_buf_slice(&self->key), pair.value, err));
    }
    return BR_OK;
}

static void destroy_cursor(br_cursor *cursor) {
    moving_cursor *self = (moving_cursor *)cursor;
    br_cursor_close(self->pairs.cursor);
    br_buf_free(&self->pairs.batch.bytes);
    br_arena_free(&self->bounds);
    br_buf_free(&self->key);
    free(self);
}

static br_status find_part(const merged_source *self, br_range range, const br_merged_part **out,
                           br_error *err) {
    size_t at = br_ranges_seek(self->extents.items, self->extents.count, range.from);
    if (at == self->extents.count || !br_range_covers(self->extents.items[at], range))
        return br_fail(err, BR_ARGUMENT, "the range from %s is not within one prefix",
                       br_quote(range.from).text);
    *out = &self->parts.items[at];
    return BR_OK;
}

static br_status read_part(br_source *source, size_t family, br_range range, bool to_count, br_cursor **out,
                           br_error *err) {
    static const br_cursor_ops ops = {.fill = fill, .destroy = destroy_cursor};
    (void)family, (void)to_count;
    *out = NULL;
    const br_merged_part *part;
    BR_TRY(find_part((merged_source *)source, range, &part, err));
    moving_cursor *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->base.ops = &ops;
    self->part = part;
    range = br_range_move(&self->bounds, range, part->new_prefix, part->old_prefix);
    br_status status = br_arena_check(&self->bounds, err);
    if (status == BR_OK)
        status = br_chain_cursor_open(part->backups, part->backup_count, range, &self->pairs.cursor, err);
    return br_cursor_hand_over(status, &self->base, out);
}

static br_status split_part(br_source *source, size_t family, br_range range, br_split_points *points,
                            br_error *err) {
    const br_merged_part *part;
    BR_TRY(find_part((merged_source *)source, range, &part, err));
    br_range old = br_range_move(&points->keys, range, part->new_prefix, part->old_prefix);
    size_t first = points->list.count;
    for (size_t i = 0; i < part->backup_count; i++)
        BR_TRY(part->backups[i]->ops->split(part->backups[i], family, old, points, err));
    for (size_t i = first; i < points->list.count; i++) {
        br_range before = br_range_intersect(old, (br_range){old.from, points->list.items[i].key});
        points->list.items[i].key =
            br_range_move(&points->keys, before, part->old_prefix, part->new_prefix).to;
    }
    return br_arena_check(&points->keys, err);
}

static void destroy(br_source *source) {
    merged_source *self = (merged_source *)source;
    for (size_t i = 0; i < self->parts.count; i++) {
        const br_merged_part *part = &self->parts.items[i];
        for (size_t at = 0; at < part->backup_count; at++) br_source_release(part->backups[at]);
        free(part->backups);
    }
    free(self->parts.items);
    free(self->extents.items);
    free(self->covered.items);
    free(self);
}

static br_status copy_part(merged_source *self, br_merged_part given, br_error *err) {
    br_arena *strings = &self->base.strings;
    br_merged_part part = {br_arena_copy(strings, given.old_prefix), br_arena_copy(strings, given.new_prefix),
                           calloc(given.backup_count, sizeof(br_source *)), given.backup_count};
    if (!part.backups || !BR_PUSH(&self->parts, part)) {
        free(part.backups);
        return br_fail_memory(err);
    }
    for (size_t i = 0; i < part.backup_count; i++) part.backups[i] = br_source_retain(given.backups[i]);
    return br_arena_check(strings, err);
}

/* Where an incremental backup did not look, the chain would give the older keys as if they were current. */
static br_status cover_as_first_backup(merged_source *self, const br_merged_part *part, br_error *err) {
    const br_family *first = part->backups[0]->families.items;
    for (const br_range *range = first->ranges; range < first->ranges + first->range_count; range++) {
        for (size_t i = 1; i < part->backup_count; i++) {
            const br_family *later = part->backups[i]->families.items;
            if (!br_ranges_cover(later->ranges, later->range_count, *range))
                return br_fail(err, BR_ARGUMENT, "%s covers less of the keys than %s, so it cannot follow it",
                               part->backups[i]->url, part->backups[0]->url);
        }
        if (!BR_PUSH(&self->covered, *range)) return br_fail_memory(err);
    }
    return BR_OK;
}

static br_status add_extent(merged_source *self, const br_merged_part *part, br_error *err) {
    br_range extent = br_prefix_range(&self->base.strings, part->new_prefix);
    if (self->extents.count && br_ranges_overlap(self->extents.items[self->extents.count - 1], extent))
        return br_fail(err, BR_ARGUMENT, "two sets of keys would go under %s",
                       br_quote(part->new_prefix).text);
    if (!BR_PUSH(&self->extents, extent)) return br_fail_memory(err);
    if (part->old_prefix.size + part->new_prefix.size == 0) return cover_as_first_backup(self, part, err);
    return BR_PUSH(&self->covered, extent) ? BR_OK : br_fail_memory(err);
}

static int compare_parts(const void *a, const void *b) {
    return br_compare(((const br_merged_part *)a)->new_prefix, ((const br_merged_part *)b)->new_prefix);
}

br_status br_merged_source_open(const br_source *newest, const br_merged_part *parts, size_t count,
                                br_source **out, br_error *err) {
    static const br_source_ops ops = {.read = read_part, .split = split_part, .destroy = destroy};
    merged_source *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    br_source *source = *out = &self->base;
    source->ops = &ops;
    source->url = br_arena_text(&source->strings, br_slice_of(newest->url));
    if (newest->position) source->position = br_arena_text(&source->strings, br_slice_of(newest->position));
    source->consistent = newest->consistent;
    for (size_t i = 0; i < count; i++) BR_TRY(copy_part(self, parts[i], err));
    BR_SORT(&self->parts, compare_parts);
    for (size_t i = 0; i < count; i++) BR_TRY(add_extent(self, &self->parts.items[i], err));
    if (!BR_PUSH(&source->families, (br_family){"default", self->covered.items, self->covered.count}))
        return br_fail_memory(err);
    return br_arena_check(&source->strings, err);
}
