#include "backup/writer.h"

#include "backup/public_result.h"
#include "base/threads/loop.h"
#include "format/sst/layout.h"
#include "storage/schemes.h"

#include <inttypes.h>

static const char stores_note[] =
    "The servers of a cluster wrote this backup's files, in the folder of this name.\n";

static br_status check_vacant(const br_storage *storage, const br_listing *found, br_error *err) {
    if (br_listing_find(found, BR_META_NAME))
        return br_fail(err, BR_EXISTS, "%s already holds a backup; choose a new directory", storage->url);
    if (br_listing_find(found, BR_DATABASE_MARKER))
        return br_fail(err, BR_EXISTS, "%s holds a database; choose a new directory", storage->url);
    if (br_listing_find(found, BR_REPOSITORY_NAME))
        return br_fail(err, BR_EXISTS,
                       "%s is a repository; choose a new directory, or back up into it with {option:repo}",
                       storage->url);
    return BR_OK;
}

/* Lists subfolders only if servers wrote there, since the directory may hold a tree that is not ours. */
static br_status list_objects(br_storage *storage, br_listing *found, br_error *err) {
    BR_TRY(br_storage_list(storage, BR_SHALLOW, found, err));
    for (size_t i = 0; i < found->list.count; i++) {
        br_id owner;
        const char *name = found->list.items[i].name;
        if (br_object_owner(name, &owner) && strcmp(name, br_own_name(&owner, BR_STORES_NOTE).text) == 0)
            return br_storage_list(storage, BR_DEEP, found, err);
    }
    return BR_OK;
}

static bool is_spared(const br_writer *writer, const char *name, const br_id *owner) {
    return writer->resumes && strcmp(owner->text, writer->id.text) == 0 &&
           strcmp(name, br_seal_name(owner).text) != 0;
}

/* Removes the objects of one backup, or else all that failed runs left. */
static br_status remove_objects(br_writer *writer, const br_listing *found, const br_id *only,
                                br_error *err) {
    /* Removing through the repository's root also removes the backup's folder on a disk. */
    br_storage *root = writer->root, *storage = root ? root : writer->storage;
    br_names names = {0};
    br_status status = BR_OK;
    /* The order is backwards, so that BR_STORES_NOTE is removed after the folder that it marks. */
    for (size_t i = found->list.count; status == BR_OK && i-- > 0;) {
        br_id owner;
        br_path path;
        const char *name = found->list.items[i].name;
        bool chosen = br_object_owner(name, &owner)
                          ? only ? strcmp(owner.text, only->text) == 0 : !is_spared(writer, name, &owner)
                          : !only && strcmp(name, BR_FAILURE_NAME) == 0;
        if (!chosen) continue;
        status = br_path_format(&path, err, "%s/%s", writer->id.text, name);
        if (status == BR_OK) status = br_names_add(&names, br_slice_of(root ? path.text : name), err);
    }
    if (status == BR_OK && names.list.count)
        status = storage->ops->remove(storage, names.list.items, names.list.count, err);
    br_names_free(&names);
    /* Credentials may rightly lack the right to delete. Leftovers harm no backup. */
    return status == BR_DENIED ? BR_OK : status;
}

/* Prune would take such a directory for one of the repository's own, and no lock would keep it away. */
static br_status refuse_place_in_repository(br_storage *storage, br_error *err) {
    br_id id;
    const char *name = strrchr(storage->url, '/');
    if (!name || !br_id_parse(name + 1, '\0', &id)) return BR_OK;
    br_storage *parent;
    BR_TRY(storage->ops->at(storage, "..", &parent, err));
    bool inside = br_storage_probe(parent, BR_REPOSITORY_NAME, err) == BR_OK;
    br_storage_close(parent);
    return inside ? br_fail(err, BR_ARGUMENT, "%s lies in a repository; choose a directory outside it",
                            storage->url)
                  : BR_OK;
}

static br_status lock_and_clear(br_writer *writer, br_listing *found, br_error *err) {
    br_storage *storage = writer->storage;
    /* The first check_vacant leaves a refused directory untouched. The second is made under the lock. */
    BR_TRY(br_storage_list(storage, BR_SHALLOW, found, err));
    BR_TRY(check_vacant(storage, found, err));
    BR_TRY(refuse_place_in_repository(storage, err));
    BR_TRY(storage->ops->lock(storage, BR_LOCK_EXCLUSIVE, err));
    BR_TRY(list_objects(storage, found, err));
    BR_TRY(check_vacant(storage, found, err));
    writer->owned = true;
    BR_TRY(storage->ops->sweep(storage, BR_SHALLOW, err));
    return remove_objects(writer, found, NULL, err);
}

