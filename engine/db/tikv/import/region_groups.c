#include "db/tikv/import/region_groups.h"

typedef struct {
    BR_LIST(br_slice) list;
    br_arena *keys;
} boundaries;

static br_status keep_boundary(void *context, br_slice boundary, br_error *err) {
    boundaries *found = context;
    if (!BR_PUSH(&found->list, br_arena_copy(found->keys, boundary))) return br_fail_memory(err);
    return br_arena_check(found->keys, err);
}

br_status br_group_regions(const br_view *view, br_range range, size_t most, br_region_groups *out,
                           br_error *err) {
    boundaries found = {.keys = &out->keys};
    bool divides = most > 1 && !br_range_is_empty(range);
    br_status status = divides ? br_view_each_boundary(view, range, keep_boundary, &found, err) : BR_OK;
    size_t regions = found.list.count + 1, count = BR_MIN(most, regions);
    br_slice from = range.from;
    for (size_t i = 1; status == BR_OK && i <= count; i++) {
        br_slice to = i < count ? found.list.items[i * regions / count - 1] : range.to;
        if (!BR_PUSH(&out->ranges, (br_range){from, to})) status = br_fail_memory(err);
        from = to;
    }
    free(found.list.items);
    return status;
}

void br_region_groups_free(br_region_groups *groups) {
    free(groups->ranges.items);
    br_arena_free(&groups->keys);
}
