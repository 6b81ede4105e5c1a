#include "job/restore/restore.h"

#include "base/text.h"
#include "db/database.h"
#include "job/confirm.h"
#include "job/restore/restore_files.h"
#include "job/restore/staged_pieces.h"
#include "job/transfer.h"

#include <inttypes.h>

typedef struct {
    br_source *source;
    const br_scan *scans;
    size_t scan_count;
    const br_restore_options *options;
    br_result *result;
    br_target *target;
    br_names families;
    br_scans narrowed; /* Holds `scans`, if those are not the caller's. */
    br_restore_filter_rules rules;
    char plan[2 * sizeof(br_digest) + 1];
} restore;

/* One reading of all the scans. */
typedef struct {
    const restore *job;
    const br_scan *scans;
    size_t scan_count;
    bool loads;
    br_staged_pieces *staged; /* NULL unless the pieces are recorded for a later run. */
    br_transfer transfer;
    br_restore_filter_counts counts;
    br_tally lost_races; /* Pairs that the target did not write, because another writer was first. */
    atomic_uint_fast64_t written;
} pass;

static br_range in_target(const restore *self, br_range range, br_arena *keys) {
    return br_range_move(keys, range, self->rules.old_prefix, self->rules.new_prefix);
}

/* `*out` is NULL where the target has no such family. */
static br_status read_existing(const restore *self, const br_scan *scan, br_range range, br_cursor **out,
                               br_error *err) {
    br_source *existing = self->target->existing;
    *out = NULL;
    size_t family =
        existing && !self->target->one_family ? br_source_find_family(existing, scan->family_name) : 0;
    if (!existing || family == existing->families.count || br_range_is_empty(range)) return BR_OK;
    return existing->ops->read(existing, family, range, false, out, err);
}

/* The range is one of the target's keys. */
static br_status check_vacant_range(const restore *self, const br_scan *scan, br_range range, br_error *err) {
    br_cursor *present = NULL;
    br_batch batch = {0};
    br_status status = read_existing(self, scan, range, &present, err);
    if (status == BR_OK && present) status = br_cursor_next(present, &batch, err);
    if (status == BR_OK && batch.count && self->target->ingests)
        status = br_fail(err, BR_EXISTS,
                         "%s already holds keys in the range, such as %s; restore into an empty range, or to "
                         "finish a restore that was cut short, choose {option:existing} overwrite",
                         self->target->url, br_quote(br_batch_pair(&batch, 0).key).text);
    else if (status == BR_OK && batch.count)
        status = br_fail(err, BR_EXISTS,
                         "%s already holds keys in the range, such as %s in family %s; restore somewhere "
                         "new, or choose {option:existing} keep or {option:existing} overwrite; to delete "
                         "added keys too, {option:existing} replace",
                         self->target->url, br_quote(br_batch_pair(&batch, 0).key).text,
                         br_quote(br_slice_of(scan->family_name)).text);
    br_buf_free(&batch.bytes);
    br_cursor_close(present);
    return status;
}

typedef struct {
    const restore *job;
    const br_scan *scan;
    br_slice from;
    br_split_points ends; /* Of the parts, in order. */
} divided_range;

static br_status check_vacant_part(void *context, size_t index, br_error *err) {
    const divided_range *self = context;
    const br_split_point *ends = self->ends.list.items;
    return check_vacant_range(self->job, self->scan,
                              (br_range){index ? ends[index - 1].key : self->from, ends[index].key}, err);
}

static int compare_ends(const void *a, const void *b) {
    return br_compare_ends(((const br_split_point *)a)->key, ((const br_split_point *)b)->key);
}

/* Each region of a cluster is asked by itself, so workers that have no scan of their own share the regions.
 */
static br_status check_vacant_parts(const restore *self, const br_scan *scan, br_range range, br_error *err) {
    size_t workers = self->options->workers / self->scan_count;
    if (!self->target->ingests || workers < 2) return check_vacant_range(self, scan, range, err);
    br_source *existing = self->target->existing;
    divided_range parts = {.job = self, .scan = scan, .from = range.from};
    br_status status = existing->ops->split(existing, 0, range, &parts.ends, err);
    BR_SORT(&parts.ends.list, compare_ends);
    if (status == BR_OK)
        status = br_loop_run_step(check_vacant_part, &parts, parts.ends.list.count, workers, err);
    br_split_points_free(&parts.ends);
    return status;
}

