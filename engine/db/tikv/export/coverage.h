/* Which parts of the wanted ranges the stores have written. One thread at a time.
 *
 * Pieces come in any order and may overlap after a split or a merge. Files cannot be trimmed, so a piece is
 * kept whole or not at all, and a later piece never displaces a kept piece. */
#pragma once

#include "base/range.h"

typedef struct {
    br_range range;
    size_t first_file, file_count; /* In the caller's list. */
} br_tikv_piece;

/* Put the wanted ranges into `gaps`, in order, and zero the rest. All keys are borrowed. */
typedef struct {
    br_ranges gaps;
    BR_LIST(br_tikv_piece) offered, kept;
} br_coverage;

/* Keeps those of the offered pieces that fit into the gaps, at the end of `kept`, and drops the others. */
BR_MUST_USE br_status br_coverage_accept_offered(br_coverage *coverage, br_error *err);
/* Puts `kept` into key order. */
void br_coverage_sort(br_coverage *coverage);
void br_coverage_free(br_coverage *coverage);
