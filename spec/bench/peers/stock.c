/* A backup made from librocksdb's own parts, as a careful user would write it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../support/rocks/database.h"
#include "../../support/rocks/fail.h"
#include "../../support/rocks/options.h"
#include "commands.h"

enum { TABLE_BYTES = 96 << 20, READAHEAD_BYTES = 2 << 20, HASH_BUFFER_BYTES = 1 << 20, SHA256_BYTES = 32 };

static const char table_options[] = "compression=kZSTD;block_based_table_factory={block_size=32768}";

typedef struct {
    rocksdb_t *db;
    const rocksdb_options_t *options;
    const char *output;
    FILE *sums;
    uint64_t from, to; /* Key numbers; `to` is excluded. */
    totals copied;
    pthread_t thread;
} worker;

static void hash_file(const char *path, unsigned char digest[SHA256_BYTES]) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) fail("open %s: %s", path, strerror(errno));
    char *buffer = must_resize(NULL, HASH_BUFFER_BYTES);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool hashed = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    ssize_t size = 0;
    while (hashed && (size = read(descriptor, buffer, HASH_BUFFER_BYTES)) > 0)
        hashed = EVP_DigestUpdate(context, buffer, (size_t)size);
    if (size < 0 || close(descriptor) != 0) fail("read %s: %s", path, strerror(errno));
    if (!hashed || !EVP_DigestFinal_ex(context, digest, NULL)) fail("hash %s", path);
    EVP_MD_CTX_free(context);
    free(buffer);
}

static void record_hash(FILE *sums, const char *path) {
    unsigned char digest[SHA256_BYTES];
    hash_file(path, digest);
    char hex[2 * SHA256_BYTES + 1];
    for (size_t i = 0; i < SHA256_BYTES; i++) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    if (fprintf(sums, "%s  %s\n", hex, strrchr(path, '/') + 1) < 0)
        fail("write SHA256SUMS: %s", strerror(errno));
}

static void write_table(worker *self, rocksdb_iterator_t *iterator, const char *path) {
    rocksdb_envoptions_t *defaults = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer = rocksdb_sstfilewriter_create(defaults, self->options);
    MUST(rocksdb_sstfilewriter_open, writer, path);
    totals copied = self->copied; /* On this thread's stack, so that workers share no cache line. */
    char stored_key[1 + KEY_SIZE] = "z";
    for (uint64_t size = 0; size < TABLE_BYTES && rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        size_t key_size, value_size;
        const char *key = rocksdb_iter_key(iterator, &key_size);
        const char *value = rocksdb_iter_value(iterator, &value_size);
        if (key_size != KEY_SIZE) fail("the source has a key of %zu bytes", key_size);
        totals_add_pair(&copied, key, key_size, value, value_size);
        memcpy(stored_key + 1, key, KEY_SIZE);
        MUST(rocksdb_sstfilewriter_put, writer, stored_key, sizeof stored_key, value, value_size);
        rocksdb_sstfilewriter_file_size(writer, &size);
    }
    self->copied = copied;
    MUST(rocksdb_sstfilewriter_finish, writer); /* Syncs the file. */
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(defaults);
}

static void *copy_range(void *argument) {
    worker *self = argument;
    char from[KEY_SIZE], to[KEY_SIZE];
    make_key(self->from, from);
    make_key(self->to, to);
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(options, 0);
    rocksdb_readoptions_set_readahead_size(options, READAHEAD_BYTES);
    rocksdb_readoptions_set_iterate_upper_bound(options, to, KEY_SIZE);
    rocksdb_iterator_t *iterator = rocksdb_create_iterator(self->db, options);
    rocksdb_iter_seek(iterator, from, KEY_SIZE);
    for (int serial = 0; rocksdb_iter_valid(iterator); serial++) {
        char *path = must_format("%s/%" PRIu64 "_%d.sst", self->output, self->from, serial);
        write_table(self, iterator, path);
        record_hash(self->sums, path);
        free(path);
    }
    MUST(rocksdb_iter_get_error, iterator);
    rocksdb_iter_destroy(iterator);
    rocksdb_readoptions_destroy(options);
    return NULL;
}

/* Keys are numbered from 0, so the last one tells how to split them evenly. */
static uint64_t count_keys(const database *db) {
    rocksdb_iterator_t *iterator = database_iterate(db, database_family(db, "default"));
    rocksdb_iter_seek_to_last(iterator);
    MUST(rocksdb_iter_get_error, iterator);
    if (!rocksdb_iter_valid(iterator)) fail("the source is empty");
    size_t size;
    const char *key = rocksdb_iter_key(iterator, &size);
    char *digits = must_format("%.*s", (int)size, key);
    uint64_t last = must_parse_number(digits);
    free(digits);
    rocksdb_iter_destroy(iterator);
    return last + 1;
}

static void make_durable(FILE *sums, const char *output) {
    if (fflush(sums) != 0 || fsync(fileno(sums)) != 0 || fclose(sums) != 0)
        fail("write SHA256SUMS: %s", strerror(errno));
    int directory = open(output, O_RDONLY | O_DIRECTORY);
    if (directory < 0 || fsync(directory) != 0 || close(directory) != 0)
        fail("sync %s: %s", output, strerror(errno));
}

totals stock_command(const char *source, const char *output, size_t thread_count) {
    if (thread_count == 0) fail("at least one thread is needed");
    double started = monotonic_seconds();
    database *db =
        database_open((database_settings){.directory = source, .options = "", .mode = OPEN_READ_ONLY});
    uint64_t key_count = count_keys(db);
    rocksdb_options_t *options = rocksdb_options_create();
    options_apply(options, table_options);
    char *sums_path = must_format("%s/SHA256SUMS", output);
    FILE *sums = fopen(sums_path, "w");
    if (!sums) fail("create %s: %s", sums_path, strerror(errno));

    worker *workers = must_resize(NULL, thread_count * sizeof *workers);
    for (size_t i = 0; i < thread_count; i++) {
        workers[i] = (worker){.db = database_plain(db), .options = options, .output = output, .sums = sums};
        workers[i].from = key_count * i / thread_count;
        workers[i].to = key_count * (i + 1) / thread_count;
        int error = pthread_create(&workers[i].thread, NULL, copy_range, &workers[i]);
        if (error) fail("start a thread: %s", strerror(error));
    }
    totals copied = {0};
    for (size_t i = 0; i < thread_count; i++) {
        int error = pthread_join(workers[i].thread, NULL);
        if (error) fail("join a thread: %s", strerror(error));
        copied.pairs += workers[i].copied.pairs;
        copied.bytes += workers[i].copied.bytes;
        copied.crc64xor ^= workers[i].copied.crc64xor;
    }
    make_durable(sums, output);
    copied.seconds = monotonic_seconds() - started;

    free(workers);
    free(sums_path);
    rocksdb_options_destroy(options);
    database_close(db);
    return copied;
}
