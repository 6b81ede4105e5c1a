/* Byte strings: borrowed slices and growing buffers. */
#pragma once

#include "base/status.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BR_KIB ((size_t)1024)
#define BR_MIB (1024 * BR_KIB)
#define BR_COUNT(array) (sizeof(array) / sizeof *(array))
#define BR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BR_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Borrowed bytes. `data` may be NULL when `size` is 0. */
typedef struct {
    const uint8_t *data;
    size_t size;
} br_slice;

static inline br_slice br_slice_of(const char *text) {
    return (br_slice){(const uint8_t *)text, strlen(text)};
}

/* Gives what precedes the first `separator`, and leaves in `text` what follows it. */
static inline br_slice br_cut(br_slice *text, char separator) {
    const uint8_t *found = text->size ? memchr(text->data, separator, text->size) : NULL;
    br_slice head = {text->data, found ? (size_t)(found - text->data) : text->size};
    *text = found ? (br_slice){found + 1, text->size - head.size - 1} : (br_slice){0};
    return head;
}

/* How many leading bytes the two have in common. */
static inline size_t br_shared_prefix(br_slice a, br_slice b) {
    size_t size = BR_MIN(a.size, b.size), at = 0;
    for (uint64_t x, y; at + 8 <= size; at += 8) {
        memcpy(&x, a.data + at, 8);
        memcpy(&y, b.data + at, 8);
        if (x != y) return at + (size_t)__builtin_ctzll(le64toh(x ^ y)) / 8;
    }
    while (at < size && a.data[at] == b.data[at]) at++;
    return at;
}

/* Orders as unsigned bytes. Inline, since keys are short and a call to memcmp costs more than the work. */
static inline int br_compare(br_slice a, br_slice b) {
    size_t size = BR_MIN(a.size, b.size), at = 0;
    for (uint64_t x, y; at + 8 <= size; at += 8) {
        memcpy(&x, a.data + at, 8);
        memcpy(&y, b.data + at, 8);
        if (x != y) return be64toh(x) < be64toh(y) ? -1 : 1;
    }
    for (; at < size; at++)
        if (a.data[at] != b.data[at]) return a.data[at] < b.data[at] ? -1 : 1;
    return (a.size > b.size) - (a.size < b.size);
}

static inline bool br_equals(br_slice a, const char *text) {
    return br_compare(a, br_slice_of(text)) == 0;
}

static inline bool br_starts_with(br_slice a, const char *prefix) {
    return br_shared_prefix(a, br_slice_of(prefix)) == strlen(prefix);
}

/* Owned bytes; all zero is empty. An allocation that fails sets `failed` for good and drops that append, so
 * a series of appends needs one br_buf_check at its end. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} br_buf;

bool br_buf_grow(br_buf *buf, size_t extra);
void br_buf_free(br_buf *buf);

/* Makes room for `extra` bytes after `size`. On success `data` is not NULL. */
static inline bool br_buf_reserve(br_buf *buf, size_t extra) {
    return extra < buf->capacity - buf->size || br_buf_grow(buf, extra);
}

static inline void br_buf_append(br_buf *buf, br_slice bytes) {
    if (bytes.size == 0 || !br_buf_reserve(buf, bytes.size)) return;
    memcpy(buf->data + buf->size, bytes.data, bytes.size);
    buf->size += bytes.size;
}

static inline void br_buf_put(br_buf *buf, uint8_t byte) {
    if (br_buf_reserve(buf, 1)) buf->data[buf->size++] = byte;
}

static inline void br_buf_assign(br_buf *buf, br_slice bytes) {
    buf->size = 0;
    br_buf_append(buf, bytes);
}

static inline br_slice br_buf_slice(const br_buf *buf) {
    return (br_slice){buf->data, buf->size};
}

BR_MUST_USE static inline br_status br_buf_check(const br_buf *buf, br_error *err) {
    return buf->failed ? br_fail_memory(err) : BR_OK;
}
