/* Merge operators: RocksDB's built-in ones, and the policy's function for any other. */
#pragma once

#include "db/source.h"

/* Whether `description`, as OPTIONS gives it, fully describes one of RocksDB's own operators. */
bool br_merge_is_built_in(const char *description);

/* Whether br_merge can apply the operator, and gives the same value at any time. */
bool br_merge_is_repeatable(const char *description, const br_source_options *options);

/* Sets `value` to `operands`, oldest first, merged onto `input.base`. It may change the `operands` array. */
BR_MUST_USE br_status br_merge(const char *description, const br_source_options *options,
                               br_merge_input input, br_slice *operands, br_buf *value, br_error *err);
