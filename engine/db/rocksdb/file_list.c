#include "db/rocksdb/file_list.h"

#include "base/text.h"
#include "base/threads/loop.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    char text[160];
    bool suspect;
} identity;

static br_status add(br_source_files *out, const char *name, br_source_file file, br_error *err) {
    file.name = br_arena_text(&out->strings, br_slice_of(name));
    if (file.identity) file.identity = br_arena_text(&out->strings, br_slice_of(file.identity));
    br_file_stamp stamp = file.immutable && !file.identity ? br_stamp_of(file.file) : (br_file_stamp){0};
    if (*stamp.text) file.stamp = br_arena_text(&out->strings, br_slice_of(stamp.text));
    if (!file.immutable) file.sound_size = file.file->size;
    return BR_PUSH(&out->list, file) ? br_arena_check(&out->strings, err) : br_fail_memory(err);
}

/* Identifies a table by the session that wrote it, which before RocksDB 7.3 only its properties name. The
 * text stays empty if the table names no session or cannot be parsed; a corrupt table also sets `suspect`. */
static br_status read_session_identity(const br_live_file *live, identity *out, br_error *err) {
    br_table *table;
    BR_TRY(br_loop_check(err));
    br_status status = br_open_live_table(live, &table, err);
    out->suspect = status == BR_CORRUPT;
    if (status == BR_UNSUPPORTED || out->suspect) return BR_OK;
    if (status != BR_OK) return br_wrap(err, "%s", br_name_live_file(live).text);
    char session[2 * sizeof table->session];
    br_hex(br_slice_of(table->session), session);
    if (*session) snprintf(out->text, sizeof out->text, "%s-%" PRIu64, session, table->original_number);
    br_table_close(table);
    return BR_OK;
}

/* An ingested table keeps its id but may get a sequence number written into it, so the identity has both. */
static br_status identify(const br_live_file *live, identity *out, br_error *err) {
    const br_table_meta *meta = &live->table;
    BR_TRY(read_session_identity(live, out, err));
    if (meta->has_unique_id) br_hex((br_slice){meta->unique_id, sizeof meta->unique_id}, out->text);
    size_t used = strlen(out->text);
    if (used)
        snprintf(out->text + used, sizeof out->text - used, "-%" PRIu64 "-%" PRIu64 "-%" PRIu64, live->number,
                 live->size, meta->largest_sequence);
    return BR_OK;
}

static br_status add_tables_and_blobs(const br_manifest *manifest, br_source_files *out, br_error *err) {
    for (size_t i = 0; i < manifest->files.count; i++) {
        const br_live_file *live = manifest->files.items[i];
        if (live->dead) continue;
        identity found = {.suspect = live->file->size != live->size};
        if (!live->is_blob) BR_TRY(identify(live, &found, err));
        br_source_file file = {.file = live->file,
                               .immutable = true,
                               .identity = *found.text ? found.text : NULL,
                               .sound_size = live->size,
                               .suspect = found.suspect};
        BR_TRY(add(out, br_name_live_file(live).text, file, err));
    }
    return BR_OK;
}

static br_status add_options(br_rocksdb *database, br_source_files *out, br_error *err) {
    const br_options_file *options = &database->snapshot.options;
    if (options->number == 0) return BR_OK;
    if (!database->portable_options) {
        br_buf text = {0};
        br_options_file_portable_text(options, &text);
        BR_TRY(br_file_of_bytes(&text, &database->portable_options, err));
    }
    return add(out, br_name_file(BR_OPTIONS_FILE, options->number).text,
               (br_source_file){.file = database->portable_options}, err);
}

static br_status add_manifest(br_rocksdb *database, br_source_files *out, br_error *err) {
    const br_manifest *manifest = &database->snapshot.manifest;
    br_file_name name = br_name_file(BR_MANIFEST_FILE, manifest->number);
    manifest->log.file->size = manifest->applied_size;
    if (manifest->has_path_ids && !database->portable_manifest)
        BR_TRY(br_manifest_without_paths(manifest, &database->portable_manifest, err));
    br_file *file = manifest->has_path_ids ? database->portable_manifest : manifest->log.file;
    BR_TRY(add(out, name.text, (br_source_file){.file = file}, err));
    if (!database->current) {
        br_buf text = {0};
        br_buf_append(&text, br_slice_of(name.text));
        br_buf_put(&text, '\n');
        BR_TRY(br_file_of_bytes(&text, &database->current, err));
    }
    return add(out, "CURRENT", (br_source_file){.file = database->current}, err);
}

static br_status add_damage(const br_snapshot *snapshot, br_source_files *out, br_error *err) {
    if (snapshot->wal_damage.status == BR_OK) return BR_OK;
    br_file_name name =
        snapshot->damaged_wal ? br_name_file(BR_WAL_FILE, snapshot->damaged_wal) : (br_file_name){"*.log"};
    out->damage = snapshot->wal_damage.text;
    out->damaged_name = br_arena_text(&out->strings, br_slice_of(name.text));
    return br_arena_check(&out->strings, err);
}

br_status br_rocksdb_list_files(br_rocksdb *database, br_source_files *out, br_error *err) {
    const br_snapshot *snapshot = &database->snapshot;
    for (size_t i = 0; i < snapshot->wals.count; i++) {
        br_held_wal wal = snapshot->wals.items[i];
        BR_TRY(add(out, br_name_file(BR_WAL_FILE, wal.number).text, (br_source_file){.file = wal.file}, err));
    }
    BR_TRY(add_damage(snapshot, out, err));
    BR_TRY(add_tables_and_blobs(&snapshot->manifest, out, err));
    BR_TRY(add_options(database, out, err));
    return add_manifest(database, out, err);
}
