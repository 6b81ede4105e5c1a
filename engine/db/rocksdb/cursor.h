/* Reduces the versions of each key to its value, as RocksDB's own iterator would. */
#pragma once

#include "db/rocksdb/tree.h"

/* Borrows its arguments. `url` goes in front of its errors. */
BR_MUST_USE br_status br_tree_cursor_open(br_tree *tree, br_range range, const br_source_options *options,
                                          const char *url, br_cursor **out, br_error *err);
