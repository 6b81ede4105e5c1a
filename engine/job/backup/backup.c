#include "job/backup/backup.h"

#include "backup/meta.h"
#include "base/text.h"
#include "base/threads/cancel.h"
#include "base/threads/loop.h"
#include "job/backup/state.h"
#include "job/confirm.h"

#include <malloc.h>

static const br_catalogue_family *find_family(const br_catalogue *catalogue, const char *name) {
    for (size_t i = 0; i < catalogue->families.count; i++)
        if (strcmp(catalogue->families.items[i].name, name) == 0) return &catalogue->families.items[i];
    return NULL;
}

static bool is_partial(const br_backup *backup) {
    const br_source *source = backup->source;
    if (!source || source->partial || backup->altered) return true;
    for (size_t i = 0; i < source->families.count; i++) {
        const br_family *wanted = &source->families.items[i];
        const br_catalogue_family *family = find_family(&backup->catalogue, wanted->name);
        if (!family) return true;
        for (size_t at = 0; at < wanted->range_count; at++)
            if (!br_catalogue_covers(family, wanted->ranges[at])) return true;
    }
    return false;
}

/* `families` has the same counts, but with keys beside them, so a repository's record cannot show it. */
static void set_family_kvs(br_result *result, const br_catalogue *catalogue) {
    if (catalogue->totals_unknown) {
        json_object_object_del(result->record, "family_kvs");
        return;
    }
    json_object *counts = json_object_new_object();
    bool failed = false;
    for (size_t i = 0; i < catalogue->families.count; i++) {
        const br_catalogue_family *family = &catalogue->families.items[i];
        br_json_set(counts, family->name, json_object_new_uint64(br_catalogue_family_totals(family).kvs),
                    &failed);
    }
    br_result_set(result, "family_kvs", br_json_unless(failed, counts));
}

static void describe_contents(void *context) {
    const br_backup *backup = context;
    br_result *result = backup->result;
    const br_catalogue *catalogue = &backup->catalogue;
    br_result_set(result, "partial", json_object_new_boolean(is_partial(backup)));
    if (catalogue->totals_unknown) br_result_drop_totals(result);
    br_result_describe_catalogue(result, catalogue);
    uint64_t stored_bytes = br_catalogue_total(catalogue).stored_bytes;
    br_result_set_count(result, "written_bytes", stored_bytes - BR_MIN(backup->reused_bytes, stored_bytes));
    br_result_set(result, "families", br_families_json(catalogue));
    set_family_kvs(result, catalogue);
    if (catalogue->sidecars.count) br_result_set(result, "side_objects", br_sidecars_json(catalogue));
    if (backup->leased_kvs) br_result_set_count(result, "leased_kvs", backup->leased_kvs);
    if (backup->expiring_kvs) br_result_set_count(result, "expiring_kvs", backup->expiring_kvs);
}

/* Ends a step, and records its error. To describe the contents takes a pass over the whole catalogue, and a
 * policy may take many thousands of steps, so that waits until the result is read. */
static br_status update_result(br_backup *backup, br_status status, const br_error *err) {
    br_result *result = backup->result;
    if (br_result_note(result, status, err) != BR_OK || result->failed) return status;
    result->catch_up = describe_contents;
    result->catch_up_context = backup;
    return BR_OK;
}

typedef struct {
    br_source *source;
    json_object *members;
} fact_request;

static br_status ask_for_facts(void *context, size_t index, br_error *err) {
    (void)index;
    fact_request *request = context;
    return request->source->ops->facts(request->source, request->members, err);
}

static br_status record_facts(br_backup *backup, br_error *err) {
    fact_request request = {backup->source, json_object_new_object()};
    if (!request.members) return br_fail_memory(err);
    br_status status = br_loop_run(ask_for_facts, &request, 1, 1, err);
    json_object_iter member;
    json_object_object_foreachC(request.members, member) {
        br_result_set(backup->result, member.key, json_object_get(member.val));
    }
    json_object_put(request.members);
    return status;
}

static br_status record_family_options(br_backup *backup, br_error *err) {
    json_object *options = NULL;
    br_status status = backup->source->ops->family_options(backup->source, &options, err);
    if (status == BR_OK && options) br_result_set(backup->result, "family_options", json_object_get(options));
    json_object_put(options);
    return status;
}

static br_status set_source(br_backup *backup, br_source *source, br_error *err) {
    if (!source || source == backup->source) return BR_OK;
    if (backup->source)
        return br_fail(err, BR_ARGUMENT,
                       "a backup is one point in time of one source, and this scan is of another "
                       "br.open; scan the source that the backup began with");
    backup->source = br_source_retain(source);
    br_result_set(backup->result, "source", br_json_string(source->url));
    br_result_describe_source(backup->result, source);
    if (source->ops->family_options) BR_TRY(record_family_options(backup, err));
    return source->ops->facts ? record_facts(backup, err) : BR_OK;
}

