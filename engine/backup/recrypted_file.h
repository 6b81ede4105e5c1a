/* AES-CTR gives the same bytes again from the same key and IV. So any copy of an object, under another IV or
 * in the clear, can be turned back into the object as it was stored, and checked against its hash. */
#pragma once

#include "base/crypto/cipher.h"
#include "base/os/file.h"

/* Wraps `*file`, which is encrypted with the IV `from`, in a file that reads as if encrypted with `to`. An
 * all-zero IV stands for plaintext. `key` must outlive the file. On failure `*file` stays as it was. */
BR_MUST_USE br_status br_recrypt_file(br_file **file, const br_key *key, br_iv from, br_iv to, br_error *err);
