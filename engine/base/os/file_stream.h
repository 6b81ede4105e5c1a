/* Reads a file once, from start to end, and shows its bytes both to a sink and to whoever checks them. So the
 * bytes that are checked are the very bytes that are stored. */
#pragma once

#include "base/os/file.h"
#include "base/progress.h"

/* Set the first three members and zero the rest. For one thread. */
typedef struct {
    br_file *file;
    br_sink *sink;         /* May be NULL. */
    br_progress *progress; /* May be NULL. */

    uint64_t offset; /* Of the next byte to be taken. */
    bool failed;     /* Reading failed, or the sink did, so the error says nothing about the content. */
    br_buf window;
    size_t taken; /* Of `window`. */
} br_file_stream;

/* Gives the next `size` bytes in one piece, which holds until the next call. Heeds cancellation. */
BR_MUST_USE br_status br_file_stream_take(br_file_stream *stream, uint64_t size, br_slice *out,
                                          br_error *err);
/* Gives up to `most` of the next bytes, reading only if none are buffered: at least 1, unless `most` is 0. */
BR_MUST_USE br_status br_file_stream_take_some(br_file_stream *stream, uint64_t most, br_slice *out,
                                               br_error *err);
/* Passes the rest of the file to the sink. */
BR_MUST_USE br_status br_file_stream_finish(br_file_stream *stream, br_error *err);
void br_file_stream_free(br_file_stream *stream);

static inline uint64_t br_file_stream_left(const br_file_stream *stream) {
    return stream->file->size - stream->offset;
}
