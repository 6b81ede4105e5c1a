/* The secrets that this process has seen, so that no message or result shows one. Safe from any thread. */
#pragma once

#include "base/bytes.h"

#define BR_SECRET_MASK "***"

BR_MUST_USE br_status br_secret_remember(br_slice secret, br_error *err);
/* Appends `text`, with BR_SECRET_MASK for each secret in it, and for the passwords and tokens of any URL. */
void br_append_masked(br_buf *out, br_slice text);
