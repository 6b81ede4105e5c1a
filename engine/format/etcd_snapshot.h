/* An etcd snapshot is the member's database file, followed by the SHA-256 of that file. */
#pragma once

#include "base/crypto/checksum.h"
#include "base/os/file.h"

#define BR_ETCD_ENGINE "etcd"
#define BR_ETCD_SNAPSHOT_NAME "snapshot.db"

/* Hashes a snapshot as its bytes pass through `sink`, and sends them on to `next`, which may be NULL. */
typedef struct {
    br_sink sink;
    br_sink *next;
    br_sha256 sha;
    uint64_t size;
    br_digest tail; /* The latest bytes, which are not hashed until more come. */
} br_snapshot_hash;

br_snapshot_hash br_snapshot_hash_of(br_sink *next);
/* Frees `self`. Gives the writing's `status` if it failed; else checks the hash: a mismatch is BR_CORRUPT. */
BR_MUST_USE br_status br_snapshot_hash_end(br_snapshot_hash *self, br_status status, br_error *err);
