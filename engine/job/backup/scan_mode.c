/* Fills a backup with tables that brlua writes from scans. */
#include "backup/expiries.h"
#include "job/backup/segment.h"
#include "job/backup/state.h"
#include "job/transfer.h"

/* Larger blocks compress better and faster; this is the largest that TiKV uses for its own tables. */
#define BLOCK_SIZE (64 * BR_KIB)
/* A restore of a small range hashes the whole of each file that it touches. In a cloud, more files would cost
 * every restore more requests. */
enum { FEWEST_LOCAL_FILES = 32 };

/* What one piece has stored. */
typedef struct {
    br_data_files files;
    br_catalogue own; /* Holds only its strings and sidecars. */
    uint64_t leased_kvs, expiring_kvs;
} piece_output;

typedef struct {
    br_backup *backup;
    br_transfer transfer;
    piece_output *outputs;
} writing;

/* Undoes an earlier try at a piece. An object that stays is listed nowhere, and goes with its directory. */
static void discard_output(br_storage *storage, piece_output *output) {
    br_error ignored;
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < output->files.count; i++)
        status = br_storage_remove(storage, output->files.items[i].name, &ignored);
    for (size_t i = 0; status == BR_OK && i < output->own.sidecars.count; i++)
        status = br_storage_remove(storage, output->own.sidecars.items[i].object.name, &ignored);
    output->files.count = output->own.sidecars.count = 0;
    output->leased_kvs = output->expiring_kvs = 0;
}

static br_status write_tables(br_backup *backup, const char *family, br_cursor *pairs, piece_output *output,
                              br_error *err) {
    br_table_format format = {.codec = backup->options.codec,
                              .level = backup->options.level,
                              .block_size = BR_MIN(BLOCK_SIZE, backup->options.file_size),
                              .table_size = backup->options.file_size,
                              .key_prefix = br_slice_of(BR_DATA_KEY_PREFIX),
                              .measure = true};
    br_expiry_recorder expiries = br_expiry_recorder_of(pairs, &backup->writer, family, &output->own);
    br_table_writer *tables;
    br_status status = br_table_writer_new(format, &expiries.base, &tables, err);
    for (bool more;
         status == BR_OK && (status = br_table_writer_has_more(tables, &more, err)) == BR_OK && more;) {
        br_data_file file;
        status = br_writer_store(&backup->writer, tables, family, &output->own.strings, &file, err);
        if (status == BR_OK && !BR_PUSH(&output->files, file)) status = br_fail_memory(err);
    }
    br_table_writer_free(tables);
    output->leased_kvs += expiries.leased_kvs;
    output->expiring_kvs += expiries.expiring_kvs;
    br_cursor_close(&expiries.base);
    return status;
}

/* Records what `output` has gained since it was `before`. */
static br_status record_segment(br_backup *backup, const char *family, const br_segment_cursor *segment,
                                const piece_output *before, const piece_output *output, br_error *err) {
    br_catalogue gained = {.sidecars.count = output->own.sidecars.count - before->own.sidecars.count};
    if (gained.sidecars.count)
        gained.sidecars.items = output->own.sidecars.items + before->own.sidecars.count;
    json_object *record = br_piece_record(family, br_segment_range(segment));
    bool failed = false;
    br_json_set(record, "side_objects", br_sidecars_json(&gained), &failed);
    br_json_set(record, "leased_kvs", json_object_new_uint64(output->leased_kvs - before->leased_kvs),
                &failed);
    br_json_set(record, "expiring_kvs", json_object_new_uint64(output->expiring_kvs - before->expiring_kvs),
                &failed);
    size_t count = output->files.count - before->files.count;
    if (count)
        br_json_set(record, "witness",
                    br_witness_json(br_segment_last_key(segment), segment->last_value_crc64), &failed);
    return br_journal_add(&backup->journal, br_json_unless(failed, record),
                          count ? output->files.items + before->files.count : NULL, count, err);
}

/* A source that cannot be split is one long piece, so it is recorded in segments. */
static br_status write_segments(br_backup *backup, const br_piece *piece, br_cursor *pairs,
                                piece_output *output, br_error *err) {
    const char *family = piece->scan->family_name;
    br_segment_cursor segment = br_segments_of(pairs, piece->range);
    br_status status = BR_OK;
    while (status == BR_OK && !segment.input_ended) {
        piece_output before = *output;
        status = br_segment_begin(&segment, err);
        if (status == BR_OK) status = write_tables(backup, family, &segment.base, output, err);
        if (status == BR_OK) status = record_segment(backup, family, &segment, &before, output, err);
    }
    br_cursor_close(&segment.base);
    return status;
}

