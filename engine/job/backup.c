#include "job/backup.h"

#include "base/cancel.h"
#include "job/transfer.h"
#include "repo/destination.h"

/* Larger blocks compress better and faster; this is the largest that TiKV uses for its own tables. */
#define BLOCK_SIZE (64 * BR_KIB)

struct br_backup {
    br_result *result;
    br_backup_options options;
    br_source *source;
    br_destination destination;
    br_catalogue catalogue;
    bool altered; /* Some pairs did not come straight from the source, under their own family's name. */
    bool committed;
};

/* What one piece has stored. */
typedef struct {
    BR_LIST(br_data_file) files;
    br_arena strings;
} piece_output;

typedef struct {
    br_backup *backup;
    br_transfer transfer;
    piece_output *outputs;
} write_call;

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

static void update_result(br_backup *backup) {
    br_result *result = backup->result;
    br_catalogue_sum sum = br_catalogue_total(&backup->catalogue);
    br_result_set(result, "partial", json_object_new_boolean(is_partial(backup)));
    br_result_set_totals(result, sum.totals);
    br_result_set_count(result, "files", sum.files);
    br_result_set_count(result, "stored_bytes", sum.stored_bytes);
    br_result_set_count(result, "written_bytes", sum.stored_bytes);
    br_result_set(result, "families", br_catalogue_families_json(&backup->catalogue));
}

static br_status adopt_source(br_backup *backup, br_source *source, br_error *err) {
    if (!source || source == backup->source) return BR_OK;
    if (backup->source)
        return br_fail(err, BR_ARGUMENT,
                       "a backup is one point in time of one source, and this scan is of another "
                       "br.open; scan the source that the backup began with");
    backup->source = br_source_retain(source);
    br_result_set(backup->result, "source", br_json_string(source->url));
    br_result_describe_source(backup->result, source);
    return BR_OK;
}

br_status br_backup_begin(const char *storage, br_source *source, br_backup_options options,
                          br_result *result, br_backup **out, br_error *err) {
    *out = NULL;
    br_backup *backup = malloc(sizeof *backup);
    if (!backup) return br_result_note(result, br_fail_memory(err), err);
    *backup = (br_backup){.result = result, .options = options};
    br_result_set(result, "mode", br_json_string("scan"));
    br_result_set(result, "consistent", json_object_new_boolean(false));
    br_status status = adopt_source(backup, source, err);
    if (status == BR_OK) status = br_cancel_check(err);
    if (status == BR_OK) status = br_destination_open(&backup->destination, storage, &result->id, err);
    if (br_result_note(result, status, err) != BR_OK) {
        br_backup_close(backup);
        return status;
    }
    br_result_count_ranges(result, 0, 0);
    update_result(backup);
    *out = backup;
    return BR_OK;
}

static br_status family_for(br_backup *backup, const br_scan *scan, br_catalogue_family **out,
                            br_error *err) {
    size_t rank = backup->source ? br_source_find_family(backup->source, scan->family_name) : SIZE_MAX;
    return br_catalogue_family_named(&backup->catalogue, scan->family_name, rank, out, err);
}

/* A scan answers for the part of its range that its source knows about. Overlap is found before any work. */
static br_status claim(br_backup *backup, const br_scan *scan, br_error *err) {
    BR_TRY(adopt_source(backup, scan->source, err));
    br_catalogue_family *family;
    BR_TRY(family_for(backup, scan, &family, err));
    const br_family *origin = scan->source ? &scan->source->families.items[scan->family] : NULL;
    if (!origin || scan->transform || strcmp(origin->name, scan->family_name) != 0) backup->altered = true;
    for (size_t i = 0; origin && i < origin->range_count; i++)
        BR_TRY(br_catalogue_claim(&backup->catalogue, family,
                                  br_range_intersect(scan->range, origin->ranges[i]), err));
    return BR_OK;
}