static br_status check_vacant_scan(void *context, size_t index, br_error *err) {
    const restore *self = context;
    const br_scan *scan = &self->scans[index];
    const br_family *family = &scan->source->families.items[scan->family];
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < family->range_count; i++) {
        br_arena keys = {0};
        br_range range = in_target(self, br_range_intersect(scan->range, family->ranges[i]), &keys);
        status = br_arena_check(&keys, err);
        if (status == BR_OK) status = check_vacant_parts(self, scan, range, err);
        br_arena_free(&keys);
    }
    return status;
}

/* A restore of tables has thousands of scans, each of which waits for a server. */
static br_status check_vacant(restore *self, br_error *err) {
    if (self->target->ingests && self->scan_count > 1)
        return br_loop_run_step(check_vacant_scan, self, self->scan_count, self->options->workers, err);
    for (size_t i = 0; i < self->scan_count; i++) BR_TRY(check_vacant_scan(self, i, err));
    return BR_OK;
}

/* Cuts out of the scans what the backup does not cover, where the target may hold other keys. */
static br_status narrow_scans(restore *self, br_error *err) {
    for (const br_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++) {
        const br_family *family = &scan->source->families.items[scan->family];
        for (size_t i = br_ranges_seek(family->ranges, family->range_count, scan->range.from);
             i < family->range_count && br_ranges_overlap(scan->range, family->ranges[i]); i++) {
            br_scan part = *scan;
            part.range = br_range_intersect(scan->range, family->ranges[i]);
            if (!BR_PUSH(&self->narrowed, part)) return br_fail_memory(err);
        }
    }
    self->scans = self->narrowed.items;
    self->scan_count = self->narrowed.count;
    return BR_OK;
}

/* The place of a scan's family among those that are restored, or their number so far. */
static size_t family_index(const restore *self, const br_scan *scan) {
    size_t index = 0;
    while (index < self->families.list.count &&
           strcmp(self->families.list.items[index], scan->family_name) != 0)
        index++;
    return index;
}

static br_status load(pass *self, const br_piece *piece, br_range range, br_restore_filter *pairs,
                      br_error *err) {
    const br_scan *scan = piece->scan;
    br_target *target = self->job->target;
    br_load_report report = {0};
    br_status status =
        target->ops->load(target, family_index(self->job, scan), range, &pairs->base, &report, err);
    if (status == BR_OK && self->staged) {
        status = br_staged_pieces_record(self->staged, scan->family_name, piece->range, &report,
                                         pairs->counts, err);
        br_add_piece_counts(&self->counts, pairs->counts);
    }
    free(report.tables.items);
    self->written += report.written_kvs;
    br_tally_add_totals(&self->lost_races, report.kept);
    return status;
}

static br_status look_over(br_target *target, br_cursor *pairs, br_error *err) {
    return target->ops->survey ? target->ops->survey(target, pairs, err) : br_drain(pairs, NULL, err);
}

/* A piece's range, cut to the backup's extent: the user may have no right to read the target beyond that. */
static br_range trim(const br_piece *piece) {
    const br_family *family = &piece->scan->source->families.items[piece->scan->family];
    if (family->range_count == 0) return piece->range;
    br_range extent = {family->ranges[0].from, family->ranges[family->range_count - 1].to};
    return br_ranges_overlap(piece->range, extent) ? br_range_intersect(piece->range, extent) : piece->range;
}

/* A backup of some ranges says nothing about the keys between them. */
static br_status find_covered(const restore *self, const br_piece *piece, br_arena *keys, br_ranges *out,
                              br_error *err) {
    const br_family *family = &piece->scan->source->families.items[piece->scan->family];
    for (size_t i = 0; i < family->range_count; i++) {
        br_range range = in_target(self, br_range_intersect(piece->range, family->ranges[i]), keys);
        if (!br_range_is_empty(range) && !BR_PUSH(out, range)) return br_fail_memory(err);
    }
    return br_arena_check(keys, err);
}

static br_status restore_piece(void *context, size_t index, br_cursor *pairs, br_error *err) {
    pass *self = context;
    const restore *job = self->job;
    const br_piece *piece = &self->transfer.pieces.items[index];
    br_arena keys = {0};
    br_range range = in_target(job, trim(piece), &keys);
    br_restore_filter filter;
    br_restore_filter_counts own_counts = {0};
    br_restore_filter_init(&filter, pairs, &job->rules, self->staged ? &own_counts : &self->counts);
    br_status status = br_arena_check(&keys, err);
    if (status == BR_OK && job->rules.replaces)
        status = find_covered(job, piece, &keys, &filter.covered, err);
    if (status == BR_OK && (filter.covered.count || job->options->target.existing == BR_EXISTING_KEEP))
        status = read_existing(job, piece->scan, range, &filter.present.cursor, err);
    if (status == BR_OK)
        status =
            self->loads ? load(self, piece, range, &filter, err) : look_over(job->target, &filter.base, err);
    br_cursor_close(&filter.base);
    br_arena_free(&keys);
    return status;
}

