#include "storage/local.h"

#include "base/os/owner.h"
#include "base/threads/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED_SUFFIX ".brlua-unfinished"

/* Writeback starts in steps of this size, so that the final sync has little left to wait for. */
#define WRITEBACK_STEP (4 * BR_MIB)
/* No more of a file than this stays in the page cache, which the database has better uses for. */
#define CACHED_TAIL (24 * BR_MIB)

enum { LOCK_TRIES = 5 };
static const double lock_pause = 0.025;

typedef struct {
    br_storage base;
    br_url url;
    mode_t access;
    size_t root_length; /* The length of the path that the user named, before any `at`. */
    int lock;           /* Or -1. */
    br_path lock_path;
} local_storage;

/* How the *at calls reach a path. Under root, a descriptor keeps the owner's links out of the way. */
typedef struct {
    int folder;        /* Or AT_FDCWD. */
    size_t name_start; /* Where, in the path, the name that is relative to it starts. */
    br_owner owner;
} place;

typedef struct {
    br_upload base;
    place place;
    int fd;
    bool created, published;
    off_t size, written_back, evicted;
    br_path path, unfinished_path;
} local_upload;

static br_status path_of(const br_storage *storage, const char *name, br_path *out, br_error *err) {
    BR_TRY(br_storage_check_name(storage, name, err));
    return br_path_format(out, err, "%s/%s", ((const local_storage *)storage)->url.path.text, name);
}

static br_owner owner_of(const local_storage *self) {
    br_path root = self->url.path;
    root.text[self->root_length] = '\0';
    return br_owner_to_adopt(root.text);
}

/* Finds the place of `path`, and makes its folder if asked. Leave the place whatever the outcome. */
static br_status enter(const local_storage *self, const char *path, bool make, place *out, br_error *err) {
    *out = (place){.folder = AT_FDCWD, .owner = owner_of(self)};
    br_path folder = br_path_parent(path);
    if (out->owner.uid) {
        out->name_start = (size_t)(strrchr(path, '/') + 1 - path);
        return br_open_below(folder.text, self->root_length, out->owner, make ? self->access : 0,
                             &out->folder, err);
    }
    if (!make) return BR_OK;
    BR_TRY(br_make_directories(self->url.path.text, self->access, err));
    return br_make_directories(folder.text, self->access, err);
}

static void leave(place at) {
    if (at.folder >= 0) close(at.folder);
}

static br_status write_back(local_upload *self, br_error *err) {
    /* Only a hint: without a WAIT flag it consumes no error, so fsync still reports them all. */
    sync_file_range(self->fd, self->written_back, self->size - self->written_back, SYNC_FILE_RANGE_WRITE);
    self->written_back = self->size;
    off_t old = self->size - (off_t)CACHED_TAIL - self->evicted;
    if (old <= 0) return BR_OK;
    unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (sync_file_range(self->fd, self->evicted, old, flags) != 0 && errno != ENOSYS)
        return br_fail_errno(err, "sync %s", self->path.text);
    posix_fadvise(self->fd, self->evicted, old, POSIX_FADV_DONTNEED);
    self->evicted += old;
    return BR_OK;
}

static br_status upload_write(br_sink *sink, br_slice bytes, br_error *err) {
    local_upload *self = (local_upload *)sink;
    if (!br_write_all(self->fd, bytes)) return br_fail_errno(err, "write %s", self->path.text);
    self->size += (off_t)bytes.size;
    return self->size - self->written_back >= (off_t)WRITEBACK_STEP ? write_back(self, err) : BR_OK;
}

static br_status upload_commit(br_upload *upload, br_error *err) {
    local_upload *self = (local_upload *)upload;
    const char *path = self->path.text;
    if (fsync(self->fd) != 0) return br_fail_errno(err, "sync %s", path);
    posix_fadvise(self->fd, 0, 0, POSIX_FADV_DONTNEED);
    int closed = close(self->fd);
    self->fd = -1;
    if (closed != 0) return br_fail_errno(err, "close %s", path);
    size_t start = self->place.name_start;
    if (!br_rename_new(self->place.folder, self->unfinished_path.text + start, path + start))
        return errno == EEXIST ? br_fail(err, BR_EXISTS, "%s already exists", path)
                               : br_fail_errno(err, "rename %s", path);
    self->published = true;
    return br_sync_directory(br_path_parent(path).text, err);
}

