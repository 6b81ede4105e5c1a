/* Lua functions in the shapes that the engine calls. Each context comes from br_lua_remember. */
#pragma once

#include "db/source.h"

/* The context is an array of steps, each { filter = fn } or { map = fn }, with the member `cf`. */
br_status br_lua_transform(void *context, const br_batch *in, size_t *at, br_batch *out, br_error *err);

/* The context is function(key, base, operands, cf). */
br_status br_lua_merge(void *context, const br_merge_input *input, br_buf *value, br_error *err);

/* The pairs that a function returns, until it returns nil. It owns nothing. */
typedef struct {
    br_cursor base;
    void *function;
    bool ended;
} br_lua_pairs;
br_lua_pairs br_lua_pairs_of(void *function);
