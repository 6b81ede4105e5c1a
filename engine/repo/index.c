#include "repo/index.h"

#include "backup/reader/open.h"
#include "base/threads/loop.h"
#include "repo/holds.h"
#include "repo/linked_shared.h"
#include "repo/record.h"

static br_object_name path_of(const br_id *id, const char *suffix) {
    return br_name("%s/%s", id->text, br_own_name(id, suffix).text);
}

static br_status note_problem(br_index_entry *backup, const char *subject, const char *problem,
                              br_error *err) {
    if (backup->problem) return BR_OK;
    br_error text;
    br_error_set(&text, BR_DAMAGED, "%s%s", subject, problem);
    backup->problem = strdup(text.text);
    return backup->problem ? BR_OK : br_fail_memory(err);
}

/* A pinned or linked backup is listed even without a `backupmeta`, since somebody meant to keep it. */
static br_status add_if_backup(br_index *index, const br_object *object, br_error *err) {
    br_index_entry backup = {.committed_at = object->modified};
    bool linked = br_id_parse(object->name, '\0', &backup.id);
    if (!linked && !br_id_parse(object->name, '/', &backup.id)) return BR_OK;
    const br_object *meta =
        br_listing_find(&index->listing, br_name("%s/" BR_META_NAME, backup.id.text).text);
    const br_object *pin = br_listing_find(&index->listing, path_of(&backup.id, BR_PIN_SUFFIX).text);
    if (object != (meta ? meta : pin ? pin : linked ? object : NULL)) return BR_OK;
    backup.pinned = pin != NULL;
    backup.irregular = !meta;
    if (!BR_PUSH(&index->backups, backup)) return br_fail_memory(err);
    if (meta) return BR_OK;
    return note_problem(&index->backups.items[index->backups.count - 1], "",
                        linked ? "it is a link or a file, not a directory"
                               : "it is pinned, but its backupmeta is missing",
                        err);
}

br_status br_index_list(br_index *index, br_repository *repository, br_error *err) {
    index->repository = repository;
    BR_TRY(br_storage_list(repository->storage, BR_DEEP, &index->listing, err));
    BR_TRY(br_list_linked_shared(repository, &index->listing, err));
    index->referred_to = calloc(index->listing.list.count + 1, sizeof *index->referred_to);
    if (!index->referred_to) return br_fail_memory(err);
    for (size_t i = 0; i < index->listing.list.count; i++)
        BR_TRY(add_if_backup(index, &index->listing.list.items[i], err));
    return BR_OK;
}

static int compare_ids(const void *id, const void *backup) {
    return strcmp(((const br_id *)id)->text, ((const br_index_entry *)backup)->id.text);
}

br_index_entry *br_index_find(const br_index *index, const br_id *id) {
    return BR_SEARCH(&index->backups, id, compare_ids);
}

/* A listing is not atomic: it can miss an object that a backup wrote while it ran. */
static br_status probe_unlisted(br_storage *storage, const char *name, bool *present, br_error *err) {
    br_status status = br_storage_probe(storage, name, err);
    *present = status == BR_OK;
    return status == BR_NOT_FOUND || status == BR_CORRUPT ? BR_OK : status;
}

static br_status follow_reference(br_index *index, br_index_entry *backup, const char *name, uint64_t size,
                                  br_error *err) {
    const br_listing *listing = &index->listing;
    const br_object *object = br_listing_find(listing, name);
    bool present = object != NULL;
    if (!present && !backup->problem && br_is_inner_name(name))
        BR_TRY(probe_unlisted(index->repository->storage, name, &present, err));
    if (!present) return note_problem(backup, name, " is missing", err);
    if (!object) return BR_OK;
    index->referred_to[object - listing->list.items] = true;
    if (object->archived) backup->archived = object->name;
    bool marked = br_starts_with(br_slice_of(name), BR_SHARED_FOLDER "/") &&
                  br_listing_find(listing, br_name("%s." BR_DAMAGE_SUFFIX, name).text);
    return marked || object->size != size ? note_problem(backup, name, " is damaged", err) : BR_OK;
}

static br_status follow_references(br_index *index, br_index_entry *backup, json_object *record,
                                   br_error *err) {
    json_object *objects = json_object_object_get(record, "objects");
    json_object_iter object;
    json_object_object_foreachC(objects, object) {
        BR_TRY(follow_reference(index, backup, object.key, json_object_get_uint64(object.val), err));
    }
    if (br_listing_find(&index->listing, path_of(&backup->id, BR_DAMAGE_SUFFIX).text))
        BR_TRY(note_problem(backup, "", "it was found damaged; verify says where", err));
    backup->result = json_object_get(json_object_object_get(record, "result"));
    return BR_OK;
}

