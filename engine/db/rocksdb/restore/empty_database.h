/* Writes a RocksDB that has families but no keys. librocksdb rewrites its OPTIONS file and parses it again
 * for each family that it creates, which takes quadratic time. For families that exist it does so only once.
 */
#pragma once

#include "base/os/fs.h"
#include "format/json.h"

/* Makes the directory `path` if need be. `families` starts with "default", and ids follow its order. The
 * comparators are those of the record `family_options`. */
BR_MUST_USE br_status br_create_empty_database(const char *path, const char *const *families, size_t count,
                                               const json_object *family_options, br_error *err);
