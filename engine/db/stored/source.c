#include "db/stored/source.h"

#include "backup/expiries.h"
#include "backup/reader/open.h"
#include "base/text.h"
#include "db/restore_warnings.h"
#include "db/stored/cursor.h"
#include "db/stored/overlay.h"
#include "format/etcd_snapshot.h"
#include "storage/replacements.h"
#include "storage/schemes.h"

#include <inttypes.h>
#include <stdio.h>

/* A range is cut only between files, so that each is hashed once. */
static br_status split_tables(br_source *source, size_t family, br_range range, br_split_points *points,
                              br_error *err) {
    const br_catalogue_family *listed = &source->stored->catalogue.families.items[family];
    for (size_t i = 0; i < listed->files.count; i++) {
        const br_data_file *file = &listed->files.items[i];
        if (br_ranges_overlap(file->range, range))
            BR_TRY(br_split_points_add(points, file->range.to, file->size, err));
    }
    return BR_OK;
}

/* The changes are read when the first cursor needs them. */
static br_status load_overlay(br_stored_source *self, br_overlay **out, br_error *err) {
    pthread_mutex_lock(&self->mutex);
    *out = self->state;
    br_status status = *out ? BR_OK : br_overlay_load(&self->replay, out, err);
    if (status != BR_OK) br_overlay_free(*out);
    if (status == BR_OK && !self->state) self->state = *out;
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static br_status read_tables(br_source *source, size_t family, br_range range, bool to_count, br_cursor **out,
                             br_error *err) {
    (void)to_count;
    const br_catalogue_family *listed = &source->stored->catalogue.families.items[family];
    br_overlay *overlay = NULL;
    *out = NULL;
    if (source->replay) BR_TRY(load_overlay((br_stored_source *)source, &overlay, err));
    BR_TRY(br_stored_cursor_open(source->stored, NULL, listed, range, out, err));
    BR_TRY(br_expiries_attach(source->stored, NULL, listed->name, out, err));
    return overlay ? br_overlay_attach(overlay, range, out, err) : BR_OK;
}

static br_status check_table_totals(const br_stored *stored, br_error *err) {
    const br_catalogue_family *family = stored->catalogue.families.items;
    if (!family || br_stored_is_incremental(stored) ||
        br_table_totals_check(&stored->table_totals, family->files.items, family->files.count, err) == BR_OK)
        return BR_OK;
    return br_stored_wrap_error(stored, BR_META_NAME, false, err);
}

static const char *correct_api_version(const br_stored *stored, Backup__BackupMeta *meta) {
    if (!stored->result || meta->api_version != BACKUP__API_VERSION__V2) return NULL;
    meta->api_version = BACKUP__API_VERSION__V1;
    return "records API V2 for TiDB's tables, so br restore would refuse it";
}

static void destroy(br_source *source) {
    br_stored_source *self = (br_stored_source *)source;
    br_overlay_free(self->state);
    br_storage_close(self->replay.folder);
    br_stored_close(&self->stored);
    free(source);
}

static br_status recorded_options(br_source *source, json_object **out, br_error *err) {
    (void)err;
    *out = json_object_get(json_object_object_get(source->stored->result, "family_options"));
    return BR_OK;
}

static const br_source_ops tables = {
    .split = split_tables, .read = read_tables, .family_options = recorded_options, .destroy = destroy};
static const br_backup_kind raw_kind = {.name = "raw", .replays_changes = true, .source = &tables};
static const br_backup_kind txn_kind = {.name = "txn", .source = &tables};
static const br_backup_kind tidb_kind = {
    .name = "tidb", .source = &tables, .check_meta = check_table_totals, .correct_meta = correct_api_version};

static bool is_leveldb(const char *engine) {
    return engine && strcmp(engine, BR_LEVELDB_ENGINE) == 0;
}

/* NULL for the files of an engine that this release does not know. */
static const br_backup_kind *kind_of(const br_stored *stored, const char *engine) {
    if (stored->catalogue.copies.count)
        return !engine || is_leveldb(engine)         ? &br_file_kind
               : strcmp(engine, BR_ETCD_ENGINE) == 0 ? &br_etcd_snapshot_kind
                                                     : NULL;
    if (stored->meta->is_raw_kv) return &raw_kind;
    return stored->table_totals.schema_count ? &tidb_kind : &txn_kind;
}

static br_status open_in_repository(br_stored *stored, const br_access *access, const char *folder,
                                    br_error *err) {
    br_storage *repository, *storage;
    BR_TRY(br_storage_open(access->url, access->parameters, &repository, err));
    BR_TRY(br_show_replacements(&repository, err));
    br_status status = repository->ops->at(repository, folder, &storage, err);
    if (status == BR_OK) status = br_stored_open_in(stored, storage, access, err);
    if (status == BR_NOT_FOUND && stored->stored_meta.size == 0)
        br_error_set(err, status, "%s has no backup %s; brlua list shows those that it has", repository->url,
                     folder);
    br_storage_close(repository);
    return status;
}

static void describe_backup_of_br(br_source *source, const br_stored *stored) {
    source->consistent = !stored->meta->is_raw_kv;
    source->partial = stored->table_totals.schema_count > 0;
    if (source->consistent)
        source->position =
            br_arena_text(&source->strings, br_slice_of(br_name("%" PRIu64, stored->meta->end_version).text));
    for (size_t i = 0; i < stored->catalogue.families.count; i++)
        source->partial |= !br_catalogue_covers(&stored->catalogue.families.items[i], (br_range){0});
}

static void prepare_restore_warnings(br_source *source) {
    if (is_leveldb(source->engine)) source->pairs_warning = BR_LEVELDB_PAIRS_WARNING;
    size_t prepared =
        json_object_get_uint64(json_object_object_get(source->stored->result, "prepared_transactions"));
    if (!prepared) return;
    bool is_myrocks = br_source_find_family(source, BR_MYROCKS_FAMILY) < source->families.count;
    char text[sizeof BR_PREPARED_IN_MYROCKS + 20];
    snprintf(text, sizeof text, is_myrocks ? BR_PREPARED_IN_MYROCKS : BR_PREPARED_IN_FILES, prepared);
    source->files_warning = br_arena_text(&source->strings, br_slice_of(text));
}

static br_status describe(br_stored_source *self, br_error *err) {
    const br_stored *stored = &self->stored;
    br_source *source = &self->base;
    source->stored = stored;
    source->engine = br_json_get_string(stored->result, "engine");
    source->kind = kind_of(stored, source->engine);
    if (!source->kind)
        return br_fail(err, BR_UNSUPPORTED, "%s holds the files of the unknown engine %s; upgrade brlua",
                       stored->storage->url, br_quote(br_slice_of(source->engine)).text);
    source->ops = source->kind->source;
    source->url = stored->storage->url;
    source->position = br_json_get_string(stored->result, "backup_ts");
    source->consistent = json_object_get_boolean(json_object_object_get(stored->result, "consistent"));
    source->partial = json_object_get_boolean(json_object_object_get(stored->result, "partial"));
    if (!stored->result) describe_backup_of_br(source, stored);
    for (size_t i = 0; i < stored->catalogue.families.count; i++) {
        const br_catalogue_family *family = &stored->catalogue.families.items[i];
        if (!BR_PUSH(&source->families,
                     (br_family){family->name, family->ranges.items, family->ranges.count}))
            return br_fail_memory(err);
    }
    prepare_restore_warnings(source);
    if (br_stored_is_incremental(stored)) {
        source->partial = true;
        source->restore_refusal =
            "is incremental, so it has meaning only on top of its base; restore both into a cluster";
        BR_TRY(br_source_warn(
            source, err, "%s is incremental: it holds only what changed, and a scan leaves out its deletions",
            source->url));
    }
    const char *damaged = br_stored_damaged_file(stored);
    if (damaged)
        BR_TRY(br_source_warn(source, err,
                              "%s was made from a damaged database, which may not open or may lack data; see "
                              "%s, and the backup's damaged_files",
                              source->url, damaged));
    Backup__BackupMeta corrected = *stored->meta;
    const char *fault = source->kind->correct_meta ? source->kind->correct_meta(stored, &corrected) : NULL;
    if (fault)
        BR_TRY(br_source_warn(source, err, "%s %s; brlua copy makes a corrected copy", source->url, fault));
    if (stored->result && !*stored->seal.text)
        BR_TRY(br_source_warn(source, err,
                              "%s has lost its seal, so damage to backupmeta itself could go unnoticed%s",
                              source->url, stored->in_repository ? "; " BR_MEND_ADVICE : ""));
    return br_arena_check(&source->strings, err);
}

br_status br_stored_source_open(const br_access *access, const char *folder, br_source_options options,
                                br_source **out, br_error *err) {
    *out = NULL;
    br_stored_source *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    options.parameters = NULL;
    *self = (br_stored_source){.base.ops = &tables, .options = options, .mutex = PTHREAD_MUTEX_INITIALIZER};
    br_status status = folder ? open_in_repository(&self->stored, access, folder, err)
                              : br_stored_open(&self->stored, access, err);
    if (status == BR_OK) status = describe(self, err);
    if (status == BR_OK)
        *out = &self->base;
    else
        br_source_release(&self->base);
    return status;
}
