#include "job/stored_source.h"

#include "repo/stored_cursor.h"

static const br_catalogue_family *family_at(const br_source *source, size_t family) {
    return &br_source_as_stored(source)->catalogue.families.items[family];
}

/* Only between files, so that each is hashed once. */
static br_status split(br_source *source, size_t family, br_range range, br_marks *marks, br_error *err) {
    const br_catalogue_family *listed = family_at(source, family);
    for (size_t i = 0; i < listed->files.count; i++) {
        const br_data_file *file = &listed->files.items[i];
        if (br_ranges_overlap(file->range, range))
            BR_TRY(br_marks_add(marks, file->range.to, file->size, err));
    }
    return BR_OK;
}

static br_status read_range(br_source *source, size_t family, br_range range, br_cursor **out,
                            br_error *err) {
    return br_stored_cursor_open(br_source_as_stored(source), family_at(source, family), range, out, err);
}

static void destroy(br_source *source) {
    br_stored_close(&((br_stored_source *)source)->stored);
    free(source);
}

static const br_source_ops ops = {.split = split, .read = read_range, .destroy = destroy};

const br_stored *br_source_as_stored(const br_source *source) {
    return source->ops == &ops ? &((const br_stored_source *)source)->stored : NULL;
}

static br_status load(br_stored_source *self, const char *url, br_error *err) {
    const br_stored *stored = &self->stored;
    br_source *source = &self->base;
    BR_TRY(br_stored_open(&self->stored, url, err));
    source->url = stored->storage->url;
    source->position = br_json_get_string(stored->result, "backup_ts");
    source->consistent = json_object_get_boolean(json_object_object_get(stored->result, "consistent"));
    source->partial = json_object_get_boolean(json_object_object_get(stored->result, "partial"));
    for (size_t i = 0; i < stored->catalogue.families.count; i++) {
        const br_catalogue_family *family = &stored->catalogue.families.items[i];
        if (!BR_PUSH(&source->families,
                     (br_family){family->name, family->ranges.items, family->ranges.count}))
            return br_fail_memory(err);
        if (!stored->result && !br_catalogue_covers(family, (br_range){0})) source->partial = true;
    }
    if (stored->sealed || !stored->result) return BR_OK;
    return br_source_warn(
        source, err, "%s has lost its seal, so damage to backupmeta itself could go unnoticed", source->url);
}

br_status br_stored_source_open(const char *url, br_stored_source **out, br_error *err) {
    *out = NULL;
    br_stored_source *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (br_stored_source){.base.ops = &ops};
    br_status status = load(self, url, err);
    if (status == BR_OK)
        *out = self;
    else
        br_source_release(&self->base);
    return status;
}
