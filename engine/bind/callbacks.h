/* Lua functions in the shapes that the engine calls. */
#pragma once

#include "bind/bind.h"
#include "db/source.h"

/* Runs `function` in `lua`, protected, with `context` as its one argument. Any thread may call this; the
 * function runs on the main thread. */
BR_MUST_USE br_status br_lua_call(br_lua *lua, lua_CFunction function, void *context, br_error *err);

/* Which of a policy's callbacks is running, and on which key, for the message if it fails. */
typedef struct {
    const char *callback; /* NULL while none is. */
    br_slice key;
    const char *family;
    char frames[512];
} br_callback_site;

typedef struct {
    lua_CFunction function;
    void *context;
    br_callback_site *site; /* May be NULL. The function keeps it up to date. */
} br_lua_call_args;

/* Like br_lua_call, but an error also names the callback and the key in `call.site`. */
BR_MUST_USE br_status br_lua_call_main(br_lua *lua, br_lua_call_args call, br_error *err);
/* Like br_lua_call_main, but on this thread, which must be the only one to use `lua`. */
BR_MUST_USE br_status br_lua_call_here(br_lua *lua, br_lua_call_args call, br_error *err);

/* Gives the string that a callback returned, at `index`. For any other type it raises with the text `rule`,
 * even for a number, which Lua would silently turn into text. */
br_slice br_require_string(lua_State *L, int index, const char *rule, br_callback_site *site);

/* A weak reference to a function or table of one state. It is the context of each callback below. */
typedef struct {
    br_lua *lua;
    const void *key;
} br_lua_ref;
/* The caller must keep the value alive for as long as the callback may be called. */
br_lua_ref br_lua_ref_of(lua_State *L, int index);
void br_lua_push_ref(lua_State *L, const br_lua_ref *ref);

/* A br_merge_function that calls the Lua function at `ref`, as function(key, base, operands, cf). */
br_status br_lua_merge(void *ref, const br_merge_input *input, br_buf *value, br_error *err);

/* A cursor over the pairs that a function returns, until it returns nil. It need not be closed. */
typedef struct {
    br_cursor base;
    br_lua_ref function;
    bool ended;
} br_lua_pairs;
br_lua_pairs br_lua_pairs_of(br_lua_ref function);
