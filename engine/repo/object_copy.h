/* Checks single objects of a repository, and copies them to another place as they are stored. Lua builds sync
 * and repair from these copies. No copy becomes visible before it has passed its check. */
#pragma once

#include "repo/repository.h"

/* Set one of `from`, `file` and `bytes`. Names are from the repository's root. */
typedef struct {
    br_repository *from;
    const char *from_name;
    br_file *file;  /* Borrowed. It may go on after the object's end, as a log that has grown does. */
    br_slice bytes; /* Written unchecked. */
    br_iv from_iv;  /* If it differs from the object's, the bytes are encrypted again with the key of `to`. */

    br_hashed_object object;
    uint64_t first, last; /* Not 0 for a segment of changes, which carries its own hashes. */
    br_repository *to;    /* The object's own repository. */
    bool only_check;
    bool replace; /* `to` has a bad object of that name. */

    /* The outcome: BR_OK, BR_EXISTS if the name was taken, or what is wrong with the source: BR_NOT_FOUND,
     * BR_CORRUPT, BR_ARCHIVED, or BR_IO if it cannot be read. */
    br_status finding;
    char *problem; /* The message of a finding. The caller frees it. */
    bool stays;    /* The bad object could not be deleted, so its replacement stays beside it. */
} br_object_copy;

/* Runs the copies. A `finding` is recorded in its copy; any other failure stops all. Main thread only. */
BR_MUST_USE br_status br_copy_objects(br_object_copy *copies, size_t count, size_t workers,
                                      br_progress *progress, br_error *err);

/* Gives the storage that holds `*name`, a name from the root, and changes `*name` to its name there. */
br_storage *br_repository_folder_of(const br_repository *repository, const char **name);