/* An interruption loses the pieces that are under way, so where that matters they are small. */
static uint64_t piece_limit(const pass *self) {
    if (!self->staged) return UINT64_MAX;
    uint64_t stored_bytes = br_catalogue_total(&self->job->source->stored->catalogue).stored_bytes;
    return BR_MIN(BR_MAX(stored_bytes / 32, BR_MIB), 1024 * BR_MIB);
}

static br_status run_pass(pass *self, br_error *err) {
    const restore *job = self->job;
    self->transfer.shares_small_files = job->target->ingests;
    br_status status = br_transfer_plan(&self->transfer, self->scans, self->scan_count, job->options->workers,
                                        piece_limit(self), err);
    if (status == BR_OK) status = br_transfer_run(&self->transfer, restore_piece, self, job->result, err);
    br_transfer_free(&self->transfer);
    return status == BR_OK ? br_confirm_source(job->source, err) : status;
}

/* Loads what an earlier run has not staged already. */
static br_status run_loading_pass(pass *self, br_error *err) {
    const restore *job = self->job;
    if (!job->target->plan) return run_pass(self, err);
    br_staged_pieces staged = {.target = job->target, .key = &job->source->stored->key};
    br_scans rest = {0};
    br_status status =
        br_staged_pieces_resume(&staged, &job->families, job->options->workers, &self->counts, err);
    if (status == BR_OK)
        status = br_remaining_scans(job->scans, job->scan_count, &staged.earlier, &rest, err);
    if (staged.resumed_bytes) br_result_set_count(job->result, "resumed_bytes", staged.resumed_bytes);
    self->staged = &staged;
    self->scans = rest.items;
    self->scan_count = rest.count;
    if (status == BR_OK) status = run_pass(self, err);
    self->staged = NULL;
    free(rest.items);
    br_finished_free(&staged.earlier);
    return status;
}

/* Reads the source once before loading, for a target that cannot take writes back. A policy's functions are
 * left out, so that they see each pair only once; how much they will pass is then unknown. */
static br_status check_source_first(const restore *self, br_restore_filter_counts *expected, br_error *err) {
    br_scan *plain = calloc(self->scan_count + 1, sizeof *plain);
    if (!plain) return br_fail_memory(err);
    for (size_t i = 0; i < self->scan_count; i++) {
        plain[i] = self->scans[i];
        plain[i].transform = NULL;
    }
    pass check = {.job = self, .scans = plain, .scan_count = self->scan_count};
    br_status status = run_pass(&check, err);
    free(plain);
    for (size_t i = 0; i < self->scan_count; i++)
        if (self->scans[i].transform) check.counts.passed = (br_tally){0};
    *expected = check.counts;
    if (status == BR_OK) br_result_restart_count(self->result);
    return status;
}

static br_status commit_on_worker(void *context, size_t index, br_error *err) {
    (void)index;
    br_target *target = context;
    return target->ops->commit ? target->ops->commit(target, err) : BR_OK;
}

/* The commit runs on a worker, where no signal interrupts it. */
static br_status commit(const restore *self, br_error *err) {
    return br_loop_run(commit_on_worker, self->target, 1, 1, err);
}

static br_status report_partial_restore(const restore *self, const pass *loading, br_error *err) {
    if (self->target->stages || !loading->loads) return br_error_status(err);
    br_result_set_count(self->result, "written_kvs", loading->written);
    bool overwrites = self->options->target.existing == BR_EXISTING_OVERWRITE || self->rules.replaces;
    br_error cause = *err;
    bool transient =
        cause.status == BR_UNAVAILABLE || cause.status == BR_CANCELLED || cause.status == BR_TIMEOUT;
    if (loading->written == 0 && !transient) return cause.status;
    const char *how = overwrites              ? ""
                      : self->target->ingests ? " with {option:existing} overwrite"
                                              : " with {option:existing} keep";
    return br_fail(err, cause.status,
                   "%s. At least %" PRIu64 " keys were written by then; to finish, run it again%s",
                   cause.text, (uint64_t)loading->written, how);
}

static void report_replacement(const restore *self, const br_restore_filter_counts *counts) {
    br_result_set_count(self->result, "added_kvs", counts->passed.kvs - counts->changed);
    br_result_set_count(self->result, "changed_kvs", counts->changed);
    br_result_set_count(self->result, "deleted_kvs", counts->deleted);
    for (const br_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++) {
        const br_family *family = &scan->source->families.items[scan->family];
        if (br_range_is_empty(scan->range) ||
            br_ranges_cover(family->ranges, family->range_count, scan->range))
            continue;
        br_result_warn(self->result,
                       br_slice_of("the backup covers only part of the range, so the keys in the "
                                   "rest of it stay as they are"));
        break;
    }
}

