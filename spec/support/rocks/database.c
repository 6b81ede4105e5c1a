#include "database.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"
#include "options.h"
#include "options_file.h"

static const char quiet_options[] =
    "info_log_level=HEADER_LEVEL;keep_log_file_num=1;stats_dump_period_sec=0;max_file_opening_threads=1";

/* Both are harmless where not needed. Without the first, a WAL that holds a prepared transaction is refused;
 * without the second, RocksDB 11 crashes on a MANIFEST that tracks WALs. */
static const char reader_options[] = "allow_2pc=true;track_and_verify_wals_in_manifest=true";

static bool exists(const char *directory) {
    char *current = must_format("%s/CURRENT", directory);
    bool found = access(current, F_OK) == 0;
    free(current);
    return found;
}

/* A copy's OPTIONS names the original's WALs, so following it could hide that the copy lacks its own. */
static void require_explicit_wal_dir(const database_settings *settings) {
    char *recorded = options_file_lookup(settings->directory, "DBOptions", "wal_dir");
    if (recorded && !strstr(settings->options, "wal_dir="))
        fail("%s was written with wal_dir=%s: say which wal_dir to use", settings->directory, recorded);
    free(recorded);
}

static family *append_family(database *db, const char *name) {
    db->families = must_resize(db->families, (db->family_count + 1) * sizeof *db->families);
    family *added = &db->families[db->family_count++];
    *added = (family){must_format("%s", name), rocksdb_options_create_copy(db->options), NULL};
    return added;
}

static void release_family(family *released) {
    rocksdb_column_family_handle_destroy(released->handle);
    rocksdb_options_destroy(released->options);
    free(released->name);
}

static void apply_recorded(const database *db, family *existing, const char *option) {
    char *section = must_format("CFOptions \"%s\"", existing->name);
    char *value = options_file_lookup(db->settings.directory, section, option);
    if (value) {
        char *text = must_format("%s=%s", option, value);
        options_apply(existing->options, text);
        free(text);
    }
    free(value);
    free(section);
}

static void append_existing_families(database *db) {
    size_t count;
    char **names = rocksdb_list_column_families(db->options, db->settings.directory, &count, library_error());
    fail_on_library_error("list families");
    if (count == 0) fail("%s has no family", db->settings.directory);
    for (size_t i = 0; i < count; i++) {
        family *existing = append_family(db, names[i]);
        apply_recorded(db, existing, "comparator");
        /* Without it the library would open the database all the same, and drop the rest of the WAL. */
        apply_recorded(db, existing, "merge_operator");
    }
    rocksdb_list_column_families_destroy(names, count);
}