static void upload_destroy(br_upload *upload) {
    local_upload *self = (local_upload *)upload;
    if (self->fd >= 0) close(self->fd);
    if (self->created && !self->published)
        unlinkat(self->place.folder, self->unfinished_path.text + self->place.name_start, 0);
    leave(self->place);
    free(self);
}

static br_status start_upload(const local_storage *storage, local_upload *upload, const char *name,
                              br_error *err) {
    BR_TRY(path_of(&storage->base, name, &upload->path, err));
    BR_TRY(enter(storage, upload->path.text, true, &upload->place, err));
    /* Another run may be writing the same name, or may have died doing so. */
    for (unsigned try = 0;; try++) {
        BR_TRY(
            br_path_format(&upload->unfinished_path, err, "%s.%u" UNFINISHED_SUFFIX, upload->path.text, try));
        upload->fd = openat(upload->place.folder, upload->unfinished_path.text + upload->place.name_start,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, storage->access & 0666);
        upload->created = upload->fd >= 0;
        if (upload->created) return br_give(upload->fd, upload->place.owner, upload->path.text, err);
        if (errno != EEXIST) return br_fail_errno(err, "create %s", upload->path.text);
    }
}

static br_status local_create(br_storage *storage, const char *name, br_upload **out, br_error *err) {
    *out = NULL;
    local_upload *upload = malloc(sizeof *upload);
    if (!upload) return br_fail_memory(err);
    *upload =
        (local_upload){.base = {.sink = {upload_write}, .commit = upload_commit, .destroy = upload_destroy},
                       .place.folder = AT_FDCWD,
                       .fd = -1};
    br_status status = start_upload((local_storage *)storage, upload, name, err);
    if (status == BR_OK)
        *out = &upload->base;
    else
        upload_destroy(&upload->base);
    return status;
}

static br_status refuse_non_directory(const br_storage *storage, br_error *err) {
    const char *path = ((const local_storage *)storage)->url.path.text;
    struct stat info;
    if (stat(path, &info) == 0)
        return S_ISDIR(info.st_mode)
                   ? BR_OK
                   : br_fail(err, BR_ARGUMENT, "%s is a file; name the backup's directory", path);
    /* Taken for an empty folder, it would make every backup that needs it look damaged. */
    if (errno != ENOENT || lstat(path, &info) != 0 || !S_ISLNK(info.st_mode)) return BR_OK;
    return br_fail(err, BR_IO, "%s is a link to nothing; mount the disk that it leads to, or mend the link",
                   path);
}

/* A backup is untrusted, so none of its names may lead outside it. */
static br_status refuse_links(br_path path, size_t name_start, br_error *err) {
    for (char *end = path.text + strlen(path.text); end > path.text + name_start;
         end = strrchr(path.text, '/')) {
        *end = '\0';
        struct stat info;
        if (lstat(path.text, &info) == 0 && S_ISLNK(info.st_mode))
            return br_fail(err, BR_CORRUPT, "%s is a symbolic link; put the real thing in its place",
                           path.text);
    }
    return BR_OK;
}

static br_status local_open(br_storage *storage, const char *name, br_file **out, br_error *err) {
    *out = NULL;
    br_path path;
    BR_TRY(refuse_non_directory(storage, err));
    BR_TRY(path_of(storage, name, &path, err));
    BR_TRY(refuse_links(path, strlen(path.text) - strlen(name), err));
    return br_file_open_at(AT_FDCWD, path.text, out, err);
}

static bool is_unfinished(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, UNFINISHED_SUFFIX) == 0;
}

