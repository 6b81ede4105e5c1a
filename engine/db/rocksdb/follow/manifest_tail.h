/* Follows a live database's MANIFEST, and each that replaces it, for the changes that bypass the logs. */
#pragma once

#include "db/lsm/manifest.h"

/* A state of a MANIFEST. */
typedef struct {
    uint64_t number, size;
    uint64_t fingerprint; /* Of the families and the live tables. */
} br_manifest_mark;

br_manifest_mark br_mark_manifest(const br_manifest *manifest);

/* Set the members above the first blank line, and zero the rest. The struct must not move. */
typedef struct {
    br_folder home;
    bool drops_old_tables; /* A family uses FIFO compaction. */
    const char **gap;      /* Receives the cause of a failure; see db/feed.h. */
    br_manifest_mark mark; /* Where to start. It then moves along. */

    br_manifest manifest;
    bool restating; /* The edits with which a new MANIFEST repeats the old one's state are being read. */
} br_manifest_tail;

/* Reads the edits since the mark. Fails at the first edit that a replay of the logs would not repeat. */
BR_MUST_USE br_status br_manifest_tail_catch_up(br_manifest_tail *tail, br_error *err);
