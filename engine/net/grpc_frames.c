#include "net/grpc_frames.h"

static size_t announced_size(const uint8_t *header) {
    uint32_t size;
    memcpy(&size, header + 1, sizeof size);
    return be32toh(size);
}

static void drop_taken(br_grpc_frames *frames) {
    if (!frames->taken) return;
    frames->bytes.size -= frames->taken;
    frames->whole -= frames->taken;
    memmove(frames->bytes.data, frames->bytes.data + frames->taken, frames->bytes.size);
    frames->taken = 0;
}

br_status br_grpc_frames_add(br_grpc_frames *frames, br_slice chunk, br_error *err) {
    drop_taken(frames);
    br_buf_append(&frames->bytes, chunk);
    BR_TRY(br_buf_check(&frames->bytes, err));
    for (size_t left; (left = frames->bytes.size - frames->whole) >= BR_GRPC_FRAME_HEADER;) {
        const uint8_t *header = frames->bytes.data + frames->whole;
        size_t size = announced_size(header);
        if (header[0] != 0) return br_fail(err, BR_CORRUPT, "a reply is compressed, or is not gRPC");
        frames->too_large = size > frames->limit;
        if (frames->too_large)
            return br_fail(err, BR_UNSUPPORTED, "a reply of %zu bytes is over the limit of %zu", size,
                           frames->limit);
        if (size > left - BR_GRPC_FRAME_HEADER) break;
        frames->whole += BR_GRPC_FRAME_HEADER + size;
    }
    return BR_OK;
}

bool br_grpc_frames_take(br_grpc_frames *frames, br_slice *message) {
    if (frames->taken == frames->whole) return false;
    const uint8_t *header = frames->bytes.data + frames->taken;
    *message = (br_slice){header + BR_GRPC_FRAME_HEADER, announced_size(header)};
    frames->taken += BR_GRPC_FRAME_HEADER + message->size;
    return true;
}

void br_grpc_frame_header(uint8_t header[BR_GRPC_FRAME_HEADER], uint32_t size) {
    header[0] = 0;
    size = htobe32(size);
    memcpy(header + 1, &size, sizeof size);
}
