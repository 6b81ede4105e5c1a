#include "backup/reader/stored.h"

#include "base/threads/loop.h"
#include "storage/replacements.h"

/* Far above the largest sidecar that brlua writes, and the largest index file of BR's. */
#define SMALL_OBJECT_LIMIT (1024 * BR_MIB)

bool br_stored_is_incremental(const br_stored *stored) {
    return stored->meta->start_version && stored->meta->start_version != stored->meta->end_version;
}

typedef struct {
    br_storage *storage;
    const char *name;
    br_object_name unshared;
} location;

static void locate(const br_stored *stored, const char *name, bool shared, location *out) {
    *out = (location){.storage = shared && stored->shared ? stored->shared : stored->storage, .name = name};
    if (!shared || stored->shared) return;
    out->unshared = br_unshared_name(&stored->id, name);
    out->name = out->unshared.text;
}

br_status br_stored_open_object(const br_stored *stored, const br_hashed_object *object, br_checked_file *out,
                                br_error *err) {
    location at;
    locate(stored, object->name, object->shared, &at);
    br_file *twin = NULL;
    *out = (br_checked_file){0};
    if (object->shared && stored->twins)
        BR_TRY(br_twins_open(stored->twins, stored->shared, &stored->key, object, &twin, err));
    if (twin) return br_checked_file_over(out, twin, &stored->key, object, err);
    br_hashed_object located = *object;
    located.name = at.name;
    br_status status = br_checked_file_open(out, at.storage, &stored->key, &located, err);
    out->expected.name = object->name;
    return status;
}

br_status br_stored_get(const br_stored *stored, const br_hashed_object *object, br_buf *out, br_error *err) {
    br_checked_file file;
    br_status status = br_stored_open_object(stored, object, &file, err);
    if (status == BR_OK && file.base.size > SMALL_OBJECT_LIMIT)
        status = br_fail(err, BR_CORRUPT, "it is far too large");
    if (status == BR_OK) status = br_file_read(&file.base, 0, file.base.size, out, err);
    if (status == BR_OK) status = br_checked_file_finish(&file, err);
    br_checked_file_close(&file);
    if (status != BR_OK) return br_stored_wrap_error(stored, object->name, object->shared, err);
    out->data[out->size] = '\0'; /* A reservation always leaves a spare byte. */
    return BR_OK;
}

/* Notes when the receiving sink fails, so that its error is not taken for damage to the object. */
typedef struct {
    br_sink base;
    br_sink *next;
    bool failed;
} watched_sink;

static br_status pass_on(br_sink *sink, br_slice bytes, br_error *err) {
    watched_sink *self = (watched_sink *)sink;
    self->failed = self->next->write(self->next, bytes, err) != BR_OK;
    return self->failed ? br_error_status(err) : BR_OK;
}

static br_status send_object(const br_stored *stored, const br_hashed_object *object, br_form form,
                             br_sink *sink, br_progress *progress, br_error *err) {
    static const br_key no_key;
    watched_sink watched = {.base = {pass_on}, .next = sink};
    br_checked_file file;
    br_status status = br_stored_open_object(stored, object, &file, err);
    if (form == BR_AS_STORED) file.key = &no_key;
    if (status == BR_OK) status = br_file_send(&file.base, sink ? &watched.base : NULL, progress, err);
    if (status == BR_OK && (form == BR_DECRYPTED || !object->hash_is_of_plaintext))
        status = br_checked_file_finish(&file, err);
    br_checked_file_close(&file);
    return status == BR_OK || watched.failed
               ? status
               : br_stored_wrap_error(stored, object->name, object->shared, err);
}

br_status br_stored_send(const br_stored *stored, const br_hashed_object *object, br_form form, br_sink *sink,
                         br_progress *progress, br_error *err) {
    if (form == BR_AS_STORED && object->hash_is_of_plaintext)
        BR_TRY(send_object(stored, object, BR_DECRYPTED, NULL, NULL, err));
    return send_object(stored, object, form, sink, progress, err);
}