/* Older libraries lack it. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
__attribute__((weak)) void
rocksdb_transactiondb_options_set_write_policy(rocksdb_transactiondb_options_t *options, int policy);

static void choose_write_prepared(rocksdb_transactiondb_options_t *options) {
    if (!rocksdb_transactiondb_options_set_write_policy) fail("this library cannot choose a write policy");
    rocksdb_transactiondb_options_set_write_policy(options, 1);
}

static void open_families(database *db) {
    const char *directory = db->settings.directory;
    int count = (int)db->family_count;
    const char **names = must_resize(NULL, db->family_count * sizeof *names);
    const rocksdb_options_t **options = must_resize(NULL, db->family_count * sizeof *options);
    rocksdb_column_family_handle_t **handles = must_resize(NULL, db->family_count * sizeof *handles);
    int *ttls = must_resize(NULL, db->family_count * sizeof *ttls);
    for (int i = 0; i < count; i++) {
        names[i] = db->families[i].name;
        options[i] = db->families[i].options;
        ttls[i] = db->settings.ttl_seconds;
    }
    switch (db->settings.mode) {
    case OPEN_PLAIN:
        db->plain = rocksdb_open_column_families(db->options, directory, count, names, options, handles,
                                                 library_error());
        break;
    case OPEN_READ_ONLY:
        db->plain = rocksdb_open_for_read_only_column_families(db->options, directory, count, names, options,
                                                               handles, 0, library_error());
        break;
    case OPEN_TTL:
        db->plain = rocksdb_open_column_families_with_ttl(db->options, directory, count, names, options,
                                                          handles, ttls, library_error());
        break;
    case OPEN_TRANSACTIONS: {
        rocksdb_transactiondb_options_t *defaults = rocksdb_transactiondb_options_create();
        if (db->settings.write_prepared) choose_write_prepared(defaults);
        db->transactional = rocksdb_transactiondb_open_column_families(
            db->options, defaults, directory, count, names, options, handles, library_error());
        rocksdb_transactiondb_options_destroy(defaults);
        break;
    }
    }
    fail_on_library_error("open");
    for (int i = 0; i < count; i++) db->families[i].handle = handles[i];
    free(ttls);
    free(handles);
    free(options);
    free(names);
}

static int compare_ids(const void *a, const void *b) {
    uint32_t a_id = rocksdb_column_family_handle_get_id(((const family *)a)->handle);
    uint32_t b_id = rocksdb_column_family_handle_get_id(((const family *)b)->handle);
    return (a_id > b_id) - (a_id < b_id);
}

database *database_open(database_settings settings) {
    database *db = must_resize(NULL, sizeof *db);
    *db = (database){.settings = settings, .options = rocksdb_options_create()};
    bool read_only = settings.mode == OPEN_READ_ONLY;
    options_apply(db->options, quiet_options);
    options_apply(db->options, read_only ? reader_options : "create_if_missing=true");
    options_apply(db->options, settings.options);
    if (exists(settings.directory)) {
        require_explicit_wal_dir(&settings);
        append_existing_families(db);
    } else {
        if (read_only) fail("%s is not a database", settings.directory);
        family *created = append_family(db, "default");
        if (settings.default_options) options_apply(created->options, settings.default_options);
    }
    open_families(db);
    qsort(db->families, db->family_count, sizeof *db->families, compare_ids);
    return db;
}

void database_close(database *db) {
    for (size_t i = 0; i < db->family_count; i++) release_family(&db->families[i]);
    if (db->transactional) rocksdb_transactiondb_close(db->transactional);
    if (db->plain) rocksdb_close(db->plain);
    rocksdb_options_destroy(db->options);
    free(db->families);
    free(db);
}

rocksdb_t *database_plain(const database *db) {
    if (!db->plain) fail("this step is not available in a TransactionDB");
    return db->plain;
}

static family *find_family(const database *db, const char *name) {
    for (size_t i = 0; i < db->family_count; i++)
        if (strcmp(db->families[i].name, name) == 0) return &db->families[i];
    return NULL;
}

bool database_has_family(const database *db, const char *name) {
    return find_family(db, name) != NULL;
}

family *database_family(const database *db, const char *name) {
    family *found = find_family(db, name);
    if (!found) fail("no family named %s", name);
    return found;
}

void database_create_family(database *db, const char *name, const char *extra_options) {
    family *added = append_family(db, name);
    options_apply(added->options, extra_options);
    if (db->transactional)
        added->handle = rocksdb_transactiondb_create_column_family(db->transactional, added->options, name,
                                                                   library_error());
    else if (db->settings.mode == OPEN_TTL)
        added->handle = rocksdb_create_column_family_with_ttl(db->plain, added->options, name,
                                                              db->settings.ttl_seconds, library_error());
    else
        added->handle = rocksdb_create_column_family(db->plain, added->options, name, library_error());
    fail_on_library_error("create family");
}

void database_drop_family(database *db, const char *name) {
    family *dropped = database_family(db, name);
    MUST(rocksdb_drop_column_family, database_plain(db), dropped->handle);
    release_family(dropped);
    db->family_count--;
    memmove(dropped, dropped + 1, (size_t)(db->families + db->family_count - dropped) * sizeof *dropped);
}

void database_write(database *db, rocksdb_writebatch_t *batch, bool logged) {
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(options, !logged);
    if (db->transactional)
        MUST(rocksdb_transactiondb_write, db->transactional, options, batch);
    else
        MUST(rocksdb_write, db->plain, options, batch);
    rocksdb_writeoptions_destroy(options);
}

void database_flush(database *db, const family *flushed) {
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    if (db->transactional)
        MUST(rocksdb_transactiondb_flush_cf, db->transactional, options, flushed->handle);
    else
        MUST(rocksdb_flush_cf, db->plain, options, flushed->handle);
    rocksdb_flushoptions_destroy(options);
}

rocksdb_iterator_t *database_iterate(const database *db, const family *scanned) {
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_total_order_seek(options, 1);
    rocksdb_iterator_t *iterator = rocksdb_create_iterator_cf(database_plain(db), options, scanned->handle);
    rocksdb_readoptions_destroy(options);
    rocksdb_iter_seek_to_first(iterator);
    return iterator;
}
