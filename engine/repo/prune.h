/* Removes backups from a repository, in an order that is safe to stop at any point: each `backupmeta` first,
 * and then only what no remaining backup refers to. It touches no name that brlua does not give. */
#pragma once

#include "repo/repository.h"

typedef struct {
    uint64_t backups, files, bytes;
    br_id unreadable; /* A backup whose references are unknown, which keeps every shared file; or empty. */
    bool shared_elsewhere; /* The shared folder is a link to another repository's, so all of it stays. */
    bool versioned;        /* The bucket keeps what is removed, as older versions. */
} br_pruned;

/* Removes the backups `ids`, and what failed runs left. Unless it is a dry run, the caller holds the
 * exclusive lock. `out` counts what was removed, even after a failure. Main thread only. */
BR_MUST_USE br_status br_prune(br_repository *repository, const br_id *ids, size_t count, bool dry_run,
                               br_pruned *out, br_error *err);
