/* Replaces objects in a storage whose objects are never overwritten, and perhaps cannot be deleted either.
 *
 * A replacement is a new object in the folder `repaired`, which hides the original. The storage that this
 * module lays over a repository shows each replacement under the original's name, so nothing that reads or
 * prunes the repository needs to know of them. docs/storage-format.md has their names. */
#pragma once

#include "storage/storage.h"

#define BR_REPLACEMENTS_FOLDER "repaired"

/* Wraps `*storage`, a repository's root, so that it and its folders show replacements. On failure it closes
 * `*storage`. The functions below take such a storage, and are safe from any thread. */
BR_MUST_USE br_status br_show_replacements(br_storage **storage, br_error *err);

/* Like `create`, for a name that is taken. The original stays until br_replacement_settle. */
BR_MUST_USE br_status br_replacement_create(br_storage *storage, const char *name, br_upload **out,
                                            br_error *err);
/* If `name` has a replacement, moves it to the original's place. Where the storage refuses to delete the
 * original, both stay and `*stays` is set. At every step the name gives the replacement's bytes. */
BR_MUST_USE br_status br_replacement_settle(br_storage *storage, const char *name, bool *stays,
                                            br_error *err);
/* These two take any storage. */
BR_MUST_USE br_status br_is_replaced(br_storage *storage, const char *name, bool *out, br_error *err);
/* Removes an object. If deleting is refused and the storage shows replacements, hides the object instead. */
BR_MUST_USE br_status br_remove_or_hide(br_storage *storage, const char *name, br_error *err);
