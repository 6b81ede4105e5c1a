#include "db/tikv/import/chunk.h"

#include "base/coding.h"
#include "base/range.h"
#include "base/text.h"
#include "net/grpc_frames.h"

/* Protobuf's tags. A request has a batch, which has a timestamp and pairs, which have a key and a value. */
enum { BATCH_TAG = 0x12, TIMESTAMP_TAG = 0x08, PAIR_TAG = 0x12, KEY_TAG = 0x0a, VALUE_TAG = 0x12 };
/* A store buffers 128 messages of each stream. */
#define MESSAGE_BYTES (64 * BR_KIB)

static size_t varint_size(uint64_t value) {
    size_t size = 1;
    for (; value >= 0x80; value >>= 7) size++;
    return size;
}

static size_t field_size(size_t content) {
    return 1 + varint_size(content) + content;
}

static uint8_t *store_field(uint8_t *at, uint8_t tag, br_slice content) {
    *at = tag;
    at = br_store_varint(at + 1, content.size);
    return content.size ? mempcpy(at, content.data, content.size) : at;
}

br_status br_chunk_add(br_chunk *chunk, br_pair pair, br_error *err) {
    if (chunk->starts.count && br_compare(br_chunk_key(chunk, chunk->starts.count - 1), pair.key) >= 0)
        return br_fail(err, BR_CORRUPT, "key %s is out of order", br_quote(pair.key).text);
    size_t size = field_size(pair.key.size) + field_size(pair.value.size);
    if (!br_buf_reserve(&chunk->encoded, field_size(size)) ||
        !BR_PUSH(&chunk->starts, (uint32_t)chunk->encoded.size))
        return br_fail_memory(err);
    uint8_t *at = chunk->encoded.data + chunk->encoded.size;
    *at = PAIR_TAG;
    store_field(store_field(br_store_varint(at + 1, size), KEY_TAG, pair.key), VALUE_TAG, pair.value);
    chunk->encoded.size += field_size(size);
    return BR_OK;
}

static size_t start_of(const br_chunk *chunk, size_t index) {
    return index < chunk->starts.count ? chunk->starts.items[index] : chunk->encoded.size;
}

static br_slice encoded_pairs(const br_chunk *chunk, size_t first, size_t end) {
    size_t start = start_of(chunk, first);
    return (br_slice){chunk->encoded.data + start, start_of(chunk, end) - start};
}

br_slice br_chunk_key(const br_chunk *chunk, size_t index) {
    br_decoder in = br_decode(encoded_pairs(chunk, index, index + 1));
    br_take8(&in);
    br_take_varint(&in);
    br_take8(&in);
    return br_take_string(&in);
}

size_t br_chunk_count_before(const br_chunk *chunk, br_slice end) {
    size_t low = 0;
    for (size_t high = chunk->starts.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (br_before_end(br_chunk_key(chunk, middle), end))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void put_frame_header(br_buf *out, size_t size) {
    uint8_t header[BR_GRPC_FRAME_HEADER];
    br_grpc_frame_header(header, (uint32_t)size);
    br_buf_append(out, (br_slice){header, sizeof header});
}

static void put_batch(br_buf *out, br_slice pairs, uint64_t timestamp) {
    size_t size = 1 + varint_size(timestamp) + pairs.size;
    put_frame_header(out, field_size(size));
    br_buf_put(out, BATCH_TAG);
    br_put_varint(out, size);
    br_buf_put(out, TIMESTAMP_TAG);
    br_put_varint(out, timestamp);
    br_buf_append(out, pairs);
}

br_status br_chunk_frames(const br_chunk *chunk, size_t first, size_t end, Ingest__Table *table,
                          uint64_t timestamp, br_buf *out, br_error *err) {
    Ingest__WriteRequest opening = INGEST__WRITE_REQUEST__INIT;
    opening.table = table;
    size_t size = ingest__write_request__get_packed_size(&opening);
    out->size = 0;
    put_frame_header(out, size);
    if (!br_buf_reserve(out, size)) return br_fail_memory(err);
    out->size += ingest__write_request__pack(&opening, out->data + out->size);
    for (size_t next = first; first < end; first = next) {
        while (next < end && encoded_pairs(chunk, first, next).size < MESSAGE_BYTES) next++;
        put_batch(out, encoded_pairs(chunk, first, next), timestamp);
    }
    return br_buf_check(out, err);
}

void br_chunk_clear(br_chunk *chunk) {
    chunk->encoded.size = chunk->starts.count = 0;
}

void br_chunk_free(br_chunk *chunk) {
    br_buf_free(&chunk->encoded);
    free(chunk->starts.items);
}
