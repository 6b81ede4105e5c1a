/* What decides the pairs of a key range, so that a count can tell that the range has not changed. */
#pragma once

#include "db/rocksdb/reader.h"

/* As `range_inputs` in db/files.h. */
BR_MUST_USE br_status br_rocksdb_range_inputs(br_rocksdb *database, size_t family, br_range range,
                                              br_range_inputs *out, br_error *err);
