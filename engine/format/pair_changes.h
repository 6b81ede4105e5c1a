/* A batch of changes to plain pairs, as etcd's revisions are stored. docs/storage-format.md has its form. */
#pragma once

#include "base/batch.h"
#include "base/coding.h"

typedef struct {
    br_slice key, value;
    br_lifetime lifetime;
    bool deleted;
} br_pair_change;

static inline void br_put_pair_change(br_buf *out, const br_pair_change *change) {
    br_buf_put(out, !change->deleted);
    br_put_varint(out, change->key.size);
    br_buf_append(out, change->key);
    if (change->deleted) return;
    br_put_varint(out, change->value.size);
    br_buf_append(out, change->value);
    br_put_varint(out, (uint64_t)change->lifetime.lease);
    br_put_varint(out, (uint64_t)change->lifetime.lease_seconds);
}

/* Reads one change from untrusted bytes, which `out` borrows. */
BR_MUST_USE static inline br_status br_take_pair_change(br_decoder *in, br_pair_change *out, br_error *err) {
    uint8_t is_put = br_take8(in);
    *out = (br_pair_change){.key = br_take_string(in), .deleted = !is_put};
    if (is_put) {
        out->value = br_take_string(in);
        out->lifetime.lease = (int64_t)br_take_varint(in);
        out->lifetime.lease_seconds = (int64_t)br_take_varint(in);
    }
    if (!in->failed && is_put <= 1 && out->key.size && out->lifetime.lease_seconds >= 0) return BR_OK;
    return br_fail(err, BR_DAMAGED, "a stored batch of changes is malformed");
}
