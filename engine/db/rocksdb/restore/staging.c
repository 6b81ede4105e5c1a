#include "db/rocksdb/restore/staging.h"

#include "base/os/owner.h"
#include "db/rocksdb/restore/link_tree.h"
#include "db/rocksdb/snapshot.h"
#include "db/target.h"
#include "storage/local.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGING_SUFFIX ".brlua-restore"
/* In staging: the database's folder while it waits to go in last, and links to the files of moved folders. */
#define WAITING_FOLDER "waiting"
#define MOVED_FOLDER "moved"

typedef br_status (*visitor)(const br_staging *self, int directory, const char *name, br_error *err);

static br_status for_each_entry(const br_staging *self, const char *path, visitor each, br_error *err) {
    int directory;
    BR_TRY(br_open_directory(path, &directory, err));
    br_names names = {0};
    br_status status = br_list_directory(directory, &names, err);
    for (size_t i = 0; status == BR_OK && i < names.list.count; i++)
        status = each(self, directory, names.list.items[i], err);
    br_names_free(&names);
    close(directory);
    return status;
}

static bool has_current(const br_staging *self) {
    return faccessat(self->directory, "CURRENT", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_staged(const br_staging *self, const char *name) {
    br_path path;
    br_error ignored;
    return br_path_format(&path, &ignored, "%s/%s", self->staging_path.text, name) == BR_OK &&
           access(path.text, F_OK) == 0;
}

/* Whether the entry that goes in last has yet to. A lone file, such as etcd's snapshot, is whole at once. */
static bool is_unfinished(const br_staging *self) {
    return self->kind == BR_TARGET_EMPTY && !has_current(self) &&
           (is_staged(self, BR_NEW_DATABASE_FOLDER "/CURRENT") || is_staged(self, WAITING_FOLDER));
}

/* Whether an entry of the target, at `*path`, holds only what an unfinished restore put there. */
static bool is_leftover(const br_staging *self, const char *name, br_path *path) {
    br_path linked, moved;
    br_error ignored;
    return is_unfinished(self) &&
           br_path_format(path, &ignored, "%s/%s", self->url.path.text, name) == BR_OK &&
           br_path_format(&linked, &ignored, "%s/%s", self->new_database.text, name) == BR_OK &&
           br_path_format(&moved, &ignored, "%s/" MOVED_FOLDER "/%s", self->staging_path.text, name) ==
               BR_OK &&
           (br_same_file(self->directory, name, AT_FDCWD, linked.text) ||
            br_is_linked_tree(path->text, moved.text));
}

static br_status refuse_foreign_file(const br_staging *self, int directory, const char *name, br_error *err) {
    (void)directory;
    br_path path;
    if (strcmp(name, STAGING_SUFFIX) == 0 || strcmp(name, "lost+found") == 0 ||
        is_leftover(self, name, &path))
        return BR_OK;
    return br_fail(err, BR_EXISTS,
                   "it holds files but no RocksDB database; restore into a new or empty directory");
}

static br_status remove_leftover(const br_staging *self, int directory, const char *name, br_error *err) {
    (void)directory;
    br_path path;
    return is_leftover(self, name, &path) ? br_remove_tree(path.text, err) : BR_OK;
}

static br_status remove_staged(const br_staging *self, int directory, const char *name, br_error *err) {
    (void)directory;
    if (strcmp(name, BR_LOCAL_LOCK_NAME) == 0) return BR_OK;
    br_path path;
    BR_TRY(br_path_format(&path, err, "%s/%s", self->staging_path.text, name));
    return br_remove_tree(path.text, err);
}

static br_status clear_staging(const br_staging *self, br_error *err) {
    if (is_unfinished(self)) BR_TRY(for_each_entry(self, self->url.path.text, remove_leftover, err));
    return for_each_entry(self, self->staging_path.text, remove_staged, err);
}

static bool holds_earlier_work(const br_staging *self) {
    br_error ignored;
    return !self->prepared && br_storage_probe(self->storage, BR_PLAN_NAME, &ignored) == BR_OK;
}

static void remove_staging(void *context) {
    const br_staging *self = context;
    if (holds_earlier_work(self)) return;
    br_error ignored;
    if (clear_staging(self, &ignored) == BR_OK) (void)!br_remove_tree(self->staging_path.text, &ignored);
}

/* Staging is emptied, so it must lead nowhere else, and root must not share it with its former owner. */
static br_status secure_staging(const br_staging *self, br_error *err) {
    const char *path = self->staging_path.text;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP) &&
        faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return br_fail(err, BR_EXISTS,
                       "%s is a link or a file, where brlua needs a folder of its own; remove it", path);
    if (fd < 0) return BR_OK;
    struct stat info;
    if (fstat(fd, &info) != 0 || info.st_uid != geteuid()) {
        if (geteuid() == 0 && fchown(fd, 0, 0) == 0) fchmod(fd, BR_USUAL_ACCESS);
        unlinkat(fd, BR_PLAN_NAME, 0); /* What another user staged is never continued. */
    }
    close(fd);
    return BR_OK;
}

static br_status lock_staging(br_staging *self, br_error *err) {
    if (self->storage) return BR_OK;
    BR_TRY(secure_staging(self, err));
    br_storage *storage;
    br_url url = self->url; /* Messages name the target. */
    url.path = self->staging_path;
    BR_TRY(br_local_storage_open(&url, BR_USUAL_ACCESS, &storage, err));
    br_status status = storage->ops->lock(storage, BR_LOCK_EXCLUSIVE, err);
    if (status != BR_OK) {
        br_storage_close(storage);
        return status;
    }
    self->storage = storage;
    br_leftover_add(&self->leftover, remove_staging, self);
    return BR_OK;
}

/* A checkpoint has no LOCK file yet. */
static br_status lock_database(br_staging *self, bool create, br_error *err) {
    if (self->kind != BR_TARGET_DATABASE || self->lock >= 0) return BR_OK;
    br_owner owner = br_owner_to_adopt(self->url.path.text);
    if (owner.uid) BR_TRY(br_refuse_foreign_link(self->directory, "LOCK", "its LOCK", err));
    self->lock = openat(self->directory, "LOCK", O_RDWR | O_CLOEXEC);
    if (self->lock < 0 && errno == ENOENT && create) {
        self->lock = openat(self->directory, "LOCK", O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0644);
        if (self->lock >= 0) BR_TRY(br_give(self->lock, owner, "its LOCK", err));
    }
    if (self->lock < 0) return errno == ENOENT && !create ? BR_OK : br_fail_errno(err, "open its LOCK");
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(self->lock, F_SETLK, &whole) == 0) return BR_OK;
    if (errno != EAGAIN && errno != EACCES) return br_fail_errno(err, "take its LOCK");
    pid_t holder = br_lock_holder(self->directory);
    if (holder <= 0) return br_fail(err, BR_IN_USE, "it is in use; stop its application first");
    return br_fail(err, BR_IN_USE, "it is in use by process %d; stop that application first", (int)holder);
}

