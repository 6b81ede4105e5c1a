#include "db/tikv/export/exported_files.h"

#include "base/text.h"
#include "db/tikv/client/checksum.h"

#include <inttypes.h>

static br_status count_boundary(void *context, br_slice boundary, br_error *err) {
    (void)err;
    br_exported_files *self = context;
    const br_ranges *gaps = &self->coverage.gaps;
    size_t at = br_ranges_seek(gaps->items, gaps->count, boundary);
    if (at < gaps->count && br_compare(gaps->items[at].from, boundary) < 0) self->request->progress->weight++;
    return BR_OK;
}

/* Adds a gap. A store always gives the same name to a raw file whose range has no start, so a second try
 * would find the name taken, or race with the first. Such a range is therefore split, and the part with no
 * start holds only the empty key, which hardly ever exists. */
static bool add_gap(br_exported_files *self, br_range range) {
    const br_slice second_key = {(const uint8_t *)"", 1};
    if (br_view_is_raw(self->plan->view) && range.from.size == 0 && br_before_end(second_key, range.to)) {
        if (!BR_PUSH(&self->coverage.gaps, (br_range){range.from, second_key})) return false;
        range.from = second_key;
    }
    return BR_PUSH(&self->coverage.gaps, range);
}

br_status br_exported_files_expect(br_exported_files *self, const br_range *ranges, size_t count,
                                   br_error *err) {
    const br_view *view = self->plan->view;
    for (size_t i = 0; i < count; i++) {
        if (br_range_is_empty(ranges[i])) continue; /* It would crash a store. */
        br_range wire = br_range_under(&self->strings, br_view_prefix(view), ranges[i]);
        if (self->strings.failed || !add_gap(self, wire)) return br_fail_memory(err);
    }
    const br_ranges *gaps = &self->coverage.gaps;
    self->request->progress->weight_done = 0;
    self->request->progress->weight = gaps->count;
    if (gaps->count == 0) return BR_OK;
    br_range span = {gaps->items[0].from, gaps->items[gaps->count - 1].to};
    return br_view_each_boundary(view, span, count_boundary, self, err);
}

static int compare_files(const void *left, const void *right) {
    const br_data_file *a = left, *b = right;
    int order = br_compare(a->range.from, b->range.from);
    return order || !a->cf ? order : strcmp(a->cf, b->cf);
}

static br_status add_file(br_exported_files *self, const Backup__File *given, br_range extent,
                          br_error *err) {
    br_data_file file;
    BR_TRY(br_data_file_from_proto(given, &file, err));
    bool is_raw = br_view_is_raw(self->plan->view), is_write = strcmp(given->cf, "write") == 0;
    if (!br_range_covers(extent, file.range) || br_range_is_empty(file.range) ||
        !(is_raw || is_write || strcmp(given->cf, "default") == 0))
        return br_fail(err, BR_CORRUPT, "it gave a file of family %s from %s to %s as part of %s to %s",
                       br_quote(br_slice_of(given->cf)).text, br_quote(file.range.from).text,
                       br_quote(file.range.to).text, br_quote(extent.from).text, br_quote(extent.to).text);
    file.cf = is_raw ? NULL : is_write ? "write" : "default";
    file.start_version = self->plan->since;
    file.end_version = self->plan->view->timestamp;
    file.name = br_arena_text(&self->strings, br_slice_of(file.name));
    file.iv = br_arena_copy(&self->strings, file.iv);
    file.range = br_range_covers(file.range, extent) ? extent : br_range_copy(&self->strings, file.range);
    return BR_PUSH(&self->files, file) ? BR_OK : br_fail_memory(err);
}

br_status br_exported_files_offer(br_exported_files *self, const Store__Piece *given, br_error *err) {
    const br_export_plan *plan = self->plan;
    if (given->n_files && br_view_is_raw(plan->view) && given->file_api_version != plan->file_api)
        return br_fail(err, BR_UNSUPPORTED, "it wrote files of API version %s, not %s",
                       br_api_name(given->file_api_version), br_api_name(plan->file_api));
    br_tikv_piece piece = {br_range_copy(&self->strings, BR_RANGE_OF_PROTO(given)), self->files.count,
                           given->n_files};
    bool converts = plan->file_prefix.size != br_view_prefix(plan->view).size;
    br_range extent = converts ? br_range_under(&self->strings, plan->file_prefix, piece.range) : piece.range;
    BR_TRY(br_arena_check(&self->strings, err));
    for (size_t i = 0; i < given->n_files; i++) BR_TRY(add_file(self, given->files[i], extent, err));
    BR_TRY(br_arena_check(&self->strings, err));
    if (piece.file_count > 1)
        qsort(self->files.items + piece.first_file, piece.file_count, sizeof *self->files.items,
              compare_files);
    return BR_PUSH(&self->coverage.offered, piece) ? BR_OK : br_fail_memory(err);
}

