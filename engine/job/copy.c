#include "job/copy.h"

#include "backup/reader/stored.h"
#include "backup/writer.h"
#include "base/threads/loop.h"
#include "db/stored/kind.h"
#include "job/resume.h"

typedef struct {
    const br_stored *stored;
    const br_backup_kind *kind;
    br_result *result;
    br_writer writer;
    BR_LIST(br_hashed_object) objects;
    br_listing earlier; /* What the destination held at the start. */
    atomic_uint_fast64_t succeeded, sent_bytes, resumed_bytes, unchecked_bytes;
} copying;

/* A copy stands alone, so it holds a shared object under a name of its own. */
static br_hashed_object as_copied(const copying *self, const br_hashed_object *listed, br_object_name *name) {
    br_hashed_object copied = *listed;
    *name = br_unshared_name(&self->stored->id, listed->name);
    if (listed->shared) copied.name = name->text;
    return copied;
}

static br_status list_object(void *context, const br_hashed_object *object, br_error *err) {
    copying *self = context;
    br_object_name name;
    const br_object *earlier = br_listing_find(&self->earlier, as_copied(self, object, &name).name);
    if (earlier) self->unchecked_bytes += earlier->size;
    self->result->progress.weight += object->size;
    return BR_PUSH(&self->objects, *object) ? BR_OK : br_fail_memory(err);
}

/* Accepts an object that an earlier try left. */
static br_status accept_if_same(copying *self, const br_hashed_object *object, br_error *err) {
    br_storage *storage = self->writer.storage;
    br_checked_file file;
    br_status status = br_checked_file_open(&file, storage, &self->stored->key, object, err);
    if (status == BR_OK) status = br_checked_file_finish(&file, err);
    br_checked_file_close(&file);
    if (status != BR_CORRUPT) return status;
    return br_fail(err, BR_EXISTS, "%s already holds a different %s; choose a new directory", storage->url,
                   object->name);
}

static br_status send_object(copying *self, const br_hashed_object *listed, const char *name, br_error *err) {
    br_storage *storage = self->writer.storage;
    br_upload *upload;
    BR_TRY(storage->ops->create(storage, name, &upload, err));
    upload->expected_size = listed->size;
    br_status status =
        br_stored_send(self->stored, listed, BR_AS_STORED, &upload->sink, &self->result->progress, err);
    if (status == BR_OK) status = upload->commit(upload, err);
    br_upload_close(upload);
    return status;
}

/* `*kept` tells whether the object is there and whole. A bad one is removed, if its name is surely ours. */
static br_status check_earlier(copying *self, const br_hashed_object *object, bool *kept, br_error *err) {
    br_id owner;
    *kept = false;
    if (!br_listing_find(&self->earlier, object->name)) return BR_OK;
    br_status status = accept_if_same(self, object, err);
    *kept = status == BR_OK;
    if (status == BR_OK || status == BR_EXISTS)
        self->unchecked_bytes -= br_listing_find(&self->earlier, object->name)->size;
    if ((status != BR_EXISTS && status != BR_ARCHIVED) || !br_object_owner(object->name, &owner))
        return status;
    return br_storage_remove(self->writer.storage, object->name, err);
}

static br_status copy_object(void *context, size_t index, br_error *err) {
    copying *self = context;
    const br_hashed_object *listed = &self->objects.items[index];
    br_object_name name;
    br_hashed_object copied = as_copied(self, listed, &name);
    bool kept;
    BR_TRY(check_earlier(self, &copied, &kept, err));
    if (kept) {
        self->resumed_bytes += listed->size;
        self->result->progress.weight_done += listed->size;
        self->succeeded++;
        return BR_OK;
    }
    br_status status;
    unsigned tries = 0;
    do status = send_object(self, listed, copied.name, err);
    while (br_should_write_again(status, &tries));
    if (status == BR_EXISTS) status = accept_if_same(self, &copied, err);
    self->succeeded += status == BR_OK;
    if (status == BR_OK) self->sent_bytes += listed->size;
    return status;
}

