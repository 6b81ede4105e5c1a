/* For running as root in a directory that another user owns. What root makes there is given to that user, who
 * could otherwise not use it, and root follows no link that the user may have put there. */
#pragma once

#include "base/os/fs.h"

/* With `uid` 0, nothing changes hands. */
typedef struct {
    uid_t uid;
    gid_t gid;
} br_owner;

/* The directory's owner if this process is root and the directory exists; else all zero. */
br_owner br_owner_to_adopt(const char *directory);
/* Makes `owner` the owner of `fd`. A file system or a container that forbids that is no error. */
BR_MUST_USE br_status br_give(int fd, br_owner owner, const char *path, br_error *err);
/* Like br_give, for a whole tree that nobody else can write in. */
BR_MUST_USE br_status br_give_tree(const char *path, br_owner owner, br_error *err);
/* Fails if `name` is a link that root does not own. `path` is for the message. */
BR_MUST_USE br_status br_refuse_foreign_link(int directory, const char *name, const char *path,
                                             br_error *err);
/* Opens the directory `path`, whose first `trusted` bytes the user named; below those it follows only root's
 * links. Unless `mode` is 0, it durably makes the missing folders there, and gives them to `owner`. */
BR_MUST_USE br_status br_open_below(const char *path, size_t trusted, br_owner owner, mode_t mode, int *fd,
                                    br_error *err);
