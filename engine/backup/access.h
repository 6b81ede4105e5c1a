/* How to reach a backup or a repository. */
#pragma once

#include "base/crypto/cipher.h"
#include "base/parameters.h"

/* The strings and parameters are borrowed, and needed only while the backup or repository is opened. */
typedef struct {
    const char *url;
    const br_parameters *parameters; /* For the storage; may be NULL. */
    br_key key;
    bool allow_unauthenticated; /* With a key, also read a backup that has no MAC. */
} br_access;
