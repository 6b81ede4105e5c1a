#include "backup/catalogue.h"

#include "base/text.h"

/* Moves `element`, which is the list's last, back to `position`. */
#define MOVE_LAST_TO(list, position, element)                                                                \
    do {                                                                                                     \
        memmove((list)->items + (position) + 1, (list)->items + (position),                                  \
                ((list)->count - 1 - (position)) * sizeof(element));                                         \
        (list)->items[position] = (element);                                                                 \
    } while (0)

br_status br_catalogue_family_named(br_catalogue *catalogue, const char *name, size_t rank,
                                    br_catalogue_family **out, br_error *err) {
    size_t position = 0;
    for (size_t i = 0; i < catalogue->families.count; i++) {
        *out = &catalogue->families.items[i];
        if (strcmp((*out)->name, name) == 0) return BR_OK;
        if ((*out)->rank <= rank) position = i + 1;
    }
    if (!*name || !br_is_utf8(br_slice_of(name)))
        return br_fail(err, BR_ARGUMENT, "the name of a family must be UTF-8 text, not %s",
                       br_quote(br_slice_of(name)).text);
    br_catalogue_family family = {.name = br_arena_text(&catalogue->strings, br_slice_of(name)),
                                  .rank = rank};
    if (!BR_PUSH(&catalogue->families, family)) return br_fail_memory(err);
    MOVE_LAST_TO(&catalogue->families, position, family);
    *out = &catalogue->families.items[position];
    return br_arena_check(&catalogue->strings, err);
}

static br_status fail_overlap(const br_catalogue_family *family, br_range a, br_range b, br_error *err) {
    br_range shared = br_range_intersect(a, b);
    return br_fail(
        err, BR_ARGUMENT, "ranges of family %s overlap from %s to %s; each key may be written only once",
        br_quote(br_slice_of(family->name)).text, shared.from.size ? br_quote(shared.from).text : "the start",
        shared.to.size ? br_quote(shared.to).text : "the end");
}

static void join_if_touching(br_catalogue_family *family, size_t first) {
    br_range *ranges = family->ranges.items + first;
    if (first + 1 >= family->ranges.count || br_compare(ranges[0].to, ranges[1].from) != 0) return;
    ranges[0].to = ranges[1].to;
    memmove(ranges + 1, ranges + 2, (--family->ranges.count - first - 1) * sizeof *ranges);
}

br_status br_catalogue_claim(br_catalogue *catalogue, br_catalogue_family *family, br_range range,
                             br_error *err) {
    if (br_range_is_empty(range)) return BR_OK;
    size_t position = br_ranges_seek(family->ranges.items, family->ranges.count, range.from);
    if (position < family->ranges.count && br_ranges_overlap(family->ranges.items[position], range))
        return fail_overlap(family, family->ranges.items[position], range, err);
    range = br_range_copy(&catalogue->strings, range);
    if (!BR_PUSH(&family->ranges, range)) return br_fail_memory(err);
    MOVE_LAST_TO(&family->ranges, position, range);
    join_if_touching(family, position);
    if (position) join_if_touching(family, position - 1);
    return br_arena_check(&catalogue->strings, err);
}

bool br_catalogue_covers(const br_catalogue_family *family, br_range range) {
    return br_ranges_cover(family->ranges.items, family->ranges.count, range);
}

br_status br_catalogue_add(br_catalogue *catalogue, br_catalogue_family *family, br_data_file file,
                           br_error *err) {
    if (br_range_is_empty(file.range) || !br_catalogue_covers(family, file.range))
        return br_fail(err, BR_ARGUMENT, "%s lies outside the backup's ranges",
                       br_quote(br_slice_of(file.name)).text);
    size_t position = family->files.count;
    while (position && br_compare(family->files.items[position - 1].range.from, file.range.from) > 0)
        position--;
    for (size_t i = position > 2 ? position - 2 : 0; i <= position && i < family->files.count; i++) {
        const br_data_file *other = &family->files.items[i];
        if (br_ranges_overlap(other->range, file.range) &&
            !(catalogue->may_overlap && catalogue->may_overlap(other, &file)))
            return fail_overlap(family, other->range, file.range, err);
    }
    file = br_data_file_copy(&catalogue->strings, file);
    if (!BR_PUSH(&family->files, file)) return br_fail_memory(err);
    MOVE_LAST_TO(&family->files, position, file);
    return br_arena_check(&catalogue->strings, err);
}

