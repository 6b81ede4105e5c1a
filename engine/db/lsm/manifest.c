#include "db/lsm/manifest.h"

#include "db/lsm/blob_file.h"

#include <inttypes.h>

br_status br_check_live_size(const br_live_file *live, const br_file *file, br_error *err) {
    if (file->size == live->size) return BR_OK;
    return br_fail(err, BR_CORRUPT, "it has %" PRIu64 " bytes, but the MANIFEST says %" PRIu64, file->size,
                   live->size);
}

br_status br_check_live_table(const br_live_file *live, const br_table *table, br_error *err) {
    if (table->global_sequence && table->global_sequence != live->table.largest_sequence)
        return br_fail(err, BR_CORRUPT, "its global sequence number is not the one in the MANIFEST");
    return live->table.has_unique_id ? br_table_check_id(table, live->table.unique_id, err) : BR_OK;
}

br_status br_open_live_table(const br_live_file *live, br_table **out, br_error *err) {
    *out = NULL;
    BR_TRY(br_check_live_size(live, live->file, err));
    BR_TRY(br_table_open(live->file, out, err));
    if (br_check_live_table(live, *out, err) == BR_OK) return BR_OK;
    br_table_close(*out);
    *out = NULL;
    return br_error_status(err);
}

static int compare_families(const void *a, const void *b) {
    return BR_ORDER(((const br_family_state *)a)->id, ((const br_family_state *)b)->id);
}

br_family_state *br_manifest_family(const br_manifest *manifest, uint64_t id) {
    return BR_SEARCH(&manifest->families, &(br_family_state){.id = id}, compare_families);
}

static bool is_numbered_below(const void *file, const void *number) {
    return (*(br_live_file *const *)file)->number < *(const uint64_t *)number;
}

/* The index of the first file numbered at least `number`. */
static size_t lower_bound(const br_manifest *manifest, uint64_t number) {
    return BR_COUNT_PRECEDING(&manifest->files, &number, is_numbered_below);
}

br_live_file *br_manifest_file(const br_manifest *manifest, uint64_t number) {
    size_t at = lower_bound(manifest, number);
    return at < manifest->files.count && manifest->files.items[at]->number == number
               ? manifest->files.items[at]
               : NULL;
}

static br_status fail_contradiction(const char *action, uint64_t number, br_error *err) {
    return br_fail(err, BR_CORRUPT, "an edit %s %" PRIu64 ", which contradicts the edits before it", action,
                   number);
}

static br_status add_file(br_manifest *manifest, const br_live_file *fields, br_error *err) {
    const br_live_file *known = br_manifest_file(manifest, fields->number);
    /* The first edit of a goleveldb that has just recovered names the recovered table twice. */
    if (known && !manifest->has_rocksdb_fields && known->size == fields->size &&
        known->table.level == fields->table.level)
        return BR_OK;
    if (known) return fail_contradiction("adds file", fields->number, err);
    br_slice smallest = fields->table.smallest.key, largest = fields->table.largest.key;
    br_live_file *file = malloc(sizeof *file + smallest.size + largest.size);
    size_t at = lower_bound(manifest, fields->number);
    if (!file || !BR_PUSH(&manifest->files, file)) {
        free(file);
        return br_fail_memory(err);
    }
    *file = *fields;
    if (!file->is_blob) {
        file->table.smallest.key.data = memcpy(file->bounds, smallest.data, smallest.size);
        file->table.largest.key.data = memcpy(file->bounds + smallest.size, largest.data, largest.size);
    }
    br_live_file **slot = manifest->files.items + at;
    memmove(slot + 1, slot, (manifest->files.count - 1 - at) * sizeof *slot);
    *slot = file;
    return BR_OK;
}

static void remove_file_at(br_manifest *manifest, size_t at) {
    br_live_file **slot = manifest->files.items + at;
    br_file_close((*slot)->file);
    free(*slot);
    memmove(slot, slot + 1, (--manifest->files.count - at) * sizeof *slot);
}

static br_status create_family(br_manifest *manifest, uint64_t id, br_slice name, br_error *err) {
    if (br_manifest_family(manifest, id)) return fail_contradiction("creates family", id, err);
    br_family_state family = {.id = id,
                              .name = br_arena_copy(&manifest->strings, name),
                              .comparator = br_slice_of(BR_BYTEWISE_COMPARATOR)};
    if (!BR_PUSH(&manifest->families, family)) return br_fail_memory(err);
    BR_SORT(&manifest->families, compare_families);
    return BR_OK;
}

static void drop_family(br_manifest *manifest, br_family_state *family) {
    family->dropped = true;
    for (size_t at = manifest->files.count; at-- > 0;)
        if (manifest->files.items[at]->family == family->id) remove_file_at(manifest, at);
}

