/* Writes a RocksDB that has families but no keys. librocksdb would take quadratic time, since it rewrites and
 * parses its OPTIONS file for each family that it creates, but only once for all that already exist. */
#pragma once

#include "base/os/fs.h"
#include "format/json.h"

/* Writes the database in `path`, making that directory if need be. `families` starts with "default", and ids
 * follow its order. The comparators are those of the record `family_options`. */
BR_MUST_USE br_status br_create_empty_database(const char *path, const char *const *families, size_t count,
                                               const json_object *family_options, br_error *err);
