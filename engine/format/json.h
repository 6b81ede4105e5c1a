/* Builds JSON on json-c. Text is always made valid UTF-8, and an allocation that fails is not lost. */
#pragma once

#include "base/arena.h"
#include "base/batch.h"

#include <json-c/json.h>

/* Constructors give NULL when memory runs out. */
json_object *br_json_text(br_slice text);
json_object *br_json_hex(br_slice bytes);
json_object *br_json_checksum(uint64_t checksum); /* 16 hex digits. */
json_object *br_json_decimal(uint64_t number);    /* A string, for numbers that a double would round. */
json_object *br_json_verbatim(const char *json);  /* Prints as that text, which must be valid JSON. */

static inline json_object *br_json_string(const char *text) {
    return br_json_text(br_slice_of(text));
}

/* These add `value` to a container, which then owns it, and return it. If either is NULL, or memory runs out,
 * they release `value`, set `*failed` and return NULL, so that a whole document needs one check. */
json_object *br_json_set(json_object *object, const char *name, json_object *value, bool *failed);
json_object *br_json_push(json_object *array, json_object *value, bool *failed);
/* Makes that check: gives `value`, or releases it and gives NULL if `failed`. */
json_object *br_json_unless(bool failed, json_object *value);
/* Sets `total_kvs`, `total_bytes` and `crc64xor`. */
void br_json_set_totals(json_object *object, br_totals totals, bool *failed);

/* When memory runs out, json-c drops text and carries on, and only errno tells. A malloc that succeeds may
 * set errno too, so printing or parsing is tried this many times before ENOMEM is believed. */
enum { BR_JSON_TRIES = 3 };

/* Prints `value` as one line, which `value` owns until it is printed again. NULL when memory runs out. */
const char *br_json_print(json_object *value);
/* `*out` is NULL unless `text` is a JSON object. Fails only for want of memory. */
BR_MUST_USE br_status br_json_parse(const char *text, json_object **out, br_error *err);
/* Like br_json_parse, but gives NULL both for bad text and when memory runs out. */
json_object *br_json_parse_object(const char *text);
/* 0 for anything but an array. */
size_t br_json_length(const json_object *array);
/* Decodes a member from hex into the arena, which the caller checks. False if it is absent or not hex. */
bool br_json_get_hex(const json_object *object, const char *name, br_arena *arena, br_slice *out);
/* A string member, or NULL. `object` may be NULL. */
const char *br_json_get_string(const json_object *object, const char *name);

/* A number member, or 0. */
static inline uint64_t br_json_get_count(const json_object *object, const char *name) {
    return json_object_get_uint64(json_object_object_get(object, name));
}

/* All the bytes of a string value. */
static inline br_slice br_json_bytes(json_object *string) {
    return (br_slice){(const uint8_t *)json_object_get_string(string),
                      (size_t)json_object_get_string_len(string)};
}