static br_status find_kind(br_staging *self, br_error *err) {
    const char *path = self->url.path.text;
    if (br_open_directory(path, &self->directory, err) == BR_OK) {
        self->kind = has_current(self) ? BR_TARGET_DATABASE : BR_TARGET_EMPTY;
        return br_path_format(&self->staging_path, err, "%s/" STAGING_SUFFIX, path);
    }
    if (err->status != BR_NOT_FOUND) return err->status;
    const char *name = strrchr(path, '/') + 1;
    return br_path_format(&self->staging_path, err, "%.*s.%s" STAGING_SUFFIX, (int)(name - path), path, name);
}

br_status br_staging_open(br_staging *self, const br_url *url, br_error *err) {
    *self = (br_staging){.url = *url, .kind = BR_TARGET_ABSENT, .directory = -1, .lock = -1};
    BR_TRY(find_kind(self, err));
    BR_TRY(br_path_format(&self->new_database, err, "%s/" BR_NEW_DATABASE_FOLDER, self->staging_path.text));
    /* Staging is locked first: another restore also holds LOCK, and must not pass for an application. */
    if (access(self->staging_path.text, F_OK) == 0) BR_TRY(lock_staging(self, err));
    if (self->kind == BR_TARGET_EMPTY) BR_TRY(for_each_entry(self, url->path.text, refuse_foreign_file, err));
    return lock_database(self, false, err);
}

static bool has_plan(const br_staging *self, const char *plan) {
    br_buf found = {0};
    br_error ignored;
    bool same = br_storage_get(self->storage, BR_PLAN_NAME, &found, &ignored) == BR_OK &&
                br_equals(br_buf_slice(&found), plan);
    br_buf_free(&found);
    return same;
}

br_status br_staging_prepare(br_staging *self, const char *plan, br_error *err) {
    BR_TRY(lock_staging(self, err));
    BR_TRY(lock_database(self, true, err));
    self->prepared = true;
    if (plan && has_plan(self, plan)) return self->storage->ops->sweep(self->storage, BR_DEEP, err);
    BR_TRY(clear_staging(self, err));
    return plan ? br_storage_put(self->storage, BR_PLAN_NAME, br_slice_of(plan), err) : BR_OK;
}