static br_status write_piece(void *context, size_t index, br_cursor *pairs, br_error *err) {
    writing *self = context;
    const br_piece *piece = &self->transfer.pieces.items[index];
    piece_output *output = &self->outputs[index];
    discard_output(self->backup->writer.storage, output);
    if (self->backup->journal.plan) return write_segments(self->backup, piece, pairs, output, err);
    return write_tables(self->backup, piece->scan->family_name, pairs, output, err);
}

static br_status add_output(br_backup *backup, const br_scan *scan, const piece_output *output,
                            br_written_files *files, br_error *err) {
    br_catalogue_family *family;
    BR_TRY(br_backup_family(backup, scan->family_name, &family, err));
    for (size_t i = 0; i < output->files.count; i++) {
        const br_data_file *file = &output->files.items[i];
        if (!scan->source && i == 0) {
            br_range extent = {file->range.from, output->files.items[output->files.count - 1].range.to};
            BR_TRY(br_catalogue_claim(&backup->catalogue, family, extent, err));
        }
        BR_TRY(br_catalogue_add(&backup->catalogue, family, *file, err));
        BR_TRY(br_written_files_add(files, *file, family->name, err));
    }
    for (size_t i = 0; i < output->own.sidecars.count; i++)
        BR_TRY(br_catalogue_add_sidecar(&backup->catalogue, output->own.sidecars.items[i], err));
    backup->leased_kvs += output->leased_kvs;
    backup->expiring_kvs += output->expiring_kvs;
    return BR_OK;
}

static br_status write_pieces(writing *self, const br_scan *scans, size_t count, br_written_files *files,
                              br_error *err) {
    br_backup *backup = self->backup;
    br_transfer *transfer = &self->transfer;
    unsigned workers = backup->options.workers;
    for (size_t i = 0; i < count; i++)
        if (scans[i].transform && scans[i].transform->waits) workers = backup->options.transform_workers;
    if (br_storage_is_local(backup->writer.storage)) transfer->fewest_pieces = FEWEST_LOCAL_FILES;
    BR_TRY(br_transfer_plan(transfer, scans, count, workers, backup->options.file_size, err));
    self->outputs = calloc(transfer->pieces.count + 1, sizeof *self->outputs);
    if (!self->outputs) return br_fail_memory(err);
    BR_TRY(br_transfer_run(transfer, write_piece, self, backup->result, err));
    for (size_t i = 0; i < transfer->pieces.count; i++)
        BR_TRY(add_output(backup, transfer->pieces.items[i].scan, &self->outputs[i], files, err));
    return BR_OK;
}

static br_status add_earlier_piece(br_backup *backup, const br_finished_piece *piece, br_error *err) {
    piece_output output = {.leased_kvs = br_json_get_count(piece->record, "leased_kvs"),
                           .expiring_kvs = br_json_get_count(piece->record, "expiring_kvs")};
    br_scan scan = {.source = backup->source, .family_name = piece->family};
    br_status status = br_journal_files(piece->record, &output.own.strings, &output.files, err);
    if (status == BR_OK) status = br_catalogue_read_result(&output.own, piece->record, false, err);
    if (status == BR_OK) status = add_output(backup, &scan, &output, NULL, err);
    free(output.files.items);
    br_catalogue_free(&output.own);
    return status;
}

br_status br_backup_scan(br_backup *backup, const br_scan *scans, size_t count, br_written_files *files,
                         br_error *err) {
    writing self = {.backup = backup, .transfer.overlaps_commits = true};
    const br_finished_pieces *earlier = &backup->journal.earlier;
    br_scans rest = {0};
    br_status status = br_remaining_scans(scans, count, earlier, &rest, err);
    for (size_t i = 0; status == BR_OK && i < earlier->list.count; i++)
        status = add_earlier_piece(backup, &earlier->list.items[i], err);
    if (status == BR_OK) status = write_pieces(&self, rest.items, rest.count, files, err);
    for (size_t i = 0; self.outputs && i < self.transfer.pieces.count; i++) {
        free(self.outputs[i].files.items);
        br_catalogue_free(&self.outputs[i].own);
    }
    free(self.outputs);
    free(rest.items);
    br_transfer_free(&self.transfer);
    return status;
}
