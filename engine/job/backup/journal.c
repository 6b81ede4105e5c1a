#include "job/backup/journal.h"

#include "base/os/clock.h"
#include "base/threads/loop.h"

#include <stdio.h>

/* A run that is killed loses at most this share of its work, and at most these seconds of it. */
enum { LOST_SHARE = 16 };
static const double checkpoint_seconds = 30;

static br_checkpoints place_of(const br_journal *self) {
    return (br_checkpoints){self->writer->storage, &self->writer->key, self->plan};
}

static br_status lock_folder(void *context, br_error *err) {
    br_journal *self = context;
    br_storage *root = self->writer->root, *folder;
    if (!root || self->folder_lock) return BR_OK;
    BR_TRY(root->ops->at(root, self->writer->id.text, &folder, err));
    br_status status = folder->ops->lock(folder, BR_LOCK_EXCLUSIVE, err);
    if (status == BR_OK)
        self->folder_lock = folder;
    else
        br_storage_close(folder);
    return status;
}

static json_object *file_json(const br_data_file *file) {
    json_object *object = br_data_file_json(file, "");
    bool failed = false;
    br_json_set(object, "iv", br_json_hex(file->iv), &failed);
    return br_json_unless(failed, object);
}

br_status br_journal_files(const json_object *record, br_arena *strings, br_data_files *out, br_error *err) {
    const json_object *files = json_object_object_get(record, "files");
    for (size_t i = 0; i < br_json_length(files); i++) {
        const json_object *listed = json_object_array_get_idx(files, i);
        const char *cf = br_json_get_string(listed, "cf");
        br_hashed_object object;
        BR_TRY(br_json_get_object(listed, &object, err));
        br_data_file file = {.name = br_arena_text(strings, br_slice_of(br_json_get_string(listed, "name"))),
                             .totals = br_json_get_totals(listed),
                             .size = object.size,
                             .sha256 = object.sha256,
                             .cf = !*cf                       ? NULL
                                   : strcmp(cf, "write") == 0 ? "write"
                                                              : "default"};
        (void)br_json_get_hex(listed, "iv", strings, &file.iv);
        BR_TRY(br_json_get_range(listed, strings, &file.range, err));
        if (!BR_PUSH(out, file)) return br_fail_memory(err);
    }
    return BR_OK;
}

static br_status put_pending(br_journal *self, br_error *err) {
    BR_TRY(br_buf_check(&self->pending, err));
    char *text;
    if (asprintf(&text, "{\"pieces\":[%.*s]}", (int)self->pending.size, (const char *)self->pending.data) < 0)
        return br_fail_memory(err);
    json_object *content = br_json_verbatim(text);
    free(text);
    if (!content) return br_fail_memory(err);
    br_object_name name = br_checkpoint_name(&self->writer->id, ++self->writer->objects_started);
    br_status status = br_checkpoint_put(place_of(self), name.text, content, err);
    json_object_put(content);
    return status;
}

static br_status write_checkpoint(br_journal *self, br_error *err) {
    br_writer *writer = self->writer;
    if (!self->has_header) {
        BR_TRY(br_pool_call_main(lock_folder, self, err));
        br_status status =
            br_checkpoint_put(place_of(self), br_header_name(&writer->id).text, self->header, err);
        /* An earlier try may have arrived without an answer. */
        if (status != BR_OK && status != BR_EXISTS) return status;
        self->has_header = true;
    }
    if (!self->pending.size) return BR_OK;
    BR_TRY(put_pending(self, err));
    self->pending.size = self->pending_bytes = 0;
    self->written_at = br_monotonic();
    return BR_OK;
}

/* Thousands of small pieces can wait for one checkpoint, so they wait as text, which is far smaller. */
static br_status add_pending(br_journal *self, const char *record, uint64_t bytes, br_error *err) {
    if (!record) return br_fail_memory(err);
    if (self->pending.size) br_buf_put(&self->pending, ',');
    br_buf_append(&self->pending, br_slice_of(record));
    BR_TRY(br_buf_check(&self->pending, err));
    self->bytes += bytes;
    self->pending_bytes += bytes;
    bool is_due = self->pending_bytes >= self->bytes / LOST_SHARE ||
                  br_monotonic() - self->written_at >= checkpoint_seconds;
    return self->bytes >= BR_WORTH_RESUMING && is_due ? write_checkpoint(self, err) : BR_OK;
}

