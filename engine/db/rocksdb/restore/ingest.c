#include "db/rocksdb/restore/ingest.h"

#include "base/text.h"
#include "db/rocksdb/merge_operator.h"
#include "db/rocksdb/restore/child_process.h"
#include "db/rocksdb/restore/empty_database.h"

#include <rocksdb/c.h>

/* A database's OPTIONS, as the library reads them. */
typedef struct {
    rocksdb_env_t *env;
    rocksdb_cache_t *cache;
    rocksdb_options_t *database, **families;
    char **names;
    size_t count;
} saved_options;

typedef struct {
    rocksdb_options_t *options;
    rocksdb_comparator_t *comparator; /* Or NULL. */
} new_family;

typedef struct {
    saved_options saved;
    const json_object *recorded; /* The options for the families that are new. */
    rocksdb_options_t *defaults, *options;
    BR_LIST(new_family) created;
    BR_LIST(const char *) names;
    BR_LIST(const rocksdb_options_t *) family_options;
    rocksdb_column_family_handle_t **handles;
    rocksdb_t *db;
} session;

/* Turns librocksdb's error message, if any, into an error, and frees the message. */
static br_status check_message(char *message, br_status kind, const char *action, br_error *err) {
    if (!message) return BR_OK;
    br_error_set(err, kind, "librocksdb " BR_LIBROCKSDB_VERSION " could not %s: %s", action, message);
    rocksdb_free(message);
    return br_error_status(err);
}

static br_status load_options(saved_options *saved, const char *path, br_error *err) {
    saved->env = rocksdb_create_default_env();
    saved->cache = rocksdb_cache_create_lru(8 * BR_MIB);
    char *message = NULL;
    rocksdb_load_latest_options(path, saved->env, false, saved->cache, &saved->database, &saved->count,
                                &saved->names, &saved->families, &message);
    return check_message(message, BR_UNSUPPORTED, "read its OPTIONS file", err);
}

static void free_options(saved_options *saved) {
    if (saved->database)
        rocksdb_load_latest_options_destroy(saved->database, saved->names, saved->families, saved->count);
    if (saved->cache) rocksdb_cache_destroy(saved->cache);
    if (saved->env) rocksdb_env_destroy(saved->env);
}

/* "7.8.3" is 708. Patch releases change no format. */
static long release_of(const char *version) {
    char *rest;
    long major = strtol(version, &rest, 10);
    return major * 100 + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
}

static br_status check_family(br_rocksdb *database, size_t family, br_error *err) {
    br_tree *tree = &database->trees[family];
    const br_options_file *options = &database->snapshot.options;
    br_quoted name = br_quote(tree->family->name);
    if (!br_equals(tree->family->comparator, BR_BYTEWISE_COMPARATOR))
        return br_fail(err, BR_UNSUPPORTED, "family %s uses the comparator %s", name.text,
                       br_quote(tree->family->comparator).text);
    BR_TRY(br_rocksdb_check_scannable(database, family, err));
    if (!br_options_section_of(options, "CFOptions", tree->name))
        return br_fail(err, BR_UNSUPPORTED, "its OPTIONS file lacks family %s", name.text);

    const char *merge = br_family_option(options, tree->name, "merge_operator");
    if (*merge && !br_merge_is_built_in(merge))
        return br_fail(err, BR_UNSUPPORTED, "family %s uses the merge operator %s, which librocksdb lacks",
                       name.text, br_quote(br_slice_of(merge)).text);
    bool has_merged = tree->memtable->has_merges;
    long release = release_of(BR_LIBROCKSDB_VERSION);
    uint32_t newest_format = release >= 1004 ? 7 : release >= 806 ? 6 : 5;
    for (size_t i = 0; i < tree->tables.count; i++) {
        br_tree_table *table = &tree->tables.items[i];
        BR_TRY(br_tree_load(tree, table, err));
        if (*table->table->merge_operator) has_merged = true;
        if (table->table->format_version > newest_format)
            return br_fail(err, BR_UNSUPPORTED,
                           "it has tables of format_version %u, which librocksdb " BR_LIBROCKSDB_VERSION
                           " cannot read",
                           table->table->format_version);
    }
    if (has_merged && !*merge)
        return br_fail(err, BR_UNSUPPORTED,
                       "family %s was written with a merge operator that its OPTIONS file lacks", name.text);
    return BR_OK;
}