static bool is_record_of(const json_object *record, const br_id *id) {
    const char *recorded = br_json_get_string(json_object_object_get(record, "result"), "id");
    return recorded && strcmp(recorded, id->text) == 0 &&
           json_object_is_type(json_object_object_get(record, "objects"), json_type_object);
}

/* Rebuilds a lost record from `backupmeta`, which takes the key if the backup is encrypted. */
static br_status rebuild_record(br_repository *repository, const br_id *id, json_object **out,
                                br_error *err) {
    br_storage *folder;
    BR_TRY(repository->storage->ops->at(repository->storage, id->text, &folder, err));
    br_stored stored = {0};
    br_status status = br_stored_open_in(&stored, folder, &repository->access, err);
    if (status == BR_OK && (strcmp(stored.id.text, id->text) != 0 || stored.unshared))
        status = br_fail(err, BR_CORRUPT, "%s holds a backup that was not made there", folder->url);
    if (status == BR_OK)
        *out = br_backup_record(&stored.catalogue, id, stored.stored_meta.size, stored.meta->backup_result,
                                stored.key.size);
    br_stored_close(&stored);
    return status == BR_OK && !*out ? br_fail_memory(err) : status;
}

br_status br_index_get_record(br_repository *repository, const br_id *id, json_object **out, br_error *err) {
    br_status status = br_record_get(repository->storage, path_of(id, BR_RECORD_SUFFIX).text, out, err);
    if (status == BR_OK ? is_record_of(*out, id)
                        : status != BR_CORRUPT && status != BR_NOT_FOUND && status != BR_ARCHIVED)
        return status;
    json_object_put(*out);
    *out = NULL;
    return rebuild_record(repository, id, out, err);
}

static br_status read_record(br_index *index, br_index_entry *backup, json_object **out, br_error *err) {
    br_status status = br_index_get_record(index->repository, &backup->id, out, err);
    if (status == BR_ARCHIVED) return note_problem(backup, "it is in an archive class: ", err->text, err);
    if (status == BR_CORRUPT || status == BR_DAMAGED || status == BR_DENIED || status == BR_UNSUPPORTED)
        return note_problem(backup, "its record is missing or damaged, and ", err->text, err);
    backup->gone = status == BR_NOT_FOUND;
    return backup->gone ? BR_OK : status;
}

static br_status read_backup(void *context, size_t at, br_error *err) {
    br_index *index = context;
    br_index_entry *backup = &index->backups.items[at];
    if (backup->gone || backup->irregular || backup->passed_over) return BR_OK;
    BR_TRY(br_loop_check(err));
    BR_TRY(br_holds_read(index->repository, &index->listing, &backup->id, &backup->holds, err));
    json_object *record = NULL;
    br_status status = read_record(index, backup, &record, err);
    if (status == BR_OK && record) status = follow_references(index, backup, record, err);
    json_object_put(record);
    return status;
}

void br_index_keep_newest(br_index *index, size_t count) {
    if (count == 0 || count >= index->backups.count) return;
    const char *oldest = index->backups.items[index->backups.count - count].id.text;
    for (br_index_entry *backup = index->backups.items;
         strncmp(backup->id.text, oldest, strcspn(oldest, "-")) < 0; backup++)
        backup->passed_over = true;
}

br_status br_index_read(br_index *index, br_error *err) {
    return br_loop_run(read_backup, index, index->backups.count, BR_RECORD_READERS, err);
}

json_object *br_index_json(const br_index *index) {
    json_object *list = json_object_new_array();
    bool failed = false;
    for (size_t i = 0; i < index->backups.count; i++) {
        const br_index_entry *backup = &index->backups.items[i];
        if (backup->gone) continue;
        json_object *entry = br_json_push(list, json_object_new_object(), &failed);
        br_json_set(entry, "id", br_json_string(backup->id.text), &failed);
        if (backup->passed_over) {
            br_json_set(entry, "passed_over", json_object_new_boolean(true), &failed);
            continue;
        }
        br_json_set(entry, "committed_at", json_object_new_int64(backup->committed_at), &failed);
        br_json_set(entry, "pinned", json_object_new_boolean(backup->pinned), &failed);
        if (backup->holds) br_json_set(entry, "holds", json_object_get(backup->holds), &failed);
        if (backup->result) br_json_set(entry, "result", json_object_get(backup->result), &failed);
        if (backup->archived) br_json_set(entry, "archived", br_json_string(backup->archived), &failed);
        if (backup->problem)
            br_json_set(entry, backup->result ? "damaged" : "unreadable", br_json_string(backup->problem),
                        &failed);
    }
    return br_json_unless(failed, list);
}

void br_index_free(br_index *index) {
    for (size_t i = 0; i < index->backups.count; i++) {
        json_object_put(index->backups.items[i].result);
        json_object_put(index->backups.items[i].holds);
        free(index->backups.items[i].problem);
    }
    free(index->backups.items);
    free(index->referred_to);
    br_listing_free(&index->listing);
}
