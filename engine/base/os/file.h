/* The one way to read tables, logs and manifests, wherever they are kept, and the one way to stream bytes. */
#pragma once

#include "base/bytes.h"

typedef struct br_file br_file;
typedef struct {
    /* Reads exactly `size` bytes. A file that ends too early is BR_CORRUPT. Safe from any thread. */
    br_status (*read)(br_file *self, uint64_t offset, size_t size, uint8_t *out, br_error *err);
    void (*destroy)(br_file *self); /* NULL if closing has nothing to free. */
} br_file_ops;
struct br_file {
    const br_file_ops *ops;
    uint64_t size; /* Reads past it are refused. */
};

/* Replaces the contents of `out` with part of the file. Messages leave naming the file to the caller. */
BR_MUST_USE br_status br_file_read(br_file *file, uint64_t offset, uint64_t size, br_buf *out, br_error *err);
void br_file_close(br_file *file); /* Accepts NULL. */

/* Opens a regular file under a directory descriptor, at its present size. Reading it leaves the page
 * cache much as it was. */
BR_MUST_USE br_status br_file_open_at(int directory, const char *name, br_file **out, br_error *err);
/* Updates `size` from the file system. Only for a file from br_file_open_at. */
BR_MUST_USE br_status br_file_measure(br_file *file, br_error *err);
/* Whether a name still leads to the file. Only for a file from br_file_open_at. */
bool br_file_is_at(br_file *file, int directory, const char *name);
/* Text that identifies a version of a file: it differs once the file is written or replaced, since it has the
 * inode's ctime, which no tool can set back. Empty if the file is not on a disk, or cannot be examined. */
typedef struct {
    char text[128];
} br_file_stamp;
br_file_stamp br_stamp_of(const br_file *file);
/* A file in memory. It takes over `bytes` whatever the outcome, and fails if an append to them had failed. */
BR_MUST_USE br_status br_file_of_bytes(br_buf *bytes, br_file **out, br_error *err);
/* Reads all of a file into memory, and gives a file over that copy. */
BR_MUST_USE br_status br_file_copy(br_file *file, br_file **out, br_error *err);

/* A receiver of bytes, in order. Embed it as the first member of the struct that receives them. */
typedef struct br_sink br_sink;
struct br_sink {
    br_status (*write)(br_sink *self, br_slice bytes, br_error *err);
};
