/* The two commands that write a database. */
#include <stdlib.h>

#include "../../support/rocks/compaction.h"
#include "../../support/rocks/fail.h"
#include "commands.h"

enum { BATCH_BYTES = 256 * 1024 };

/* A prime above any count, so that its multiples visit every number once. */
static const uint64_t scatter_prime = 2654435761U;

static void make_pairs(const data_set *data, uint64_t first, size_t count, uint64_t stride, char *pairs,
                       totals *made) {
    for (size_t i = 0; i < count; i++, pairs += KEY_SIZE + data->value_size) {
        uint64_t number = (first + i) * stride % data->count;
        make_key(number, pairs);
        make_value(data, number, pairs + KEY_SIZE);
        totals_add_pair(made, pairs, KEY_SIZE, pairs + KEY_SIZE, data->value_size);
    }
}

/* Writes and flushes every pair, `stride` numbers apart. Returns the seconds spent making them. */
static double write_pairs(database *db, const data_set *data, uint64_t stride, bool logged, totals *written) {
    if (data->count >= scatter_prime) fail("too many pairs");
    size_t pair_size = KEY_SIZE + data->value_size, batch_pairs = BATCH_BYTES / pair_size + 1;
    char *pairs = must_resize(NULL, batch_pairs * pair_size);
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    double making_seconds = 0;
    for (uint64_t first = 0; first < data->count; first += batch_pairs) {
        size_t count = data->count - first < batch_pairs ? data->count - first : batch_pairs;
        double started = monotonic_seconds();
        make_pairs(data, first, count, stride, pairs, written);
        making_seconds += monotonic_seconds() - started;
        for (const char *pair = pairs; pair < pairs + count * pair_size; pair += pair_size)
            rocksdb_writebatch_put(batch, pair, KEY_SIZE, pair + KEY_SIZE, data->value_size);
        database_write(db, batch, logged);
        rocksdb_writebatch_clear(batch);
    }
    database_flush(db, database_family(db, "default"));
    rocksdb_writebatch_destroy(batch);
    free(pairs);
    return making_seconds;
}

totals generate_command(const char *output, const data_set *data) {
    /* Sorting a memtable once, at its flush, is quicker than a skip list and gives the same tables. */
    static const char options[] = "compression=kSnappyCompression;memtable=vector;"
                                  "allow_concurrent_memtable_write=false";
    totals written = {0};
    double started = monotonic_seconds();
    database *db = database_open((database_settings){.directory = output, .options = options});
    write_pairs(db, data, scatter_prime, false, &written);
    compaction_settle(db);
    database_close(db);
    written.seconds = monotonic_seconds() - started;
    return written;
}

totals load_command(const char *output, const data_set *data, bool logged) {
    totals written = {0};
    double started = monotonic_seconds();
    database *db = database_open((database_settings){.directory = output, .options = ""});
    double making_seconds = write_pairs(db, data, 1, logged, &written);
    written.seconds = monotonic_seconds() - started - making_seconds;
    database_close(db);
    return written;
}
