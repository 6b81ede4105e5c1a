/* Reads the records of a live database's write-ahead logs in order, as they are written.
 *
 * Each log is opened as soon as it is listed, so it stays readable when RocksDB deletes it, and is closed as
 * soon as it has been read. Nothing here can tell that a log was missed; the sequence numbers do. */
#pragma once

#include "db/lsm/file_names.h"
#include "db/lsm/log.h"

#include <time.h>

typedef struct {
    br_log log;
    bool has_record;
    bool complete;     /* It had stopped growing when its length was taken. */
    double gone_since; /* When its name was first found gone, by br_monotonic; 0 until then. */
} br_tailed_log;

/* Set the members above the first blank line, and zero the rest. */
typedef struct {
    br_folder folder;
    bool recycled;
    uint64_t max_held;
    const char **gap; /* Receives the cause of a failure; see db/feed.h. */

    BR_LIST(br_tailed_log) logs; /* Oldest first. The first is being read. */
    uint64_t finished;           /* The number of the last log that was closed. */
    uint64_t deleted;            /* The number of the last log whose name was gone when it was closed. */
    br_numbers listed;
    struct timespec listed_change; /* The folder's modification time at the last listing. */
} br_log_tail;

/* Opens the new logs and measures all again. Fails if too much of the deleted logs is still unread. */
BR_MUST_USE br_status br_log_tail_refresh(br_log_tail *tail, br_error *err);
/* Gives the next record within the lengths last measured. It is valid until the next call. */
BR_MUST_USE br_status br_log_tail_next(br_log_tail *tail, br_slice *record, bool *found, br_error *err);
void br_log_tail_free(br_log_tail *tail);