/* A failure is ignored: a reader may have no right to write, and the damage is reported anyway. */
static void write_damage_mark(br_storage *storage, const char *name, const br_error *damage) {
    br_error ignored;
    br_loop_shield();
    (void)!br_storage_put(storage, name, br_slice_of(damage->text), &ignored);
    br_loop_unshield();
}

br_status br_stored_wrap_error(const br_stored *stored, const char *name, bool shared, br_error *err) {
    location at;
    locate(stored, name, shared, &at);
    if (err->status == BR_DAMAGED) return BR_DAMAGED;
    if (err->status != BR_CORRUPT && err->status != BR_NOT_FOUND && err->status != BR_ARGUMENT)
        return br_wrap(err, "%s/%s", at.storage->url, at.name);
    bool missing = err->status == BR_NOT_FOUND;
    br_error ignored;
    if (stored->in_repository && br_storage_probe(stored->storage, BR_META_NAME, &ignored) == BR_NOT_FOUND)
        return br_fail(err, BR_NOT_FOUND, "%s was pruned while it was being read", stored->storage->url);
    if (stored->in_repository) {
        /* The cause may quote a key, and a mark is not encrypted. */
        br_error brief;
        br_error_set(&brief, BR_DAMAGED, "%s is %s\n", at.name, missing ? "missing" : "damaged");
        write_damage_mark(stored->storage, br_own_name(&stored->id, BR_DAMAGE_SUFFIX).text, &brief);
        if (shared && stored->shared && !missing)
            write_damage_mark(at.storage, br_name("%s." BR_DAMAGE_SUFFIX, name).text, &brief);
    }
    /* Damage that came from the source has advice of its own. */
    br_error cause = *err;
    if (stored->in_repository && !strstr(cause.text, "needs repair"))
        br_error_set(err, BR_DAMAGED, "%s; " BR_MEND_ADVICE, cause.text);
    err->status = BR_DAMAGED;
    return br_wrap(err, "%s/%s is damaged", at.storage->url, at.name);
}

const char *br_stored_damaged_file(const br_stored *stored) {
    json_object *names = json_object_object_get(stored->result, "damaged_files");
    return br_json_length(names) ? json_object_get_string(json_object_array_get_idx(names, 0)) : NULL;
}

bool br_stored_is_marked(const br_stored *stored) {
    return br_listing_find(&stored->listing, br_own_name(&stored->id, BR_DAMAGE_SUFFIX).text);
}

void br_stored_clear_shared_marks(const br_stored *stored) {
    br_error ignored;
    br_listing shared = {0};
    br_status status =
        stored->shared ? br_storage_list(stored->shared, BR_SHALLOW, &shared, &ignored) : BR_OK;
    for (size_t i = 0; status == BR_OK && i < stored->catalogue.copies.count; i++) {
        br_object_name name = br_name("%s." BR_DAMAGE_SUFFIX, stored->catalogue.copies.items[i].object.name);
        if (br_listing_find(&shared, name.text))
            status = br_remove_or_hide(stored->shared, name.text, &ignored);
    }
    br_listing_free(&shared);
}

void br_stored_clear_own_mark(const br_stored *stored) {
    if (!br_stored_is_marked(stored)) return;
    br_error ignored;
    (void)!br_remove_or_hide(stored->storage, br_own_name(&stored->id, BR_DAMAGE_SUFFIX).text, &ignored);
}

void br_stored_close(br_stored *stored) {
    br_twins_free(stored->twins);
    br_catalogue_free(&stored->catalogue);
    br_table_totals_free(&stored->table_totals);
    json_object_put(stored->result);
    br_message_free(stored->meta);
    br_buf_free(&stored->stored_meta);
    br_listing_free(&stored->listing);
    br_storage_close(stored->shared);
    br_storage_close(stored->storage);
}
