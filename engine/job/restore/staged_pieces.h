/* Records each piece of pairs that a target has staged as tables, and takes over those of an earlier run. */
#pragma once

#include "db/target.h"
#include "job/restore/restore_filter.h"
#include "job/resume.h"

/* Set the first two, and zero the rest. The target has begun, under a plan. */
typedef struct {
    br_target *target;
    const br_key *key;
    br_finished_pieces earlier;
    uint64_t resumed_bytes;
    atomic_uint_fast64_t last_number;
} br_staged_pieces;

/* Gives the target each piece of an earlier run whose tables are all sound, and adds its pairs to `counts`.
 * Removes everything else but the plan. `families` is the list that the target began with. */
BR_MUST_USE br_status br_staged_pieces_resume(br_staged_pieces *self, const br_names *families,
                                              unsigned workers, br_restore_filter_counts *counts,
                                              br_error *err);
/* Records a loaded piece, with its own `counts`. `range` is in the backup's keys. Safe from any thread. */
BR_MUST_USE br_status br_staged_pieces_record(br_staged_pieces *self, const char *family, br_range range,
                                              const br_load_report *loaded,
                                              const br_restore_filter_counts *counts, br_error *err);
/* Adds a piece's counts to `sum`, but for those that come from comparing with the target's keys. */
void br_add_piece_counts(br_restore_filter_counts *sum, const br_restore_filter_counts *piece);