br_status br_journal_add(br_journal *self, json_object *record, const br_data_file *files, size_t count,
                         br_error *err) {
    bool failed = false;
    uint64_t bytes = 0;
    json_object *listed = br_json_set(record, "files", json_object_new_array(), &failed);
    for (size_t i = 0; i < count; i++) {
        br_json_push(listed, file_json(&files[i]), &failed);
        bytes += files[i].size;
    }
    const char *text = failed ? NULL : br_json_print(record);
    pthread_mutex_lock(&self->mutex);
    br_status status = add_pending(self, text, bytes, err);
    pthread_mutex_unlock(&self->mutex);
    json_object_put(record);
    return status;
}

/* The members of a piece's record that list objects, and the member of each object that has its name. */
static const struct {
    const char *list, *name;
} object_lists[] = {{"files", "name"}, {"side_objects", "object"}};

typedef struct {
    br_journal *journal;
    br_listing found, wanted;
    bool hashes;
} resuming;

static br_status check_object(const resuming *self, const json_object *listed, const char *name,
                              br_error *err) {
    br_storage *storage = self->journal->writer->storage;
    br_hashed_object object = {.name = name};
    BR_TRY(br_json_get_object(listed, &object, err));
    const br_object *found = br_listing_find(&self->found, name);
    if (!found || found->size != object.size) return br_fail(err, BR_CORRUPT, "%s is not whole", name);
    if (!self->hashes) return BR_OK;
    br_file *file;
    BR_TRY(storage->ops->open(storage, name, &file, err));
    br_status status = br_send_checked(file, &object, NULL, err);
    br_file_close(file);
    return status;
}

static br_status check_piece(void *context, const json_object *record, bool *sound, br_error *err) {
    br_status status = BR_OK;
    for (size_t kind = 0; kind < BR_COUNT(object_lists); kind++) {
        const json_object *list = json_object_object_get(record, object_lists[kind].list);
        for (size_t i = 0; status == BR_OK && i < br_json_length(list); i++) {
            const json_object *listed = json_object_array_get_idx(list, i);
            status = check_object(context, listed, br_json_get_string(listed, object_lists[kind].name), err);
        }
    }
    return br_judge_kept_file(status, sound);
}

static br_status want_objects(resuming *self, const json_object *record, br_error *err) {
    for (size_t kind = 0; kind < BR_COUNT(object_lists); kind++) {
        const json_object *list = json_object_object_get(record, object_lists[kind].list);
        for (size_t i = 0; i < br_json_length(list); i++) {
            const json_object *listed = json_object_array_get_idx(list, i);
            br_object object = {.name = br_json_get_string(listed, object_lists[kind].name)};
            BR_TRY(br_listing_add(&self->wanted, object, err));
            self->journal->resumed_bytes += br_json_get_count(listed, "size");
        }
    }
    return BR_OK;
}

static bool is_journal_object(const br_id *id, const char *name) {
    return strcmp(name, br_header_name(id).text) == 0 || br_is_checkpoint_name(id, name);
}

/* Goes on from the highest serial number, and removes the backup's files that no sound piece lists. */
static br_status clear_unlisted(resuming *self, br_error *err) {
    br_writer *writer = self->journal->writer;
    const br_finished_pieces *earlier = &self->journal->earlier;
    for (size_t i = 0; i < earlier->list.count; i++)
        BR_TRY(want_objects(self, earlier->list.items[i].record, err));
    for (size_t i = 0; i < self->found.list.count; i++) {
        const br_object *object = &self->found.list.items[i];
        br_id owner;
        bool is_ours = br_object_owner(object->name, &owner) && strcmp(owner.text, writer->id.text) == 0;
        bool is_note = strcmp(object->name, br_own_name(&writer->id, BR_STORES_NOTE).text) == 0;
        uint64_t serial = is_ours ? strtoull(object->name + sizeof owner.text, NULL, 10) : 0;
        if (serial > writer->objects_started) writer->objects_started = serial;
        writer->has_stores_folder |= is_note;
        if (!is_ours || is_note || is_journal_object(&writer->id, object->name))
            BR_TRY(br_listing_add(&self->wanted, *object, err));
    }
    br_status status = br_remove_unwanted(writer->storage, &self->found, &self->wanted, err);
    return status == BR_DENIED ? BR_OK : status;
}