/* `backupmeta` keeps its bytes too, unless it has a fault that its kind can correct. */
static br_status commit(copying *self, br_error *err) {
    const br_stored *stored = self->stored;
    Backup__BackupMeta meta = *stored->meta;
    if (!self->kind->correct_meta || !self->kind->correct_meta(stored, &meta))
        return br_writer_commit(&self->writer, &stored->catalogue, br_buf_slice(&stored->stored_meta),
                                &stored->seal, err);
    br_buf encoded = {0};
    br_seal seal;
    br_status status = br_backupmeta_encode(&meta, &encoded, err);
    if (status == BR_OK) status = br_seal_meta(&encoded, &stored->key, &seal, err);
    if (status == BR_OK)
        status = br_writer_commit(&self->writer, &stored->catalogue, br_buf_slice(&encoded), &seal, err);
    br_buf_free(&encoded);
    return status;
}

static br_status find_folder(void *context, const br_hashed_object *object, br_error *err) {
    (void)err;
    if (strchr(object->name, '/')) *(br_depth *)context = BR_DEEP;
    return BR_OK;
}

static br_status copy(copying *self, const br_access *to, unsigned workers, br_error *err) {
    const br_stored *stored = self->stored;
    br_depth depth = BR_SHALLOW;
    self->writer.resumes = true;
    BR_TRY(br_writer_open(&self->writer, to, &stored->id, err));
    BR_TRY(br_catalogue_visit(&stored->catalogue, find_folder, &depth, err));
    BR_TRY(br_storage_list(self->writer.storage, depth, &self->earlier, err));
    if (self->writer.storage->archive_class)
        br_result_warn(self->result, br_slice_of(BR_ARCHIVE_CLASS_WARNING));
    BR_TRY(br_catalogue_visit(&stored->catalogue, list_object, self, err));
    br_status status = br_loop_run(copy_object, self, self->objects.count, workers, err);
    br_result_count_ranges(self->result, self->objects.count, self->succeeded);
    BR_TRY(status);
    br_result_describe_catalogue(self->result, &stored->catalogue);
    uint64_t bytes = br_catalogue_total(&stored->catalogue).stored_bytes;
    br_result_set_count(self->result, "written_bytes", bytes - BR_MIN((uint64_t)self->resumed_bytes, bytes));
    if (self->resumed_bytes) br_result_set_count(self->result, "resumed_bytes", self->resumed_bytes);
    return commit(self, err);
}

static br_status check_copyable(const br_source *backup, const br_key *key, br_result *result,
                                br_error *err) {
    if (!backup->stored) return br_fail(err, BR_ARGUMENT, "%s is a database, not a backup", backup->url);
    br_result_describe_source(result, backup);
    if (key->size == 0 || backup->stored->key.size) return BR_OK;
    return br_fail(err, BR_ARGUMENT,
                   "%s is not encrypted, and a copy keeps its bytes; leave out the key, or encrypt it in a "
                   "policy: br.backup{ source = br.load(url), crypter = ... }",
                   backup->url);
}

br_status br_copy(br_source *backup, br_access to, unsigned workers, br_result *result, br_error *err) {
    copying self = {.stored = backup->stored, .kind = backup->kind, .result = result};
    BR_TRY(br_result_note(result, check_copyable(backup, &to.key, result, err), err));
    to.key = self.stored->key;
    br_status status = br_result_note(result, copy(&self, &to, workers, err), err);
    uint64_t there = self.sent_bytes + self.resumed_bytes + self.unchecked_bytes;
    bool keep = br_is_worth_keeping(result, there);
    if (keep) br_announce_kept(result, there, self.writer.storage->url, ", or remove that folder");
    if (status != BR_OK) br_writer_abandon(&self.writer, keep, br_result_finish_failed(result));
    br_listing_free(&self.earlier);
    br_writer_close(&self.writer);
    free(self.objects.items);
    return status;
}
