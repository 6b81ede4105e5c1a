#include "job/count.h"

#include "job/tally.h"
#include "job/transfer.h"

typedef struct {
    br_transfer transfer;
    br_tally *tallies;
} counting;

static br_status count_piece(void *context, size_t piece, br_cursor *pairs, br_error *err) {
    counting *self = context;
    return br_drain(pairs, &self->tallies[self->transfer.pieces.items[piece].scan->family], err);
}

br_status br_count_source(br_source *source, unsigned workers, br_result *result, br_totals **out,
                          br_error *err) {
    size_t count = source->families.count;
    br_scan *scans = calloc(count + 1, sizeof *scans);
    counting self = {.tallies = calloc(count + 1, sizeof *self.tallies)};
    *out = calloc(count + 1, sizeof **out);
    br_status status = scans && self.tallies && *out ? BR_OK : br_fail_memory(err);
    for (size_t i = 0; status == BR_OK && i < count; i++) scans[i] = (br_scan){.source = source, .family = i};
    if (status == BR_OK) status = br_transfer_plan(&self.transfer, scans, count, workers, UINT64_MAX, err);
    if (status == BR_OK) status = br_transfer_run(&self.transfer, count_piece, &self, result, err);
    for (size_t i = 0; status == BR_OK && i < count; i++) (*out)[i] = br_tally_totals(&self.tallies[i]);
    br_transfer_free(&self.transfer);
    free(self.tallies);
    free(scans);
    return status;
}
