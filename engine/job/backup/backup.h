/* A backup in progress. Any error fails it for good. Main thread only. */
#pragma once

#include "backup/access.h"
#include "job/backup/options.h"
#include "job/backup/written_files.h"
#include "job/scan.h"

typedef struct br_backup br_backup;

/* `source` may be NULL; the first scan then supplies it. `result` must outlive the backup. */
BR_MUST_USE br_status br_backup_begin(const br_access *access, br_source *source, br_backup_options options,
                                      br_result *result, br_backup **out, br_error *err);
/* Writes the scans, on all workers, and adds each new file to `files`, unless it is NULL. */
BR_MUST_USE br_status br_backup_write(br_backup *backup, const br_scan *scans, size_t count,
                                      br_written_files *files, br_error *err);
/* Instead of any scan: copies the source's files, and totals its pairs if `options->count` says so. */
BR_MUST_USE br_status br_backup_copy_files(br_backup *backup, const br_copy_options *options, br_error *err);
BR_MUST_USE br_status br_backup_attach(br_backup *backup, const char *name, br_slice bytes, br_error *err);
/* Finishes the result and commits. Once the commit has begun to write, cancellation does not stop it. */
BR_MUST_USE br_status br_backup_commit(br_backup *backup, br_error *err);
/* Gives up the directory. A backup that is not committed has failed, and leaves only its result there.
 * Accepts NULL. */
void br_backup_close(br_backup *backup);
