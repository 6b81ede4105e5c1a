#include "transactions.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"

static rocksdb_transactiondb_t *transactional(const database *db) {
    if (!db->transactional) fail("this step needs a TransactionDB");
    return db->transactional;
}

/* Destroying a handle destroys its transaction, which the library must go on owning; so handles are left
 * to the end of the process. */
void transaction_prepare(database *db, const char *name, change_list *changes) {
    rocksdb_writeoptions_t *write_options = rocksdb_writeoptions_create();
    rocksdb_transaction_options_t *options = rocksdb_transaction_options_create();
    rocksdb_transaction_t *transaction =
        rocksdb_transaction_begin(transactional(db), write_options, options, NULL);
    MUST(rocksdb_transaction_set_name, transaction, name, strlen(name));
    changes_add_to_transaction(changes, db, transaction);
    MUST(rocksdb_transaction_prepare, transaction);
    rocksdb_transaction_options_destroy(options);
    rocksdb_writeoptions_destroy(write_options);
}

static rocksdb_transaction_t *find_prepared(const database *db, const char *name) {
    size_t count;
    rocksdb_transaction_t **prepared =
        rocksdb_transactiondb_get_prepared_transactions(transactional(db), &count);
    rocksdb_transaction_t *found = NULL;
    for (size_t i = 0; i < count; i++) {
        size_t size;
        char *candidate = rocksdb_transaction_get_name(prepared[i], &size);
        if (size == strlen(name) && memcmp(candidate, name, size) == 0) found = prepared[i];
        rocksdb_free(candidate);
    }
    rocksdb_free(prepared);
    if (!found) fail("no prepared transaction named %s", name);
    return found;
}

void transaction_commit(database *db, const char *name) {
    rocksdb_transaction_t *transaction = find_prepared(db, name);
    MUST(rocksdb_transaction_commit, transaction);
    rocksdb_transaction_destroy(transaction);
}

void transaction_rollback(database *db, const char *name) {
    rocksdb_transaction_t *transaction = find_prepared(db, name);
    MUST(rocksdb_transaction_rollback, transaction);
    rocksdb_transaction_destroy(transaction);
}
