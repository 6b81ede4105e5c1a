/* A file that works out its own SHA-256 from the reads that pass through it. One thread at a time. */
#pragma once

#include "base/checksum.h"
#include "base/file.h"

typedef struct {
    br_file base; /* Read through this, and end it with br_file_close. */
    br_file *inner;
    br_sha256 sha;
    uint64_t hashed;
} br_hashed_file;

/* Takes over `inner`. */
void br_hashed_file_init(br_hashed_file *file, br_file *inner);
/* Reads whatever was not read in order. After a scan from the start, that is only the table's tail. */
BR_MUST_USE br_status br_hashed_file_finish(br_hashed_file *file, br_digest *out, br_error *err);
