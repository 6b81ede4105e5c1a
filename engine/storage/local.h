/* Storage in a directory of this machine. */
#pragma once

#include "storage/storage.h"

/* This file exists while a run holds the directory. The lock is the flock on it, which dies with the run. */
#define BR_LOCAL_LOCK_NAME "brlua.lock"

/* Permissions of the directory, before the umask. Files get them without the execute bits. */
enum { BR_OWNER_ONLY = 0700, BR_USUAL_ACCESS = 0755 };

/* The directory is created by `lock` or by the first `create`. */
BR_MUST_USE br_status br_local_storage_open(const br_url *url, mode_t access, br_storage **out,
                                            br_error *err);
