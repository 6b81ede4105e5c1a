/* A restore's staging directory, which is on the same file system as the target's directory.
 *
 * A new database is built in staging and then appears whole: by one rename, or, where an empty directory is
 * already there (it may be a mount point), by putting its entries in, CURRENT or the database's folder last.
 */
#pragma once

#include "base/threads/leftover.h"
#include "storage/storage.h"

#define BR_NEW_DATABASE_FOLDER "db" /* In staging. */

typedef enum { BR_TARGET_ABSENT, BR_TARGET_EMPTY, BR_TARGET_DATABASE } br_staging_kind;

typedef struct {
    br_url url;
    br_staging_kind kind;
    int directory; /* -1 when absent. */
    int lock;      /* The database's own LOCK, or -1. */
    br_path staging_path, new_database;
    br_storage *storage; /* The staging directory; NULL until this run has locked it. */
    bool prepared;       /* Until then, the work that an interrupted restore left is not touched. */
    br_leftover leftover;
} br_staging;

/* Inspects the target, and takes its LOCK to keep applications out. Close `self` whatever the outcome. */
BR_MUST_USE br_status br_staging_open(br_staging *self, const br_url *url, br_error *err);
/* Makes the staging directory and empties it, unless an earlier restore left it under the same `plan`
 * (db/target.h). With a NULL `plan` it is always emptied. */
BR_MUST_USE br_status br_staging_prepare(br_staging *self, const char *plan, br_error *err);
/* Moves the database at `new_database` into place, durably. Under root it goes to the owner of the target, or
 * else of its parent. If the database is only one folder of what was built, `database_folder` names it. */
BR_MUST_USE br_status br_staging_publish(br_staging *self, const char *database_folder, br_error *err);
/* Replaces the file `name` in `directory` in one step. The caller syncs that directory. */
BR_MUST_USE br_status br_staging_replace_file(br_staging *self, int directory, const char *name,
                                              br_slice bytes, br_error *err);
/* Releases the database's LOCK, for librocksdb to take. */
void br_staging_unlock_database(br_staging *self);
/* Removes the staging directory, unless it is to be kept. */
void br_staging_close(br_staging *self, bool keep);
