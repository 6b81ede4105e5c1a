#include "base/bytes.h"

#include <stdlib.h>

bool br_buf_grow(br_buf *buf, size_t extra) {
    uint8_t *data = NULL;
    size_t capacity = 0;
    if (extra < SIZE_MAX / 4) {
        capacity = BR_MAX(buf->size + extra + 64, buf->capacity + buf->capacity / 2);
        data = realloc(buf->data, capacity);
    }
    if (!data) {
        buf->failed = true;
        return false;
    }
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void br_buf_free(br_buf *buf) {
    free(buf->data);
    *buf = (br_buf){0};
}
