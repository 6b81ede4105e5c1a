#include "backup/reader/survey.h"

#include "base/threads/loop.h"

typedef struct {
    br_survey *survey;
    const br_stored *stored;
    br_copy_check check_copy;
    br_progress *progress;
} surveying;

static br_status read_remains(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    const br_surveyed_object *self = (const br_surveyed_object *)file;
    if (size == 0 || br_checked_file_peek(&self->opened, offset, size, out, err) == BR_OK) return BR_OK;
    return br_wrap(err, "%s", self->recorded.name);
}

static br_status add_object(void *context, const br_hashed_object *object, br_error *err) {
    static const br_file_ops ops = {.read = read_remains};
    br_survey *survey = context;
    return BR_PUSH(&survey->objects, (br_surveyed_object){.file.ops = &ops, .recorded = *object})
               ? BR_OK
               : br_fail_memory(err);
}

static bool was_damaged_in_source(const br_stored *stored, const char *name) {
    json_object *names = json_object_object_get(stored->result, "damaged_files");
    for (size_t i = 0; i < br_json_length(names); i++)
        if (br_equals(br_json_bytes(json_object_array_get_idx(names, i)), name)) return true;
    return false;
}

static br_status open_remains(const br_stored *stored, br_surveyed_object *object, br_error *err) {
    br_hashed_object any_size = object->recorded;
    any_size.size = 0;
    br_status status = br_stored_open_object(stored, &any_size, &object->opened, err);
    if (object->damaged && (status == BR_NOT_FOUND || status == BR_CORRUPT)) return BR_OK;
    if (status != BR_OK) return br_stored_wrap_error(stored, any_size.name, any_size.shared, err);
    object->file.size = object->opened.base.size;
    return BR_OK;
}

/* Checks a copied file, which can match its hash and yet have been damaged in the source (the first release
 * did not check). Only br_stored_send looks for a sound twin, so a failed check is repeated after it. */
static br_status judge_copy(const surveying *self, const br_copied_file *copy, br_error *err) {
    br_error unchecked;
    br_status status = self->check_copy(self->stored, copy, self->progress, &unchecked, err);
    if (status != BR_DAMAGED) return status;
    BR_TRY(br_stored_send(self->stored, &copy->object, BR_AS_STORED, NULL, NULL, err));
    return self->check_copy(self->stored, copy, self->progress, &unchecked, err);
}

static br_status examine(void *context, size_t index, br_error *err) {
    const surveying *self = context;
    const br_stored *stored = self->stored;
    br_surveyed_object *object = &self->survey->objects.items[index];
    bool is_copy = index < stored->catalogue.copies.count;
    br_status status =
        is_copy ? judge_copy(self, &stored->catalogue.copies.items[index], err)
                : br_stored_send(stored, &object->recorded, BR_AS_STORED, NULL, self->progress, err);
    if (status != BR_OK && status != BR_DAMAGED) return status;
    object->damaged = status == BR_DAMAGED ||
                      (is_copy && was_damaged_in_source(stored, stored->catalogue.copies.items[index].name));
    return object->damaged || is_copy ? open_remains(stored, object, err) : BR_OK;
}

br_status br_survey_take(br_survey *survey, const br_stored *stored, br_copy_check check_copy,
                         unsigned workers, br_progress *progress, br_error *err) {
    BR_TRY(br_catalogue_visit(&stored->catalogue, add_object, survey, err));
    progress->weight = br_catalogue_total(&stored->catalogue).stored_bytes;
    BR_TRY(br_loop_run(examine, &(surveying){survey, stored, check_copy, progress}, survey->objects.count,
                       workers, err));
    for (size_t i = 0; i < survey->objects.count; i++)
        if (survey->objects.items[i].damaged && !BR_PUSH(&survey->damaged, &survey->objects.items[i]))
            return br_fail_memory(err);
    return BR_OK;
}

br_surveyed_object *br_survey_damaged(const br_survey *survey, const char *object_name) {
    for (size_t i = 0; survey && i < survey->damaged.count; i++)
        if (strcmp(survey->damaged.items[i]->recorded.name, object_name) == 0)
            return survey->damaged.items[i];
    return NULL;
}

void br_survey_free(br_survey *survey) {
    for (size_t i = 0; i < survey->objects.count; i++) {
        br_table_close(survey->objects.items[i].table);
        br_checked_file_close(&survey->objects.items[i].opened);
    }
    free(survey->objects.items);
    free(survey->damaged.items);
    *survey = (br_survey){0};
}
