#include "job/tally.h"

void br_tally_add_totals(br_tally *tally, br_totals totals) {
    tally->kvs += totals.kvs;
    tally->bytes += totals.bytes;
    tally->crc64xor ^= totals.crc64xor;
}

void br_tally_add(br_tally *tally, br_batch *batch) {
    br_totals totals = {0};
    br_totals_count_all(&totals, batch);
    br_tally_add_totals(tally, totals);
}

br_status br_drain(br_cursor *pairs, br_tally *tally, br_error *err) {
    br_batch batch = {0};
    br_status status;
    while ((status = br_cursor_next(pairs, &batch, err)) == BR_OK && batch.count)
        if (tally) br_tally_add(tally, &batch);
    br_buf_free(&batch.bytes);
    return status;
}