static void report(const restore *self, const pass *done) {
    br_result *result = self->result;
    const br_restore_filter_counts *counts = &done->counts;
    br_totals passed = br_tally_totals(&counts->passed), lost_races = br_tally_totals(&done->lost_races);
    br_totals_add(&passed, br_tally_totals(&counts->unchanged));
    if (self->rules.replaces) report_replacement(self, counts);
    br_result_set_totals(result, (br_totals){passed.kvs - lost_races.kvs, passed.bytes - lost_races.bytes,
                                             passed.crc64xor ^ lost_races.crc64xor});
    if (self->options->target.existing == BR_EXISTING_KEEP)
        br_result_set_count(result, "kept_kvs", counts->kept + lost_races.kvs);
    if (counts->leased) br_result_set_count(result, "skipped_leased_kvs", counts->leased);
    if (counts->expired) br_result_set_count(result, "skipped_expired_kvs", counts->expired);
    br_result_warn_of(result, counts->dropped_expiries,
                      "keys that had a time to live, which this target cannot keep");
    if (passed.kvs + counts->kept + counts->leased + counts->expired + counts->deleted == 0 &&
        !self->options->may_be_empty)
        br_result_warn_of_no_keys(result, "nothing was restored", "the backup holds no keys in the range");
}

static br_status check_admissible(const restore *self, const br_restore_filter_counts *expected,
                                  br_error *err) {
    br_target *target = self->target;
    if (target->expiry_refusal && expected->dropped_expiries)
        return br_fail(err, BR_UNSUPPORTED, "%s keeps no TTLs, and %" PRIu64 " keys have one; %s",
                       target->url, (uint64_t)expected->dropped_expiries, target->expiry_refusal);
    if (!target->ops->admit) return BR_OK;
    return target->ops->admit(target, br_tally_totals(&expected->passed), err);
}

static br_status restore_pairs(restore *self, br_error *err) {
    br_target *target = self->target;
    for (const br_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++)
        if (family_index(self, scan) == self->families.list.count)
            BR_TRY(br_names_add(&self->families, br_slice_of(scan->family_name), err));
    if (target->one_family && self->families.list.count > 1)
        return br_fail(err, BR_ARGUMENT,
                       "%s has one key space, but the backup has %zu families; choose one with {option:cf}",
                       target->url, self->families.list.count);
    if (target->ingests) BR_TRY(narrow_scans(self, err));
    if (self->options->target.existing == BR_EXISTING_FAIL) BR_TRY(check_vacant(self, err));
    pass loading = {
        .job = self, .scans = self->scans, .scan_count = self->scan_count, .loads = !self->options->dry_run};
    br_restore_filter_counts expected = {0};
    if (loading.loads && !target->stages) BR_TRY(check_source_first(self, &expected, err));
    if (loading.loads) {
        BR_TRY(check_admissible(self, &expected, err));
        if (target->ops->begin) BR_TRY(target->ops->begin(target, &self->families, err));
    }
    if (run_loading_pass(&loading, err) != BR_OK || (loading.loads && commit(self, err) != BR_OK))
        return report_partial_restore(self, &loading, err);
    if (!loading.loads) BR_TRY(check_admissible(self, &loading.counts, err));
    report(self, &loading);
    return BR_OK;
}

static br_status restore_files(restore *self, br_error *err) {
    br_target *target = self->options->dry_run ? NULL : self->target;
    if (target && target->ops->begin) BR_TRY(target->ops->begin(target, &self->families, err));
    BR_TRY(br_restore_files(self->source, target, self->options->reuse, self->options->workers, self->result,
                            err));
    return target ? commit(self, err) : BR_OK;
}

static void put_field(br_buf *text, br_slice field) {
    br_append_hex(text, field);
    br_buf_put(text, ' ');
}

/* Where keys are kept or replaced, what is staged depends on the target's own pairs, which may change. */
static bool can_resume(const restore *self) {
    const br_restore_options *options = self->options;
    br_existing existing = options->target.existing;
    return options->plan && !options->dry_run && self->target->ops->adopt_table && self->source->stored &&
           (!self->target->existing || existing == BR_EXISTING_FAIL || existing == BR_EXISTING_OVERWRITE) &&
           existing != BR_EXISTING_REPLACE &&
           br_catalogue_total(&self->source->stored->catalogue).stored_bytes >= BR_WORTH_RESUMING;
}