br_status br_ingest_check(br_rocksdb *database, br_error *err) {
    const br_options_file *options = &database->snapshot.options;
    if (database->snapshot.is_leveldb)
        return br_fail(err, BR_UNSUPPORTED,
                       "it is a LevelDB, which could not open what librocksdb adds to it");
    if (options->number == 0) return br_fail(err, BR_UNSUPPORTED, "it has no OPTIONS file to open it with");
    const char *version = br_option(options, "Version", "", "rocksdb_version");
    if (release_of(version) > release_of(BR_LIBROCKSDB_VERSION))
        return br_fail(err, BR_UNSUPPORTED,
                       "it was written by RocksDB %s, which is newer than this brlua's "
                       "librocksdb " BR_LIBROCKSDB_VERSION,
                       br_quote(br_slice_of(version)).text);
    for (size_t i = 0; i < database->tree_count; i++) BR_TRY(check_family(database, i, err));
    if (database->unflushed.torn || database->unflushed.undecided)
        return br_fail(err, BR_UNSUPPORTED, "it has %s, which its application must recover first",
                       database->unflushed.torn ? "a write-ahead log that ends in a torn record"
                                                : "prepared transactions");
    saved_options saved = {0};
    br_status status = load_options(&saved, database->path, err);
    free_options(&saved);
    return status;
}

static size_t index_of(const session *self, const char *name) {
    size_t at = 0;
    while (at < self->names.count && strcmp(self->names.items[at], name) != 0) at++;
    return at;
}

static int compare_bytewise(void *name, const char *a, size_t a_size, const char *b, size_t b_size) {
    (void)name;
    return br_compare((br_slice){(const uint8_t *)a, a_size}, (br_slice){(const uint8_t *)b, b_size});
}

static int compare_reversed(void *name, const char *a, size_t a_size, const char *b, size_t b_size) {
    return -compare_bytewise(name, a, a_size, b, b_size);
}

static const char *comparator_name(void *name) {
    return name;
}

static void keep_name(void *name) {
    (void)name;
}

static br_status make_family_options(session *self, const char *name, rocksdb_options_t **out,
                                     br_error *err) {
    br_family_options recorded = br_recorded_family_options(self->recorded, name);
    if (!BR_PUSH(&self->created, (new_family){0})) return br_fail_memory(err);
    new_family *family = &self->created.items[self->created.count - 1];
    *out = family->options = rocksdb_options_create();
    rocksdb_options_set_compression(*out, (int)recorded.codec);
    if (recorded.levels) rocksdb_options_set_num_levels(*out, recorded.levels);
    if (recorded.universal_compaction)
        rocksdb_options_set_compaction_style(*out, rocksdb_universal_compaction);
    if (!recorded.comparator) return BR_OK;
    /* RocksDB matches comparators by name, so one of the same name and order stands in for the application's.
     */
    family->comparator = rocksdb_comparator_create(
        (void *)recorded.comparator, keep_name,
        recorded.order == BR_ORDER_REVERSE ? compare_reversed : compare_bytewise, comparator_name);
    rocksdb_options_set_comparator(*out, family->comparator);
    return BR_OK;
}

static br_status add_family(session *self, const char *name, br_error *err) {
    if (index_of(self, name) < self->names.count) return BR_OK;
    rocksdb_options_t *options = NULL;
    for (size_t i = 0; i < self->saved.count; i++) {
        if (strcmp(self->saved.names[i], name) != 0) continue;
        options = self->saved.families[i];
        /* Compaction would run without the application's filters, and would delay the restore. */
        rocksdb_options_set_disable_auto_compactions(options, 1);
    }
    if (!options) BR_TRY(make_family_options(self, name, &options, err));
    return BR_PUSH(&self->names, name) && BR_PUSH(&self->family_options, options) ? BR_OK
                                                                                  : br_fail_memory(err);
}

