/* Little-endian integers and varints, as RocksDB stores them. */
#pragma once

#include "base/bytes.h"

enum { BR_VARINT_MAX = 10 };

static inline uint16_t br_load16(const uint8_t *at) {
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t br_load32(const uint8_t *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t br_load64(const uint8_t *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static inline void br_store64(uint8_t *at, uint64_t value) {
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

/* Returns the byte after the varint. */
static inline uint8_t *br_store_varint(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void br_put32(br_buf *buf, uint32_t value) {
    value = htole32(value);
    br_buf_append(buf, (br_slice){(const uint8_t *)&value, sizeof value});
}

static inline void br_put64(br_buf *buf, uint64_t value) {
    value = htole64(value);
    br_buf_append(buf, (br_slice){(const uint8_t *)&value, sizeof value});
}

static inline void br_put_varint(br_buf *buf, uint64_t value) {
    uint8_t bytes[BR_VARINT_MAX];
    br_buf_append(buf, (br_slice){bytes, (size_t)(br_store_varint(bytes, value) - bytes)});
}

/* Reads untrusted bytes. Running out sets `failed` for good and yields zeros and empty slices, so a decoder
 * checks once, before it acts on what it read. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} br_decoder;

static inline br_decoder br_decode(br_slice bytes) {
    return (br_decoder){bytes.data, bytes.size, false};
}

static inline br_slice br_take(br_decoder *in, uint64_t size) {
    if (size > in->left) {
        in->failed = true;
        in->left = 0;
        size = 0;
    }
    br_slice taken = {in->at, size};
    if (size) in->at += size;
    in->left -= size;
    return taken;
}

static inline uint8_t br_take8(br_decoder *in) {
    br_slice bytes = br_take(in, 1);
    return bytes.size ? bytes.data[0] : 0;
}

static inline uint32_t br_take32(br_decoder *in) {
    br_slice bytes = br_take(in, 4);
    return bytes.size ? br_load32(bytes.data) : 0;
}

static inline uint64_t br_take64(br_decoder *in) {
    br_slice bytes = br_take(in, 8);
    return bytes.size ? br_load64(bytes.data) : 0;
}

static inline uint64_t br_take_varint(br_decoder *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->left; shift += 7) {
        uint8_t byte = *in->at++;
        in->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    in->failed = true;
    in->left = 0;
    return 0;
}

/* A varint length, then that many bytes. */
static inline br_slice br_take_string(br_decoder *in) {
    return br_take(in, br_take_varint(in));
}
