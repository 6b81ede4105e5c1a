/* A directory of many backups, the files that they share, and the record of every run. A backup holds a
 * shared lock on it, a prune an exclusive lock, and readers none. See docs/storage-format.md. */
#pragma once

#include "backup/writer.h"

/* All zero is closed. */
typedef struct {
    br_storage *storage, *shared;
    br_access access; /* Only for its key. */
} br_repository;

/* BR_EVEN_IF_DAMAGED is BR_MUST_EXIST for a repair: it accepts a damaged BR_REPOSITORY_NAME. */
typedef enum { BR_MUST_EXIST, BR_EVEN_IF_DAMAGED, BR_CREATE_IF_ABSENT } br_opening;

/* Close it whatever the outcome. */
BR_MUST_USE br_status br_repository_open(br_repository *repository, const br_access *access,
                                         br_opening opening, br_error *err);
void br_repository_close(br_repository *repository);

/* Takes the shared lock, and opens `writer` in a new folder. Always close `writer` before the repository. */
BR_MUST_USE br_status br_repository_begin_backup(br_repository *repository, const br_id *id,
                                                 br_writer *writer, br_error *err);
/* Stores the backup's record, which must precede its commit. `meta` is `backupmeta` as it will be stored. */
BR_MUST_USE br_status br_repository_record_backup(br_writer *writer, const br_catalogue *catalogue,
                                                  br_slice meta, const br_seal *seal, const char *result,
                                                  br_error *err);

/* Stores the public part of a run's result under BR_RUNS_FOLDER, even in a run that has been stopped. */
BR_MUST_USE br_status br_repository_record_run(br_repository *repository, const br_id *id, const char *result,
                                               br_error *err);
/* Appends each run's stored result to the array `runs`, in order of id. A damaged record becomes { "id",
 * "unreadable": why }, and an archived one is left out. Main thread only. */
BR_MUST_USE br_status br_repository_read_runs(br_repository *repository, json_object *runs, br_error *err);

/* Pins or unpins a backup. It keeps a shared lock, so use `repository` for nothing else afterwards. */
BR_MUST_USE br_status br_repository_pin(br_repository *repository, const br_id *id, bool pinned,
                                        br_error *err);

/* The workers that read records. They mostly wait for the storage, so there are more than cores. */
enum { BR_RECORD_READERS = 16 };
