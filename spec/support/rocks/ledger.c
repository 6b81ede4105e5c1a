#include "ledger.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fail.h"

enum { OPENING_BALANCE = 1000000, JOURNAL_PAGE = 1500, JOURNAL_PAGES_KEPT = 3, TICKETS_KEPT = 2500 };
enum { KEY_SIZE = 12, VALUE_SIZE = 120, MAX_PLAUSIBLE_STEPS = 1000000000 };

static const char counter_key[] = "counter";

typedef struct {
    char key[KEY_SIZE + 1];
    char value[VALUE_SIZE + 1];
} row;

typedef struct {
    size_t payer, payee;
    int64_t amount;
} transfer;

static transfer transfer_of(uint64_t step) {
    uint64_t bits = step * 0x9e3779b97f4a7c15U;
    size_t payer = (bits >> 48) % LEDGER_ACCOUNTS;
    size_t distance = 1 + (bits >> 32) % (LEDGER_ACCOUNTS - 1);
    return (transfer){payer, (payer + distance) % LEDGER_ACCOUNTS, (int64_t)(1 + step % 97)};
}

static transfer advance(ledger *self) {
    transfer next = transfer_of(++self->counter);
    self->balances[next.payer] -= next.amount;
    self->balances[next.payee] += next.amount;
    return next;
}

static void reset(ledger *self) {
    self->counter = 0;
    for (size_t i = 0; i < LEDGER_ACCOUNTS; i++) self->balances[i] = OPENING_BALANCE;
}

/* Values are padded, so that memtables fill quickly. */
static row make_row(uint64_t number, int64_t content) {
    row made;
    snprintf(made.key, sizeof made.key, "%0*" PRIu64, KEY_SIZE, number % 1000000000000U);
    snprintf(made.value, sizeof made.value, "%-*" PRId64, VALUE_SIZE, content);
    return made;
}

static row account_row(const ledger *self, uint64_t account) {
    return make_row(account, self->balances[account]);
}

static row step_row(const ledger *self, uint64_t step) {
    (void)self;
    return make_row(step, transfer_of(step).amount);
}

static uint64_t first_journal_step(uint64_t counter) {
    uint64_t page = counter / JOURNAL_PAGE;
    return page > JOURNAL_PAGES_KEPT ? (page - JOURNAL_PAGES_KEPT) * JOURNAL_PAGE : 1;
}

static uint64_t first_ticket_step(uint64_t counter) {
    return counter > TICKETS_KEPT ? counter - TICKETS_KEPT + 1 : 1;
}

static void put_row(rocksdb_writebatch_t *batch, const family *target, row put) {
    rocksdb_writebatch_put_cf(batch, target->handle, put.key, KEY_SIZE, put.value, VALUE_SIZE);
}

static void put_counter(rocksdb_writebatch_t *batch, uint64_t counter) {
    uint64_t stored = htole64(counter);
    rocksdb_writebatch_put(batch, counter_key, strlen(counter_key), (const char *)&stored, sizeof stored);
}

static void merge_counter(rocksdb_writebatch_t *batch) {
    uint64_t one = htole64(1);
    rocksdb_writebatch_merge(batch, counter_key, strlen(counter_key), (const char *)&one, sizeof one);
}

void ledger_create(ledger *self, database *db) {
    reset(self);
    database_create_family(db, "accounts", "");
    database_create_family(db, "journal", "");
    database_create_family(db, "tickets", "");
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    put_counter(batch, 0);
    for (size_t i = 0; i < LEDGER_ACCOUNTS; i++)
        put_row(batch, database_family(db, "accounts"), account_row(self, i));
    database_write(db, batch, true);
    rocksdb_writebatch_destroy(batch);
}

void ledger_step(ledger *self, database *db, bool merging) {
    const family *accounts = database_family(db, "accounts");
    const family *journal = database_family(db, "journal");
    const family *tickets = database_family(db, "tickets");
    transfer done = advance(self);
    uint64_t step = self->counter;

    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    put_row(batch, accounts, account_row(self, done.payer));
    put_row(batch, journal, step_row(self, step));
    put_row(batch, tickets, step_row(self, step));
    uint64_t trim_from = first_journal_step(step - 1), trim_to = first_journal_step(step);
    if (trim_from < trim_to) {
        row from = step_row(self, trim_from), to = step_row(self, trim_to);
        rocksdb_writebatch_delete_range_cf(batch, journal->handle, from.key, KEY_SIZE, to.key, KEY_SIZE);
    }
    if (step > TICKETS_KEPT) {
        row expired = step_row(self, step - TICKETS_KEPT);
        rocksdb_writebatch_delete_cf(batch, tickets->handle, expired.key, KEY_SIZE);
    }
    if (merging)
        merge_counter(batch);
    else
        put_counter(batch, step);
    put_row(batch, accounts, account_row(self, done.payee));
    database_write(db, batch, true);
    rocksdb_writebatch_destroy(batch);
}

static bool is_valid(rocksdb_iterator_t *iterator) {
    MUST(rocksdb_iter_get_error, iterator);
    return rocksdb_iter_valid(iterator);
}

static bool is_at_key(rocksdb_iterator_t *iterator, const char *expected) {
    if (!is_valid(iterator)) return false;
    size_t size;
    const char *key = rocksdb_iter_key(iterator, &size);
    return size == strlen(expected) && memcmp(key, expected, size) == 0;
}

static uint64_t read_counter(const database *db) {
    rocksdb_iterator_t *iterator = database_iterate(db, database_family(db, "default"));
    if (!is_at_key(iterator, counter_key)) fail("default: the counter is not its first key");
    size_t size;
    const char *value = rocksdb_iter_value(iterator, &size);
    uint64_t stored;
    if (size != sizeof stored) fail("default: the counter has %zu bytes", size);
    memcpy(&stored, value, size);
    rocksdb_iter_next(iterator);
    if (is_valid(iterator)) fail("default: a key follows the counter");
    rocksdb_iter_destroy(iterator);
    return le64toh(stored);
}

/* The family must hold the rows from `first` to `last`, and nothing else. */
static void verify_rows(const ledger *self, const database *db, const char *name, uint64_t first,
                        uint64_t last, row (*row_of)(const ledger *self, uint64_t number)) {
    rocksdb_iterator_t *iterator = database_iterate(db, database_family(db, name));
    for (uint64_t number = first; number <= last; number++, rocksdb_iter_next(iterator)) {
        row expected = row_of(self, number);
        if (!is_at_key(iterator, expected.key))
            fail("%s: at counter %" PRIu64 ", key %s is missing or follows a stray one", name, self->counter,
                 expected.key);
        size_t size;
        const char *value = rocksdb_iter_value(iterator, &size);
        if (size != VALUE_SIZE || memcmp(value, expected.value, size) != 0)
            fail("%s: at counter %" PRIu64 ", key %s has the wrong value", name, self->counter, expected.key);
    }
    if (is_valid(iterator))
        fail("%s: at counter %" PRIu64 ", there are keys past the last", name, self->counter);
    rocksdb_iter_destroy(iterator);
}

void ledger_load(ledger *self, const database *db) {
    uint64_t counter = read_counter(db);
    if (counter > MAX_PLAUSIBLE_STEPS) fail("default: no writer reaches counter %" PRIu64, counter);
    reset(self);
    while (self->counter < counter) advance(self);
    verify_rows(self, db, "accounts", 0, LEDGER_ACCOUNTS - 1, account_row);
    verify_rows(self, db, "journal", first_journal_step(counter), counter, step_row);
    verify_rows(self, db, "tickets", first_ticket_step(counter), counter, step_row);
}