br_status br_staging_replace_file(br_staging *self, int directory, const char *name, br_slice bytes,
                                  br_error *err) {
    br_path staged;
    BR_TRY(br_path_format(&staged, err, "%s/%s", self->staging_path.text, name));
    BR_TRY(br_storage_put(self->storage, name, bytes, err));
    if (renameat(AT_FDCWD, staged.text, directory, name) == 0) return BR_OK;
    return br_fail_errno(err, "replace %s", name);
}

void br_staging_unlock_database(br_staging *self) {
    br_close_descriptor(&self->lock);
}

static br_status move_in(const br_staging *self, const char *from, const char *name, br_error *err) {
    br_path to;
    BR_TRY(br_path_format(&to, err, "%s/%s", self->url.path.text, name));
    return br_rename_new(AT_FDCWD, from, to.text) ? BR_OK : br_fail_errno(err, "move %s into it", name);
}

/* Staging keeps a link to every file that goes in, by which the next restore knows what a killed one left. */
static br_status put_in(const br_staging *self, int directory, const char *name, br_error *err) {
    struct stat entry;
    if (fstatat(directory, name, &entry, AT_SYMLINK_NOFOLLOW) != 0)
        return br_fail_errno(err, "stat %s", name);
    if (!S_ISDIR(entry.st_mode))
        return linkat(directory, name, self->directory, name, 0) == 0
                   ? BR_OK
                   : br_fail_errno(err, "link %s into it", name);
    br_path folder, links;
    BR_TRY(br_path_format(&folder, err, "%s/%s", self->new_database.text, name));
    BR_TRY(br_path_format(&links, err, "%s/" MOVED_FOLDER "/%s", self->staging_path.text, name));
    BR_TRY(br_link_tree(folder.text, links.text, err));
    return move_in(self, folder.text, name, err);
}

static br_status put_all_but_current(const br_staging *self, int directory, const char *name, br_error *err) {
    return strcmp(name, "CURRENT") == 0 ? BR_OK : put_in(self, directory, name, err);
}

static br_status put_current(const br_staging *self, int directory, const char *name, br_error *err) {
    return strcmp(name, "CURRENT") == 0 ? put_in(self, directory, name, err) : BR_OK;
}

static br_status fill_with_database(const br_staging *self, br_error *err) {
    BR_TRY(for_each_entry(self, self->new_database.text, put_all_but_current, err));
    BR_TRY(br_sync_directory(self->url.path.text, err));
    return for_each_entry(self, self->new_database.text, put_current, err);
}

static br_status fill_around_database(const br_staging *self, const char *database_folder, br_error *err) {
    br_path built, waiting;
    BR_TRY(br_path_format(&built, err, "%s/%s", self->new_database.text, database_folder));
    BR_TRY(br_path_format(&waiting, err, "%s/" WAITING_FOLDER, self->staging_path.text));
    if (!br_rename_new(AT_FDCWD, built.text, waiting.text)) return br_fail_errno(err, "move %s", built.text);
    BR_TRY(br_sync_directory(self->staging_path.text, err));
    BR_TRY(for_each_entry(self, self->new_database.text, put_in, err));
    BR_TRY(br_sync_directory(self->url.path.text, err));
    return move_in(self, waiting.text, database_folder, err);
}

br_status br_staging_publish(br_staging *self, const char *database_folder, br_error *err) {
    const char *path = self->url.path.text, *built = self->new_database.text;
    br_owner owner = br_owner_to_adopt(self->kind == BR_TARGET_EMPTY ? path : br_path_parent(path).text);
    BR_TRY(br_give_tree(built, owner, err));
    if (self->kind == BR_TARGET_EMPTY) {
        BR_TRY(database_folder ? fill_around_database(self, database_folder, err)
                               : fill_with_database(self, err));
        return br_sync_directory(path, err);
    }
    BR_TRY(br_sync_directory(built, err));
    if (br_rename_new(AT_FDCWD, built, path)) return br_sync_directory(br_path_parent(path).text, err);
    if (errno != EEXIST) return br_fail_errno(err, "move the new database into place");
    return br_fail(err, BR_EXISTS, "something else created it during the restore");
}

void br_staging_close(br_staging *self, bool keep) {
    if (self->storage) {
        br_error ignored; /* The next restore clears whatever stays. */
        bool cleared = !keep && !holds_earlier_work(self) && clear_staging(self, &ignored) == BR_OK;
        br_storage_close(self->storage);
        if (cleared) rmdir(self->staging_path.text);
        br_leftover_forget(&self->leftover);
    }
    br_staging_unlock_database(self);
    if (self->directory >= 0) close(self->directory);
}
