/* The encodings that requests and replies are made of. Results live in the arena, and are empty once it has
 * failed, so that a whole request needs one br_arena_check. */
#pragma once

#include "base/arena.h"

#include <time.h>

BR_PRINTF(2) const char *br_wire_format(br_arena *arena, const char *format, ...);
/* Percent-encodes all but RFC 3986's unreserved characters and those in `kept`. */
const char *br_wire_escape(br_arena *arena, const char *text, const char *kept);
/* The reverse, where "+" is a space. */
const char *br_wire_unescape(br_arena *arena, const char *text);
/* Adds name=value, escaped, to a query or a form that may be NULL. A NULL value adds nothing. */
const char *br_wire_pair(br_arena *arena, const char *query, const char *name, const char *value);
const char *br_wire_hex(br_arena *arena, br_slice bytes);
const char *br_wire_base64(br_arena *arena, br_slice bytes);
/* Empty if it is not base64. */
br_slice br_wire_unbase64(br_arena *arena, const char *text);
/* `name` is OpenSSL's. */
br_slice br_wire_digest(br_arena *arena, const char *name, br_slice bytes);
br_slice br_wire_hmac_sha256(br_arena *arena, br_slice key, const char *text);

const char *br_wire_http_time(br_arena *arena, time_t time);
/* Reads HTTP's form or RFC 3339 in UTC. Negative if it is neither, or NULL. */
time_t br_wire_parse_time(const char *text);
/* Reads all of a decimal number; false if it is not one, or NULL. */
bool br_wire_parse_number(const char *text, uint64_t *out);

/* A name that no other run will pick. */
typedef struct {
    char text[25];
} br_nonce;
BR_MUST_USE br_status br_nonce_new(br_nonce *out, br_error *err);
