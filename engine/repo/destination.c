#include "repo/destination.h"

#include "repo/meta.h"

static br_status exists(br_storage *storage, const char *name, bool *found, br_error *err) {
    br_file *file;
    br_status status = storage->ops->open(storage, name, &file, err);
    br_file_close(file);
    *found = status == BR_OK;
    return status == BR_NOT_FOUND ? BR_OK : status;
}

static br_status check_vacant(br_storage *storage, br_error *err) {
    bool found;
    BR_TRY(exists(storage, BR_META_NAME, &found, err));
    if (found)
        return br_fail(err, BR_EXISTS, "%s already holds a backup; choose a new directory", storage->url);
    BR_TRY(exists(storage, "CURRENT", &found, err));
    if (found) return br_fail(err, BR_EXISTS, "%s holds a database; choose a new directory", storage->url);
    return BR_OK;
}

/* Removes the data files and seals of one backup, or of all. Only for a directory with no `backupmeta` of
 * theirs. */
static br_status remove_objects(br_storage *storage, const br_id *only, br_error *err) {
    br_listing found = {0};
    br_status status = br_storage_list(storage, BR_SHALLOW, &found, err);
    for (size_t i = 0; status == BR_OK && i < found.list.count; i++) {
        br_id owner;
        const char *name = found.list.items[i].name;
        if (br_object_owner(name, &owner) && (!only || strcmp(owner.text, only->text) == 0))
            status = br_storage_remove(storage, name, err);
    }
    br_listing_free(&found);
    return status;
}

br_status br_destination_open(br_destination *destination, const char *url, const br_id *id, br_error *err) {
    destination->id = *id;
    BR_TRY(br_storage_open(url, NULL, &destination->storage, err));
    br_storage *storage = destination->storage;
    /* Once to leave a refused directory untouched, and once when nobody else can commit. */
    BR_TRY(check_vacant(storage, err));
    BR_TRY(storage->ops->lock(storage, BR_LOCK_EXCLUSIVE, err));
    BR_TRY(check_vacant(storage, err));
    destination->owned = true;
    BR_TRY(storage->ops->sweep(storage, BR_SHALLOW, err));
    BR_TRY(br_storage_remove(storage, BR_FAILURE_NAME, err));
    return remove_objects(storage, NULL, err);
}

typedef struct {
    br_sink base;
    br_sink *next;
    br_sha256 sha;
} hashing_sink;

static br_status hash_and_pass_on(br_sink *sink, br_slice bytes, br_error *err) {
    hashing_sink *self = (hashing_sink *)sink;
    br_sha256_add(&self->sha, bytes);
    return self->next->write(self->next, bytes, err);
}

br_status br_destination_store(br_destination *destination, br_table_writer *writer, const char *family,
                               br_arena *strings, br_data_file *out, br_error *err) {
    br_object_name name = br_data_file_name(&destination->id, ++destination->files_started, family);
    *out = (br_data_file){0};
    br_upload *upload;
    BR_TRY(destination->storage->ops->create(destination->storage, name.text, &upload, err));
    hashing_sink sink = {.base = {hash_and_pass_on}, .next = &upload->sink};
    br_table_summary table;
    br_status status = br_table_writer_write(writer, &sink.base, &table, err);
    if (status == BR_OK) status = br_sha256_finish(&sink.sha, &out->sha256, err);
    if (status == BR_OK) status = upload->commit(upload, err);
    br_sha256_free(&sink.sha);
    br_upload_close(upload);
    BR_TRY(status);
    out->name = br_arena_text(strings, br_slice_of(name.text));
    out->range = br_range_copy(strings, table.range);
    out->totals = table.totals;
    out->size = table.size;
    return br_arena_check(strings, err);
}

/* After a failed write, `backupmeta` may be there without being durable. A failed backup must not have one.
 */
static void take_back_meta(br_destination *destination, br_slice meta) {
    br_storage *storage = destination->storage;
    br_buf found = {0};
    br_error ignored;
    br_status status = br_storage_get(storage, BR_META_NAME, &found, &ignored);
    if (status == BR_OK && br_compare(br_buf_slice(&found), meta) == 0)
        status = br_storage_remove(storage, BR_META_NAME, &ignored);
    destination->may_be_committed = status != BR_OK && status != BR_NOT_FOUND;
    br_buf_free(&found);
}

static br_status seal_and_commit(br_destination *destination, br_slice meta, br_error *err) {
    br_seal seal;
    BR_TRY(br_seal_of(meta, &seal, err));
    BR_TRY(br_storage_put(destination->storage, br_seal_name(&destination->id).text, br_slice_of(seal.text),
                          err));
    destination->may_be_committed = true;
    br_status status = br_storage_put(destination->storage, BR_META_NAME, meta, err);
    if (status != BR_OK) take_back_meta(destination, meta);
    return status;
}

br_status br_destination_commit(br_destination *destination, const br_catalogue *catalogue,
                                const char *result, br_error *err) {
    br_buf meta = {0};
    br_status status = br_meta_write(catalogue, result, &meta, err);
    if (status == BR_OK) status = seal_and_commit(destination, br_buf_slice(&meta), err);
    br_buf_free(&meta);
    return status;
}

void br_destination_abandon(br_destination *destination, const char *result) {
    if (!destination->owned) return;
    /* The run reports the first error, and the next one clears what stays. Files go first, to free space. */
    br_error ignored;
    br_status status = destination->may_be_committed
                           ? BR_OK
                           : remove_objects(destination->storage, &destination->id, &ignored);
    if (result) status = br_storage_put(destination->storage, BR_FAILURE_NAME, br_slice_of(result), &ignored);
    (void)status;
}

void br_destination_close(br_destination *destination) {
    br_storage_close(destination->storage);
    destination->storage = NULL;
    destination->owned = false;
}