/* Removals come first, since a move between levels removes and adds one number. */
static br_status apply_files(br_manifest *manifest, const br_version_edit *edit, br_error *err) {
    for (size_t i = 0; i < edit->removed_tables.count; i++) {
        uint64_t number = edit->removed_tables.items[i];
        if (!br_manifest_file(manifest, number)) return fail_contradiction("removes table", number, err);
        remove_file_at(manifest, lower_bound(manifest, number));
    }
    for (size_t i = 0; i < edit->tables.count; i++) {
        const br_table_meta *table = &edit->tables.items[i];
        br_live_file file = {
            .number = table->number, .size = table->size, .family = edit->family, .table = *table};
        BR_TRY(add_file(manifest, &file, err));
        if (table->smallest_sequence == table->largest_sequence && table->largest_sequence &&
            !BR_PUSH(&manifest->ingested_sequences, table->largest_sequence))
            return br_fail_memory(err);
    }
    for (size_t i = 0; i < edit->blobs.count; i++) {
        const br_blob_meta *blob = &edit->blobs.items[i];
        br_live_file file = {.number = blob->number,
                             .size = blob->bytes + BR_BLOB_FILE_HEADER_SIZE + BR_BLOB_FILE_FOOTER_SIZE,
                             .family = edit->family,
                             .is_blob = true,
                             .blob_count = blob->count};
        BR_TRY(add_file(manifest, &file, err));
    }
    for (size_t i = 0; i < edit->garbage.count; i++) {
        br_live_file *file = br_manifest_file(manifest, edit->garbage.items[i].number);
        if (file) file->garbage_count += edit->garbage.items[i].count;
    }
    return BR_OK;
}

static br_status apply_wal_tracking(br_manifest *manifest, const br_version_edit *edit, br_error *err) {
    for (size_t i = 0; i < edit->wals.count; i++)
        if (!BR_PUSH(&manifest->tracked_wals, edit->wals.items[i])) return br_fail_memory(err);
    if (edit->untracked_below == 0) return BR_OK;
    size_t kept = 0;
    for (size_t i = 0; i < manifest->tracked_wals.count; i++)
        if (manifest->tracked_wals.items[i].number >= edit->untracked_below)
            manifest->tracked_wals.items[kept++] = manifest->tracked_wals.items[i];
    manifest->tracked_wals.count = kept;
    return BR_OK;
}

static br_status apply(br_manifest *manifest, const br_version_edit *edit, br_error *err) {
    if (manifest->check_edit) BR_TRY(manifest->check_edit(manifest->check_context, edit, err));
    if (edit->path_ids.count) manifest->has_path_ids = true;
    manifest->has_rocksdb_fields |= edit->has_rocksdb_fields;
    manifest->has_log_number |= edit->has_log_number;
    manifest->has_next_file |= edit->has_next_file;
    manifest->has_last_sequence |= edit->has_last_sequence;
    manifest->last_sequence = BR_MAX(manifest->last_sequence, edit->last_sequence);
    manifest->min_log_to_keep = BR_MAX(manifest->min_log_to_keep, edit->min_log_to_keep);
    if (edit->database_id.size) manifest->database_id = br_arena_copy(&manifest->strings, edit->database_id);
    BR_TRY(apply_wal_tracking(manifest, edit, err));

    if (edit->creates_family) BR_TRY(create_family(manifest, edit->family, edit->family_name, err));
    br_family_state *family = br_manifest_family(manifest, edit->family);
    if (!family) return fail_contradiction("changes family", edit->family, err);
    if (edit->drops_family) drop_family(manifest, family);
    if (family->dropped) return BR_OK;

    if (edit->comparator.size) {
        family->comparator = br_arena_copy(&manifest->strings, edit->comparator);
        family->has_comparator = true;
    }
    if (edit->log_number > family->log_number) {
        /* A family's first edit with a log number is no flush: it restates all the family's tables, and an
         * ingested table may be newer than the logs. */
        for (size_t i = 0; family->has_log_number && i < edit->tables.count; i++)
            family->flushed_sequence =
                BR_MAX(family->flushed_sequence, edit->tables.items[i].largest_sequence);
        family->log_number = edit->log_number;
        if (!BR_PUSH(&manifest->log_numbers, edit->log_number)) return br_fail_memory(err);
        family->flushed_unlogged = false;
    } else if (edit->log_number && edit->tables.count && !edit->removed_tables.count) {
        family->flushed_unlogged = true;
    }
    family->has_log_number |= edit->has_log_number;
    BR_TRY(br_arena_check(&manifest->strings, err));
    return apply_files(manifest, edit, err);
}

static br_status apply_group(br_manifest *manifest, br_error *err) {
    br_status status = br_buf_check(&manifest->group, err);
    for (br_decoder in = br_decode(br_buf_slice(&manifest->group)); status == BR_OK && in.left;) {
        br_version_edit edit;
        status = br_version_edit_decode(br_take_string(&in), &edit, err);
        if (status == BR_OK) status = apply(manifest, &edit, err);
        br_version_edit_free(&edit);
    }
    manifest->group.size = 0;
    return status;
}

