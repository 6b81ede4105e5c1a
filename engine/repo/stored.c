#include "repo/stored.h"

#include "repo/meta.h"
#include "repo/objects.h"

br_status br_stored_blame(const br_stored *stored, const char *name, br_error *err) {
    if (err->status != BR_CORRUPT && err->status != BR_NOT_FOUND && err->status != BR_ARGUMENT)
        return br_wrap(err, "%s/%s", stored->storage->url, name);
    err->status = BR_DAMAGED;
    return br_wrap(err, "%s/%s is damaged", stored->storage->url, name);
}

static br_status explain_absence(br_storage *storage, br_error *err) {
    br_buf text = {0};
    bool failed = br_storage_get(storage, BR_FAILURE_NAME, &text, err) == BR_OK;
    json_object *result = failed ? br_json_parse_object((const char *)text.data) : NULL;
    const char *cause = br_json_get_string(json_object_object_get(result, "error"), "message");
    if (cause)
        br_error_set(err, BR_NOT_FOUND, "%s holds no backup, since the last try failed: %s", storage->url,
                     cause);
    else
        br_error_set(err, BR_NOT_FOUND,
                     "%s holds no backup; name the directory that has the " BR_META_NAME " file",
                     storage->url);
    json_object_put(result);
    br_buf_free(&text);
    return br_error_status(err);
}

static br_status check_seals(br_stored *stored, br_slice meta, br_listing *names, br_buf *found,
                             br_error *err) {
    br_seal expected;
    BR_TRY(br_seal_of(meta, &expected, err));
    BR_TRY(br_storage_list(stored->storage, BR_SHALLOW, names, err));
    const char *mismatch = NULL;
    for (size_t i = 0; i < names->list.count && !stored->sealed; i++) {
        const char *name = names->list.items[i].name;
        br_id owner;
        if (!br_starts_with(br_slice_of(name), BR_SEAL_PREFIX) || !br_object_owner(name, &owner)) continue;
        BR_TRY(br_storage_get(stored->storage, name, found, err));
        stored->sealed = br_equals(br_buf_slice(found), expected.text);
        mismatch = name;
    }
    if (stored->sealed || !mismatch) return BR_OK;
    return br_fail(err, BR_CORRUPT, "it does not match the SHA-256 in %s", mismatch);
}

static br_status read_meta(br_stored *stored, br_slice bytes, br_error *err) {
    if (bytes.size == 0) return br_fail(err, BR_CORRUPT, "it is empty");
    br_listing names = {0};
    br_buf seal = {0};
    br_status status = check_seals(stored, bytes, &names, &seal, err);
    br_listing_free(&names);
    br_buf_free(&seal);
    BR_TRY(status);
    BR_TRY(br_backupmeta_decode(bytes, &stored->meta, err));

    /* BR leaves the field empty, and other tools may put anything there. */
    json_object *result = br_json_parse_object(stored->meta->backup_result);
    stored->result = br_json_unless(!br_json_get_string(result, "brlua_version"), result);
    if (stored->sealed && !stored->result) return br_fail(err, BR_CORRUPT, "its result cannot be read");
    return br_meta_read(stored->meta, stored->result, &stored->catalogue, err);
}

br_status br_stored_open(br_stored *stored, const char *url, br_error *err) {
    BR_TRY(br_storage_open(url, NULL, &stored->storage, err));
    br_buf bytes = {0};
    br_status status = br_storage_get(stored->storage, BR_META_NAME, &bytes, err);
    if (status == BR_NOT_FOUND)
        status = explain_absence(stored->storage, err);
    else if (status == BR_OK && read_meta(stored, br_buf_slice(&bytes), err) != BR_OK)
        status = br_stored_blame(stored, BR_META_NAME, err);
    br_buf_free(&bytes);
    return status;
}

void br_stored_close(br_stored *stored) {
    br_catalogue_free(&stored->catalogue);
    json_object_put(stored->result);
    br_backupmeta_free(stored->meta);
    br_storage_close(stored->storage);
}
