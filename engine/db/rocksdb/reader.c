#include "db/rocksdb/reader.h"

#include "base/text.h"
#include "db/restore_warnings.h"
#include "db/rocksdb/salvage.h"
#include "db/rocksdb/wal_loss.h"

#include <inttypes.h>
#include <stdio.h>

/* A live writer may truncate or recycle a WAL while it is read. Only real damage outlasts a retry. */
enum { TRIES_WHILE_LIVE = 3 };

br_status br_rocksdb_wrap_error(const br_rocksdb *self, br_error *err) {
    if (self->is_backup && (err->status == BR_CORRUPT || err->status == BR_NOT_FOUND))
        err->status = BR_DAMAGED;
    return br_wrap(err, "%s", self->base.url);
}

static br_status add_advice(const char *advice, br_error *err) {
    br_error cause = *err;
    return br_fail(err, cause.status, "%s. %s", cause.text, br_name_options(advice).text);
}

br_status br_rocksdb_wrap_scan_error(const br_rocksdb *database, br_error *err) {
    if (err->status == BR_UNSUPPORTED && !database->damage)
        add_advice(database->is_backup ? "The backup can still be restored whole"
                                       : BR_FILE_MODE_ADVICE " ({option:mode} file) copies it as it is",
                   err);
    if (err->status == BR_CORRUPT && !database->is_backup) add_advice(BR_DAMAGED_FILE_ADVICE, err);
    return br_rocksdb_wrap_error(database, err);
}

br_status br_rocksdb_check_scannable(const br_rocksdb *self, size_t family, br_error *err) {
    if (self->unflushed.scan_error.status != BR_OK) return (*err = self->unflushed.scan_error).status;
    const br_tree *tree = &self->trees[family];
    BR_TRY(br_tree_check_order(tree, err));
    const char *factory = br_family_option(&self->snapshot.options, tree->name, "table_factory");
    br_slice format = br_parse_option_object(br_slice_of(factory)).name;
    if (!br_equals(format, "PlainTable") && !br_equals(format, "CuckooTable")) return BR_OK;
    return br_fail(err, BR_UNSUPPORTED, "family %s uses %s; a scan can read only block-based tables",
                   br_quote(tree->family->name).text, br_quote(format).text);
}

static br_status replay_wals(br_rocksdb *self, br_error *err) {
    const br_parameters *parameters = self->options.parameters;
    br_replay_purpose purpose = br_parameter(parameters, "files-only")      ? BR_ONLY_CHECK_WRITES
                                : br_parameter(parameters, "few-unflushed") ? BR_KEEP_FEW_WRITES
                                                                            : BR_KEEP_WRITES;
    return br_replay_wals(&self->snapshot, purpose, &self->unflushed, err);
}

static br_status replay_and_check_wals(br_rocksdb *self, br_error *err) {
    BR_TRY(replay_wals(self, err));
    if (self->snapshot.wal_damage.status != BR_OK) return (*err = self->snapshot.wal_damage).status;
    return br_check_for_lost_wals(&self->snapshot, &self->unflushed, &self->snapshot.damaged_wal, err);
}

/* Damaged logs can still be copied as they are, if the caller wants that, but not scanned. */
static br_status accept_damaged_wals(br_rocksdb *self, br_error *err) {
    if (!br_parameter(self->options.parameters, "allow-damaged"))
        return add_advice(BR_DAMAGED_FILE_ADVICE, err);
    self->snapshot.wal_damage = self->unflushed.scan_error = *err;
    return BR_OK;
}

static br_status snapshot_and_replay(br_rocksdb *self, br_liveness liveness, br_error *err) {
    for (int tries = 1;; tries++) {
        br_status status =
            br_snapshot_take(&self->snapshot, self->path, self->options.parameters, liveness, err);
        bool taken = status == BR_OK;
        if (taken) status = replay_and_check_wals(self, err);
        if (status != BR_CORRUPT || liveness == BR_KNOWN_STOPPED) return status;
        if (!self->snapshot.live || tries == TRIES_WHILE_LIVE)
            return taken ? accept_damaged_wals(self, err) : add_advice(BR_REPAIR_ADVICE, err);
        br_unflushed_free(&self->unflushed);
        br_snapshot_free(&self->snapshot);
    }
}

static br_status init_trees(br_rocksdb *self, br_error *err) {
    static const br_range everything;
    const br_manifest *manifest = &self->snapshot.manifest;
    self->trees = calloc(manifest->families.count, sizeof *self->trees);
    if (!self->trees) return br_fail_memory(err);
    for (size_t i = 0; i < manifest->families.count; i++) {
        const br_family_state *family = &manifest->families.items[i];
        if (family->dropped) continue;
        br_tree *tree = &self->trees[self->tree_count++];
        BR_TRY(br_tree_init(tree, manifest, family, &self->unflushed.memtables[i], self->options.parameters,
                            err));
        if (!BR_PUSH(&self->base.families, (br_family){tree->name, &everything, 1}))
            return br_fail_memory(err);
    }
    return BR_OK;
}

