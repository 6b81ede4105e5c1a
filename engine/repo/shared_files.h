/* The files that the backups of a repository share.
 *
 * An object's name starts with a tag, which is a hash of the file's identity under the backup's key, and is
 * made unique by the id of the backup that sent it. It is never rewritten. Its descriptor is written after
 * it, so what has a descriptor is whole. */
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

/* Looks for an object of the file that is present, has that size, is under the same key and is not known to
 * be damaged. With no `identity`, the file is known by its contents. */
BR_MUST_USE br_status br_shared_file_find(const br_shared_files *files, const char *identity, br_file *file,
                                          uint64_t size, br_shared_file *out, bool *found, br_error *err);
/* The same for a file whose tag, of BR_TAG_LENGTH characters, is known already. */
BR_MUST_USE br_status br_shared_file_find_tagged(const br_shared_files *files, const char *tag, uint64_t size,
                                                 br_shared_file *out, bool *found, br_error *err);
/* Gives in turn such objects of every file of that name. `*place` starts at 0. */
BR_MUST_USE br_status br_shared_file_find_named(const br_shared_files *files, const char *name, uint64_t size,
                                                size_t *place, br_shared_file *out, bool *found,
                                                br_error *err);

/* Starts the object of a file that was not found. No backup reuses it until it has been described. */
BR_MUST_USE br_status br_shared_file_begin(const br_shared_files *files, const br_id *sender,
                                           const char *name, br_shared_file *file, br_object_writer *out,
                                           br_error *err);
BR_MUST_USE br_status br_shared_file_describe(const br_shared_files *files, const br_shared_file *file,
                                              br_error *err);

/* The caller releases `*out`. */
BR_MUST_USE br_status br_shared_file_descriptor(const br_key *key, const br_hashed_object *object,
                                                json_object **out, br_error *err);

/* Close `out` whatever the outcome. */
BR_MUST_USE br_status br_shared_file_open(const br_shared_files *files, const br_shared_file *file,
                                          br_checked_file *out, br_error *err);
BR_MUST_USE br_status br_shared_file_mark_damaged(const br_shared_files *files, const br_shared_file *file,
                                                  br_error *err);
