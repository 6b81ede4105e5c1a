/* Writes the checkpoints of a cluster's backup, and takes over those of an interrupted one. */
#pragma once

#include "backup/writer.h"
#include "job/backup/unfinished.h"

#include <pthread.h>

/* All zero keeps no checkpoints. */
typedef struct {
    char *plan;
    br_writer *writer;
    json_object *header;
    br_storage *folder_lock; /* In a repository, once there is a header. */
    br_finished_pieces earlier;
    uint64_t resumed_bytes;

    pthread_mutex_t mutex; /* Guards the rest. */
    bool has_header;
    br_buf pending; /* The records that are in no checkpoint yet, with commas between them. */
    uint64_t bytes, pending_bytes;
    double written_at;
} br_journal;

/* For a backup whose writer is open. If the writer's id is not the result's, it is that of the backup to
 * continue: then the result takes over its id and its start, and `earlier` has its sound pieces. Close the
 * journal whatever the outcome. */
BR_MUST_USE br_status br_journal_open(br_journal *self, const char *plan, br_writer *writer,
                                      const br_source *source, unsigned workers, br_result *result,
                                      br_error *err);

/* Takes over the record of a piece, which may be NULL for want of memory, and adds its files to it. A
 * checkpoint is written when one is due. Safe from any thread. */
BR_MUST_USE br_status br_journal_add(br_journal *self, json_object *record, const br_data_file *files,
                                     size_t count, br_error *err);
typedef BR_LIST(br_data_file) br_data_files;
/* Adds the files of a piece's record to `out`, with their strings in `strings`. */
BR_MUST_USE br_status br_journal_files(const json_object *record, br_arena *strings, br_data_files *out,
                                       br_error *err);

/* Removes the checkpoints, so that nothing continues this backup. It comes before the commit. */
BR_MUST_USE br_status br_journal_end(br_journal *self, br_error *err);
/* After a failure: whether the backup's files are to stay. If so, it completes the checkpoints and says so.
 */
bool br_journal_keep(br_journal *self, br_result *failed);
void br_journal_close(br_journal *self);