br_status br_writer_open(br_writer *writer, const br_access *access, const br_id *id, br_error *err) {
    writer->id = *id;
    writer->key = access->key;
    BR_TRY(br_storage_open(access->url, access->parameters, &writer->storage, err));
    br_listing found = {0};
    br_status status = lock_and_clear(writer, &found, err);
    br_listing_free(&found);
    return status;
}

br_status br_writer_store(br_writer *writer, br_table_writer *tables, const char *family, br_arena *strings,
                          br_data_file *out, br_error *err) {
    br_object_name name = br_data_file_name(&writer->id, ++writer->objects_started, family);
    br_hashed_object object = {.name = name.text};
    br_object_writer upload;
    br_table_summary summary;
    BR_TRY(br_object_begin(&upload, writer->storage, &writer->key, &object, err));
    BR_TRY(br_object_end(&upload, br_table_writer_write(tables, &upload.sink, &summary, err), err));
    *out = br_data_file_copy(
        strings, (br_data_file){.name = name.text,
                                .range = summary.range,
                                .totals = summary.totals,
                                .size = object.size,
                                .sha256 = object.sha256,
                                .iv = writer->key.size ? br_iv_slice(&object.iv) : (br_slice){0}});
    return br_arena_check(strings, err);
}

br_status br_writer_put_sidecar(br_writer *writer, br_sidecar sidecar, br_slice bytes,
                                br_catalogue *catalogue, br_error *err) {
    br_object_name name = br_name("%s_%06" PRIu64 "_side", writer->id.text, ++writer->objects_started);
    sidecar.object.name = name.text;
    br_object_writer upload;
    br_status status;
    unsigned tries = 0;
    do {
        BR_TRY(br_object_begin(&upload, writer->storage, &writer->key, &sidecar.object, err));
        status = br_object_end(&upload, upload.sink.write(&upload.sink, bytes, err), err);
    } while (br_should_write_again(status, &tries));
    BR_TRY(status);
    return br_catalogue_add_sidecar(catalogue, sidecar, err);
}

br_status br_writer_describe_for_stores(br_writer *writer, bool with_credentials, br_parameters *out,
                                        br_error *err) {
    br_storage *storage = writer->storage, *folder;
    if (!writer->has_stores_folder)
        BR_TRY(br_storage_put(storage, br_own_name(&writer->id, BR_STORES_NOTE).text,
                              br_slice_of(stores_note), err));
    writer->has_stores_folder = true;
    BR_TRY(storage->ops->at(storage, br_own_name(&writer->id, BR_STORES_FOLDER).text, &folder, err));
    br_status status = folder->ops->describe(folder, with_credentials, out, err);
    br_storage_close(folder);
    return status;
}

typedef struct {
    br_writer *writer;
    br_listing own, shared;
    bool listed_deep, listed_shared;
} confirmation;

static br_status find_listed(confirmation *self, const char *name, bool shared, const br_object **out,
                             br_error *err) {
    br_writer *writer = self->writer;
    br_storage *folder = writer->shared;
    if (shared && folder && !self->listed_shared)
        BR_TRY(br_storage_list(folder, BR_SHALLOW, &self->shared, err));
    self->listed_shared |= shared;
    if (strchr(name, '/') && !self->listed_deep) {
        BR_TRY(br_storage_list(writer->storage, BR_DEEP, &self->own, err));
        self->listed_deep = true;
    }
    *out = !shared  ? br_listing_find(&self->own, name)
           : folder ? br_listing_find(&self->shared, name)
                    : br_listing_find(&self->own, br_unshared_name(&writer->id, name).text);
    return BR_OK;
}