/* Lists either the objects or the unfinished uploads. Links to folders are not followed. */
static br_status walk(const br_storage *storage, br_depth depth, bool unfinished, br_listing *out,
                      br_error *err) {
    br_path root;
    BR_TRY(refuse_non_directory(storage, err));
    BR_TRY(path_of(storage, ".", &root, err));
    FTS *tree = fts_open((char *[]){root.text, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree) return br_fail_errno(err, "list %s", storage->url);
    br_status status = BR_OK;
    for (FTSENT *entry; status == BR_OK && (errno = 0, entry = fts_read(tree));) {
        int kind = entry->fts_info;
        bool foreign = strcmp(entry->fts_name, "lost+found") == 0;
        if (kind == FTS_D && entry->fts_level > 0 && (depth == BR_SHALLOW || foreign)) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) {
            errno = entry->fts_errno;
            if (errno != ENOENT) status = br_fail_errno(err, "list %s", entry->fts_path);
        } else if (kind != FTS_D && kind != FTS_DP && is_unfinished(entry->fts_name) == unfinished &&
                   strcmp(entry->fts_name, BR_LOCAL_LOCK_NAME) != 0) {
            const struct stat *info = entry->fts_statp;
            br_object object = {entry->fts_path + strlen(root.text) + 1,
                                (uint64_t)info->st_size,
                                info->st_mtime,
                                (uint32_t)info->st_mtim.tv_nsec,
                                info->st_ino,
                                .link = S_ISLNK(info->st_mode)};
            status = br_listing_add(out, object, err);
        }
    }
    if (status == BR_OK && errno) status = br_fail_errno(err, "list %s", storage->url);
    fts_close(tree);
    return status;
}

static br_status local_list(br_storage *storage, br_depth depth, br_listing *out, br_error *err) {
    return walk(storage, depth, false, out, err);
}

static bool share_folder(const char *a, const char *b) {
    const char *slash = strrchr(a, '/');
    size_t size = slash ? (size_t)(slash - a) + 1 : 0;
    return strncmp(a, b, size) == 0 && !strchr(b + size, '/');
}

static br_status local_remove(br_storage *storage, const char *const *names, size_t count, br_error *err) {
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        br_path path;
        BR_TRY(path_of(storage, names[i], &path, err));
        place at;
        br_status status = enter((local_storage *)storage, path.text, false, &at, err);
        if (status == BR_OK && unlinkat(at.folder, path.text + at.name_start, 0) != 0)
            status = br_fail_errno(err, "remove %s", path.text);
        leave(at);
        if (status != BR_OK && status != BR_NOT_FOUND) return status;
        changed |= status == BR_OK;
        if (!changed || (i + 1 < count && share_folder(names[i], names[i + 1]))) continue;
        changed = false;
        br_path folder = br_path_parent(path.text);
        BR_TRY(br_sync_directory(folder.text, err));
        if (strchr(names[i], '/'))
            rmdir(folder.text); /* As in an object store, a folder goes with its last object. */
    }
    return BR_OK;
}

static br_status local_sweep(br_storage *storage, br_depth depth, br_error *err) {
    br_listing found = {0};
    br_status status = walk(storage, depth, true, &found, err);
    for (size_t i = 0; status == BR_OK && i < found.list.count; i++)
        status = local_remove(storage, &found.list.items[i].name, 1, err);
    br_listing_free(&found);
    return status;
}

/* A lock file that was already there keeps its owner. */
static br_status open_lock_file(const local_storage *self, int *fd, br_error *err) {
    place at;
    *fd = -1;
    br_status status = enter(self, self->lock_path.text, true, &at, err);
    const char *name = self->lock_path.text + at.name_start;
    int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    if (status == BR_OK && at.owner.uid &&
        (*fd = openat(at.folder, name, flags | O_EXCL, self->access & 0666)) >= 0)
        status = br_give(*fd, at.owner, self->lock_path.text, err);
    else if (status == BR_OK && (*fd = openat(at.folder, name, flags, self->access & 0666)) < 0)
        status = br_fail_errno(err, "write in %s", self->url.path.text);
    leave(at);
    if (status != BR_OK && *fd >= 0) close(*fd);
    return status;
}

