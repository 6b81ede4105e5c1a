/* A folder cannot be hard-linked, but its files can. A tree of such links proves later that a folder holds
 * only what a restore put there, which names and inode numbers could not: both are reused. */
#pragma once

#include "base/os/fs.h"

/* Makes the folder `links` durably, with the folders of `folder` and a hard link to each of its files. */
BR_MUST_USE br_status br_link_tree(const char *folder, const char *links, br_error *err);
/* Whether `path` is the same file as `links`, or a folder all linked from `links`. False if in doubt. */
bool br_is_linked_tree(const char *path, const char *links);
