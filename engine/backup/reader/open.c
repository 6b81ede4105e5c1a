#include "backup/reader/open.h"

#include "backup/path_hint.h"
#include "backup/reader/load_catalogue.h"
#include "base/text.h"
#include "format/sst/layout.h"
#include "storage/schemes.h"

static br_status explain_absence(const br_stored *stored, br_error *err) {
    br_storage *storage = stored->storage;
    if (br_listing_find(&stored->listing, BR_REPOSITORY_NAME))
        return br_fail(err, BR_NOT_FOUND, "%s is a repository, not one backup; name it with {option:repo}",
                       storage->url);
    if (br_listing_find(&stored->listing, BR_DATABASE_MARKER))
        return br_fail(err, BR_NOT_FOUND, "%s is a database, not a backup", storage->url);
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

/* Finds the id before `backupmeta` is decoded, so that damage to `backupmeta` can be marked too. */
static void find_record(br_stored *stored) {
    for (size_t i = 0; i < stored->listing.list.count && !stored->in_repository; i++) {
        const char *name = stored->listing.list.items[i].name;
        br_id id;
        if (!br_object_owner(name, &id) || strcmp(name, br_own_name(&id, BR_RECORD_SUFFIX).text) != 0)
            continue;
        stored->id = id;
        stored->in_repository = true;
    }
}

static br_status decode_meta(br_stored *stored, const br_access *access, br_error *err) {
    br_unsealed unsealed;
    br_status status = br_unseal_meta(stored->storage, &stored->listing, br_buf_slice(&stored->stored_meta),
                                      access, &unsealed, err);
    bool opened = status == BR_OK;
    stored->key = unsealed.key;
    stored->seal = unsealed.seal;
    if (opened)
        status = br_message_decode(&backup__backup_meta__descriptor, br_buf_slice(&unsealed.meta),
                                   &stored->meta, err);
    br_buf_free(&unsealed.meta);
    if (!opened || *stored->seal.text) return status;

    /* With no seal, nothing says whether BR encrypted `backupmeta`, and ciphertext may happen to parse. */
    const Backup__BackupMeta *meta = stored->meta;
    if (status == BR_OK ? meta->is_raw_kv || meta->end_version || meta->n_files : status != BR_CORRUPT)
        return status;
    if (stored->key.size)
        return br_fail(err, BR_DENIED,
                       "it does not decrypt: the key or method is wrong, or else it is damaged");
    if (stored->in_repository) /* A guess must not mark it as damaged. */
        return br_fail(err, BR_DENIED,
                       "it has lost its seal and cannot be read; if it is encrypted, give the key and "
                       "{option:allow_unauthenticated}");
    return br_fail(
        err, BR_CORRUPT,
        "it is not a BackupMeta message; if BR encrypted it, give the key with the {option:crypter} flags");
}

static br_status read_result(br_stored *stored, br_error *err) {
    /* BR leaves the field empty, and other tools may put anything there. */
    json_object *result;
    BR_TRY(br_json_parse(stored->meta->backup_result, &result, err));
    const char *id = br_json_get_string(result, "id");
    br_id parsed;
    bool ours = br_json_get_string(result, "brlua_version") && id && br_id_parse(id, '\0', &parsed);
    stored->result = br_json_unless(!ours, result);
    if (ours) stored->id = parsed;
    if (!ours) return *stored->seal.text ? br_fail(err, BR_CORRUPT, "its result cannot be read") : BR_OK;
    if (!br_is_utf8(br_slice_of(stored->meta->backup_result)))
        return br_fail(err, BR_CORRUPT, "its result is not UTF-8");
    if (json_object_get_int(json_object_object_get(result, "schema")) <= 1) return BR_OK;
    return br_fail(err, BR_UNSUPPORTED, "a newer brlua wrote it; upgrade to read it");
}

/* A copy that stands alone has the shared objects in its own directory. */
static br_status find_shared_objects(br_stored *stored, br_error *err) {
    bool shares = false;
    for (size_t i = 0; i < stored->catalogue.copies.count; i++) {
        const br_copied_file *copy = &stored->catalogue.copies.items[i];
        if (!copy->object.shared) continue;
        stored->unshared |=
            !!br_listing_find(&stored->listing, br_unshared_name(&stored->id, copy->object.name).text);
        shares = true;
    }
    if (!shares || stored->unshared) return BR_OK;
    stored->twins = malloc(sizeof *stored->twins);
    if (!stored->twins) return br_fail_memory(err);
    *stored->twins = (br_twins){.mutex = PTHREAD_MUTEX_INITIALIZER};
    br_storage *repository;
    BR_TRY(stored->storage->ops->at(stored->storage, "..", &repository, err));
    br_status status = repository->ops->at(repository, BR_SHARED_FOLDER, &stored->shared, err);
    br_storage_close(repository);
    return status;
}

br_status br_stored_open_in(br_stored *stored, br_storage *storage, const br_access *access, br_error *err) {
    stored->storage = storage;
    br_status status = br_storage_get(storage, BR_META_NAME, &stored->stored_meta, err);
    if (status == BR_CORRUPT) return br_stored_wrap_error(stored, BR_META_NAME, false, err);
    if (status != BR_OK && status != BR_NOT_FOUND) return status;
    BR_TRY(br_storage_list(storage, BR_SHALLOW, &stored->listing, err));
    if (status == BR_NOT_FOUND) return explain_absence(stored, err);
    find_record(stored);
    if (decode_meta(stored, access, err) != BR_OK || read_result(stored, err) != BR_OK ||
        br_load_catalogue(stored, err) != BR_OK)
        return br_stored_wrap_error(stored, BR_META_NAME, false, err);
    return find_shared_objects(stored, err);
}

br_status br_stored_open(br_stored *stored, const br_access *access, br_error *err) {
    br_storage *storage;
    BR_TRY(br_storage_open(access->url, access->parameters, &storage, err));
    if (br_stored_open_in(stored, storage, access, err) == BR_OK) return BR_OK;
    br_url url;
    br_error ignored;
    if (!br_listing_find(&stored->listing, BR_REPOSITORY_NAME) &&
        br_storage_parse_url(access->url, &url, &ignored) == BR_OK)
        br_suggest_nearby(&url, BR_WANT_BACKUP, err);
    return br_error_status(err);
}