static br_status make_plan(restore *self, bool by_files, br_error *err) {
    const br_restore_options *options = self->options;
    const br_stored *stored = self->source->stored;
    const br_source *existing = self->target->existing;
    br_digest digest;
    BR_TRY(br_sha256_of(br_buf_slice(&stored->stored_meta), &digest, err));
    br_buf text = {0};
    put_field(&text, br_digest_slice(&digest));
    put_field(&text, br_slice_of(br_name("%d %d %d", by_files, options->leases, existing != NULL).text));
    put_field(&text, br_slice_of(options->plan));
    put_field(&text, options->old_prefix);
    put_field(&text, options->new_prefix);
    put_field(&text, br_slice_of(existing && existing->position ? existing->position : ""));
    for (size_t i = 0; existing && i < existing->families.count; i++)
        put_field(&text, br_slice_of(existing->families.items[i].name));
    for (const br_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++) {
        br_buf_put(&text, '\n');
        put_field(&text, br_slice_of(scan->family_name));
        put_field(&text, scan->range.from);
        put_field(&text, scan->range.to);
    }
    br_status status = br_buf_check(&text, err);
    if (status == BR_OK)
        status = br_key_digest(&stored->key, "restore plan", br_buf_slice(&text), &digest, err);
    br_buf_free(&text);
    BR_TRY(status);
    br_hex(br_digest_slice(&digest), self->plan);
    self->target->plan = self->plan;
    return BR_OK;
}

static void keep_staging_if_worthwhile(const restore *self) {
    br_target *target = self->target;
    if (!target || !target->plan || !target->staging) return;
    uint64_t bytes = br_bytes_in(target->staging);
    target->keeps_staging = br_is_worth_keeping(self->result, bytes);
    if (target->keeps_staging)
        br_announce_kept(self->result, bytes, target->staging_path, ", or remove that folder");
}

static br_status run(restore *self, const char *target_url, br_error *err) {
    const br_restore_options *options = self->options;
    const br_source *source = self->source;
    if (source->restore_refusal)
        return br_fail(err, BR_UNSUPPORTED, "%s %s", source->url, source->restore_refusal);
    br_target_options target_options = options->target;
    target_options.origin = self->source;
    BR_TRY(br_target_open(target_url, target_options, &self->target, err));
    br_target *target = self->target;
    if (options->leases == BR_LEASES_KEEP && !target->keeps_leases)
        return br_fail(err, BR_ARGUMENT,
                       "%s has no leases; choose {option:leases} skip or {option:leases} permanent",
                       target->url);
    self->rules =
        (br_restore_filter_rules){options->old_prefix, options->new_prefix, options->leases,
                                  target->keeps_expiry, options->target.existing == BR_EXISTING_REPLACE};
    bool by_files = source->kind && source->kind->restore_file && options->as_it_was &&
                    target->ops->create_file && !target->existing;
    if (!by_files && source->kind && source->kind->pairs_refusal)
        return br_fail(err, BR_UNSUPPORTED, "%s %s", source->url, source->kind->pairs_refusal);
    if (options->reuse && !by_files)
        return br_fail(err, BR_ARGUMENT,
                       "{option:reuse} takes tables as they are, so it is only for restoring all of a "
                       "file-mode backup into a new directory; leave it out");
    if (can_resume(self)) BR_TRY(make_plan(self, by_files, err));
    const char *warning = by_files                                        ? source->files_warning
                          : target->ops->create_file && !target->existing ? source->pairs_warning
                                                                          : NULL;
    if (warning) br_result_warn(self->result, br_slice_of(br_name_options(warning).text));
    if (!by_files && source->stored)
        br_result_warn_of(self->result, br_catalogue_included_files(&source->stored->catalogue),
                          "included files that were not restored, since only a restore of the whole backup "
                          "into a new directory brings them back");
    BR_TRY(by_files ? restore_files(self, err) : restore_pairs(self, err));
    for (size_t i = 0; i < target->warnings.list.count; i++)
        br_result_warn(self->result, br_slice_of(target->warnings.list.items[i]));
    return BR_OK;
}

br_status br_restore(br_source *source, const br_scan *scans, size_t count, const char *target_url,
                     const br_restore_options *options, br_result *result, br_error *err) {
    restore self = {
        .source = source, .scans = scans, .scan_count = count, .options = options, .result = result};
    br_result_describe_source(result, source);
    br_status status = br_result_note(result, run(&self, target_url, err), err);
    if (status != BR_OK) keep_staging_if_worthwhile(&self);
    br_target_close(self.target);
    br_names_free(&self.families);
    free(self.narrowed.items);
    return status;
}