/* Nothing records that an application writes with disableWAL, so a warning rests on indirect evidence. */
static br_status warn_of_unlogged_writes(br_rocksdb *self, br_error *err) {
    static const char advice[] =
        "The backup lacks such writes until they are flushed, and its families may stand "
        "at different moments; have the application flush first";
    if (self->unflushed.missing_sequence)
        return br_source_warn(&self->base, err,
                              "the write-ahead log skips sequence number %" PRIu64
                              ", a sign of unlogged writes (disableWAL) or of a lost log file. %s",
                              self->unflushed.missing_sequence, advice);
    for (size_t i = 0; self->snapshot.live && !self->snapshot.is_leveldb && i < self->tree_count; i++)
        if (self->trees[i].family->flushed_unlogged)
            return br_source_warn(&self->base, err, "family %s has taken unlogged writes (disableWAL). %s",
                                  br_quote(self->trees[i].family->name).text, advice);
    return BR_OK;
}

static br_status warn_of_missing_writes(br_rocksdb *self, br_error *err) {
    const br_snapshot *snapshot = &self->snapshot;
    br_source *source = &self->base;
    if (snapshot->wals.count == 0)
        BR_TRY(br_source_warn(source, err,
                              "the database has no write-ahead log; if one was lost or lies "
                              "elsewhere ({option:wal_dir}), its latest writes are missing"));
    if (snapshot->live && strcmp(br_database_option(&snapshot->options, "manual_wal_flush"), "true") == 0)
        BR_TRY(br_source_warn(source, err,
                              "the database uses manual_wal_flush, so writes that its application "
                              "has not yet flushed to the log are missing"));
    /* An old LevelDB writes through a mapping, which leaves zeros after the last edit. */
    bool may_be_padded = snapshot->is_leveldb && !snapshot->manifest.log.torn;
    if (!snapshot->live && !may_be_padded &&
        snapshot->manifest.applied_size < snapshot->manifest.log.file->size)
        BR_TRY(
            br_source_warn(source, err,
                           "the MANIFEST ends in an unfinished edit; that is harmless after a crash, but if "
                           "the file was cut short, the tables that it added last are missing"));
    return warn_of_unlogged_writes(self, err);
}

static br_status warn_of_memory(br_rocksdb *self, br_error *err) {
    if (self->unflushed.spill_error.status == BR_OK) return BR_OK;
    return br_source_warn(&self->base, err, "its many unflushed writes had to stay in memory: %s",
                          self->unflushed.spill_error.text);
}

static br_status add_warnings(br_rocksdb *self, br_error *err) {
    br_source *source = &self->base;
    BR_TRY(warn_of_missing_writes(self, err));
    self->may_lack_writes = source->warnings.list.count || self->snapshot.wal_damage.status != BR_OK;
    if (self->snapshot.remote)
        BR_TRY(br_source_warn(source, err,
                              "the database is on a network file system, where a snapshot holds only "
                              "if its writer is stopped or runs on this host"));
    if (self->unflushed.undecided)
        BR_TRY(br_source_warn(source, err,
                              br_source_find_family(source, BR_MYROCKS_FAMILY) < source->families.count
                                  ? BR_PREPARED_IN_MYROCKS
                                  : BR_PREPARED_IN_SOURCE,
                              self->unflushed.undecided));
    return warn_of_memory(self, err);
}

static br_status finish_opening(br_rocksdb *self, br_error *err) {
    BR_TRY(init_trees(self, err));
    self->options.parameters = NULL; /* The caller lends the parameters only while the source opens. */
    if (self->snapshot.is_leveldb) {
        self->base.engine = BR_LEVELDB_ENGINE;
        self->base.pairs_warning = BR_LEVELDB_PAIRS_WARNING;
    }
    char position[21];
    snprintf(position, sizeof position, "%" PRIu64, self->unflushed.last_sequence);
    self->base.position = br_arena_text(&self->base.strings, br_slice_of(position));
    return br_arena_check(&self->base.strings, err);
}

br_status br_rocksdb_load_directory(br_rocksdb *self, const char *path, br_liveness liveness, br_error *err) {
    self->path = br_arena_text(&self->base.strings, br_slice_of(path));
    BR_TRY(br_arena_check(&self->base.strings, err));
    BR_TRY(snapshot_and_replay(self, liveness, err));
    /* A caller that holds the LOCK is about to write, so it must be able to read every existing key. */
    if (liveness == BR_KNOWN_STOPPED && self->unflushed.scan_error.status != BR_OK)
        return br_rocksdb_check_scannable(self, 0, err);
    BR_TRY(finish_opening(self, err));
    return add_warnings(self, err);
}

static br_status salvage(br_rocksdb *self, br_error *err) {
    BR_TRY(br_salvage_wals(self->damage, &self->snapshot, &self->unflushed, err));
    BR_TRY(finish_opening(self, err));
    for (size_t i = 0; i < self->tree_count; i++) BR_TRY(br_salvage_tree(self->damage, &self->trees[i], err));
    return BR_OK;
}

br_status br_rocksdb_load_backup(br_rocksdb *self, const br_file_set *set, br_error *err) {
    self->is_backup = true;
    self->damage = set->damage;
    BR_TRY(br_snapshot_from_files(&self->snapshot, set, err));
    if (self->damage) return salvage(self, err);
    BR_TRY(replay_wals(self, err));
    if (self->unflushed.torn) return br_fail(err, BR_CORRUPT, "a write-ahead log is cut short");
    BR_TRY(warn_of_memory(self, err));
    return finish_opening(self, err);
}
