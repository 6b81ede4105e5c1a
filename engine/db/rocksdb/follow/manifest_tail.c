#include "db/rocksdb/follow/manifest_tail.h"

#include "base/crypto/checksum.h"
#include "db/feed.h"
#include "db/rocksdb/snapshot.h"

#include <inttypes.h>

/* CURRENT may move on, and the MANIFEST that it named be deleted, between reading one and opening the other.
 */
enum { TRIES_TO_OPEN = 3 };

static uint64_t mix(uint64_t hash, uint64_t value) {
    uint8_t bytes[16];
    br_store64(bytes, hash);
    br_store64(bytes + 8, value);
    return br_crc64((br_slice){bytes, sizeof bytes});
}

br_manifest_mark br_mark_manifest(const br_manifest *manifest) {
    uint64_t hash = 0;
    for (size_t i = 0; i < manifest->families.count; i++) {
        const br_family_state *family = &manifest->families.items[i];
        if (!family->dropped) hash = mix(mix(hash, family->id), br_crc64(family->name));
    }
    for (size_t i = 0; i < manifest->files.count; i++) {
        const br_live_file *file = manifest->files.items[i];
        if (!file->is_blob)
            hash = mix(mix(mix(hash, file->number), file->size), file->table.largest_sequence);
    }
    return (br_manifest_mark){manifest->number, manifest->applied_size, hash};
}

/* An ingestion that replaces a range removes and adds tables, as a compaction does. But a compaction's output
 * inherits an epoch from its input, and an ingested table gets a new one. Every RocksDB that can replace a
 * range records epochs. */
static bool adds_newer_epoch(const br_manifest_tail *tail, const br_version_edit *edit) {
    uint64_t newest = 0;
    for (size_t i = 0; i < edit->removed_tables.count; i++) {
        const br_live_file *file = br_manifest_file(&tail->manifest, edit->removed_tables.items[i]);
        if (file) newest = BR_MAX(newest, file->table.epoch);
    }
    for (size_t i = 0; i < edit->tables.count; i++)
        if (edit->tables.items[i].epoch > newest) return true;
    return false;
}

/* A flush moves its family's log number, and never writes sequence 0. */
static bool is_ingestion(const br_manifest_tail *tail, const br_version_edit *edit) {
    if (edit->removed_tables.count) return adds_newer_epoch(tail, edit);
    return edit->tables.count && (!edit->has_log_number || edit->tables.items[0].largest_sequence == 0);
}

/* Whether an edit may have dropped live keys. A compaction with no output looks like DeleteFilesInRange. Only
 * removing several tables, some of level 0, rules out both that call and DeleteFile (but not FIFO). */
static bool may_discard_data(const br_manifest_tail *tail, const br_version_edit *edit) {
    if (edit->tables.count || !edit->removed_tables.count) return false;
    if (tail->drops_old_tables || edit->removed_tables.count == 1) return true;
    for (size_t i = 0; i < edit->removed_tables.count; i++) {
        const br_live_file *file = br_manifest_file(&tail->manifest, edit->removed_tables.items[i]);
        if (file && file->table.level == 0) return false;
    }
    return true;
}

static br_status check_edit(void *context, const br_version_edit *edit, br_error *err) {
    br_manifest_tail *tail = context;
    /* The edits that repeat the state are the only ones without the next file number. */
    if (tail->restating && !edit->has_next_file) return BR_OK;
    if (tail->restating && br_mark_manifest(&tail->manifest).fingerprint != tail->mark.fingerprint)
        return br_fail_gap(tail->gap, BR_GAP_MISSED_FILE, err, "it does not continue %s",
                           br_name_file(BR_MANIFEST_FILE, tail->mark.number).text);
    tail->restating = false;
    if (edit->creates_family || edit->drops_family)
        return br_fail_gap(tail->gap, BR_GAP_FAMILY, err, "family %" PRIu64 " was %s", edit->family,
                           edit->creates_family ? "created" : "dropped");
    if (is_ingestion(tail, edit))
        return br_fail_gap(tail->gap, BR_GAP_INGESTION, err, "%s was ingested",
                           br_name_file(BR_TABLE_FILE, edit->tables.items[0].number).text);
    if (may_discard_data(tail, edit))
        return br_fail_gap(tail->gap, BR_GAP_DELETED_FILES, err, "%s was removed with nothing in its place",
                           br_name_file(BR_TABLE_FILE, edit->removed_tables.items[0]).text);
    return BR_OK;
}

static br_status fail_replaced(br_manifest_tail *tail, br_error *err) {
    return br_fail_gap(tail->gap, BR_GAP_REPLACED, err, "%s was replaced or cut short",
                       br_name_file(BR_MANIFEST_FILE, tail->mark.number).text);
}

static br_status read_new_edits(br_manifest_tail *tail, br_error *err) {
    br_manifest *manifest = &tail->manifest;
    BR_TRY(br_file_measure(manifest->log.file, err));
    if (manifest->log.file->size < manifest->log.offset) return fail_replaced(tail, err);
    if (manifest->log.file->size == manifest->log.offset) return BR_OK;
    manifest->check_edit = check_edit;
    manifest->check_context = tail;
    BR_TRY(br_manifest_catch_up(manifest, err));
    tail->mark = br_mark_manifest(manifest);
    return BR_OK;
}

/* Reads the marked MANIFEST, which has just been opened, up to the mark. */
static br_status skip_to_mark(br_manifest_tail *tail, br_error *err) {
    br_manifest *manifest = &tail->manifest;
    if (manifest->log.file->size < tail->mark.size) return fail_replaced(tail, err);
    manifest->log.file->size = tail->mark.size;
    BR_TRY(br_manifest_catch_up(manifest, err));
    return br_mark_manifest(manifest).fingerprint == tail->mark.fingerprint ? BR_OK
                                                                            : fail_replaced(tail, err);
}

static br_status follow_current(br_manifest_tail *tail, br_error *err) {
    br_manifest *manifest = &tail->manifest;
    uint64_t current;
    if (br_read_current(tail->home, &current, err) != BR_OK)
        return err->status == BR_NOT_FOUND ? br_fail_gap(tail->gap, BR_GAP_REPLACED, err, "CURRENT is gone")
                                           : br_error_status(err);
    if (current < tail->mark.number) return fail_replaced(tail, err);
    if (manifest->log.file) {
        /* Once CURRENT has moved on, the old MANIFEST is complete. */
        BR_TRY(read_new_edits(tail, err));
        if (current == manifest->number && br_file_is_at(manifest->log.file, tail->home.directory,
                                                         br_name_file(BR_MANIFEST_FILE, current).text))
            return BR_OK;
        br_manifest_close(manifest);
    }
    BR_TRY(br_manifest_open(manifest, tail->home, current, err));
    tail->restating = current != tail->mark.number;
    if (!tail->restating) BR_TRY(skip_to_mark(tail, err));
    return read_new_edits(tail, err);
}

br_status br_manifest_tail_catch_up(br_manifest_tail *tail, br_error *err) {
    for (int tries = 1;; tries++) {
        br_status status = follow_current(tail, err);
        if (status != BR_NOT_FOUND || tries == TRIES_TO_OPEN) return status;
    }
}
