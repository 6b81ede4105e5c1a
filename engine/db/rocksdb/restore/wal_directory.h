/* Puts a new database's write-ahead logs in a directory of their own.
 *
 * RocksDB replays every log that it finds there, so the directory may hold no other logs. The logs go first,
 * and the database appears after them; those that a failed restore left are taken over if they are the same.
 */
#pragma once

#include "db/rocksdb/restore/staging.h"
#include "db/source.h"

/* Refuses early what br_place_wals would refuse at the end, as far as the names can tell. */
BR_MUST_USE br_status br_check_wal_directory(const br_url *wal_dir, const br_source *origin, br_error *err);
/* Moves the staged database's logs to `wal_dir`, and records that place in its OPTIONS file. If the database
 * is only one folder of what was staged, `database_folder` names it; otherwise that is NULL. */
BR_MUST_USE br_status br_place_wals(br_staging *staging, const char *database_folder, const br_url *wal_dir,
                                    br_error *err);
