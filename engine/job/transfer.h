/* Spreads scans over the workers: cuts them into pieces, and hands each piece's pairs to a consumer. */
#pragma once

#include "job/scan.h"

typedef struct {
    const br_scan *scan;
    br_range range;
} br_piece;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_piece) pieces; /* In the order of the scans, then of the keys. */
    br_arena keys;
    uint64_t weight;
    unsigned workers;
    /* Set before planning. Many small files then make several pieces too, since each costs a request. */
    bool shares_small_files;
    /* Set before planning, or left 0. With several workers the scans are cut into about this many pieces or
     * more, as long as each has a few MiB. */
    unsigned fewest_pieces;
    /* The next piece starts as soon as one has been read, while its consumer waits for a sync or an upload.
     * With one worker, pieces still run strictly in turn. */
    bool overlaps_commits;
} br_transfer;

/* Runs on a worker. It must read `pairs` to the end, where their last checks are made. After BR_CONFLICT it
 * may get the piece again. */
typedef br_status (*br_consumer)(void *context, size_t piece, br_cursor *pairs, br_error *err);

/* A piece takes in about `piece_limit` stored bytes at most. Free the transfer whatever the outcome. */
BR_MUST_USE br_status br_transfer_plan(br_transfer *transfer, const br_scan *scans, size_t count,
                                       unsigned workers, uint64_t piece_limit, br_error *err);
/* Reports progress and the count of ranges to `result`. */
BR_MUST_USE br_status br_transfer_run(const br_transfer *transfer, br_consumer consume, void *context,
                                      br_result *result, br_error *err);
/* Like br_transfer_run, for a task beside other work: it adds to `progress` without resetting it, and
 * leaves the count of ranges to the caller. `*succeeded` gets the number of finished pieces, whatever the
 * outcome. */
BR_MUST_USE br_status br_transfer_run_step(const br_transfer *transfer, br_consumer consume, void *context,
                                           br_progress *progress, size_t *succeeded, br_error *err);
void br_transfer_free(br_transfer *transfer);
