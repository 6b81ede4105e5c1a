/* An open database with all its families, whichever of the library's classes opened it. */
#pragma once
#include <rocksdb/c.h>
#include <stdbool.h>

typedef enum { OPEN_PLAIN, OPEN_READ_ONLY, OPEN_TTL, OPEN_TRANSACTIONS } open_mode;

typedef struct {
    const char *directory;
    const char *options;         /* As for options_apply; for the database and for every family. */
    const char *default_options; /* On top of those, for the default family of a new database. May be NULL. */
    open_mode mode;
    bool write_prepared;
    int ttl_seconds;
} database_settings;

typedef struct {
    char *name;
    rocksdb_options_t *options;
    rocksdb_column_family_handle_t *handle;
} family;

typedef struct {
    database_settings settings;
    rocksdb_options_t *options;
    rocksdb_t *plain; /* Exactly one of these two is set. */
    rocksdb_transactiondb_t *transactional;
    family *families; /* In id order. */
    size_t family_count;
} database;

/* Creates the database if it is missing, unless read-only. An existing family keeps the comparator and
 * merge operator that OPTIONS records for it. The directory's name must outlive the database. */
database *database_open(database_settings settings);
void database_close(database *db);

/* Fails for a TransactionDB, whose base database the C API of RocksDB 7 does not reach. */
rocksdb_t *database_plain(const database *db);

/* A family's address holds until one is created or dropped. */
bool database_has_family(const database *db, const char *name);
family *database_family(const database *db, const char *name);
void database_create_family(database *db, const char *name, const char *extra_options);
void database_drop_family(database *db, const char *name);

void database_write(database *db, rocksdb_writebatch_t *batch, bool logged);
void database_flush(database *db, const family *flushed);

/* The caller destroys the iterator, after asking it for its error. */
rocksdb_iterator_t *database_iterate(const database *db, const family *scanned);
