/* Constants of RocksDB's block-based table, shared by its reader and its writer. */
#pragma once

#include "base/coding.h"

/* The file that makes a directory a database of such tables. */
#define BR_DATABASE_MARKER "CURRENT"

#define BR_TABLE_MAGIC UINT64_C(0x88e241b785f4cff7)

enum {
    BR_FOOTER_SIZE = 53,
    BR_TRAILER_SIZE = 5, /* After each block: its codec and its checksum. */
    BR_TAG_SIZE = 8      /* After each key: (sequence << 8) + type. */
};

enum { BR_CHECKSUM_NONE, BR_CHECKSUM_CRC32C, BR_CHECKSUM_XXH32, BR_CHECKSUM_XXH64, BR_CHECKSUM_XXH3 };

/* The type in a tag. */
enum {
    BR_ENTRY_DELETE = 0x00,
    BR_ENTRY_PUT = 0x01,
    BR_ENTRY_MERGE = 0x02,
    BR_ENTRY_SINGLE_DELETE = 0x07,
    BR_ENTRY_RANGE_DELETE = 0x0f,
    BR_ENTRY_BLOB = 0x11,
    BR_ENTRY_WIDE_COLUMNS = 0x16,
    BR_ENTRY_TIMED_PUT = 0x18
};

#define BR_BYTEWISE_COMPARATOR "leveldb.BytewiseComparator"

/* Where a block lies; `size` leaves out the trailer. */
typedef struct {
    uint64_t offset, size;
} br_handle;

static inline br_handle br_take_handle(br_decoder *in) {
    uint64_t offset = br_take_varint(in);
    return (br_handle){offset, br_take_varint(in)};
}

/* One version of a key. */
typedef struct {
    br_slice key, value;
    uint64_t tag;
} br_entry;

static inline uint64_t br_tag(uint64_t sequence, unsigned type) {
    return sequence << 8 | type;
}

static inline uint64_t br_tag_sequence(uint64_t tag) {
    return tag >> 8;
}

static inline unsigned br_tag_type(uint64_t tag) {
    return tag & 0xff;
}

/* RocksDB's order: by key, and newest first within a key. */
static inline int br_compare_entries(const br_entry *a, const br_entry *b) {
    int order = br_compare(a->key, b->key);
    return order ? order : (a->tag < b->tag) - (a->tag > b->tag);
}

/* Eight bytes of a key after the first `skipped`. If those are equal, a lower head means a lower key. */
typedef uint64_t br_key_head;

static inline br_key_head br_head_of_key(br_slice key, size_t skipped) {
    uint64_t head = 0;
    if (key.size >= skipped + sizeof head)
        memcpy(&head, key.data + skipped, sizeof head);
    else if (key.size > skipped)
        memcpy(&head, key.data + skipped, key.size - skipped);
    return be64toh(head);
}