static br_status resume(resuming *self, unsigned workers, br_result *result, br_error *err) {
    br_journal *journal = self->journal;
    br_writer *writer = journal->writer;
    BR_TRY(lock_folder(journal, err));
    BR_TRY(br_storage_list(writer->storage, BR_DEEP, &self->found, err));
    BR_TRY(br_unfinished_read(place_of(journal), &self->found, &writer->id, &journal->header,
                              &journal->earlier, err));
    if (!journal->header)
        return br_fail(err, BR_LOCKED, "another run has just finished or removed %s; try again",
                       writer->storage->url);
    br_result_set(result, "id", br_json_string(writer->id.text));
    br_result_set(result, "resumed_by", br_json_string(result->id.text));
    br_result_set(result, "resumed_at",
                  json_object_get(json_object_object_get(result->record, "started_at")));
    br_result_set(result, "started_at", br_json_string(br_json_get_string(journal->header, "started_at")));
    BR_TRY(br_finished_sift(&journal->earlier, check_piece, self, workers, err));
    BR_TRY(clear_unlisted(self, err));
    writer->owned = journal->has_header = true;
    journal->bytes = journal->resumed_bytes;
    br_result_set_count(result, "resumed_bytes", journal->resumed_bytes);
    return BR_OK;
}

static br_status make_header(br_journal *self, const br_source *source, const br_result *result,
                             br_error *err) {
    bool failed = false;
    const char *started_at = br_json_get_string(result->record, "started_at");
    self->header = json_object_new_object();
    br_json_set(self->header, "started_at", started_at ? br_json_string(started_at) : NULL, &failed);
    br_json_set(self->header, "cluster_id", br_json_decimal(source->cluster_id), &failed);
    if (source->position) br_json_set(self->header, "backup_ts", br_json_string(source->position), &failed);
    return failed ? br_fail_memory(err) : BR_OK;
}

br_status br_journal_open(br_journal *self, const char *plan, br_writer *writer, const br_source *source,
                          unsigned workers, br_result *result, br_error *err) {
    *self = (br_journal){.plan = strdup(plan), .writer = writer, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (!self->plan) return br_fail_memory(err);
    if (strcmp(writer->id.text, result->id.text) == 0) return make_header(self, source, result, err);
    /* To read back from a bucket what a whole cluster wrote would take longer than to write it again. */
    resuming state = {self, .hashes = !source->exports || br_storage_is_local(writer->storage)};
    br_status status = resume(&state, workers, result, err);
    br_listing_free(&state.found);
    br_listing_free(&state.wanted);
    return status;
}

br_status br_journal_end(br_journal *self, br_error *err) {
    self->bytes = 0;
    br_buf_free(&self->pending);
    if (!self->has_header) return BR_OK;
    br_storage *storage = self->writer->storage;
    br_listing found = {0}, others = {0};
    br_status status = br_storage_list(storage, BR_SHALLOW, &found, err);
    for (size_t i = 0; status == BR_OK && i < found.list.count; i++)
        if (!is_journal_object(&self->writer->id, found.list.items[i].name))
            status = br_listing_add(&others, found.list.items[i], err);
    if (status == BR_OK && self->folder_lock)
        status = self->folder_lock->ops->check_lock(self->folder_lock, err);
    if (status == BR_OK) status = br_remove_unwanted(storage, &found, &others, err);
    br_listing_free(&found);
    br_listing_free(&others);
    return status == BR_DENIED ? BR_OK : status;
}

bool br_journal_keep(br_journal *self, br_result *failed) {
    if (!self->plan) return false;
    br_error ignored;
    /* Once the folder's lock is lost, another run may have taken the files over. */
    if (self->folder_lock && self->folder_lock->ops->check_lock(self->folder_lock, &ignored) != BR_OK)
        self->writer->owned = false;
    if (!br_is_worth_keeping(failed, self->bytes)) return false;
    br_loop_shield();
    if (self->writer->owned) (void)write_checkpoint(self, &ignored);
    br_loop_unshield();
    if (self->bytes == self->pending_bytes) return false;
    br_announce_kept(failed, self->bytes - self->pending_bytes, self->writer->storage->url,
                     " at the same point in time, while the cluster still has that");
    return true;
}

void br_journal_close(br_journal *self) {
    br_storage_close(self->folder_lock);
    br_finished_free(&self->earlier);
    json_object_put(self->header);
    br_buf_free(&self->pending);
    free(self->plan);
    *self = (br_journal){0};
}