static br_status local_lock(br_storage *storage, br_lock_mode mode, br_error *err) {
    local_storage *self = (local_storage *)storage;
    const char *path = self->url.path.text;
    BR_TRY(path_of(storage, BR_LOCAL_LOCK_NAME, &self->lock_path, err));
    /* A refusal is retried: a run that is ending holds even a shared lock exclusively for a moment. */
    for (unsigned refusals = 0; self->lock < 0;) {
        int fd;
        BR_TRY(open_lock_file(self, &fd, err));
        br_status status = BR_OK;
        if (flock(fd, (mode == BR_LOCK_SHARED ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) {
            /* The last owner may have removed the file between our opening and locking it. */
            if (br_same_file(fd, "", AT_FDCWD, self->lock_path.text)) self->lock = fd;
        } else if (errno != EWOULDBLOCK) {
            status = br_fail_errno(err, "lock %s", path);
        } else if (++refusals == LOCK_TRIES) {
            status = br_fail(err, BR_LOCKED, "%s is locked by another run; wait for it to end", storage->url);
        } else {
            status = br_loop_sleep(lock_pause, err);
        }
        if (self->lock < 0) close(fd);
        BR_TRY(status);
    }
    return BR_OK;
}

static bool holds_lock(const local_storage *self) {
    return self->lock >= 0 && br_same_file(self->lock, "", AT_FDCWD, self->lock_path.text);
}

static br_status local_check_lock(br_storage *storage, br_error *err) {
    if (holds_lock((local_storage *)storage)) return BR_OK;
    return br_fail(err, BR_LOCKED, "%s or its " BR_LOCAL_LOCK_NAME " was moved or removed during the run",
                   storage->url);
}

static br_status local_at(br_storage *storage, const char *folder, br_storage **out, br_error *err) {
    const local_storage *self = (local_storage *)storage;
    br_url url;
    *out = NULL;
    BR_TRY(br_url_step(&self->url, folder, &url, err));
    BR_TRY(br_local_storage_open(&url, self->access, out, err));
    ((local_storage *)*out)->root_length = BR_MIN(self->root_length, strlen(url.path.text));
    return BR_OK;
}

static br_status add_permissions(const local_storage *self, const char *path, mode_t wanted, br_error *err) {
    int fd;
    br_owner owner = owner_of(self);
    BR_TRY(br_open_below(path, owner.uid ? self->root_length : strlen(path), owner, 0, &fd, err));
    struct stat info;
    br_status status = BR_OK;
    if (fstat(fd, &info) != 0 ||
        ((info.st_mode & wanted) != wanted && fchmod(fd, (info.st_mode & 07777) | wanted) != 0))
        status = br_fail_errno(err, "open %s to the servers", path);
    close(fd);
    return status;
}

/* Makes a folder that a cluster's servers, which run as another user, may write in. They may also read the
 * folders above it, since a store that restores opens the backup's folder. brlua's files stay private. */
static br_status make_for_servers(const local_storage *self, br_error *err) {
    br_path path;
    BR_TRY(path_of(&self->base, ".", &path, err));
    place at;
    br_status status = enter(self, path.text, true, &at, err);
    leave(at);
    BR_TRY(status);
    path = self->url.path;
    for (mode_t wanted = S_ISVTX | 0777;; wanted = 0555, path = br_path_parent(path.text)) {
        BR_TRY(add_permissions(self, path.text, wanted, err));
        if (strlen(path.text) <= self->root_length) return BR_OK;
    }
}

static br_status local_describe(br_storage *storage, bool with_credentials, br_parameters *out,
                                br_error *err) {
    (void)with_credentials;
    const local_storage *self = (local_storage *)storage;
    if (access(self->url.path.text, F_OK) != 0) BR_TRY(make_for_servers(self, err));
    BR_TRY(br_parameters_add(out, "scheme", "local", err));
    return br_parameters_add(out, "path", self->url.path.text, err);
}

static void local_destroy(br_storage *storage) {
    local_storage *self = (local_storage *)storage;
    /* The last holder removes the file. One that stays behind is harmless. */
    if (self->lock >= 0 && flock(self->lock, LOCK_EX | LOCK_NB) == 0 && holds_lock(self))
        unlink(self->lock_path.text);
    if (self->lock >= 0) close(self->lock);
    free(self);
}

br_status br_local_storage_open(const br_url *url, mode_t access, br_storage **out, br_error *err) {
    static const br_storage_ops ops = {local_create,   local_open,    local_list,         local_remove,
                                       local_sweep,    local_lock,    local_check_lock,   local_at,
                                       local_describe, local_destroy, br_inspect_nothing, NULL};
    *out = NULL;
    local_storage *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (local_storage){.base = {.ops = &ops, .url = self->url.text},
                            .url = *url,
                            .access = access,
                            .root_length = strlen(url->path.text),
                            .lock = -1};
    *out = &self->base;
    return BR_OK;
}
