#include "storage/local.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED_SUFFIX ".brlua-unfinished"

/* Writeback starts in steps of this size, so that the final sync has little left to wait for. */
#define WRITEBACK_STEP (4 * BR_MIB)

typedef struct {
    br_storage base;
    const char *path;
    br_arena strings;
    mode_t access;
    int directory, lock; /* Open while the lock is held, else -1. */
} local_storage;

typedef struct {
    br_upload base;
    const local_storage *storage;
    int fd;
    bool published;
    off_t size, written_back;
    br_path name, unfinished_name;
} local_upload;

static br_status fail_on(const local_upload *upload, const char *action, br_error *err) {
    return br_fail_errno(err, "%s %s/%s", action, upload->storage->path, upload->name.text);
}

static br_status upload_write(br_sink *sink, br_slice bytes, br_error *err) {
    local_upload *self = (local_upload *)sink;
    if (!br_write_all(self->fd, bytes)) return fail_on(self, "write", err);
    self->size += (off_t)bytes.size;
    if (self->size - self->written_back >= (off_t)WRITEBACK_STEP) {
        /* Only a hint: without a WAIT flag it consumes no error, so fsync still reports them all. */
        sync_file_range(self->fd, self->written_back, self->size - self->written_back, SYNC_FILE_RANGE_WRITE);
        self->written_back = self->size;
    }
    return BR_OK;
}

static br_status upload_commit(br_upload *upload, br_error *err) {
    local_upload *self = (local_upload *)upload;
    int directory = self->storage->directory;
    if (fsync(self->fd) != 0) return fail_on(self, "sync", err);
    posix_fadvise(self->fd, 0, 0, POSIX_FADV_DONTNEED); /* The database has better uses for the page cache. */
    int closed = close(self->fd);
    self->fd = -1;
    if (closed != 0) return fail_on(self, "close", err);
    if (!br_rename_new(directory, self->unfinished_name.text, self->name.text)) {
        if (errno != EEXIST) return fail_on(self, "rename", err);
        return br_fail(err, BR_EXISTS, "%s/%s already exists", self->storage->path, self->name.text);
    }
    self->published = true;
    return fsync(directory) == 0 ? BR_OK : br_fail_errno(err, "sync %s", self->storage->path);
}

static void upload_destroy(br_upload *upload) {
    local_upload *self = (local_upload *)upload;
    if (self->fd >= 0) close(self->fd);
    if (!self->published) unlinkat(self->storage->directory, self->unfinished_name.text, 0);
    free(self);
}

static br_status start_upload(local_upload *upload, const char *name, br_error *err) {
    BR_TRY(br_path_format(&upload->name, err, "%s", name));
    BR_TRY(br_path_format(&upload->unfinished_name, err, "%s" UNFINISHED_SUFFIX, name));
    upload->fd = openat(upload->storage->directory, upload->unfinished_name.text,
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, upload->storage->access & 0666);
    return upload->fd >= 0 ? BR_OK : fail_on(upload, "create", err);
}

static br_status local_create(br_storage *storage, const char *name, br_upload **out, br_error *err) {
    *out = NULL;
    local_upload *upload = malloc(sizeof *upload);
    if (!upload) return br_fail_memory(err);
    *upload = (local_upload){.base = {{upload_write}, upload_commit, upload_destroy},
                             .storage = (local_storage *)storage};
    br_status status = start_upload(upload, name, err);
    if (status == BR_OK)
        *out = &upload->base;
    else
        free(upload);
    return status;
}

static br_status local_open(br_storage *storage, const char *name, br_file **out, br_error *err) {
    *out = NULL;
    const local_storage *self = (local_storage *)storage;
    struct stat info;
    if (stat(self->path, &info) == 0 && !S_ISDIR(info.st_mode))
        return br_fail(err, BR_ARGUMENT, "%s is a file; name the backup's directory", self->path);
    br_path path;
    BR_TRY(br_path_format(&path, err, "%s/%s", self->path, name));
    return br_file_open_at(AT_FDCWD, path.text, out, err);
}

static br_status local_list(br_storage *storage, br_names *names, br_error *err) {
    const local_storage *self = (local_storage *)storage;
    int fd;
    if (br_open_directory(self->path, &fd, err) != BR_OK)
        return err->status == BR_NOT_FOUND ? BR_OK : err->status;
    br_status status = br_list_directory(fd, names, err);
    close(fd);
    return status == BR_OK ? BR_OK : br_wrap(err, "%s", self->path);
}

static br_status local_remove(br_storage *storage, const char *name, br_error *err) {
    const local_storage *self = (local_storage *)storage;
    if (unlinkat(self->directory, name, 0) == 0 || errno == ENOENT) return BR_OK;
    return br_fail_errno(err, "remove %s/%s", self->path, name);
}

static br_status take_lock(local_storage *self, br_error *err) {
    while (self->lock < 0) {
        int fd = openat(self->directory, BR_LOCAL_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                        self->access & 0666);
        if (fd < 0) return br_fail_errno(err, "write in %s", self->path);
        if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
            if (errno != EWOULDBLOCK)
                br_error_set_errno(err, "lock %s", self->path);
            else
                br_error_set(err, BR_LOCKED, "%s is locked by another run; wait for it to end",
                             self->base.url);
            close(fd);
            return br_error_status(err);
        }
        /* The last owner may have removed the file between our opening and locking it. */
        if (br_same_file(fd, "", self->directory, BR_LOCAL_LOCK_NAME))
            self->lock = fd;
        else
            close(fd);
    }
    return BR_OK;
}

static br_status discard_unfinished(br_storage *storage, br_error *err) {
    br_names names = {0};
    br_status status = local_list(storage, &names, err);
    for (size_t i = 0; status == BR_OK && i < names.list.count; i++) {
        const char *suffix = strrchr(names.list.items[i], '.');
        if (suffix && strcmp(suffix, UNFINISHED_SUFFIX) == 0)
            status = local_remove(storage, names.list.items[i], err);
    }
    br_names_free(&names);
    return status;
}

static br_status local_lock(br_storage *storage, br_error *err) {
    local_storage *self = (local_storage *)storage;
    BR_TRY(br_make_directories(self->path, self->access, err));
    BR_TRY(br_open_directory(self->path, &self->directory, err));
    BR_TRY(take_lock(self, err));
    return discard_unfinished(storage, err);
}

static void local_destroy(br_storage *storage) {
    local_storage *self = (local_storage *)storage;
    if (self->lock >= 0) {
        unlinkat(self->directory, BR_LOCAL_LOCK_NAME, 0); /* One that stays behind is harmless. */
        close(self->lock);
    }
    if (self->directory >= 0) close(self->directory);
    br_arena_free(&self->strings);
    free(self);
}

br_status br_local_storage_open(const char *path, const char *url, mode_t access, br_storage **out,
                                br_error *err) {
    static const br_storage_ops ops = {local_create, local_open, local_list,
                                       local_remove, local_lock, local_destroy};
    *out = NULL;
    local_storage *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (local_storage){.base.ops = &ops, .access = access, .directory = -1, .lock = -1};
    self->path = br_arena_text(&self->strings, br_slice_of(path));
    self->base.url = br_arena_text(&self->strings, br_slice_of(url));
    br_status status = br_arena_check(&self->strings, err);
    if (status == BR_OK)
        *out = &self->base;
    else
        local_destroy(&self->base);
    return status;
}
