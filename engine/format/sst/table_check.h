/* Checks every block of a table, and its footer, as the file streams past. */
#pragma once

#include "base/os/file_stream.h"
#include "format/sst/table.h"

typedef enum {
    BR_CHECK_SUMS,    /* Costs little beside a copy. */
    BR_CHECK_CONTENTS /* Also decompresses the data blocks. */
} br_check_depth;

/* Checks the table through `stream`, which stands at the start of its file. The indexes are read beforehand,
 * to learn where the blocks lie, and are checked again when they stream past. BR_UNSUPPORTED means that
 * nothing wrong was found, but that some bytes could not be checked. */
BR_MUST_USE br_status br_table_check(br_table *table, br_file_stream *stream, br_check_depth depth,
                                     br_error *err);
/* Checks only the meta blocks, not the data or its index. They include the filters, which no scan reads. */
BR_MUST_USE br_status br_table_check_meta_blocks(br_table *table, br_error *err);
