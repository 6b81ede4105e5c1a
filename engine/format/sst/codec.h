/* Block compression, in the framing that RocksDB gives each codec. */
#pragma once

#include "base/bytes.h"

/* The type byte of a block. */
typedef enum {
    BR_CODEC_NONE = 0,
    BR_CODEC_SNAPPY = 1,
    BR_CODEC_ZLIB = 2,
    BR_CODEC_BZIP2 = 3,
    BR_CODEC_LZ4 = 4,
    BR_CODEC_LZ4HC = 5,
    BR_CODEC_ZSTD = 7,
    BR_CODEC_OLD_ZSTD = 0x40
} br_codec;

/* Writes none, snappy, lz4 or zstd. Set `codec` and `level` (0 is our default) and zero the rest. */
typedef struct {
    br_codec codec;
    int level;
    void *zstd;
    unsigned blocks; /* How many zstd has compressed at its default level. */
} br_compressor;

/* Appends the block to `out`: compressed, or plain if that would not shrink it. `*used` tells which. */
BR_MUST_USE br_status br_compress(br_compressor *compressor, br_slice plain, br_buf *out, br_codec *used,
                                  br_error *err);
void br_compressor_free(br_compressor *compressor);

/* The decompressor and the dictionary keep state between blocks, for one thread. All zero is ready. */
typedef struct {
    void *zstd;
} br_decompressor;
typedef struct {
    br_buf bytes;
    void *zstd;
} br_dictionary;

/* `*plain` is `stored` itself or lies in `scratch`. `dictionary` may be NULL. */
BR_MUST_USE br_status br_decompress(br_decompressor *decompressor, unsigned codec, br_dictionary *dictionary,
                                    br_slice stored, br_buf *scratch, br_slice *plain, br_error *err);
void br_decompressor_free(br_decompressor *decompressor);
void br_dictionary_free(br_dictionary *dictionary);
