#include "repo/catalogue.h"

#include "base/text.h"

/* Moves the last element of a list back to `place`. */
#define MOVE_LAST_TO(list, place, element)                                                                   \
    do {                                                                                                     \
        memmove((list)->items + (place) + 1, (list)->items + (place),                                        \
                ((list)->count - 1 - (place)) * sizeof(element));                                            \
        (list)->items[place] = (element);                                                                    \
    } while (0)

br_status br_catalogue_family_named(br_catalogue *catalogue, const char *name, size_t rank,
                                    br_catalogue_family **out, br_error *err) {
    size_t place = 0;
    for (size_t i = 0; i < catalogue->families.count; i++) {
        *out = &catalogue->families.items[i];
        if (strcmp((*out)->name, name) == 0) return BR_OK;
        if ((*out)->rank <= rank) place = i + 1;
    }
    if (!*name || !br_is_utf8(br_slice_of(name)))
        return br_fail(err, BR_ARGUMENT, "the name of a family must be UTF-8 text, not %s",
                       br_quote(br_slice_of(name)).text);
    br_catalogue_family family = {.name = br_arena_text(&catalogue->strings, br_slice_of(name)),
                                  .rank = rank};
    if (!BR_PUSH(&catalogue->families, family)) return br_fail_memory(err);
    MOVE_LAST_TO(&catalogue->families, place, family);
    *out = &catalogue->families.items[place];
    return br_arena_check(&catalogue->strings, err);
}

static br_status overlap(const br_catalogue_family *family, br_range a, br_range b, br_error *err) {
    br_range shared = br_range_intersect(a, b);
    return br_fail(
        err, BR_ARGUMENT, "ranges of family %s overlap from %s to %s; each key may be written only once",
        br_quote(br_slice_of(family->name)).text, shared.from.size ? br_quote(shared.from).text : "the start",
        shared.to.size ? br_quote(shared.to).text : "the end");
}

/* How many of the family's ranges start at or before `key`. */
static size_t ranges_up_to(const br_catalogue_family *family, br_slice key) {
    size_t low = 0, high = family->ranges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (br_compare(family->ranges.items[middle].from, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
    size_t place = ranges_up_to(family, range.from);
    for (size_t i = place ? place - 1 : 0; i <= place && i < family->ranges.count; i++)
        if (br_ranges_overlap(family->ranges.items[i], range))
            return overlap(family, family->ranges.items[i], range, err);
    range = br_range_copy(&catalogue->strings, range);
    if (!BR_PUSH(&family->ranges, range)) return br_fail_memory(err);
    MOVE_LAST_TO(&family->ranges, place, range);
    join_if_touching(family, place);
    if (place) join_if_touching(family, place - 1);
    return br_arena_check(&catalogue->strings, err);
}

bool br_catalogue_covers(const br_catalogue_family *family, br_range range) {
    size_t place = ranges_up_to(family, range.from);
    return place && br_range_covers(family->ranges.items[place - 1], range);
}

br_status br_catalogue_add(br_catalogue *catalogue, br_catalogue_family *family, br_data_file file,
                           br_error *err) {
    if (br_range_is_empty(file.range) || !br_catalogue_covers(family, file.range))
        return br_fail(err, BR_ARGUMENT, "%s lies outside the backup's ranges",
                       br_quote(br_slice_of(file.name)).text);
    size_t place = family->files.count;
    while (place && br_compare(family->files.items[place - 1].range.from, file.range.from) > 0) place--;
    for (size_t i = place ? place - 1 : 0; i <= place && i < family->files.count; i++)
        if (br_ranges_overlap(family->files.items[i].range, file.range))
            return overlap(family, family->files.items[i].range, file.range, err);
    file = br_data_file_copy(&catalogue->strings, file);
    if (!BR_PUSH(&family->files, file)) return br_fail_memory(err);
    MOVE_LAST_TO(&family->files, place, file);
    return br_arena_check(&catalogue->strings, err);
}

static void add_family(br_catalogue_sum *sum, const br_catalogue_family *family) {
    sum->files += family->files.count;
    for (size_t i = 0; i < family->files.count; i++) {
        br_totals_add(&sum->totals, family->files.items[i].totals);
        sum->stored_bytes += family->files.items[i].size;
    }
}

br_catalogue_sum br_catalogue_total(const br_catalogue *catalogue) {
    br_catalogue_sum sum = {0};
    for (size_t i = 0; i < catalogue->families.count; i++) add_family(&sum, &catalogue->families.items[i]);
    return sum;
}

void br_catalogue_free(br_catalogue *catalogue) {
    for (size_t i = 0; i < catalogue->families.count; i++) {
        free(catalogue->families.items[i].ranges.items);
        free(catalogue->families.items[i].files.items);
    }
    free(catalogue->families.items);
    br_arena_free(&catalogue->strings);
}

void br_json_set_totals(json_object *object, br_totals totals, bool *failed) {
    br_json_set(object, "total_kvs", json_object_new_uint64(totals.kvs), failed);
    br_json_set(object, "total_bytes", json_object_new_uint64(totals.bytes), failed);
    br_json_set(object, "crc64xor", br_json_checksum(totals.crc64xor), failed);
}

static void set_range(json_object *object, br_range range, bool *failed) {
    br_json_set(object, "start_key", br_json_hex(range.from), failed);
    br_json_set(object, "end_key", br_json_hex(range.to), failed);
}

json_object *br_catalogue_families_json(const br_catalogue *catalogue) {
    json_object *families = json_object_new_array();
    bool failed = false;
    for (size_t i = 0; i < catalogue->families.count; i++) {
        const br_catalogue_family *family = &catalogue->families.items[i];
        json_object *object = br_json_push(families, json_object_new_object(), &failed);
        br_json_set(object, "name", br_json_string(family->name), &failed);
        br_catalogue_sum sum = {0};
        add_family(&sum, family);
        br_json_set_totals(object, sum.totals, &failed);
        json_object *ranges = br_json_set(object, "ranges", json_object_new_array(), &failed);
        for (size_t at = 0; at < family->ranges.count; at++)
            set_range(br_json_push(ranges, json_object_new_object(), &failed), family->ranges.items[at],
                      &failed);
    }
    return br_json_unless(failed, families);
}

json_object *br_data_file_json(const br_data_file *file, const char *family) {
    json_object *object = json_object_new_object();
    bool failed = false;
    br_json_set(object, "name", br_json_string(file->name), &failed);
    br_json_set(object, "cf", br_json_string(family), &failed);
    set_range(object, file->range, &failed);
    br_json_set_totals(object, file->totals, &failed);
    br_json_set(object, "size", json_object_new_uint64(file->size), &failed);
    br_json_set(object, "sha256", br_json_hex(br_digest_slice(&file->sha256)), &failed);
    return br_json_unless(failed, object);
}
