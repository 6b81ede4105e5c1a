/* Makes a damaged table readable again, by giving it an index of only its sound blocks. */
#pragma once

#include "format/sst/table.h"

typedef struct {
    bool descending;  /* Its keys come highest first. */
    uint64_t entries; /* How many its data blocks held; 0 if that is not known. */
    /* Whether the table may have held this entry. A block with any other entry counts as damaged. */
    bool (*fits)(void *context, const br_entry *entry);
    /* Called for each gap, with the sound keys around it in the table's order. NULL is the table's edge. */
    br_status (*lose)(void *context, const br_slice *after, const br_slice *before, br_error *err);
    void *context;
} br_salvage_rules;

/* Reads every data block, and gives `table` the new index. If the old index is damaged, blocks are found by
 * checksum, up to the first bad one. A table without checksums loses all. Nothing else may be using it. */
BR_MUST_USE br_status br_table_salvage(br_table *table, const br_salvage_rules *rules, br_error *err);

/* Makes a table to salvage, from a file that br_table_open refuses: no properties, no range deletions. */
BR_MUST_USE br_status br_table_without_footer(br_file *file, br_table **out, br_error *err);

/* Whether a reader's failure may mean damage, which can also look like a feature that we lack. */
static inline bool br_is_table_damage(br_status status) {
    return status == BR_CORRUPT || status == BR_UNSUPPORTED;
}
