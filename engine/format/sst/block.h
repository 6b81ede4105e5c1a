/* Walks the entries of one decompressed block. */
#pragma once

#include "format/sst/layout.h"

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
    uint64_t tag; /* The end of `key`, where keys have tags. */
    br_slice value;
    br_handle handle;
} br_block;

/* Starts on the block in `bytes`, before its first entry. */
BR_MUST_USE br_status br_block_start(br_block *block, br_slice bytes, br_block_shape shape, br_error *err);
/* Moves to the first entry whose key is at least `key`. False at the end or on failure. */
bool br_block_seek(br_block *block, br_slice key);
/* After a move gave false: fails if the block is malformed, and not merely at its end. */
BR_MUST_USE br_status br_block_check(const br_block *block, br_error *err);
void br_block_free(br_block *block);

bool br_block_next_slowly(br_block *block);

/* Moves to the next entry; false at the end or on failure. Short entries take the fast path here. */
static inline bool br_block_next(br_block *block) {
    enum { LONGEST_HEAD = 4, SHORT_SUFFIX = 32 };
    const uint8_t *at = block->in.at;
    if (block->in.left < LONGEST_HEAD + SHORT_SUFFIX || block->shape.index)
        return br_block_next_slowly(block);
    size_t shared = at[0], fresh = at[1], long_value = at[2] >> 7, head = 3 + long_value;
    size_t value_size = long_value ? (at[2] & 0x7fU) | (size_t)at[3] << 7 : at[2];
    size_t size = head + fresh + value_size;
    if (shared >= 0x80 || fresh > SHORT_SUFFIX || value_size >> 14 || size > block->in.left ||
        shared > block->key.size || shared + fresh < BR_TAG_SIZE ||
        shared + SHORT_SUFFIX > block->key.capacity)
        return br_block_next_slowly(block);
    memcpy(block->key.data + shared, at + head, SHORT_SUFFIX);
    block->key.size = shared + fresh;
    /* Reading it back from the copy would stall the processor. */
    block->tag =
        br_load64((fresh >= BR_TAG_SIZE ? at + head : block->key.data + shared) + fresh - BR_TAG_SIZE);
    block->value = (br_slice){at + head + fresh, value_size};
    block->in.at += size;
    block->in.left -= size;
    return true;
}

/* The current key without its tag. */
static inline br_slice br_block_key(const br_block *block) {
    return (br_slice){block->key.data, block->key.size - block->shape.tag_size};
}

/* The current entry of a block whose keys have tags. */
static inline br_entry br_block_entry(const br_block *block) {
    return (br_entry){br_block_key(block), block->value, block->tag};
}
