/* gRPC's framing: a flag byte, a big-endian length, and that many bytes. The input is untrusted. */
#pragma once

#include "base/bytes.h"

enum { BR_GRPC_FRAME_HEADER = 5 };

/* Reassembles messages from chunks that are cut anywhere. Set `limit`, zero the rest, and free `bytes`. */
typedef struct {
    size_t limit;        /* Of one message. */
    bool too_large;      /* Whether br_grpc_frames_add failed on `limit`. */
    bool was_compressed; /* Of the message that was taken last. */
    br_buf bytes;
    size_t taken, whole; /* The messages between these two offsets are complete. */
} br_grpc_frames;

/* Adds received bytes. A bad or oversized message fails at its header; earlier ones can still be taken. */
BR_MUST_USE br_status br_grpc_frames_add(br_grpc_frames *frames, br_slice chunk, br_error *err);
/* False if no message is complete. `*message` lasts until the next br_grpc_frames_add. */
bool br_grpc_frames_take(br_grpc_frames *frames, br_slice *message);

static inline bool br_grpc_frames_has_part(const br_grpc_frames *frames) {
    return frames->whole < frames->bytes.size;
}

/* Decompresses a message onto `out`. More than `limit` bytes are BR_UNSUPPORTED. We never ask for
 * compression, but some releases of TiKV compress anyway once grpc-compression-type is set. */
BR_MUST_USE br_status br_grpc_inflate(br_slice message, size_t limit, br_buf *out, br_error *err);

void br_grpc_frame_header(uint8_t header[BR_GRPC_FRAME_HEADER], uint32_t size);
