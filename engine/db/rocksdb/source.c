#include "db/rocksdb/source.h"

#include "base/text.h"
#include "db/rocksdb/cursor.h"

#include <inttypes.h>
#include <stdio.h>

/* A live writer may truncate or recycle a WAL while we read it. Real damage is still there on the next try.
 */
enum { TRIES_WHILE_LIVE = 3 };

static br_status split(br_source *source, size_t family, br_range range, br_marks *marks, br_error *err) {
    br_tree *tree = &((br_rocksdb *)source)->trees[family];
    if (br_tree_check(tree, err) == BR_OK && br_tree_split(tree, range, marks, err) == BR_OK) return BR_OK;
    return br_wrap(err, "%s", source->url);
}

static br_status read_range(br_source *source, size_t family, br_range range, br_cursor **out,
                            br_error *err) {
    br_rocksdb *self = (br_rocksdb *)source;
    br_tree *tree = &self->trees[family];
    *out = NULL;
    if (br_tree_check(tree, err) == BR_OK &&
        br_tree_cursor_open(tree, range, &self->options, source->url, out, err) == BR_OK)
        return BR_OK;
    return br_wrap(err, "%s", source->url);
}

static void destroy(br_source *source) {
    br_rocksdb *self = (br_rocksdb *)source;
    for (size_t i = 0; i < self->tree_count; i++) br_tree_free(&self->trees[i]);
    free(self->trees);
    br_unflushed_free(&self->unflushed);
    br_snapshot_free(&self->snapshot);
    free(self);
}

static br_status fix_view(br_rocksdb *self, const char *path, br_liveness liveness, br_error *err) {
    for (int tries = 1;; tries++) {
        br_status status = br_snapshot_take(&self->snapshot, path,
                                            br_parameter(self->options.parameters, "wal-dir"), liveness, err);
        if (status == BR_OK) status = br_replay_wals(&self->snapshot, &self->unflushed, err);
        if (status != BR_CORRUPT || !self->snapshot.live || tries == TRIES_WHILE_LIVE) return status;
        br_unflushed_free(&self->unflushed);
        br_snapshot_free(&self->snapshot);
    }
}

static br_status plant_trees(br_rocksdb *self, br_error *err) {
    static const br_range everything;
    const br_manifest *manifest = &self->snapshot.manifest;
    self->trees = calloc(manifest->families.count, sizeof *self->trees);
    if (!self->trees) return br_fail_memory(err);
    for (size_t i = 0; i < manifest->families.count; i++) {
        const br_family_state *family = &manifest->families.items[i];
        if (family->dropped) continue;
        br_tree *tree = &self->trees[self->tree_count++];
        BR_TRY(br_tree_init(tree, &self->snapshot, family, &self->unflushed.memtables[i], err));
        if (!BR_PUSH(&self->base.families, (br_family){tree->name, &everything, 1}))
            return br_fail_memory(err);
    }
    return BR_OK;
}

/* Nothing records that an application writes with disableWAL, so these are only signs. */
static br_status warn_of_unlogged_writes(br_rocksdb *self, br_error *err) {
    static const char advice[] =
        "The backup lacks such writes until they are flushed, and its families may stand "
        "at different moments; have the application flush first";
    if (self->unflushed.missing_sequence)
        return br_source_warn(&self->base, err,
                              "the write-ahead log skips sequence number %" PRIu64
                              ", a sign of unlogged writes (disableWAL) or of a lost log file. %s",
                              self->unflushed.missing_sequence, advice);
    for (size_t i = 0; self->snapshot.live && i < self->tree_count; i++)
        if (self->trees[i].family->flushed_unlogged)
            return br_source_warn(&self->base, err, "family %s has taken unlogged writes (disableWAL). %s",
                                  br_quote(self->trees[i].family->name).text, advice);
    return BR_OK;
}

static br_status add_warnings(br_rocksdb *self, br_error *err) {
    const br_snapshot *snapshot = &self->snapshot;
    br_source *source = &self->base;
    if (snapshot->wals.count == 0)
        BR_TRY(br_source_warn(source, err,
                              "the database has no write-ahead log; if one was lost or lies "
                              "elsewhere (--wal-dir), its latest writes are missing"));
    if (snapshot->live && strcmp(br_database_option(&snapshot->options, "manual_wal_flush"), "true") == 0)
        BR_TRY(br_source_warn(source, err,
                              "the database uses manual_wal_flush, so writes that its application "
                              "has not yet flushed to the log are missing"));
    if (snapshot->remote)
        BR_TRY(br_source_warn(source, err,
                              "the database is on a network file system, where a snapshot holds only "
                              "if its writer is stopped or runs on this host"));
    if (self->unflushed.undecided)
        BR_TRY(br_source_warn(source, err, "prepared transactions that are still undecided are left out: %zu",
                              self->unflushed.undecided));
    return warn_of_unlogged_writes(self, err);
}

static br_status load(br_rocksdb *self, const br_url *url, br_liveness liveness, br_error *err) {
    BR_TRY(fix_view(self, url->path.text, liveness, err));
    BR_TRY(plant_trees(self, err));
    BR_TRY(add_warnings(self, err));
    br_snapshot_release_wals(&self->snapshot);
    self->options.parameters = NULL; /* They were only borrowed. */

    char position[21];
    snprintf(position, sizeof position, "%" PRIu64, self->unflushed.last_sequence);
    br_arena *strings = &self->base.strings;
    self->base.position = br_arena_text(strings, br_slice_of(position));
    self->base.url = br_arena_text(strings, br_slice_of(url->text));
    self->path = br_arena_text(strings, br_slice_of(url->path.text));
    return br_arena_check(strings, err);
}

br_status br_rocksdb_open(const br_url *url, const br_source_options *options, br_liveness liveness,
                          br_rocksdb **out, br_error *err) {
    static const br_source_ops ops = {.split = split, .read = read_range, .destroy = destroy};
    *out = NULL;
    br_rocksdb *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (br_rocksdb){.base = {.ops = &ops, .consistent = true}, .options = *options};
    if (load(self, url, liveness, err) != BR_OK) {
        br_source_release(&self->base);
        return br_wrap(err, "%s", url->text);
    }
    *out = self;
    return BR_OK;
}

br_status br_rocksdb_source_open(const br_url *url, const br_source_options *options, br_source **out,
                                 br_error *err) {
    br_rocksdb *database;
    BR_TRY(br_rocksdb_open(url, options, BR_MAY_BE_LIVE, &database, err));
    *out = &database->base;
    return BR_OK;
}
