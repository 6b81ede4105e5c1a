/* Fills a backup with tables that the source's servers write. */
#include "base/text.h"
#include "base/threads/loop.h"
#include "job/backup/state.h"

typedef struct {
    br_backup *backup;
    BR_LIST(br_range) ranges;
    br_parameters storage;
    br_export_request request;
    br_exported exported;
    BR_LIST(br_exported_piece) earlier;
    br_data_files earlier_files;
    br_arena strings;
} exporting;

static br_status collect_ranges(exporting *self, const br_scan *scans, size_t count, br_error *err) {
    const br_family *family = &self->backup->source->families.items[self->request.family];
    for (const br_scan *scan = scans; scan < scans + count; scan++) {
        size_t i = br_ranges_seek(family->ranges, family->range_count, scan->range.from);
        for (; scan->family == self->request.family && i < family->range_count; i++) {
            br_range range = br_range_intersect(scan->range, family->ranges[i]);
            if (br_range_is_empty(range)) break;
            if (!BR_PUSH(&self->ranges, range)) return br_fail_memory(err);
        }
    }
    BR_SORT(&self->ranges, br_compare_starts);
    self->request.ranges = self->ranges.items;
    self->request.range_count = self->ranges.count;
    return BR_OK;
}

static br_status ask_servers(void *context, size_t index, br_error *err) {
    (void)index;
    exporting *self = context;
    br_source *source = self->backup->source;
    return source->exports->write(source, &self->request, &self->exported, err);
}

/* The journal names a file as the backup does, and a server names it within the stores' folder. */
static br_status name_in_backup(const br_backup *backup, br_data_file *file, br_arena *strings,
                                br_error *err) {
    if (!br_is_inner_name(file->name) || !br_is_utf8(br_slice_of(file->name)))
        return br_fail(err, BR_CORRUPT, "a server named its file %s", br_quote(br_slice_of(file->name)).text);
    br_path name;
    BR_TRY(br_path_format(&name, err, "%s/%s", br_own_name(&backup->writer.id, BR_STORES_FOLDER).text,
                          file->name));
    file->name = br_arena_text(strings, br_slice_of(name.text));
    return br_arena_check(strings, err);
}

static br_status record_piece(void *context, br_exported_piece piece, br_error *err) {
    br_backup *backup = context;
    br_data_files files = {0};
    br_arena names = {0};
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < piece.file_count; i++)
        status = BR_PUSH(&files, piece.files[i]) ? name_in_backup(backup, &files.items[i], &names, err)
                                                 : br_fail_memory(err);
    if (status == BR_OK)
        status =
            br_journal_add(&backup->journal, br_piece_record("", piece.range), files.items, files.count, err);
    free(files.items);
    br_arena_free(&names);
    return status;
}

static br_status use_journal(exporting *self, br_error *err) {
    const br_finished_pieces *pieces = &self->backup->journal.earlier;
    br_data_files *files = &self->earlier_files;
    for (size_t i = 0; i < pieces->list.count; i++) {
        size_t first = files->count;
        BR_TRY(br_journal_files(pieces->list.items[i].record, &self->strings, files, err));
        if (!BR_PUSH(&self->earlier,
                     (br_exported_piece){pieces->list.items[i].range, NULL, files->count - first}))
            return br_fail_memory(err);
    }
    for (size_t i = 0; i < files->count; i++) files->items[i].name = strchr(files->items[i].name, '/') + 1;
    for (size_t i = 0, first = 0; first < files->count; first += self->earlier.items[i++].file_count)
        self->earlier.items[i].files = files->items + first;
    self->request.earlier = self->earlier.items;
    self->request.earlier_count = self->earlier.count;
    self->request.on_piece = record_piece;
    self->request.context = self->backup;
    return BR_OK;
}

static br_status add_file(exporting *self, br_catalogue_family *family, br_data_file file,
                          br_written_files *files, br_error *err) {
    br_backup *backup = self->backup;
    BR_TRY(name_in_backup(backup, &file, &self->strings, err));
    file.range =
        br_range_move(&self->exported.strings, file.range, backup->catalogue.key_prefix, (br_slice){0});
    BR_TRY(br_arena_check(&self->exported.strings, err));
    BR_TRY(br_catalogue_add(&backup->catalogue, family, file, err));
    return br_written_files_add(files, file, family->name, err);
}

static br_status export_family(exporting *self, const br_scan *scans, size_t count, br_written_files *files,
                               br_error *err) {
    br_backup *backup = self->backup;
    BR_TRY(collect_ranges(self, scans, count, err));
    if (self->ranges.count == 0) return BR_OK;
    if (backup->journal.plan) BR_TRY(use_journal(self, err));
    BR_TRY(br_writer_describe_for_stores(&backup->writer, backup->options.send_credentials, &self->storage,
                                         err));
    br_status status = br_loop_run(ask_servers, self, 1, 1, err);
    uint64_t pieces = self->exported.pieces;
    br_result_count_ranges(backup->result, pieces + (status != BR_OK), pieces);
    BR_TRY(status);
    br_catalogue_family *family;
    BR_TRY(br_backup_family(backup, backup->source->families.items[self->request.family].name, &family, err));
    for (size_t i = 0; i < self->exported.files.count; i++)
        BR_TRY(add_file(self, family, self->exported.files.items[i], files, err));
    return BR_OK;
}

br_status br_backup_export(br_backup *backup, const br_scan *scans, size_t count, br_written_files *files,
                           br_error *err) {
    const br_key *key = &backup->writer.key;
    backup->catalogue.may_overlap = backup->source->exports->plain ? NULL : br_is_file_pair;
    backup->writer.missing_file_advice = backup->source->exports->missing_file_advice;
    backup->catalogue.key_prefix = backup->source->export_prefix;
    br_status status = BR_OK;
    for (size_t family = 0; status == BR_OK && family < backup->source->families.count; family++) {
        exporting self = {.backup = backup,
                          .request = {.family = family,
                                      .storage = &self.storage,
                                      .codec = backup->options.codec,
                                      .level = backup->options.level,
                                      .rate_limit = backup->options.rate_limit,
                                      .cipher_key = {key->bytes, key->size},
                                      .progress = &backup->result->progress}};
        status = export_family(&self, scans, count, files, err);
        free(self.ranges.items);
        free(self.earlier.items);
        free(self.earlier_files.items);
        br_arena_free(&self.strings);
        br_parameters_free(&self.storage);
        free(self.exported.files.items);
        br_arena_free(&self.exported.strings);
    }
    return status;
}

typedef struct {
    br_backup *backup;
    Backup__BackupMeta *meta;
    json_object *facts;
} describing;

static br_status describe_family(void *context, size_t index, br_error *err) {
    describing *self = context;
    br_source *source = self->backup->source;
    const br_catalogue_family *family = &self->backup->catalogue.families.items[index];
    br_export_contents contents = {family->ranges.items, family->ranges.count, family->files.items,
                                   family->files.count};
    return source->exports->describe(source, &contents, self->meta, self->facts, err);
}

br_status br_backup_describe_export(br_backup *backup, Backup__BackupMeta *meta, br_error *err) {
    describing self = {backup, meta, json_object_new_object()};
    if (!self.facts) return br_fail_memory(err);
    backup__backup_meta__init(meta);
    br_status status = br_loop_run(describe_family, &self, backup->catalogue.families.count, 1, err);
    json_object_iter fact;
    if (status == BR_OK)
        json_object_object_foreachC(self.facts, fact)
            br_result_set(backup->result, fact.key, json_object_get(fact.val));
    json_object_put(self.facts);
    return status;
}