/* An atomic group is held back until its last edit. A group that stays unfinished is never applied. */
static br_status apply_or_buffer(br_manifest *manifest, br_slice record, const br_version_edit *edit,
                                 br_error *err) {
    if (manifest->group.size && (!edit->in_group || edit->group_remaining + 1 != manifest->group_remaining))
        return br_fail(err, BR_CORRUPT, "an atomic group of edits is broken");
    if (!edit->in_group) return apply(manifest, edit, err);
    br_put_varint(&manifest->group, record.size);
    br_buf_append(&manifest->group, record);
    manifest->group_remaining = edit->group_remaining;
    return edit->group_remaining ? br_buf_check(&manifest->group, err) : apply_group(manifest, err);
}

static br_status replay(br_manifest *manifest, br_error *err) {
    for (;;) {
        br_slice record;
        bool found;
        BR_TRY(br_log_next(&manifest->log, &record, &found, err));
        if (!found) break;
        br_version_edit edit;
        br_status status = br_version_edit_decode(record, &edit, err);
        if (status == BR_OK) status = apply_or_buffer(manifest, record, &edit, err);
        br_version_edit_free(&edit);
        BR_TRY(status);
        if (manifest->group.size == 0) manifest->applied_size = manifest->log.offset;
    }
    if (manifest->has_log_number && manifest->has_next_file && manifest->has_last_sequence) return BR_OK;
    return br_fail(err, BR_CORRUPT, "it is incomplete");
}

/* Blob files are never removed from the MANIFEST; they die when no table can refer to them. */
static void find_dead_blobs(br_manifest *manifest) {
    br_live_file **files = manifest->files.items;
    size_t count = manifest->files.count;
    for (size_t i = 0; i < manifest->families.count; i++)
        manifest->families.items[i].oldest_blob = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        files[i]->dead = files[i]->is_blob && files[i]->garbage_count >= files[i]->blob_count;
    for (size_t i = 0; i < count; i++) {
        uint64_t oldest = files[i]->table.oldest_blob;
        if (oldest == 0) continue;
        br_family_state *family = br_manifest_family(manifest, files[i]->family);
        family->oldest_blob = BR_MIN(family->oldest_blob, oldest);
        br_live_file *named = br_manifest_file(manifest, oldest);
        if (named) named->dead = false;
    }
    for (size_t i = 0; i < count; i++)
        if (files[i]->is_blob &&
            files[i]->number < br_manifest_family(manifest, files[i]->family)->oldest_blob)
            files[i]->dead = true;
}

br_status br_manifest_catch_up(br_manifest *manifest, br_error *err) {
    if (replay(manifest, err) != BR_OK)
        return br_wrap(err, "%s", br_name_file(BR_MANIFEST_FILE, manifest->number).text);
    find_dead_blobs(manifest);
    BR_SORT(&manifest->ingested_sequences, br_compare_numbers);
    return BR_OK;
}

br_status br_manifest_open(br_manifest *manifest, br_folder folder, uint64_t number, br_error *err) {
    BR_TRY(br_folder_open(folder, br_name_file(BR_MANIFEST_FILE, number).text, &manifest->log.file, err));
    manifest->number = number;
    return create_family(manifest, 0, br_slice_of("default"), err);
}

static br_status append_without_paths(br_slice record, br_buf *scratch, br_buf *out, br_error *err) {
    br_buf_assign(scratch, record);
    BR_TRY(br_buf_check(scratch, err));
    br_version_edit edit;
    br_status status = br_version_edit_decode(br_buf_slice(scratch), &edit, err);
    for (size_t i = 0; i < edit.path_ids.count; i++) *(uint8_t *)edit.path_ids.items[i] = 0;
    br_version_edit_free(&edit);
    br_log_append(out, br_buf_slice(scratch));
    return status;
}

br_status br_manifest_without_paths(const br_manifest *manifest, br_file **out, br_error *err) {
    br_log log = {.file = manifest->log.file};
    br_buf bytes = {0}, scratch = {0};
    br_status status = BR_OK;
    for (bool found = true; status == BR_OK && found;) {
        br_slice record;
        status = br_log_next(&log, &record, &found, err);
        if (status == BR_OK && found) status = append_without_paths(record, &scratch, &bytes, err);
    }
    if (status == BR_OK) status = br_file_of_bytes(&bytes, out, err);
    br_buf_free(&bytes);
    br_buf_free(&scratch);
    br_log_free(&log);
    return status;
}

void br_manifest_close(br_manifest *manifest) {
    while (manifest->files.count) remove_file_at(manifest, manifest->files.count - 1);
    free(manifest->files.items);
    free(manifest->families.items);
    free(manifest->tracked_wals.items);
    free(manifest->ingested_sequences.items);
    free(manifest->log_numbers.items);
    br_file_close(manifest->log.file);
    br_log_free(&manifest->log);
    br_arena_free(&manifest->strings);
    br_buf_free(&manifest->group);
    *manifest = (br_manifest){0};
}
