/* Under root, gives the files that librocksdb adds to a database's directory to that directory's owner, who
 * is the application's user. No file that was there before changes its owner. */
#pragma once

#include "base/os/owner.h"

/* All zero does nothing. */
typedef struct {
    br_owner owner;
    const char *path;
    BR_LIST(int) earlier; /* Root's files, held open so that no new file can get their inode numbers. */
} br_new_files;

/* Notes root's files in the directory `path`, which it borrows, and refuses another user's symbolic link that
 * librocksdb might follow. Free `self` whatever the outcome. */
BR_MUST_USE br_status br_new_files_watch(br_new_files *self, const char *path, br_error *err);
BR_MUST_USE br_status br_new_files_give(br_new_files *self, br_error *err);
void br_new_files_free(br_new_files *self);
