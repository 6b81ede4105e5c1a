#include "format/sst/codec.h"

#include "base/batch.h"
#include "base/coding.h"

#include <bzlib.h>
#include <inttypes.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* For the name of one parameter. */
#include <zstd.h>

/* Room for the largest pair, at the end of a full block. It also keeps sizes within an int. */
#define BLOCK_LIMIT (BR_PAIR_LIMIT + 256 * BR_MIB)

enum { DEFAULT_ZSTD_LEVEL = 1 };
/* At that level, a table of matches that fits the first-level cache saves a third of the time on small pairs.
 * JSON comes out no larger for it, and prose 2% larger. */
enum { DEFAULT_ZSTD_HASH_LOG = 12 };
/* A quarter of that table saves a tenth more. Records come out about as small, but prose 8% larger. So one
 * block in TRIAL_INTERVAL is compressed both ways. If the small table adds less than one part in TRIAL_MARGIN
 * to that block, it is used until the next trial. */
enum { SMALL_ZSTD_HASH_LOG = 10, TRIAL_INTERVAL = 128, TRIAL_MARGIN = 32 };
/* This makes the search try two positions in three, which saves an eighth more and costs prose 3%. A longer
 * stride would miss every repeat at certain distances, and so double the size of some records of a fixed
 * length. */
enum { DEFAULT_ZSTD_TARGET_LENGTH = 2 };

static ZSTD_CCtx *new_zstd(int level) {
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd) return NULL;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    if (level != DEFAULT_ZSTD_LEVEL) return zstd;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, DEFAULT_ZSTD_HASH_LOG);
    /* A target length alone would also turn off the compression of literals. */
    if (!ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, ZSTD_ps_enable)))
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, DEFAULT_ZSTD_TARGET_LENGTH);
    return zstd;
}

/* Returns the compressed size, or 0 on failure. */
static size_t to_zstd(ZSTD_CCtx *zstd, br_slice plain, char *out, size_t room) {
    size_t size = ZSTD_compress2(zstd, out, room, plain.data, plain.size);
    return ZSTD_isError(size) ? 0 : size;
}

/* Like to_zstd, and also chooses the table of matches for the blocks that follow. */
static size_t try_both_tables(ZSTD_CCtx *zstd, br_slice plain, char *out, size_t room) {
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, SMALL_ZSTD_HASH_LOG);
    size_t with_small = to_zstd(zstd, plain, out, room);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, DEFAULT_ZSTD_HASH_LOG);
    size_t size = with_small ? to_zstd(zstd, plain, out, room) : 0;
    if (with_small < size + size / TRIAL_MARGIN)
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, SMALL_ZSTD_HASH_LOG);
    return size;
}

/* Returns the compressed size, or 0 on failure. */
static size_t compress_into(br_compressor *self, br_slice plain, char *out, size_t room) {
    const char *in = (const char *)plain.data;
    if (self->codec == BR_CODEC_SNAPPY)
        return snappy_compress(in, plain.size, out, &room) == SNAPPY_OK ? room : 0;
    if (self->codec == BR_CODEC_LZ4) return (size_t)LZ4_compress_default(in, out, (int)plain.size, (int)room);
    int level = self->level ? self->level : DEFAULT_ZSTD_LEVEL;
    if (!self->zstd) self->zstd = new_zstd(level);
    if (!self->zstd) return 0;
    /* The first block is left out, so that a tiny table is not compressed twice. */
    bool is_trial = level == DEFAULT_ZSTD_LEVEL && self->blocks++ % TRIAL_INTERVAL == 1;
    return (is_trial ? try_both_tables : to_zstd)(self->zstd, plain, out, room);
}

br_status br_compress(br_compressor *compressor, br_slice plain, br_buf *out, br_codec *used, br_error *err) {
    size_t start = out->size;
    if (compressor->codec != BR_CODEC_NONE) {
        if (compressor->codec != BR_CODEC_SNAPPY) br_put_varint(out, plain.size);
        size_t room = BR_MAX(snappy_max_compressed_length(plain.size), ZSTD_compressBound(plain.size));
        if (!br_buf_reserve(out, room)) return br_fail_memory(err);
        size_t size = compress_into(compressor, plain, (char *)out->data + out->size, room);
        if (size == 0) return br_fail_memory(err);
        out->size += size;
        *used = compressor->codec;
        if (out->size - start < plain.size) return br_buf_check(out, err);
    }
    out->size = start;
    br_buf_append(out, plain);
    *used = BR_CODEC_NONE;
    return br_buf_check(out, err);
}

void br_compressor_free(br_compressor *compressor) {
    ZSTD_freeCCtx(compressor->zstd);
    compressor->zstd = NULL;
}

/* Each of these fills exactly `out->size` bytes, or says why not. */

