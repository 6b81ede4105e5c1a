#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "../../support/rocks/fail.h"
#include "commands.h"

/* The source's blocks, and brlua's blocks and the zstd settings that it chooses for such data. */
enum { SOURCE_BLOCK = 4096, BLOCK = 16 * SOURCE_BLOCK, LEVEL = 1, HASH_LOG = 10, TARGET_LENGTH = 2 };
/* An entry has three lengths, the last digits of its key, a tag and its value. */
enum { KEY_DIGITS = 2, ENTRY_HEAD = 3 + KEY_DIGITS + 8 };

typedef struct {
    char *plain, *packed, *output;
    size_t *packed_sizes;
    size_t size, room;
    ZSTD_CCtx *zstd;
    EVP_MD_CTX *sha;
} workshop;

static size_t piece_at(const workshop *self, size_t offset) {
    return self->size - offset < SOURCE_BLOCK ? self->size - offset : SOURCE_BLOCK;
}

/* Makes one block's entries, packed as the source holds them. Returns the number of the next pair. */
static uint64_t prepare(workshop *self, const data_set *data, uint64_t number) {
    for (self->size = 0; self->size < BLOCK && number < data->count; number++) {
        char key[KEY_SIZE], head[ENTRY_HEAD] = {15, 10, 100, 0, 0, 1};
        make_key(number, key);
        memcpy(head + 3, key + KEY_SIZE - KEY_DIGITS, KEY_DIGITS);
        make_value(data, number, mempcpy(self->plain + self->size, head, sizeof head));
        self->size += sizeof head + data->value_size;
    }
    for (size_t at = 0; at < self->size; at += SOURCE_BLOCK) {
        size_t *packed_size = &self->packed_sizes[at / SOURCE_BLOCK];
        *packed_size = (size_t)2 * SOURCE_BLOCK;
        if (snappy_compress(self->plain + at, piece_at(self, at), self->packed + 2 * at, packed_size) !=
            SNAPPY_OK)
            fail("snappy could not compress");
    }
    return number;
}

static void convert(workshop *self, totals *done) {
    for (size_t at = 0; at < self->size; at += SOURCE_BLOCK) {
        size_t packed_size = self->packed_sizes[at / SOURCE_BLOCK], size = piece_at(self, at);
        done->crc64xor ^= XXH3_64bits(self->packed + 2 * at, packed_size);
        if (snappy_uncompress(self->packed + 2 * at, packed_size, self->plain + at, &size) != SNAPPY_OK)
            fail("snappy could not decompress");
    }
    size_t size = ZSTD_compress2(self->zstd, self->output, self->room, self->plain, self->size);
    if (ZSTD_isError(size) || !EVP_DigestUpdate(self->sha, self->output, size))
        fail("compress or hash a block");
    done->crc64xor ^= crc32_iscsi((unsigned char *)self->output, (int)size, 0);
    done->stored_bytes += size;
    totals_add_pair(done, "", 0, self->plain, self->size);
}

totals floor_command(const data_set *data, size_t thread_count) {
    workshop self = {.room = 2 * (BLOCK + SOURCE_BLOCK + ENTRY_HEAD + data->value_size),
                     .zstd = ZSTD_createCCtx(),
                     .sha = EVP_MD_CTX_new()};
    self.plain = must_resize(NULL, self.room);
    self.packed = must_resize(NULL, self.room);
    self.output = must_resize(NULL, self.room);
    self.packed_sizes = must_resize(NULL, self.room / SOURCE_BLOCK * sizeof(size_t));
    if (!self.zstd || !self.sha || !EVP_DigestInit_ex(self.sha, EVP_sha256(), NULL)) fail("out of memory");
    ZSTD_CCtx_setParameter(self.zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(self.zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(self.zstd, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    ZSTD_CCtx_setParameter(self.zstd, ZSTD_c_targetLength, TARGET_LENGTH);

    totals done = {0};
    for (uint64_t number = 0; number < data->count;) {
        number = prepare(&self, data, number);
        double started = monotonic_seconds();
        convert(&self, &done);
        done.seconds += (monotonic_seconds() - started) / (double)thread_count;
    }
    done.pairs = data->count;
    EVP_MD_CTX_free(self.sha);
    ZSTD_freeCCtx(self.zstd);
    free(self.packed_sizes);
    free(self.output);
    free(self.packed);
    free(self.plain);
    return done;
}
