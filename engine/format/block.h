/* Walks the entries of one decompressed block. */
#pragma once

#include "format/layout.h"

typedef struct {
    size_t tag_size;    /* BR_TAG_SIZE, or 0 where keys have no tag. */
    bool index;         /* Values are handles. */
    bool delta_handles; /* Most handles are differences, and no value has a length. */
    bool first_keys;    /* Each handle is followed by its block's first key. */
} br_block_shape;

/* All zero is at the end of an empty block. It borrows the block's bytes. */
typedef struct {
    br_block_shape shape;
    br_slice entries, restarts;
    br_decoder in; /* `in.failed` means that the block is malformed. */
    br_buf key;
    br_slice value;
    br_handle handle;
} br_block;

/* Stands before the first entry. */
BR_MUST_USE br_status br_block_start(br_block *block, br_slice bytes, br_block_shape shape, br_error *err);
/* Moves to the first entry whose key is at least `key`. Like br_block_next, false at the end or on failure.
 */
bool br_block_seek(br_block *block, br_slice key);
/* Tells a failure from the end. */
BR_MUST_USE br_status br_block_check(const br_block *block, br_error *err);
void br_block_free(br_block *block);

void br_block_take_handle(br_block *block, bool whole);

static inline bool br_block_next(br_block *block) {
    br_decoder *in = &block->in;
    if (in->left == 0) return false;
    uint64_t shared = br_take_varint(in), fresh = br_take_varint(in);
    uint64_t value_size = block->shape.delta_handles ? 0 : br_take_varint(in);
    br_slice suffix = br_take(in, fresh);
    block->value = br_take(in, value_size);
    if (shared > block->key.size || shared + suffix.size < block->shape.tag_size) in->failed = true;
    if (in->failed) return false;
    block->key.size = shared;
    br_buf_append(&block->key, suffix);
    if (block->shape.index) br_block_take_handle(block, shared == 0);
    return !in->failed && !block->key.failed;
}

/* The current key without its tag. */
static inline br_slice br_block_key(const br_block *block) {
    return (br_slice){block->key.data, block->key.size - block->shape.tag_size};
}

/* The current entry of a block whose keys have tags. */
static inline br_entry br_block_entry(const br_block *block) {
    br_slice key = br_block_key(block);
    return (br_entry){key, block->value, br_load64(key.data + key.size)};
}