static br_status open_writer(br_backup *backup, const br_access *access, br_error *err) {
    br_result *result = backup->result;
    backup->writer.resumes = *backup->options.resumed.text;
    const br_id *id = backup->writer.resumes ? &backup->options.resumed : &result->id;
    br_key_id key_id;
    BR_TRY(br_key_id_of(&access->key, &key_id, err));
    if (access->key.size) {
        br_result_set(result, "encryption", br_json_string(br_name("aes%zu-ctr", 8 * access->key.size).text));
        br_result_set(result, "key_id", br_json_string(key_id.text));
    }
    BR_TRY(br_cancel_check(err));
    if (!backup->options.in_repository) {
        BR_TRY(br_writer_open(&backup->writer, access, id, err));
        if (backup->writer.storage->archive_class)
            br_result_warn(result, br_slice_of(BR_ARCHIVE_CLASS_WARNING));
        return BR_OK;
    }
    BR_TRY(br_repository_open(&backup->repository, access, BR_CREATE_IF_ABSENT, err));
    BR_TRY(br_repository_begin_backup(&backup->repository, id, &backup->writer, err));
    br_result_set(result, "storage", br_json_string(backup->writer.storage->url));
    return BR_OK;
}

br_status br_backup_begin(const br_access *access, br_source *source, br_backup_options options,
                          br_result *result, br_backup **out, br_error *err) {
    *out = NULL;
    br_backup *backup = malloc(sizeof *backup);
    if (!backup) return br_result_note(result, br_fail_memory(err), err);
    *backup = (br_backup){.result = result, .options = options};
    br_result_set(result, "consistent", json_object_new_boolean(false));
    br_result_count_ranges(result, 0, 0);
    br_status status = set_source(backup, source, err);
    if (status == BR_OK) status = open_writer(backup, access, err);
    /* The files of an earlier run are not ours to remove until the journal has taken them over. */
    if (*options.resumed.text) backup->writer.owned = false;
    if (status == BR_OK && options.plan && source)
        status = br_journal_open(&backup->journal, options.plan, &backup->writer, source, options.workers,
                                 result, err);
    backup->reused_bytes = backup->journal.resumed_bytes;
    if (update_result(backup, status, err) == BR_OK)
        *out = backup;
    else
        br_backup_close(backup);
    return status;
}

static bool is_unaltered(const br_scan *scan) {
    return scan->source && !scan->transform && !scan->origin &&
           strcmp(scan->source->families.items[scan->family].name, scan->family_name) == 0;
}

/* Claims the part of a scan's range that its source knows about. Overlap is thus found before any work. */
static br_status claim(br_backup *backup, const br_scan *scan, br_error *err) {
    BR_TRY(set_source(backup, scan->origin ? scan->origin : scan->source, err));
    br_catalogue_family *family;
    BR_TRY(br_backup_family(backup, scan->family_name, &family, err));
    backup->altered |= !is_unaltered(scan);
    const br_family *origin = scan->source ? &scan->source->families.items[scan->family] : NULL;
    if (!origin) return BR_OK;
    for (size_t i = br_ranges_seek(origin->ranges, origin->range_count, scan->range.from);
         i < origin->range_count && br_before_end(origin->ranges[i].from, scan->range.to); i++)
        BR_TRY(br_catalogue_claim(&backup->catalogue, family,
                                  br_range_intersect(scan->range, origin->ranges[i]), err));
    return BR_OK;
}

static br_status check_in_progress(const br_backup *backup, br_error *err) {
    if (backup->result->failed || backup->committed) return br_fail(err, BR_ARGUMENT, "the backup has ended");
    return br_cancel_check(err);
}

static br_status refuse_both_modes(br_error *err) {
    return br_fail(err, BR_ARGUMENT, "a backup takes either write_sst or one copy_files; make two backups");
}

/* The engine is recorded so that the restore warns. Whoever scans a backup has had the choice of mode before.
 */
static void note_other_engine(br_backup *backup) {
    const br_source *source = backup->source;
    br_result_set(backup->result, "engine", br_json_string(source->engine));
    if (!source->stored)
        br_result_warn(backup->result, br_slice_of(br_name_options(source->pairs_warning).text));
}

/* `sorted` has room for the scans. Those that the source's servers can write come first in it. */
static br_status write_scans(br_backup *backup, const br_scan *scans, size_t count, br_scan *sorted,
                             br_written_files *files, br_error *err) {
    BR_TRY(check_in_progress(backup, err));
    if (backup->copied) return refuse_both_modes(err);
    for (size_t i = 0; i < count; i++) BR_TRY(claim(backup, &scans[i], err));
    if (!backup->scanned && backup->source && backup->source->pairs_warning) note_other_engine(backup);
    const br_export_ops *exports = backup->source ? backup->source->exports : NULL;
    size_t exported = 0;
    for (size_t i = 0; exports && i < count; i++)
        if (is_unaltered(&scans[i])) sorted[exported++] = scans[i];
    for (size_t i = 0, at = exported; i < count; i++)
        if (!exports || !is_unaltered(&scans[i])) sorted[at++] = scans[i];
    backup->exported |= exported > 0;
    backup->scanned |= exported < count;
    if (exports && backup->exported && backup->scanned && !exports->plain)
        return br_fail(err, BR_ARGUMENT,
                       "the servers of %s write plain scans in a form that cannot share a backup with "
                       "filtered, mapped or made-up pairs; make two backups",
                       backup->source->url);
    if (exported) BR_TRY(br_backup_export(backup, sorted, exported, files, err));
    return exported < count ? br_backup_scan(backup, sorted + exported, count - exported, files, err) : BR_OK;
}

