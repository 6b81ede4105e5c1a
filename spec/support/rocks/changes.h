/* Changes that a script has staged, and the three ways to apply them. Each way empties the list. */
#pragma once
#include "database.h"
#include "hex.h"

typedef enum {
    CHANGE_PUT,
    CHANGE_MERGE,
    CHANGE_DELETE,
    CHANGE_SINGLE_DELETE,
    CHANGE_DELETE_RANGE
} change_kind;

typedef struct {
    change_kind kind;
    bytes family_name, key;
    bytes value; /* For a range delete, the exclusive end. */
} change;

typedef struct {
    change *items;
    size_t count;
} change_list;

/* The list takes over the change's bytes. */
void changes_stage(change_list *changes, change staged);

/* As one atomic batch. */
void changes_write(change_list *changes, database *db, bool logged);

/* Moves an existing table into the database. */
void ingest_table(database *db, const char *family_name, const char *path);

/* As one external table: of one family, with the keys of puts, merges and deletes ascending. */
void changes_ingest(change_list *changes, database *db);

/* As part of a transaction: puts, merges and deletes only. */
void changes_add_to_transaction(change_list *changes, database *db, rocksdb_transaction_t *transaction);