static br_status confirm_object(void *context, const br_hashed_object *object, br_error *err) {
    confirmation *self = context;
    const char *url = self->writer->storage->url;
    const br_object *found;
    BR_TRY(find_listed(self, object->name, object->shared, &found, err));
    if (found && (object->size == 0 || found->size == object->size)) return BR_OK;
    if (found)
        return br_fail(err, BR_IO, "%s: %s has %" PRIu64 " bytes instead of %" PRIu64, url, object->name,
                       found->size, object->size);
    if (!self->writer->missing_file_advice)
        return br_fail(err, BR_IO, "%s: %s was removed during the run", url, object->name);
    return br_fail(err, BR_IO, "%s: a store reported %s, but it is not there. %s", url, object->name,
                   self->writer->missing_file_advice);
}

static br_status confirm_objects(br_writer *writer, const br_catalogue *catalogue, br_error *err) {
    if (writer->storage->discards) return BR_OK;
    confirmation self = {.writer = writer};
    br_status status = br_storage_list(writer->storage, BR_SHALLOW, &self.own, err);
    if (status == BR_OK) status = br_catalogue_visit(catalogue, confirm_object, &self, err);
    br_listing_free(&self.own);
    br_listing_free(&self.shared);
    return status;
}

/* A failed write may leave a `backupmeta` that is not durable, and a failed backup must have none. */
static void roll_back_meta(br_writer *writer, br_slice meta) {
    br_storage *storage = writer->storage;
    br_buf found = {0};
    br_error ignored;
    br_status status = br_storage_get(storage, BR_META_NAME, &found, &ignored);
    if (status == BR_OK && br_compare(br_buf_slice(&found), meta) == 0)
        status = br_storage_remove(storage, BR_META_NAME, &ignored);
    writer->may_be_committed = status != BR_OK && status != BR_NOT_FOUND;
    br_buf_free(&found);
}

static br_status check_lock(br_writer *writer, br_error *err) {
    br_storage *locked = writer->root ? writer->root : writer->storage;
    return locked->ops->check_lock(locked, err);
}

br_status br_writer_commit(br_writer *writer, const br_catalogue *catalogue, br_slice stored,
                           const br_seal *seal, br_error *err) {
    br_storage *storage = writer->storage;
    /* The lock is checked first, because losing it would explain a missing object. */
    BR_TRY(check_lock(writer, err));
    BR_TRY(confirm_objects(writer, catalogue, err));
    br_status status =
        *seal->text ? br_storage_put(storage, br_seal_name(&writer->id).text, br_slice_of(seal->text), err)
                    : BR_OK;
    /* Only an earlier try of the same copy can have left a seal of this name. */
    if (status != BR_OK && status != BR_EXISTS) return status;
    BR_TRY(br_loop_check(err));
    BR_TRY(check_lock(writer, err));
    br_loop_shield();
    writer->may_be_committed = true;
    status = br_storage_put(storage, BR_META_NAME, stored, err);
    /* Had the process been frozen during that request, a prune could have taken the files meanwhile. */
    if (status == BR_OK && writer->root && check_lock(writer, err) == BR_LOCKED) status = BR_LOCKED;
    if (status != BR_OK) roll_back_meta(writer, stored);
    /* A request that got no answer may still arrive, so its files must stay. */
    if (status == BR_UNAVAILABLE) writer->may_be_committed = true;
    br_loop_unshield();
    return status;
}

static br_status write_failure(br_writer *writer, const char *result, br_error *err) {
    json_object *shown = writer->key.size ? br_public_result(result, true) : NULL;
    if (writer->key.size) result = shown ? br_json_print(shown) : NULL;
    br_status status = result ? br_storage_put(writer->storage, BR_FAILURE_NAME, br_slice_of(result), err)
                              : br_fail_memory(err);
    json_object_put(shown);
    return status;
}

void br_writer_abandon(br_writer *writer, bool keep_files, const char *result) {
    if (!writer->owned) return;
    /* The run reports the first error, and the next one clears what stays. Files go first, to free space. */
    br_error ignored;
    br_listing found = {0};
    br_loop_shield();
    if (check_lock(writer, &ignored) == BR_OK) {
        br_status status = list_objects(writer->storage, &found, &ignored);
        if (status == BR_OK && !writer->may_be_committed && !keep_files)
            status = remove_objects(writer, &found, &writer->id, &ignored);
        /* A repository keeps the result among its runs. */
        if (result && !writer->root) status = write_failure(writer, result, &ignored);
        (void)status;
    }
    br_loop_unshield();
    br_listing_free(&found);
}

void br_writer_close(br_writer *writer) {
    br_storage_close(writer->storage);
    *writer = (br_writer){0};
}
