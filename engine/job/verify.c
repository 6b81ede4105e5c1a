#include "job/verify.h"

#include "job/stored_source.h"
#include "job/tally.h"
#include "job/transfer.h"

static br_status read_piece(void *tally, size_t piece, br_cursor *pairs, br_error *err) {
    (void)piece;
    return br_drain(pairs, tally, err);
}

static br_status verify(br_source *backup, unsigned workers, br_result *result, br_error *err) {
    const br_stored *stored = br_source_as_stored(backup);
    if (!stored) return br_fail(err, BR_ARGUMENT, "%s is a database, not a backup", backup->url);
    br_result_describe_source(result, backup);
    br_scan *scans = calloc(backup->families.count + 1, sizeof *scans);
    if (!scans) return br_fail_memory(err);
    for (size_t i = 0; i < backup->families.count; i++) scans[i] = (br_scan){.source = backup, .family = i};

    br_transfer transfer = {0};
    br_tally tally = {0};
    br_status status = br_transfer_plan(&transfer, scans, backup->families.count, workers, UINT64_MAX, err);
    if (status == BR_OK) status = br_transfer_run(&transfer, read_piece, &tally, result, err);
    br_transfer_free(&transfer);
    free(scans);
    BR_TRY(status);

    br_catalogue_sum recorded = br_catalogue_total(&stored->catalogue);
    br_result_set_totals(result, br_tally_totals(&tally));
    br_result_set_count(result, "files", recorded.files);
    br_result_set_count(result, "stored_bytes", recorded.stored_bytes);
    return BR_OK;
}

br_status br_verify(br_source *backup, unsigned workers, br_result *result, br_error *err) {
    return br_result_note(result, verify(backup, workers, result, err), err);
}
