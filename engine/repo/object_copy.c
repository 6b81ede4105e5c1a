#include "repo/object_copy.h"

#include "backup/changes/segment.h"
#include "backup/recrypted_file.h"
#include "base/threads/loop.h"
#include "storage/replacements.h"

typedef struct {
    br_object_copy *copies;
    br_progress *progress;
} copying;

/* Notes when the destination fails, so that its error is not taken for a finding about the source. */
typedef struct {
    br_sink sink;
    br_upload *upload; /* NULL for a check. */
    br_progress *progress;
    bool failed;
} destination;

br_storage *br_repository_folder_of(const br_repository *repository, const char **name) {
    if (!br_starts_with(br_slice_of(*name), BR_SHARED_FOLDER "/")) return repository->storage;
    *name += sizeof BR_SHARED_FOLDER;
    return repository->shared;
}

static br_status write_on(br_sink *sink, br_slice bytes, br_error *err) {
    destination *self = (destination *)sink;
    self->progress->bytes += bytes.size;
    self->progress->weight_done += bytes.size;
    self->failed = self->upload && self->upload->sink.write(&self->upload->sink, bytes, err) != BR_OK;
    return self->failed ? br_error_status(err) : BR_OK;
}

static br_status begin(const br_object_copy *copy, destination *to, br_error *err) {
    if (copy->only_check) return BR_OK;
    const char *name = copy->object.name;
    br_storage *folder = br_repository_folder_of(copy->to, &name);
    br_status status = copy->replace ? br_replacement_create(folder, name, &to->upload, err)
                                     : folder->ops->create(folder, name, &to->upload, err);
    to->failed = status != BR_OK;
    if (status == BR_OK) to->upload->expected_size = copy->object.size;
    return status;
}

static br_status send_bytes(const br_object_copy *copy, br_slice bytes, destination *to, br_error *err) {
    BR_TRY(begin(copy, to, err));
    return write_on(&to->sink, bytes, err);
}

static br_status send_segment(const br_object_copy *copy, destination *to, br_error *err) {
    br_storage *root = copy->from->storage, *changes, *folder = NULL;
    BR_TRY(root->ops->at(root, BR_CHANGES_FOLDER, &changes, err));
    br_slice rest = br_slice_of(copy->from_name + sizeof BR_CHANGES_FOLDER), tag = br_cut(&rest, '/');
    br_status status = changes->ops->at(changes, br_name("%.*s", (int)tag.size, tag.data).text, &folder, err);
    br_segment segment = {.first = copy->first, .last = copy->last};
    br_buf stored = {0};
    if (status == BR_OK) status = br_segment_get(folder, &copy->from->access.key, &segment, &stored, err);
    if (status == BR_OK) status = send_bytes(copy, br_buf_slice(&stored), to, err);
    br_buf_free(&stored);
    br_storage_close(folder);
    br_storage_close(changes);
    return status == BR_DAMAGED ? BR_CORRUPT : status;
}

typedef struct {
    br_file base;
    br_file *whole;
} file_start;

static br_status read_start(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    br_file *whole = ((file_start *)file)->whole;
    return whole->ops->read(whole, offset, size, out, err);
}

static br_status send_hashed(const br_object_copy *copy, destination *to, br_error *err) {
    static const br_file_ops start_ops = {.read = read_start};
    file_start start = {{.ops = &start_ops}, copy->file};
    br_file *file = &start.base;
    if (copy->file) {
        file->size = BR_MIN(copy->file->size, copy->object.size);
    } else {
        const char *name = copy->from_name;
        br_storage *folder = br_repository_folder_of(copy->from, &name);
        BR_TRY(folder->ops->open(folder, name, &file, err));
    }
    br_status status = br_recrypt_file(&file, &copy->to->access.key, copy->from_iv, copy->object.iv, err);
    if (status == BR_OK) status = begin(copy, to, err);
    if (status == BR_OK) status = br_send_checked(file, &copy->object, &to->sink, err);
    br_file_close(file);
    return status;
}

static br_status copy_once(br_object_copy *copy, br_progress *progress, br_error *err) {
    destination to = {.sink = {write_on}, .progress = progress};
    br_status status = copy->first                ? send_segment(copy, &to, err)
                       : copy->from || copy->file ? send_hashed(copy, &to, err)
                                                  : send_bytes(copy, copy->bytes, &to, err);
    bool is_finding = !to.failed && (status == BR_NOT_FOUND || status == BR_CORRUPT ||
                                     status == BR_ARCHIVED || status == BR_IO);
    if (status == BR_OK && to.upload) status = to.upload->commit(to.upload, err);
    br_upload_close(to.upload);
    if (!is_finding && (status != BR_EXISTS || copy->replace)) return status;
    copy->finding = status;
    copy->problem = strdup(err->text);
    return copy->problem ? BR_OK : br_fail_memory(err);
}

static br_status copy_one(void *context, size_t index, br_error *err) {
    const copying *self = context;
    br_object_copy *copy = &self->copies[index];
    BR_TRY(br_loop_check(err));
    br_status status;
    unsigned tries = 0;
    do status = copy_once(copy, self->progress, err);
    while (br_should_write_again(status, &tries));
    return status;
}

static br_status settle_one(void *context, size_t index, br_error *err) {
    br_object_copy *copy = &((copying *)context)->copies[index];
    if (copy->finding != BR_OK || copy->only_check || !copy->replace) return BR_OK;
    const char *name = copy->object.name;
    br_storage *folder = br_repository_folder_of(copy->to, &name);
    return br_replacement_settle(folder, name, &copy->stays, err);
}

br_status br_copy_objects(br_object_copy *copies, size_t count, size_t workers, br_progress *progress,
                          br_error *err) {
    progress->weight = progress->weight_done = 0;
    for (size_t i = 0; i < count; i++) progress->weight += copies[i].object.size;
    copying self = {copies, progress};
    BR_TRY(br_loop_run(copy_one, &self, count, workers, err));
    /* One worker: on a disk, removing a folder's last object removes the folder under another's write. */
    return br_loop_run(settle_one, &self, count, 1, err);
}
