#include "changes.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"

void changes_stage(change_list *changes, change staged) {
    changes->items = must_resize(changes->items, (changes->count + 1) * sizeof *changes->items);
    changes->items[changes->count++] = staged;
}

static void clear(change_list *changes) {
    for (size_t i = 0; i < changes->count; i++) {
        free(changes->items[i].family_name.data);
        free(changes->items[i].key.data);
        free(changes->items[i].value.data);
    }
    free(changes->items);
    *changes = (change_list){0};
}

static void add_to_batch(rocksdb_writebatch_t *batch, const database *db, const change *added) {
    rocksdb_column_family_handle_t *handle = database_family(db, added->family_name.data)->handle;
    bytes key = added->key, value = added->value;
    switch (added->kind) {
    case CHANGE_PUT:
        rocksdb_writebatch_put_cf(batch, handle, key.data, key.size, value.data, value.size);
        break;
    case CHANGE_MERGE:
        rocksdb_writebatch_merge_cf(batch, handle, key.data, key.size, value.data, value.size);
        break;
    case CHANGE_DELETE:
        rocksdb_writebatch_delete_cf(batch, handle, key.data, key.size);
        break;
    case CHANGE_SINGLE_DELETE:
        rocksdb_writebatch_singledelete_cf(batch, handle, key.data, key.size);
        break;
    case CHANGE_DELETE_RANGE:
        rocksdb_writebatch_delete_range_cf(batch, handle, key.data, key.size, value.data, value.size);
        break;
    }
}

void changes_write(change_list *changes, database *db, bool logged) {
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    for (size_t i = 0; i < changes->count; i++) add_to_batch(batch, db, &changes->items[i]);
    database_write(db, batch, logged);
    rocksdb_writebatch_destroy(batch);
    clear(changes);
}

static void add_to_table(rocksdb_sstfilewriter_t *writer, const change *added) {
    bytes key = added->key, value = added->value;
    switch (added->kind) {
    case CHANGE_PUT:
        MUST(rocksdb_sstfilewriter_put, writer, key.data, key.size, value.data, value.size);
        break;
    case CHANGE_MERGE:
        MUST(rocksdb_sstfilewriter_merge, writer, key.data, key.size, value.data, value.size);
        break;
    case CHANGE_DELETE:
        MUST(rocksdb_sstfilewriter_delete, writer, key.data, key.size);
        break;
    case CHANGE_DELETE_RANGE:
        MUST(rocksdb_sstfilewriter_delete_range, writer, key.data, key.size, value.data, value.size);
        break;
    case CHANGE_SINGLE_DELETE:
        fail("an external table cannot hold a single delete");
    }
}

static void write_table(const change_list *changes, const family *target, const char *path) {
    rocksdb_envoptions_t *defaults = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer = rocksdb_sstfilewriter_create(defaults, target->options);
    MUST(rocksdb_sstfilewriter_open, writer, path);
    for (size_t i = 0; i < changes->count; i++) {
        if (strcmp(changes->items[i].family_name.data, target->name) != 0)
            fail("an external table belongs to one family");
        add_to_table(writer, &changes->items[i]);
    }
    MUST(rocksdb_sstfilewriter_finish, writer);
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(defaults);
}

void ingest_table(database *db, const char *family_name, const char *path) {
    rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
    rocksdb_ingestexternalfileoptions_set_move_files(options, 1);
    MUST(rocksdb_ingest_external_file_cf, database_plain(db), database_family(db, family_name)->handle, &path,
         1, options);
    rocksdb_ingestexternalfileoptions_destroy(options);
}

void changes_ingest(change_list *changes, database *db) {
    if (changes->count == 0) fail("nothing to ingest");
    const char *family_name = changes->items[0].family_name.data;
    char *path = must_format("%s/external-table", db->settings.directory);
    write_table(changes, database_family(db, family_name), path);
    ingest_table(db, family_name, path);
    free(path);
    clear(changes);
}

void changes_add_to_transaction(change_list *changes, database *db, rocksdb_transaction_t *transaction) {
    for (size_t i = 0; i < changes->count; i++) {
        const change *added = &changes->items[i];
        rocksdb_column_family_handle_t *handle = database_family(db, added->family_name.data)->handle;
        bytes key = added->key, value = added->value;
        if (added->kind == CHANGE_PUT)
            MUST(rocksdb_transaction_put_cf, transaction, handle, key.data, key.size, value.data, value.size);
        else if (added->kind == CHANGE_MERGE)
            MUST(rocksdb_transaction_merge_cf, transaction, handle, key.data, key.size, value.data,
                 value.size);
        else if (added->kind == CHANGE_DELETE)
            MUST(rocksdb_transaction_delete_cf, transaction, handle, key.data, key.size);
        else
            fail("a transaction takes only puts, merges and deletes");
    }
    clear(changes);
}
