#include "repo/contents.h"

#include "backup/reader/open.h"
#include "repo/record.h"
#include "repo/shared_files.h"
#include "storage/dry_run_storage.h"

typedef struct {
    const br_stored *stored;
    json_object *objects;
    bool failed;
} contents;

static br_path name_of(const br_stored *stored, const br_hashed_object *object) {
    br_path name;
    br_error ignored;
    if (br_path_format(&name, &ignored, "%s/%s", object->shared ? BR_SHARED_FOLDER : stored->id.text,
                       object->name) != BR_OK)
        *name.text = '\0';
    return name;
}

/* As text, since the bytes are to be stored again. */
static void set_line(json_object *json, const char *name, json_object *value, bool *failed) {
    const char *line = value ? br_json_print(value) : NULL;
    br_json_set(json, name, line ? br_json_string(line) : NULL, failed);
    json_object_put(value);
}

static br_status add_object(void *context, const br_hashed_object *object, br_error *err) {
    contents *self = context;
    json_object *entry = br_json_set(self->objects, name_of(self->stored, object).text,
                                     json_object_new_object(), &self->failed);
    br_json_set_object(entry, object, &self->failed);
    if (!object->shared) return BR_OK;
    json_object *descriptor;
    BR_TRY(br_shared_file_descriptor(&self->stored->key, object, &descriptor, err));
    set_line(entry, "descriptor", descriptor, &self->failed);
    return BR_OK;
}

static br_status describe(const br_stored *stored, bool whole, json_object *out, br_error *err) {
    contents self = {.stored = stored};
    self.objects = br_json_set(out, "objects", json_object_new_object(), &self.failed);
    br_hashed_object meta = {.name = BR_META_NAME, .size = stored->stored_meta.size};
    BR_TRY(br_sha256_of(br_buf_slice(&stored->stored_meta), &meta.sha256, err));
    BR_TRY(add_object(&self, &meta, err));
    BR_TRY(br_catalogue_visit(&stored->catalogue, add_object, &self, err));
    for (size_t i = 0; i < stored->catalogue.copies.count; i++) {
        const br_copied_file *copy = &stored->catalogue.copies.items[i];
        br_json_set(json_object_object_get(self.objects, name_of(stored, &copy->object).text), "file",
                    br_json_string(copy->name), &self.failed);
    }
    br_json_set(out, "seal", br_json_string(stored->seal.text), &self.failed);
    if (whole) {
        json_object *record = br_backup_record(&stored->catalogue, &stored->id, meta.size,
                                               stored->meta->backup_result, stored->key.size);
        set_line(out, "record", br_record_with_seal(record, &meta.sha256, &stored->seal), &self.failed);
    }
    return self.failed ? br_fail_memory(err) : BR_OK;
}

br_status br_backup_contents(br_repository *repository, const br_id *id, const br_key *key, json_object **out,
                             br_error *err) {
    *out = json_object_new_object();
    br_storage *folder;
    BR_TRY(repository->storage->ops->at(repository->storage, id->text, &folder, err));
    BR_TRY(br_dry_run_storage(&folder, err));
    br_stored stored = {0};
    br_status status = br_stored_open_in(&stored, folder, &(br_access){.key = *key}, err);
    bool whole = status == BR_OK;
    if (whole || (status == BR_DAMAGED && stored.catalogue.sidecars.count)) {
        if (strcmp(stored.id.text, id->text) != 0 || stored.unshared)
            status = br_fail(err, BR_DAMAGED, "%s holds a backup that was not made there", folder->url);
        else if (!stored.result)
            /* A `backupmeta` that has lost its seal opens even so, as BR's do. */
            status =
                br_fail(err, BR_DAMAGED, "the result in the backupmeta of %s cannot be read", folder->url);
        else
            status = describe(&stored, whole, *out, err);
    }
    br_stored_close(&stored);
    return status;
}

br_status br_matching_seal(br_repository *repository, const br_id *id, br_slice meta, br_seal *out,
                           br_error *err) {
    br_storage *folder;
    BR_TRY(repository->storage->ops->at(repository->storage, id->text, &folder, err));
    br_listing listing = {0};
    br_unsealed unsealed = {0};
    br_access access = {.key = repository->access.key, .allow_unauthenticated = true};
    br_status status = br_storage_list(folder, BR_SHALLOW, &listing, err);
    if (status == BR_OK) {
        status = br_unseal_meta(folder, &listing, meta, &access, &unsealed, err);
        if (status == BR_CORRUPT || status == BR_DENIED) status = BR_OK;
    }
    *out = unsealed.seal;
    br_buf_free(&unsealed.meta);
    br_listing_free(&listing);
    br_storage_close(folder);
    return status;
}
