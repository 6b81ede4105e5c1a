/* A directory that this run owns and is writing a backup into.
 *
 * The order of writes is what keeps the promise that whatever has a `backupmeta` can be restored: data files,
 * then the seal, then `backupmeta`, each durable before the next, and none ever replaced. */
#pragma once

#include "format/table_writer.h"
#include "repo/catalogue.h"
#include "repo/objects.h"
#include "storage/storage.h"

#include <stdatomic.h>

/* All zero is closed. */
typedef struct {
    br_storage *storage;
    br_id id;
    atomic_uint_fast64_t files_started;
    bool owned;
    bool may_be_committed; /* Then its files must stay, whatever else happens. */
} br_destination;

/* Locks the directory, refuses one that holds a backup, and clears what failed runs of brlua left there.
 * Close it whatever the outcome. */
BR_MUST_USE br_status br_destination_open(br_destination *destination, const char *url, const br_id *id,
                                          br_error *err);
/* Stores the writer's next table. The description's strings go into `strings`. Safe from any thread. */
BR_MUST_USE br_status br_destination_store(br_destination *destination, br_table_writer *writer,
                                           const char *family, br_arena *strings, br_data_file *out,
                                           br_error *err);
BR_MUST_USE br_status br_destination_commit(br_destination *destination, const br_catalogue *catalogue,
                                            const char *result, br_error *err);
/* Removes this backup's files and leaves its result, as far as that is still possible. */
void br_destination_abandon(br_destination *destination, const char *result);
void br_destination_close(br_destination *destination);
