/* What a backup holds: its families, the key ranges that it answers for, and its files. Whichever way a file
 * was made, it is entered here, and only here is overlap checked and are totals added up. One thread. */
#pragma once

#include "base/list.h"
#include "format/data_file.h"

typedef struct {
    const char *name;
    size_t rank;                 /* Families are listed, and restored, in this order. */
    BR_LIST(br_range) ranges;    /* In order, and no two touch. */
    BR_LIST(br_data_file) files; /* In order. */
} br_catalogue_family;

/* All zero is empty. It copies the strings that it is given. */
typedef struct {
    BR_LIST(br_catalogue_family) families;
    br_arena strings;
} br_catalogue;

typedef struct {
    br_totals totals;
    uint64_t files, stored_bytes;
} br_catalogue_sum;

/* Finds a family, or adds it after those of no higher rank. `*out` holds until the next is added. */
BR_MUST_USE br_status br_catalogue_family_named(br_catalogue *catalogue, const char *name, size_t rank,
                                                br_catalogue_family **out, br_error *err);
/* Says that the backup answers for a range. Overlap with an earlier claim is BR_ARGUMENT. */
BR_MUST_USE br_status br_catalogue_claim(br_catalogue *catalogue, br_catalogue_family *family, br_range range,
                                         br_error *err);
/* The file must lie within a claim, and apart from the others. */
BR_MUST_USE br_status br_catalogue_add(br_catalogue *catalogue, br_catalogue_family *family,
                                       br_data_file file, br_error *err);
bool br_catalogue_covers(const br_catalogue_family *family, br_range range);
br_catalogue_sum br_catalogue_total(const br_catalogue *catalogue);
void br_catalogue_free(br_catalogue *catalogue);

/* The result's `families`, which keeps the exact ranges that BR's format cannot. NULL when memory runs out.
 */
json_object *br_catalogue_families_json(const br_catalogue *catalogue);
json_object *br_data_file_json(const br_data_file *file, const char *family);
/* Sets `total_kvs`, `total_bytes` and `crc64xor`. */
void br_json_set_totals(json_object *object, br_totals totals, bool *failed);
