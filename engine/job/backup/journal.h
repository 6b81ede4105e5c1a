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

/* Opens the journal of a backup whose writer is open. If the writer's id differs from the result's, the run
 * continues the backup of the writer's id: the result takes that id and that backup's start time, and
 * `earlier` gets its sound pieces. Close the journal whatever the outcome. */
BR_MUST_USE br_status br_journal_open(br_journal *self, const char *plan, br_writer *writer,
                                      const br_source *source, unsigned workers, br_result *result,
                                      br_error *err);

/* Records a finished piece and its `files`, and writes a checkpoint when one is due. Takes ownership of
 * `record`; NULL means that memory ran out. Safe from any thread. */
BR_MUST_USE br_status br_journal_add(br_journal *self, json_object *record, const br_data_file *files,
                                     size_t count, br_error *err);
typedef BR_LIST(br_data_file) br_data_files;
/* Adds the files of a piece's record to `out`, with their strings in `strings`. */
BR_MUST_USE br_status br_journal_files(const json_object *record, br_arena *strings, br_data_files *out,
                                       br_error *err);

/* Removes the checkpoints, so that nothing continues this backup. It comes before the commit. */
BR_MUST_USE br_status br_journal_end(br_journal *self, br_error *err);
/* Whether a failed backup's files are to stay. If so, writes a last checkpoint and warns in `failed`. */
bool br_journal_keep(br_journal *self, br_result *failed);
void br_journal_close(br_journal *self);
