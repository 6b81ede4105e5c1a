/* Directories and descriptors of the local file system, with every result checked. */
#pragma once

#include "base/arena.h"
#include "base/list.h"

#include <limits.h>
#include <sys/types.h>

/* Owned strings. All zero is empty. */
typedef struct {
    BR_LIST(const char *) list;
    br_arena bytes;
} br_names;

BR_MUST_USE br_status br_names_add(br_names *names, br_slice name, br_error *err);
void br_names_free(br_names *names);

typedef struct {
    char text[PATH_MAX];
} br_path;

BR_PRINTF(3) BR_MUST_USE br_status br_path_format(br_path *out, br_error *err, const char *format, ...);
/* The directory that holds an absolute path with no trailing slash. */
br_path br_path_parent(const char *path);

BR_MUST_USE br_status br_open_directory(const char *path, int *fd, br_error *err);
void br_close_descriptor(int *fd); /* Leaves -1, and accepts it. A failure is ignored. */
/* Adds the directory's entries, without "." and "..". */
BR_MUST_USE br_status br_list_directory(int fd, br_names *names, br_error *err);
/* As mkdir -p, durably. `mode` is for the last part; parents get 0777 less the umask. */
BR_MUST_USE br_status br_make_directories(const char *path, mode_t mode, br_error *err);
/* Whether fsync's `errno` for a directory only says that the file system has no such call, as with SMB and
 * some FUSE file systems. Their servers decide when a name is durable. */
bool br_cannot_sync_directory(int cause);
BR_MUST_USE br_status br_sync_directory(const char *path, br_error *err);
/* As rm -r: follows no link, and a path that is not there counts as removed. */
BR_MUST_USE br_status br_remove_tree(const char *path, br_error *err);

/* Whether two names, each relative to a directory descriptor, lead to one file. "" names the descriptor. */
bool br_same_file(int directory, const char *name, int other_directory, const char *other_name);

/* These two return false with errno set. */
BR_MUST_USE bool br_write_all(int fd, br_slice bytes);
/* Renames unless `to` exists, which is EEXIST. */
BR_MUST_USE bool br_rename_new(int directory, const char *from, const char *to);
