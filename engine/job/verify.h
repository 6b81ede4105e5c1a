/* Reads every key of a stored backup, and checks every hash and total. */
#pragma once

#include "job/result.h"

typedef struct {
    unsigned workers;
    /* NULL, or an object that a series of calls share, so that each shared file is read once. */
    json_object *verdicts;
    /* Checking a file-mode backup's totals means reading all its files again. With this flag or with
     * `verdicts`, the totals are checked only if the backup is marked as damaged. */
    bool reads_once;
    /* With `reads_once`: the names of shared objects not to read, unless the backup is marked as damaged.
     * They come in the order of the backup's files, and end in NULL. */
    const char *const *skipped;
} br_verify_options;

BR_MUST_USE br_status br_verify(br_source *backup, const br_verify_options *options, br_result *result,
                                br_error *err);
