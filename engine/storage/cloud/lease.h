/* A lock on a directory of a bucket. docs/storage-format.md describes its objects and why it is safe. */
#pragma once

#include "storage/cloud/client/cloud.h"

#define BR_LOCK_FOLDER "brlua.locks/"

typedef struct br_lease br_lease;

/* `prefix` is the directory's, and `url` its name for messages. Both, and the cloud, must outlive it. */
BR_MUST_USE br_status br_lease_take(br_cloud *cloud, const char *prefix, const char *url, br_lock_mode mode,
                                    br_lease **out, br_error *err);
/* Checks with the storage that the lock holds. If so, writes are refused from shortly before it would expire:
 * see `fence` in br_cloud. Safe from any thread. */
BR_MUST_USE br_status br_lease_check(br_lease *lease, br_error *err);
/* Removes the expired claims, the lock's objects that dead runs left. */
BR_MUST_USE br_status br_lease_sweep(br_lease *lease, br_error *err);
void br_lease_release(br_lease *lease); /* Accepts NULL. */
