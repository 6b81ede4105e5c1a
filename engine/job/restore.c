#include "job/restore.h"

#include "base/loop.h"
#include "base/text.h"
#include "db/database.h"
#include "job/tally.h"
#include "job/transfer.h"

typedef struct {
    const br_scan *scans;
    size_t scan_count;
    const br_restore_options *options;
    br_target *target;
    br_names families;
    br_transfer transfer;
    br_tally restored;
    atomic_uint_fast64_t kept;
} restore;

/* The pairs on their way to the target: counted, and without those that it should keep as they are. */
typedef struct {
    br_cursor base;
    restore *job;
    br_stream incoming, present;
} arriving_pairs;

/* `*out` is NULL where the target has no such family. */
static br_status read_existing(const restore *self, const br_scan *scan, br_range range, br_cursor **out,
                               br_error *err) {
    br_source *existing = self->target->existing;
    *out = NULL;
    size_t family = existing ? br_source_find_family(existing, scan->family_name) : 0;
    if (!existing || family == existing->families.count) return BR_OK;
    return existing->ops->read(existing, family, range, out, err);
}

static br_status check_vacant_range(const restore *self, const br_scan *scan, br_range range, br_error *err) {
    br_cursor *present;
    BR_TRY(read_existing(self, scan, range, &present, err));
    br_batch batch = {0};
    br_status status = present ? br_cursor_next(present, &batch, err) : BR_OK;
    if (status == BR_OK && batch.count)
        status = br_fail(err, BR_EXISTS,
                         "%s already holds keys in the range, such as %s in family %s; restore into a new "
                         "directory, or choose --existing keep or --existing overwrite",
                         self->target->url, br_quote(br_batch_pair(&batch, 0).key).text,
                         br_quote(br_slice_of(scan->family_name)).text);
    br_buf_free(&batch.bytes);
    br_cursor_close(present);
    return status;
}

static br_status check_vacant(const restore *self, br_error *err) {
    for (const br_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++) {
        const br_family *family = &scan->source->families.items[scan->family];
        for (size_t i = 0; i < family->range_count; i++) {
            br_range range = br_range_intersect(scan->range, family->ranges[i]);
            if (!br_range_is_empty(range)) BR_TRY(check_vacant_range(self, scan, range, err));
        }
    }
    return BR_OK;
}

/* Keys must be asked for in order. */
static br_status holds(br_stream *present, br_slice key, bool *found, br_error *err) {
    for (*found = false;; present->at++) {
        BR_TRY(br_stream_fetch(present, err));
        if (present->ended) return BR_OK;
        int order = br_compare(br_batch_pair(&present->batch, present->at).key, key);
        *found = order == 0;
        if (order >= 0) return BR_OK;
    }
}

static br_status fill_with_absent(arriving_pairs *self, br_batch *batch, br_error *err) {
    for (br_stream *incoming = &self->incoming; !br_batch_is_full(batch); incoming->at++) {
        BR_TRY(br_stream_fetch(incoming, err));
        if (incoming->ended) break;
        br_pair pair = br_batch_pair(&incoming->batch, incoming->at);
        bool found;
        BR_TRY(holds(&self->present, pair.key, &found, err));
        if (found)
            self->job->kept++;
        else
            BR_TRY(br_batch_add(batch, pair.key, pair.value, err));
    }
    return BR_OK;
}

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    arriving_pairs *self = (arriving_pairs *)cursor;
    BR_TRY(self->present.cursor ? fill_with_absent(self, batch, err)
                                : br_cursor_next(self->incoming.cursor, batch, err));
    br_tally_add(&self->job->restored, batch);
    return BR_OK;
}

static void release(br_cursor *cursor) {
    arriving_pairs *self = (arriving_pairs *)cursor;
    br_cursor_close(self->present.cursor);
    br_buf_free(&self->present.batch.bytes);
    br_buf_free(&self->incoming.batch.bytes);
}

static br_status load_piece(void *context, size_t index, br_cursor *pairs, br_error *err) {
    static const br_cursor_ops ops = {fill, release};
    restore *self = context;
    const br_piece *piece = &self->transfer.pieces.items[index];
    arriving_pairs arriving = {.base = {&ops}, .job = self, .incoming.cursor = pairs};
    if (self->options->target.existing == BR_EXISTING_KEEP)
        BR_TRY(read_existing(self, piece->scan, piece->range, &arriving.present.cursor, err));
    size_t family = (size_t)(piece->scan - self->scans);
    br_status status = self->options->dry_run
                           ? br_drain(&arriving.base, NULL, err)
                           : self->target->ops->load(self->target, family, piece->range, &arriving.base,
                                                     &(br_load_report){0}, err);
    br_cursor_close(&arriving.base);
    return status;
}

static br_status commit(void *context, size_t index, br_error *err) {
    (void)index;
    br_target *target = context;
    return target->ops->commit(target, err);
}

static br_status run(restore *self, const char *target_url, br_result *result, br_error *err) {
    const br_restore_options *options = self->options;
    BR_TRY(br_target_open(target_url, options->target, &self->target, err));
    if (options->target.existing == BR_EXISTING_FAIL) BR_TRY(check_vacant(self, err));
    for (size_t i = 0; i < self->scan_count; i++)
        BR_TRY(br_names_add(&self->families, br_slice_of(self->scans[i].family_name), err));
    BR_TRY(
        br_transfer_plan(&self->transfer, self->scans, self->scan_count, options->workers, UINT64_MAX, err));
    if (!options->dry_run)
        BR_TRY(self->target->ops->begin(self->target, &self->families, (br_totals){0}, err));
    BR_TRY(br_transfer_run(&self->transfer, load_piece, self, result, err));
    /* On a worker, where no signal interrupts it. Once begun, it runs to its end. */
    if (!options->dry_run) BR_TRY(br_loop_run(commit, self->target, 1, 1, err));

    br_result_set_totals(result, br_tally_totals(&self->restored));
    if (options->target.existing == BR_EXISTING_KEEP) br_result_set_count(result, "kept_kvs", self->kept);
    if (self->restored.kvs + self->kept == 0)
        br_result_warn(result, br_slice_of("nothing was restored: the backup holds no keys in the range"));
    return BR_OK;
}

br_status br_restore(br_source *source, const br_scan *scans, size_t count, const char *target_url,
                     const br_restore_options *options, br_result *result, br_error *err) {
    restore self = {.scans = scans, .scan_count = count, .options = options};
    br_result_describe_source(result, source);
    br_status status = run(&self, target_url, result, err);
    br_target_close(self.target);
    br_transfer_free(&self.transfer);
    br_names_free(&self.families);
    return br_result_note(result, status, err);
}
