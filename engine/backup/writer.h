/* Writes a backup into a directory that this run owns.
 *
 * Whatever has a `backupmeta` can be restored. The order of writes keeps that promise: data files and
 * sidecars, then the seal, then `backupmeta`, each durable before the next, and none ever replaced. */
#pragma once

#include "backup/catalogue.h"
#include "backup/names.h"
#include "backup/seal.h"
#include "format/sst/table_writer.h"

#include <stdatomic.h>

#define BR_ARCHIVE_CLASS_WARNING                                                                             \
    "the backup is in an archive class, so nothing can verify or restore it until its objects are restored " \
    "from there"

/* All zero is closed. */
typedef struct {
    br_storage *storage;
    br_storage *root, *shared; /* Its repository's folders, borrowed; NULL for a backup that stands alone. */
    br_key key;
    br_id id;
    atomic_uint_fast64_t objects_started;
    bool resumes; /* Set it before opening, to spare the files that an earlier run left under this id. */
    bool owned, has_stores_folder;
    const char *missing_file_advice; /* Set where servers write files: what to do if one is not found. */
    bool may_be_committed;           /* `backupmeta` may exist, so the backup's files must stay. */
} br_writer;

/* Locks the directory, refuses it if it holds a backup, a database or a repository, and clears what failed
 * runs of brlua left there. Close the writer whatever the outcome. */
BR_MUST_USE br_status br_writer_open(br_writer *writer, const br_access *access, const br_id *id,
                                     br_error *err);

/* Stores the next table of `tables`. The strings of `out` go into `strings`. Safe from any thread. */
BR_MUST_USE br_status br_writer_store(br_writer *writer, br_table_writer *tables, const char *family,
                                      br_arena *strings, br_data_file *out, br_error *err);
/* Names and stores a sidecar, and adds it to `catalogue`. Safe from any thread. */
BR_MUST_USE br_status br_writer_put_sidecar(br_writer *writer, br_sidecar sidecar, br_slice bytes,
                                            br_catalogue *catalogue, br_error *err);
/* Gives in `out` the storage parameters with which a cluster's servers write into BR_STORES_FOLDER. */
BR_MUST_USE br_status br_writer_describe_for_stores(br_writer *writer, bool with_credentials,
                                                    br_parameters *out, br_error *err);

/* Confirms that the catalogue's objects are all there, then writes `seal`, and `stored` as `backupmeta`. */
BR_MUST_USE br_status br_writer_commit(br_writer *writer, const br_catalogue *catalogue, br_slice stored,
                                       const br_seal *seal, br_error *err);
/* Cleans up after a failure, as far as it can: removes the backup's files, unless `keep_files` or
 * `may_be_committed`. Outside a repository it stores `result`, if not NULL, as BR_FAILURE_NAME. */
void br_writer_abandon(br_writer *writer, bool keep_files, const char *result);
void br_writer_close(br_writer *writer);
