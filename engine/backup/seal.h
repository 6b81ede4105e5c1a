/* The stored form of `backupmeta`, and the seal: a small object beside it.
 *
 * BR's format has no checksum for `backupmeta`, which holds the hashes of all else. So the seal has its
 * SHA-256, as a line that sha256sum -c checks. For an encrypted backup, it has a MAC and the key's id
 * instead. */
#pragma once

#include "backup/access.h"
#include "storage/storage.h"

typedef struct {
    char text[112]; /* Empty for none. */
} br_seal;

/* Computes the seal of `meta`. With a key, it first turns `meta` into an IV and the ciphertext. */
BR_MUST_USE br_status br_seal_meta(br_buf *meta, const br_key *key, br_seal *seal, br_error *err);

typedef struct {
    br_buf meta; /* The caller frees it, whatever the outcome. */
    br_seal seal;
    br_key key; /* None if the backup is not encrypted. */
} br_unsealed;

/* Checks `stored`, the bytes of `backupmeta`, against the seals in `listing`, and decrypts them. A key that
 * is missing or wrong is BR_DENIED, and damage is BR_CORRUPT. */
BR_MUST_USE br_status br_unseal_meta(br_storage *storage, const br_listing *listing, br_slice stored,
                                     const br_access *access, br_unsealed *out, br_error *err);
