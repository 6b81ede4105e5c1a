/* A whole blob file: a header, records that each have checksums, and a footer. */
#pragma once

#include "base/os/file_stream.h"

/* A record: key size, value size, expiry, a checksum of those, a checksum of the rest, key, value. */
enum { BR_BLOB_SIZES_END = 24, BR_BLOB_HEADER_SIZE = 32 };
enum { BR_BLOB_FILE_HEADER_SIZE = 30, BR_BLOB_FILE_FOOTER_SIZE = 32 };

/* What a file's header says. No checksum covers it, so only the rest of the database can confirm it. */
typedef struct {
    uint32_t family;
    unsigned codec;
} br_blob_file_header;

/* Checks the file as it streams past, from its start. */
BR_MUST_USE br_status br_blob_file_check(br_file_stream *stream, br_blob_file_header *out, br_error *err);

/* Whether `damaged` once had the bytes of `sound`, a checked file. A blob file has no id, so the answer is
 * yes if most records are still recognisable and none is intact but different. */
BR_MUST_USE br_status br_blob_file_was_same(br_file *damaged, br_file *sound, bool *same, br_error *err);
