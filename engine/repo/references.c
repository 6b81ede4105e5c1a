#include "repo/references.h"

#include "repo/record.h"

typedef struct {
    json_object *objects;
    const br_id *id;
} listing;

static br_status add_reference(void *context, const br_hashed_object *object, bool shared, br_error *err) {
    listing *self = context;
    br_path name;
    BR_TRY(br_path_format(&name, err, "%s/%s", shared ? BR_SHARED_FOLDER : self->id->text, object->name));
    bool failed = false;
    br_json_set(self->objects, name.text, json_object_new_uint64(object->size), &failed);
    return failed ? br_fail_memory(err) : BR_OK;
}

json_object *br_references_json(const br_catalogue *catalogue, const br_id *id, uint64_t meta_size,
                                const char *result, bool encrypted) {
    json_object *record = json_object_new_object();
    bool failed = false;
    br_json_set(record, "result", br_public_result(result, encrypted), &failed);
    listing self = {br_json_set(record, "objects", json_object_new_object(), &failed), id};
    br_error ignored;
    failed |= add_reference(&self, &(br_hashed_object){.name = BR_META_NAME, .size = meta_size}, false,
                            &ignored) != BR_OK;
    return br_json_unless(failed || br_catalogue_visit(catalogue, add_reference, &self, &ignored) != BR_OK,
                          record);
}
