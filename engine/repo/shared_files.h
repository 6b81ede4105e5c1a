/* The files that the backups of a repository share.
 *
 * An object's name starts with a tag, which is a hash of the file's identity under the backup's key, and is
 * made unique by the id of the backup that sent it. An object is never rewritten. Its descriptor, a record of
 * its size, hash and IV, is written after it, so an object with a descriptor was written whole. */
#pragma once

#include "backup/hashed_object.h"
#include "repo/repository.h"

typedef struct {
    br_repository *repository;
    br_listing listing;
} br_shared_files;

typedef struct {
    char tag[BR_TAG_LENGTH + 1];
    br_object_name name;
    br_hashed_object object; /* Named by `name`. */
    bool sent;
} br_shared_file;

/* Free `listing` whatever the outcome. */
BR_MUST_USE br_status br_shared_files_open(br_shared_files *files, br_repository *repository, br_error *err);

/* The functions below are safe from any thread. */

/* Looks for a stored copy of `file` to reuse: of this `size`, under the same key, and not archived or known
 * to be damaged. `identity` is a text unique to the file; with none, its contents are hashed instead. */
BR_MUST_USE br_status br_shared_file_find(const br_shared_files *files, const char *identity, br_file *file,
                                          uint64_t size, br_shared_file *out, bool *found, br_error *err);
/* The same for a file whose tag, of BR_TAG_LENGTH characters, is known already. */
BR_MUST_USE br_status br_shared_file_find_tagged(const br_shared_files *files, const char *tag, uint64_t size,
                                                 br_shared_file *out, bool *found, br_error *err);
/* Finds the next reusable object of any file called `name`, whatever its tag. `*place` starts at 0. */
BR_MUST_USE br_status br_shared_file_find_named(const br_shared_files *files, const char *name, uint64_t size,
                                                size_t *place, br_shared_file *out, bool *found,
                                                br_error *err);

/* Starts to write a file that was not found. No backup reuses it before br_shared_file_describe. */
BR_MUST_USE br_status br_shared_file_begin(const br_shared_files *files, const br_id *sender,
                                           const char *name, br_shared_file *file, br_object_writer *out,
                                           br_error *err);
BR_MUST_USE br_status br_shared_file_describe(const br_shared_files *files, const br_shared_file *file,
                                              br_error *err);

/* Builds the JSON of an object's descriptor, without storing it. The caller releases `*out`. */
BR_MUST_USE br_status br_shared_file_descriptor(const br_key *key, const br_hashed_object *object,
                                                json_object **out, br_error *err);

/* Close `out` whatever the outcome. */
BR_MUST_USE br_status br_shared_file_open(const br_shared_files *files, const br_shared_file *file,
                                          br_checked_file *out, br_error *err);
BR_MUST_USE br_status br_shared_file_mark_damaged(const br_shared_files *files, const br_shared_file *file,
                                                  br_error *err);