static br_status from_zstd(br_decompressor *self, br_dictionary *dictionary, br_slice in, br_buf *out) {
    if (!self->zstd) self->zstd = ZSTD_createDCtx();
    if (!self->zstd) return BR_NOMEM;
    if (dictionary->bytes.size && !dictionary->zstd) {
        dictionary->zstd = ZSTD_createDDict(dictionary->bytes.data, dictionary->bytes.size);
        if (!dictionary->zstd) return BR_NOMEM;
    }
    size_t size =
        ZSTD_decompress_usingDDict(self->zstd, out->data, out->size, in.data, in.size, dictionary->zstd);
    return size == out->size ? BR_OK : BR_CORRUPT;
}

static br_status from_lz4(br_slice dictionary, br_slice in, br_buf *out) {
    int size =
        LZ4_decompress_safe_usingDict((const char *)in.data, (char *)out->data, (int)in.size, (int)out->size,
                                      (const char *)dictionary.data, (int)dictionary.size);
    return size == (int)out->size ? BR_OK : BR_CORRUPT;
}

static br_status from_zlib(br_slice dictionary, br_slice in, br_buf *out) {
    z_stream stream = {.next_in = (Bytef *)in.data,
                       .avail_in = (uInt)in.size,
                       .next_out = out->data,
                       .avail_out = (uInt)out->size};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return BR_NOMEM;
    int outcome =
        dictionary.size ? inflateSetDictionary(&stream, dictionary.data, (uInt)dictionary.size) : Z_OK;
    if (outcome == Z_OK) outcome = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    if (outcome == Z_MEM_ERROR) return BR_NOMEM;
    return outcome == Z_STREAM_END && stream.avail_out == 0 ? BR_OK : BR_CORRUPT;
}

static br_status from_bzip2(br_slice in, br_buf *out) {
    unsigned size = (unsigned)out->size;
    int outcome =
        BZ2_bzBuffToBuffDecompress((char *)out->data, &size, (char *)in.data, (unsigned)in.size, 0, 0);
    if (outcome == BZ_MEM_ERROR) return BR_NOMEM;
    return outcome == BZ_OK && size == out->size ? BR_OK : BR_CORRUPT;
}

static br_status from_snappy(br_slice in, br_buf *out) {
    size_t size = out->size;
    snappy_status outcome = snappy_uncompress((const char *)in.data, in.size, (char *)out->data, &size);
    return outcome == SNAPPY_OK ? BR_OK : BR_CORRUPT;
}

br_status br_decompress(br_decompressor *decompressor, unsigned codec, br_dictionary *dictionary,
                        br_slice stored, br_buf *scratch, br_slice *plain, br_error *err) {
    *plain = stored;
    if (codec == BR_CODEC_NONE) return BR_OK;
    if (codec > BR_CODEC_LZ4HC && codec != BR_CODEC_ZSTD && codec != BR_CODEC_OLD_ZSTD)
        return br_fail(err, BR_UNSUPPORTED, "compression type 0x%02x is not supported", codec);

    /* Every codec starts with the plain size. Only snappy counts it as part of its own stream. */
    br_decoder in = br_decode(stored);
    uint64_t size = br_take_varint(&in);
    br_slice body = {in.at, in.left};
    if (in.failed) return br_fail(err, BR_CORRUPT, "a compressed block has no size");
    if (BR_MAX(size, stored.size) > BLOCK_LIMIT)
        return br_fail(err, BR_UNSUPPORTED, "a block of %" PRIu64 " bytes is over the limit of %zu MiB", size,
                       BLOCK_LIMIT / BR_MIB);
    scratch->size = 0;
    if (!br_buf_reserve(scratch, size)) return br_fail_memory(err);
    scratch->size = size;

    br_dictionary none = {0};
    if (!dictionary) dictionary = &none;
    br_status status;
    switch (codec) {
    case BR_CODEC_SNAPPY:
        status = from_snappy(stored, scratch);
        break;
    case BR_CODEC_ZLIB:
        status = from_zlib(br_buf_slice(&dictionary->bytes), body, scratch);
        break;
    case BR_CODEC_BZIP2:
        status = from_bzip2(body, scratch);
        break;
    case BR_CODEC_LZ4:
    case BR_CODEC_LZ4HC:
        status = from_lz4(br_buf_slice(&dictionary->bytes), body, scratch);
        break;
    default:
        status = from_zstd(decompressor, dictionary, body, scratch);
    }
    if (status == BR_NOMEM) return br_fail_memory(err);
    if (status != BR_OK) return br_fail(err, BR_CORRUPT, "a block does not decompress");
    *plain = br_buf_slice(scratch);
    return BR_OK;
}

void br_decompressor_free(br_decompressor *decompressor) {
    ZSTD_freeDCtx(decompressor->zstd);
    decompressor->zstd = NULL;
}

void br_dictionary_free(br_dictionary *dictionary) {
    br_buf_free(&dictionary->bytes);
    ZSTD_freeDDict(dictionary->zstd);
    dictionary->zstd = NULL;
}
