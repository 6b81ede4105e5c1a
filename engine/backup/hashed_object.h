/* An object whose size and SHA-256 a backup records. It is encrypted and hashed as it is written, and
 * checked and decrypted as it is read. */
#pragma once

#include "base/crypto/cipher.h"
#include "base/progress.h"
#include "format/br/data_file.h"
#include "storage/storage.h"

#define BR_MEND_ADVICE "brlua repair mends a repository, wherever a sound copy is left"

typedef struct {
    const char *name;
    uint64_t size; /* Old releases of BR leave it 0. */
    br_digest sha256;
    br_iv iv;
    bool shared;               /* It lies in the repository's shared folder. */
    bool hash_is_of_plaintext; /* As in BR's index files. */
} br_hashed_object;

br_hashed_object br_object_of_file(const br_data_file *file);
/* Writes the members `size`, `sha256` and, unless it is all zero, `iv` into `json`. */
void br_json_set_object(json_object *json, const br_hashed_object *object, bool *failed);
/* Reads those three from untrusted JSON. */
BR_MUST_USE br_status br_json_get_object(const json_object *json, br_hashed_object *out, br_error *err);

typedef struct {
    br_sink sink; /* Takes the object's plaintext. */
    br_upload *upload;
    const br_key *key;
    br_hashed_object *object;
    br_sha256 sha;
    br_buf ciphertext;
} br_object_writer;

/* Creates `object->name`, encrypted if there is a key. After BR_OK, br_object_end must follow. */
BR_MUST_USE br_status br_object_begin(br_object_writer *self, br_storage *storage, const br_key *key,
                                      br_hashed_object *object, br_error *err);
/* If the writing's `status` is BR_OK, commits the object and fills in its size and hash. Else discards it. */
BR_MUST_USE br_status br_object_end(br_object_writer *self, br_status status, br_error *err);

/* Passes all of a file to a sink, heeding cancellation. `progress` may be NULL. */
BR_MUST_USE br_status br_file_send(br_file *file, br_sink *sink, br_progress *progress, br_error *err);

/* Reads an object's plaintext, and hashes the reads that come in order, so it is for one thread at a time.
 * All zero is closed. Its errors do not name the object; the caller does. */
typedef struct {
    br_file base;
    br_file *inner;
    const br_key *key;
    br_hashed_object expected;
    br_sha256 sha;
    uint64_t hashed;
} br_checked_file;

/* Opens an object and checks its size. `key` must outlive `file`. Close `file` whatever the outcome. */
BR_MUST_USE br_status br_checked_file_open(br_checked_file *file, br_storage *storage, const br_key *key,
                                           const br_hashed_object *expected, br_error *err);
/* Like br_checked_file_open, over the open file `inner`, which it takes over. */
BR_MUST_USE br_status br_checked_file_over(br_checked_file *file, br_file *inner, const br_key *key,
                                           const br_hashed_object *expected, br_error *err);
/* Reads and decrypts, without hashing. Safe from any thread. */
BR_MUST_USE br_status br_checked_file_peek(const br_checked_file *file, uint64_t offset, size_t size,
                                           uint8_t *out, br_error *err);
/* Reads whatever was not read in order, and checks the hash. Call it once. */
BR_MUST_USE br_status br_checked_file_finish(br_checked_file *file, br_error *err);
void br_checked_file_close(br_checked_file *file);

/* Sends `file`, not decrypted, to `sink` (may be NULL). BR_CORRUPT unless size and hash are as `expected`. */
BR_MUST_USE br_status br_send_checked(br_file *file, const br_hashed_object *expected, br_sink *sink,
                                      br_error *err);
