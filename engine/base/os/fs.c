#include "base/os/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

br_status br_names_add(br_names *names, br_slice name, br_error *err) {
    if (!BR_PUSH(&names->list, br_arena_text(&names->bytes, name))) return br_fail_memory(err);
    return br_arena_check(&names->bytes, err);
}

void br_names_free(br_names *names) {
    free(names->list.items);
    br_arena_free(&names->bytes);
    *names = (br_names){0};
}

br_status br_path_format(br_path *out, br_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = vsnprintf(out->text, sizeof out->text, format, args);
    va_end(args);
    if (size >= 0 && (size_t)size < sizeof out->text) return BR_OK;
    return br_fail(err, BR_ARGUMENT, "the path %.80s... is too long", out->text);
}

br_path br_path_parent(const char *path) {
    br_path parent;
    const char *slash = strrchr(path, '/');
    snprintf(parent.text, sizeof parent.text, "%.*s", slash && slash > path ? (int)(slash - path) : 1, path);
    return parent;
}

br_status br_open_directory(const char *path, int *fd, br_error *err) {
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd >= 0 ? BR_OK : br_fail_errno(err, "open %s", path);
}

void br_close_descriptor(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

br_status br_list_directory(int fd, br_names *names, br_error *err) {
    /* A descriptor of its own, because a duplicate would share the read position. */
    int own = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = own < 0 ? NULL : fdopendir(own);
    if (!directory) {
        br_error_set_errno(err, "list the directory");
        if (own >= 0) close(own);
        return br_error_status(err);
    }
    br_status status = BR_OK;
    while (status == BR_OK) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            if (errno) status = br_fail_errno(err, "list the directory");
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = br_names_add(names, br_slice_of(entry->d_name), err);
    }
    closedir(directory);
    return status;
}

bool br_cannot_sync_directory(int cause) {
    return cause == EINVAL || cause == ENOTSUP || cause == ENOSYS;
}

br_status br_sync_directory(const char *path, br_error *err) {
    int fd;
    BR_TRY(br_open_directory(path, &fd, err));
    br_status status =
        fsync(fd) == 0 || br_cannot_sync_directory(errno) ? BR_OK : br_fail_errno(err, "sync %s", path);
    close(fd);
    return status;
}

br_status br_make_directories(const char *path, mode_t mode, br_error *err) {
    if (access(path, F_OK) == 0) return BR_OK;
    br_path parent = br_path_parent(path);
    if (errno == ENOENT) BR_TRY(br_make_directories(parent.text, 0777, err));
    if (mkdir(path, mode) != 0 && errno != EEXIST) return br_fail_errno(err, "create %s", path);
    return br_sync_directory(parent.text, err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

br_status br_remove_tree(const char *path, br_error *err) {
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 || errno == ENOENT) return BR_OK;
    return br_fail_errno(err, "remove %s", path);
}

bool br_same_file(int directory, const char *name, int other_directory, const char *other_name) {
    struct stat a, b;
    return fstatat(directory, name, &a, AT_EMPTY_PATH) == 0 &&
           fstatat(other_directory, other_name, &b, AT_EMPTY_PATH) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool br_write_all(int fd, br_slice bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(fd, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool br_rename_new(int directory, const char *from, const char *to) {
    if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0) return true;
    if (errno != EINVAL && errno != ENOSYS) return false;
    /* NFS and many FUSE file systems lack the flag. A hard link is as exclusive. */
    if (linkat(directory, from, directory, to, 0) == 0) return unlinkat(directory, from, 0) == 0;
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) return false;
    /* Without hard links, or for a directory, check and then rename. Only the caller's lock prevents a race
     * between the two. */
    if (faccessat(directory, to, F_OK, AT_SYMLINK_NOFOLLOW) == 0) errno = EEXIST;
    return errno == ENOENT && renameat(directory, from, directory, to) == 0;
}