static br_status write_piece(void *context, size_t piece, br_cursor *pairs, br_error *err) {
    write_call *call = context;
    br_backup *backup = call->backup;
    piece_output *output = &call->outputs[piece];
    const char *family = call->transfer.pieces.items[piece].scan->family_name;
    br_table_format format = {.codec = backup->options.codec,
                              .level = backup->options.level,
                              .block_size = BR_MIN(BLOCK_SIZE, backup->options.file_size),
                              .table_size = backup->options.file_size,
                              .key_prefix = br_slice_of(BR_DATA_KEY_PREFIX),
                              .measure = true};
    br_table_writer *writer;
    br_status status = br_table_writer_new(format, pairs, &writer, err);
    for (bool more;
         status == BR_OK && (status = br_table_writer_has_more(writer, &more, err)) == BR_OK && more;) {
        br_data_file file;
        status = br_destination_store(&backup->destination, writer, family, &output->strings, &file, err);
        if (status == BR_OK && !BR_PUSH(&output->files, file)) status = br_fail_memory(err);
    }
    br_table_writer_free(writer);
    return status;
}

static br_status enter_files(br_backup *backup, const br_scan *scan, const piece_output *output,
                             json_object *files, br_error *err) {
    br_catalogue_family *family;
    BR_TRY(family_for(backup, scan, &family, err));
    bool starved = false;
    for (size_t i = 0; i < output->files.count; i++) {
        const br_data_file *file = &output->files.items[i];
        if (!scan->source && i == 0) {
            br_range extent = {file->range.from, output->files.items[output->files.count - 1].range.to};
            BR_TRY(br_catalogue_claim(&backup->catalogue, family, extent, err));
        }
        BR_TRY(br_catalogue_add(&backup->catalogue, family, *file, err));
        br_json_push(files, br_data_file_json(file, family->name), &starved);
    }
    return starved ? br_fail_memory(err) : BR_OK;
}

static br_status check_open(const br_backup *backup, br_error *err) {
    if (backup->result->failed || backup->committed) return br_fail(err, BR_ARGUMENT, "the backup has ended");
    return br_cancel_check(err);
}

static br_status write_scans(write_call *call, const br_scan *scans, size_t count, json_object *files,
                             br_error *err) {
    br_backup *backup = call->backup;
    br_transfer *transfer = &call->transfer;
    BR_TRY(check_open(backup, err));
    for (size_t i = 0; i < count; i++) BR_TRY(claim(backup, &scans[i], err));
    BR_TRY(br_transfer_plan(transfer, scans, count, backup->options.workers, backup->options.file_size, err));
    call->outputs = calloc(transfer->pieces.count + 1, sizeof *call->outputs);
    if (!call->outputs) return br_fail_memory(err);
    BR_TRY(br_transfer_run(transfer, write_piece, call, backup->result, err));
    for (size_t i = 0; i < transfer->pieces.count; i++)
        BR_TRY(enter_files(backup, transfer->pieces.items[i].scan, &call->outputs[i], files, err));
    if (!backup->result->failed) update_result(backup);
    return BR_OK;
}

br_status br_backup_write(br_backup *backup, const br_scan *scans, size_t count, json_object *files,
                          br_error *err) {
    write_call call = {.backup = backup};
    br_status status = write_scans(&call, scans, count, files, err);
    for (size_t i = 0; call.outputs && i < call.transfer.pieces.count; i++) {
        free(call.outputs[i].files.items);
        br_arena_free(&call.outputs[i].strings);
    }
    free(call.outputs);
    br_transfer_free(&call.transfer);
    return br_result_note(backup->result, status, err);
}

static br_status commit(br_backup *backup, br_error *err) {
    BR_TRY(check_open(backup, err));
    if (br_catalogue_total(&backup->catalogue).files == 0)
        br_result_warn(backup->result, br_slice_of("the backup is empty: no keys were found"));
    br_result_finish(backup->result);
    const char *result;
    BR_TRY(br_result_json(backup->result, &result, err));
    BR_TRY(br_destination_commit(&backup->destination, &backup->catalogue, result, err));
    backup->committed = true;
    return BR_OK;
}

br_status br_backup_commit(br_backup *backup, br_error *err) {
    return backup->committed ? BR_OK : br_result_note(backup->result, commit(backup, err), err);
}

void br_backup_close(br_backup *backup) {
    if (!backup) return;
    if (!backup->committed) {
        br_result_fail(backup->result, br_status_name(BR_SCRIPT),
                       br_slice_of("the backup was never committed"));
        br_result_finish(backup->result);
        const char *result;
        br_error ignored;
        br_destination_abandon(&backup->destination,
                               br_result_json(backup->result, &result, &ignored) == BR_OK ? result : NULL);
    }
    br_destination_close(&backup->destination);
    br_catalogue_free(&backup->catalogue);
    br_source_release(backup->source);
    free(backup);
}