static br_status configure(session *self, const char *path, const br_rocksdb *existing, br_error *err) {
    self->defaults = rocksdb_options_create();
    self->options = rocksdb_options_create();
    const char *changes =
        "create_if_missing=true;create_missing_column_families=true;fail_if_options_file_error=true";
    if (existing) {
        BR_TRY(load_options(&self->saved, path, err));
        changes = "create_if_missing=false;error_if_exists=false;create_missing_column_families=true;"
                  "wal_recovery_mode=kAbsoluteConsistency;paranoid_checks=true;best_efforts_recovery=false;"
                  "fail_if_options_file_error=true";
    }
    char *message = NULL;
    rocksdb_get_options_from_string(existing ? self->saved.database : self->defaults, changes, self->options,
                                    &message);
    BR_TRY(check_message(message, BR_UNSUPPORTED, "take its options", err));
    if (!existing) return add_family(self, "default", err);
    rocksdb_options_set_use_fsync(self->options, 0); /* child_process.c intercepts only fdatasync. */

    /* The recorded directories may be those of the database that this one was copied from. */
    rocksdb_options_set_wal_dir(self->options, existing->snapshot.wal_path.text);
    rocksdb_options_set_db_log_dir(self->options, "");
    for (size_t i = 0; i < existing->tree_count; i++) BR_TRY(add_family(self, existing->trees[i].name, err));
    return BR_OK;
}

static br_status open_database(session *self, const char *path, br_error *err) {
    self->handles = calloc(self->names.count + 1, sizeof *self->handles);
    if (!self->handles) return br_fail_memory(err);
    char *message = NULL;
    self->db = rocksdb_open_column_families(self->options, path, (int)self->names.count, self->names.items,
                                            self->family_options.items, self->handles, &message);
    return check_message(message, BR_IO, "open it", err);
}

static br_status ingest(session *self, const br_family_load *load, br_error *err) {
    if (load->tables.list.count == 0) return BR_OK;
    rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
    rocksdb_ingestexternalfileoptions_set_move_files(options, 1);
    char *message = NULL;
    rocksdb_ingest_external_file_cf(self->db, self->handles[index_of(self, load->name)],
                                    load->tables.list.items, load->tables.list.count, options, &message);
    rocksdb_ingestexternalfileoptions_destroy(options);
    if (check_message(message, BR_IO, "ingest", err) == BR_OK) return BR_OK;
    return br_wrap(err, "family %s", br_quote(br_slice_of(load->name)).text);
}

static void end_session(session *self) {
    if (self->db) {
        for (size_t i = 0; i < self->names.count; i++) rocksdb_column_family_handle_destroy(self->handles[i]);
        rocksdb_close(self->db);
    }
    for (size_t i = 0; i < self->created.count; i++) {
        rocksdb_options_destroy(self->created.items[i].options);
        if (self->created.items[i].comparator) rocksdb_comparator_destroy(self->created.items[i].comparator);
    }
    free(self->created.items);
    free(self->handles);
    free(self->names.items);
    free(self->family_options.items);
    rocksdb_options_destroy(self->options);
    rocksdb_options_destroy(self->defaults);
    free_options(&self->saved);
}

typedef struct {
    const char *path;
    const br_rocksdb *existing;
    const json_object *family_options;
    const br_family_load *loads;
    size_t count;
} ingestion;

static br_status ingest_all(void *context, size_t *done, br_error *err) {
    const ingestion *job = context;
    session self = {.recorded = job->family_options};
    br_status status = configure(&self, job->path, job->existing, err);
    for (size_t i = 0; status == BR_OK && i < job->count; i++)
        status = add_family(&self, job->loads[i].name, err);
    if (status == BR_OK && !job->existing)
        status = br_create_empty_database(job->path, self.names.items, self.names.count, self.recorded, err);
    if (status == BR_OK) status = open_database(&self, job->path, err);
    while (status == BR_OK && *done < job->count) {
        status = ingest(&self, &job->loads[*done], err);
        if (status == BR_OK) ++*done;
    }
    end_session(&self);
    return status;
}

br_status br_ingest(const char *path, const br_rocksdb *existing, const json_object *family_options,
                    const br_family_load *loads, size_t count, size_t *done, br_error *err) {
    return br_run_in_child(ingest_all, &(ingestion){path, existing, family_options, loads, count}, done, err);
}