br_status br_backup_write(br_backup *backup, const br_scan *scans, size_t count, br_written_files *files,
                          br_error *err) {
    br_scan *sorted = calloc(count + 1, sizeof *sorted);
    br_status status = sorted ? write_scans(backup, scans, count, sorted, files, err) : br_fail_memory(err);
    free(sorted);
    return update_result(backup, status, err);
}

static br_status copy_files(br_backup *backup, const br_copy_options *options, br_error *err) {
    BR_TRY(check_in_progress(backup, err));
    if (backup->scanned || backup->exported || backup->copied) return refuse_both_modes(err);
    if (!backup->source)
        return br_fail(err, BR_ARGUMENT, "copy_files needs the source to be given to br.begin");
    if (!backup->source->ops->files)
        return br_fail(err, BR_ARGUMENT, "%s has no files to copy; use {option:mode} scan",
                       backup->source->url);
    return br_backup_take_files(backup, options, err);
}

br_status br_backup_copy_files(br_backup *backup, const br_copy_options *options, br_error *err) {
    return update_result(backup, copy_files(backup, options, err), err);
}

static br_status attach(br_backup *backup, const char *name, br_slice bytes, br_error *err) {
    BR_TRY(check_in_progress(backup, err));
    if (!br_is_utf8(br_slice_of(name)) ||
        br_catalogue_find_sidecar(&backup->catalogue, BR_SIDECAR_ATTACHMENT, name))
        return br_fail(err, BR_ARGUMENT,
                       "each attachment needs a name of its own, in UTF-8, and %s is not that",
                       br_quote(br_slice_of(name)).text);
    br_sidecar sidecar = {.kind = BR_SIDECAR_ATTACHMENT, .label = name};
    return br_writer_put_sidecar(&backup->writer, sidecar, bytes, &backup->catalogue, err);
}

br_status br_backup_attach(br_backup *backup, const char *name, br_slice bytes, br_error *err) {
    return update_result(backup, attach(backup, name, bytes, err), err);
}

static br_status commit(br_backup *backup, br_buf *stored, br_error *err) {
    BR_TRY(check_in_progress(backup, err));
    const br_catalogue *catalogue = &backup->catalogue;
    Backup__BackupMeta meta;
    br_meta_init(&meta, catalogue);
    if (backup->exported) BR_TRY(br_backup_describe_export(backup, &meta, err));
    if (backup->source) BR_TRY(br_confirm_source(backup->source, err));
    if (meta.start_version && backup->options.in_repository)
        return br_fail(
            err, BR_ARGUMENT,
            "an incremental backup cannot go into a repository, where each must restore on its own");
    br_catalogue_sum sum = br_catalogue_total(catalogue);
    if (backup->copied && !catalogue->totals_unknown ? sum.totals.kvs == 0 : sum.files == 0)
        br_result_warn_of_no_keys(backup->result, "the backup is empty", "no keys were found");
    /* A hook that ran meanwhile may have failed it. */
    BR_TRY(check_in_progress(backup, err));
    BR_TRY(br_journal_end(&backup->journal, err));
    /* The workers have freed much, but where the large blocks of the commit cannot use it. */
    malloc_trim(0);
    br_result_finish(backup->result);
    const char *result;
    BR_TRY(br_result_json(backup->result, &result, err));
    BR_TRY(br_meta_write(meta, catalogue, result, stored, err));
    br_seal seal;
    BR_TRY(br_seal_meta(stored, &backup->writer.key, &seal, err));
    if (backup->options.in_repository)
        BR_TRY(br_repository_record_backup(&backup->writer, catalogue, br_buf_slice(stored), &seal, result,
                                           err));
    BR_TRY(br_writer_commit(&backup->writer, catalogue, br_buf_slice(stored), &seal, err));
    backup->committed = true;
    return BR_OK;
}

br_status br_backup_commit(br_backup *backup, br_error *err) {
    if (backup->committed) return BR_OK;
    br_buf stored = {0};
    br_status status = commit(backup, &stored, err);
    br_buf_free(&stored);
    return br_result_note(backup->result, status, err);
}

void br_backup_close(br_backup *backup) {
    if (!backup) return;
    if (!backup->committed) {
        br_result_fail(backup->result, br_status_name(BR_SCRIPT),
                       br_slice_of("the backup was never committed"));
        bool keep = br_journal_keep(&backup->journal, backup->result);
        if (keep && backup->source->ops->linger) backup->source->ops->linger(backup->source);
        br_writer_abandon(&backup->writer, keep, br_result_finish_failed(backup->result));
    }
    br_result_catch_up(backup->result);
    br_journal_close(&backup->journal);
    br_writer_close(&backup->writer);
    br_repository_close(&backup->repository);
    br_catalogue_free(&backup->catalogue);
    br_source_release(backup->source);
    free(backup);
}