static const char *copy_text(br_catalogue *catalogue, const char *text) {
    return br_arena_text(&catalogue->strings, br_slice_of(text ? text : ""));
}

br_status br_catalogue_add_sidecar(br_catalogue *catalogue, br_sidecar sidecar, br_error *err) {
    sidecar.object.name = copy_text(catalogue, sidecar.object.name);
    sidecar.label = copy_text(catalogue, sidecar.label);
    sidecar.range = br_range_copy(&catalogue->strings, sidecar.range);
    return BR_PUSH(&catalogue->sidecars, sidecar) ? br_arena_check(&catalogue->strings, err)
                                                  : br_fail_memory(err);
}

br_status br_catalogue_add_folder(br_catalogue *catalogue, const char *path, unsigned mode, br_error *err) {
    br_included_folder folder = {copy_text(catalogue, path), mode};
    return BR_PUSH(&catalogue->folders, folder) ? br_arena_check(&catalogue->strings, err)
                                                : br_fail_memory(err);
}

size_t br_catalogue_included_files(const br_catalogue *catalogue) {
    size_t count = 0;
    for (size_t i = 0; i < catalogue->copies.count; i++) count += catalogue->copies.items[i].path != NULL;
    return count;
}

br_status br_catalogue_add_copy(br_catalogue *catalogue, br_copied_file copy, br_error *err) {
    copy.name = copy_text(catalogue, copy.name);
    if (copy.path) copy.path = copy_text(catalogue, copy.path);
    copy.object.name = copy_text(catalogue, copy.object.name);
    return BR_PUSH(&catalogue->copies, copy) ? br_arena_check(&catalogue->strings, err) : br_fail_memory(err);
}

const br_sidecar *br_catalogue_find_sidecar(const br_catalogue *catalogue, br_sidecar_kind kind,
                                            const char *label) {
    for (size_t i = 0; i < catalogue->sidecars.count; i++) {
        const br_sidecar *sidecar = &catalogue->sidecars.items[i];
        if (sidecar->kind == kind && strcmp(sidecar->label, label) == 0) return sidecar;
    }
    return NULL;
}

br_totals br_catalogue_family_totals(const br_catalogue_family *family) {
    br_totals totals = family->counted;
    for (size_t i = 0; i < family->files.count; i++) br_totals_add(&totals, family->files.items[i].totals);
    return totals;
}

br_catalogue_sum br_catalogue_total(const br_catalogue *catalogue) {
    br_catalogue_sum sum = {.files = catalogue->copies.count};
    for (size_t i = 0; i < catalogue->families.count; i++) {
        const br_catalogue_family *family = &catalogue->families.items[i];
        br_totals_add(&sum.totals, br_catalogue_family_totals(family));
        sum.files += family->files.count;
        for (size_t at = 0; at < family->files.count; at++) sum.stored_bytes += family->files.items[at].size;
    }
    for (size_t i = 0; i < catalogue->copies.count; i++)
        sum.stored_bytes += catalogue->copies.items[i].object.size;
    for (size_t i = 0; i < catalogue->sidecars.count; i++)
        sum.stored_bytes += catalogue->sidecars.items[i].object.size;
    return sum;
}

br_status br_catalogue_visit(const br_catalogue *catalogue, br_object_visitor visit, void *context,
                             br_error *err) {
    for (size_t i = 0; i < catalogue->families.count; i++) {
        const br_catalogue_family *family = &catalogue->families.items[i];
        for (size_t at = 0; at < family->files.count; at++) {
            br_hashed_object object = br_object_of_file(&family->files.items[at]);
            BR_TRY(visit(context, &object, err));
        }
    }
    for (size_t i = 0; i < catalogue->copies.count; i++)
        BR_TRY(visit(context, &catalogue->copies.items[i].object, err));
    for (size_t i = 0; i < catalogue->sidecars.count; i++)
        BR_TRY(visit(context, &catalogue->sidecars.items[i].object, err));
    return BR_OK;
}

void br_catalogue_free(br_catalogue *catalogue) {
    for (size_t i = 0; i < catalogue->families.count; i++) {
        free(catalogue->families.items[i].ranges.items);
        free(catalogue->families.items[i].files.items);
    }
    free(catalogue->families.items);
    free(catalogue->sidecars.items);
    free(catalogue->copies.items);
    free(catalogue->folders.items);
    br_arena_free(&catalogue->strings);
}
