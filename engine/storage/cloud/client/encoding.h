/* Escaping, digests and dates, for requests and replies. Results live in the arena, and are empty
 * once it has failed, so that a whole request needs one br_arena_check. */
#pragma once

#include "base/base64.h"
#include "base/parameters.h"
#include "base/text.h"

#include <time.h>

BR_PRINTF(2) const char *br_format(br_arena *arena, const char *format, ...);
/* Percent-encodes all but RFC 3986's unreserved characters and those in `kept`. */
const char *br_url_escape(br_arena *arena, const char *text, const char *kept);
/* The reverse, where "+" is a space. */
const char *br_url_unescape(br_arena *arena, const char *text);
/* Adds name=value, escaped, to a query or a form that may be NULL. A NULL value adds nothing. */
const char *br_query_add(br_arena *arena, const char *query, const char *name, const char *value);
/* A NULL value sets nothing. Running out of memory fails `headers->strings`. */
void br_set_header(br_parameters *headers, const char *name, const char *value);
void br_sort_headers(br_parameters *headers);
const char *br_to_hex(br_arena *arena, br_slice bytes);
/* The digest of `bytes`. `name` is OpenSSL's name for the algorithm, such as "SHA256". */
br_slice br_hash(br_arena *arena, const char *name, br_slice bytes);
br_slice br_hmac_sha256(br_arena *arena, br_slice key, const char *text);

const char *br_http_date(br_arena *arena, time_t time);
/* Reads HTTP's form or RFC 3339. Negative if it is neither, or NULL. */
time_t br_parse_date(const char *text);

/* A random name that no other run will pick. */
typedef struct {
    char text[25];
} br_nonce;
BR_MUST_USE br_status br_nonce_new(br_nonce *out, br_error *err);
