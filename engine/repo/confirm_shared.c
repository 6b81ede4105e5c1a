#include "repo/confirm_shared.h"

#include <inttypes.h>

static br_status add_object(br_storage *shared, const br_listing *listing, const br_hashed_object *object,
                            json_object *out, br_error *err) {
    const br_object *listed = br_listing_find(listing, object->name);
    br_object_state state = {.archived = listed && listed->archived};
    if (listed && listed->tiered) BR_TRY(shared->ops->inspect(shared, listed->name, &state, err));
    bool failed = false;
    json_object *entry = br_json_push(out, json_object_new_object(), &failed);
    br_json_set(entry, "name", br_json_string(object->name), &failed);
    br_json_set_object(entry, object, &failed);
    if (listed && listed->size == object->size && !state.archived &&
        !br_listing_find(listing, br_name("%s." BR_DAMAGE_SUFFIX, object->name).text))
        br_json_set(
            entry, "modified",
            br_json_string(
                br_name("%" PRId64 ".%09" PRIu32, listed->modified, listed->modified_nanoseconds).text),
            &failed);
    if (listed && listed->inode) br_json_set(entry, "inode", br_json_decimal(listed->inode), &failed);
    return failed ? br_fail_memory(err) : BR_OK;
}

br_status br_confirm_shared(const br_stored *stored, json_object **out, br_error *err) {
    *out = json_object_new_array();
    if (!stored->shared || stored->catalogue.copies.count == 0) return BR_OK;
    br_listing listing = {0};
    br_status status = br_storage_list(stored->shared, BR_SHALLOW, &listing, err);
    for (size_t i = 0; status == BR_OK && i < stored->catalogue.copies.count; i++) {
        const br_hashed_object *object = &stored->catalogue.copies.items[i].object;
        if (object->shared) status = add_object(stored->shared, &listing, object, *out, err);
    }
    br_listing_free(&listing);
    return status;
}