static br_totals totals_of(const br_exported_files *self, const br_tikv_piece *piece) {
    br_totals sum = {0};
    for (size_t i = 0; i < piece->file_count; i++)
        br_totals_add(&sum, self->files.items[piece->first_file + i].totals);
    return sum;
}

static br_status accept_offered(br_exported_files *self, br_error *err) {
    size_t before = self->coverage.kept.count;
    BR_TRY(br_coverage_accept_offered(&self->coverage, err));
    br_progress *progress = self->request->progress;
    for (size_t i = before; i < self->coverage.kept.count; i++) {
        br_totals totals = totals_of(self, &self->coverage.kept.items[i]);
        progress->kvs += totals.kvs;
        progress->bytes += totals.bytes;
    }
    progress->weight = BR_MAX(progress->weight, self->coverage.kept.count + self->coverage.gaps.count);
    progress->weight_done = self->coverage.kept.count;
    return BR_OK;
}

br_status br_exported_files_take_earlier(br_exported_files *self, br_error *err) {
    for (size_t i = 0; i < self->request->earlier_count; i++) {
        br_exported_piece piece = self->request->earlier[i];
        if (!BR_PUSH(&self->coverage.offered,
                     (br_tikv_piece){piece.range, self->files.count, piece.file_count}))
            return br_fail_memory(err);
        for (size_t at = 0; at < piece.file_count; at++) {
            br_data_file file = piece.files[at];
            file.start_version = self->plan->since;
            file.end_version = self->plan->view->timestamp;
            if (!BR_PUSH(&self->files, file)) return br_fail_memory(err);
        }
    }
    return accept_offered(self, err);
}

br_status br_exported_files_accept_offered(br_exported_files *self, bool *grew, br_error *err) {
    const br_export_request *request = self->request;
    size_t before = self->coverage.kept.count;
    BR_TRY(accept_offered(self, err));
    *grew = self->coverage.kept.count > before;
    /* The pieces after a failure are reported too, since a run that ends may still record them. */
    br_status status = BR_OK;
    for (size_t i = before; request->on_piece && i < self->coverage.kept.count; i++) {
        const br_tikv_piece *kept = &self->coverage.kept.items[i];
        br_exported_piece piece = {
            kept->range, kept->file_count ? self->files.items + kept->first_file : NULL, kept->file_count};
        br_error later;
        br_status told = request->on_piece(request->context, piece, status == BR_OK ? err : &later);
        if (status == BR_OK) status = told;
    }
    return status;
}

static br_status check_piece(void *context, size_t index, br_error *err) {
    const br_exported_files *self = context;
    const br_tikv_piece *piece = &self->coverage.kept.items[index];
    br_view *view = self->plan->view;
    br_totals written = totals_of(self, piece), held;
    BR_TRY(br_view_checksum(view, piece->range, &held, err));
    if (br_totals_match(written, held)) return BR_OK;
    BR_TRY(br_gc_hold_confirm(view->hold, err));
    return br_fail(err, BR_CORRUPT,
                   "the checksums differ from %s to %s: the files hold %" PRIu64 " keys (crc64xor %016" PRIx64
                   "), and the cluster %" PRIu64 " (%016" PRIx64 ")%s",
                   br_quote(piece->range.from).text, br_quote(piece->range.to).text, written.kvs,
                   written.crc64xor, held.kvs, held.crc64xor,
                   br_view_is_raw(view) ? "; raw pairs that change or expire meanwhile cause this too" : "");
}

br_status br_exported_files_finish(br_exported_files *self, size_t calls_at_once, br_exported *out,
                                   br_error *err) {
    br_coverage_sort(&self->coverage);
    size_t count = self->coverage.kept.count;
    if (self->plan->checksum) BR_TRY(br_loop_run_step(check_piece, self, count, calls_at_once, err));
    for (size_t i = 0; i < count; i++) {
        const br_tikv_piece *piece = &self->coverage.kept.items[i];
        for (size_t at = 0; at < piece->file_count; at++)
            if (!BR_PUSH(&out->files, self->files.items[piece->first_file + at])) return br_fail_memory(err);
    }
    out->pieces = count;
    out->strings = self->strings;
    self->strings = (br_arena){0};
    return BR_OK;
}

void br_exported_files_free(br_exported_files *self) {
    br_coverage_free(&self->coverage);
    free(self->files.items);
    br_arena_free(&self->strings);
}
