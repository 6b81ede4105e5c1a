#include "storage/storage.h"

/* Protobuf's own limit for a message. */
#define SMALL_OBJECT_LIMIT (2048 * BR_MIB)

void br_storage_close(br_storage *storage) {
    if (storage) storage->ops->destroy(storage);
}

void br_upload_close(br_upload *upload) {
    if (upload) upload->destroy(upload);
}

bool br_storage_is_local(const br_storage *storage) {
    return br_starts_with(br_slice_of(storage->url), "local://");
}

br_status br_storage_check_name(const br_storage *storage, const char *name, br_error *err) {
    for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
        if ((dots == name || dots[-1] == '/') && (dots[2] == '\0' || dots[2] == '/'))
            return br_fail(err, BR_ARGUMENT, "a name in %s cannot hold ..", storage->url);
    return BR_OK;
}

static br_status put_once(br_storage *storage, const char *name, br_slice bytes, br_error *err) {
    br_upload *upload;
    BR_TRY(storage->ops->create(storage, name, &upload, err));
    br_status status = upload->sink.write(&upload->sink, bytes, err);
    if (status == BR_OK) status = upload->commit(upload, err);
    br_upload_close(upload);
    return status;
}

br_status br_inspect_nothing(br_storage *storage, const char *name, br_object_state *out, br_error *err) {
    (void)storage, (void)name, (void)err;
    *out = (br_object_state){0};
    return BR_OK;
}

br_status br_storage_put(br_storage *storage, const char *name, br_slice bytes, br_error *err) {
    br_status status;
    unsigned tries = 0;
    do status = put_once(storage, name, bytes, err);
    while (br_should_write_again(status, &tries));
    return status;
}

br_status br_storage_get(br_storage *storage, const char *name, br_buf *out, br_error *err) {
    br_file *file;
    BR_TRY(storage->ops->open(storage, name, &file, err));
    br_status status = file->size < SMALL_OBJECT_LIMIT ? br_file_read(file, 0, file->size, out, err)
                                                       : br_fail(err, BR_CORRUPT, "it is far too large");
    br_file_close(file);
    if (status != BR_OK) return br_wrap(err, "read %s/%s", storage->url, name);
    out->data[out->size] = '\0'; /* A reservation always leaves a spare byte. */
    return BR_OK;
}

br_status br_storage_probe(br_storage *storage, const char *name, br_error *err) {
    br_file *file = NULL;
    br_status status = storage->ops->open(storage, name, &file, err);
    br_file_close(file);
    return status;
}

br_status br_storage_remove(br_storage *storage, const char *name, br_error *err) {
    return storage->ops->remove(storage, &name, 1, err);
}

static int compare_objects(const void *a, const void *b) {
    return strcmp(((const br_object *)a)->name, ((const br_object *)b)->name);
}

void br_listing_sort(br_listing *listing) {
    BR_SORT(&listing->list, compare_objects);
}

br_status br_storage_list(br_storage *storage, br_depth depth, br_listing *out, br_error *err) {
    br_listing_free(out);
    BR_TRY(storage->ops->list(storage, depth, out, err));
    br_listing_sort(out);
    return BR_OK;
}

br_status br_listing_add(br_listing *listing, br_object object, br_error *err) {
    object.name = br_arena_text(&listing->names, br_slice_of(object.name));
    return BR_PUSH(&listing->list, object) ? br_arena_check(&listing->names, err) : br_fail_memory(err);
}

const br_object *br_listing_find(const br_listing *listing, const char *name) {
    return BR_SEARCH(&listing->list, &(br_object){.name = name}, compare_objects);
}

void br_listing_free(br_listing *listing) {
    free(listing->list.items);
    br_arena_free(&listing->names);
    *listing = (br_listing){0};
}
