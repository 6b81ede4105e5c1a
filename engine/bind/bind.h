/* What the bindings share. Together they make the module brlua.native, which lua/brlua wraps and
 * lua/brlua/native.lua declares.
 *
 * Lua raises errors by longjmp. So a binding gives Lua the owner of a resource before it acquires the
 * resource, and the engine enters Lua only through br_lua_call (callbacks.h). */
#pragma once

#include "base/parameters.h"
#include "bind/state.h"

/* The chunk names of embedded modules start with this. */
#define BR_LIBRARY_CHUNK "=[brlua] "

/* Makes `require` find the embedded modules, and brlua.native. */
void br_preload_modules(lua_State *L);
/* Makes `require` find lua-cjson. */
void br_offer_cjson(lua_State *L);
/* Lets signals and the deadline interrupt this state. For the main state only. */
void br_catch_signals(lua_State *L);

/* The function lists of the files that have no types or values to set up. */
extern const luaL_Reg br_definitions_functions[], br_json_functions[], br_network_functions[],
    br_process_functions[], br_rekey_functions[], br_secrets_functions[], br_stored_functions[];
/* Each adds the functions of its file to the table on top of the stack, and sets up its types and values. */
void br_bind_changes(lua_State *L);
void br_bind_counter(lua_State *L);
void br_bind_errors(lua_State *L);
void br_bind_files(lua_State *L);
void br_bind_interrupt(lua_State *L);
void br_bind_jobs(lua_State *L);
void br_bind_mysql(lua_State *L);
void br_bind_new_file(lua_State *L);
void br_bind_repository(lua_State *L);
void br_bind_result(lua_State *L);
void br_bind_rows(lua_State *L);
void br_bind_source(lua_State *L);
void br_bind_system(lua_State *L);
void br_bind_unfinished(lua_State *L);
void br_bind_workers(lua_State *L);

/* Pushes an error object, which remembers the policy's line. */
void br_push_error(lua_State *L, const char *kind, const char *message);
/* Raises `err` as an error object, with any secret masked. */
int br_raise(lua_State *L, const br_error *err);
BR_PRINTF(3) int br_raise_new(lua_State *L, br_status status, const char *format, ...);
/* Raises in a dry run, and otherwise does nothing. `action` is as for br_dry_run_forbid. */
void br_raise_in_dry_run(lua_State *L, const char *action);
/* Pops an error value into `err`, without raising. */
br_status br_catch(lua_State *L, br_error *err);

/* Registers a type of handle: a userdata that starts with a pointer, which is NULL once it is closed.
 * `methods` may be NULL. `close` also serves as __close and __gc, so it must be safe to repeat. */
void br_define_handle(lua_State *L, const char *type, const luaL_Reg *methods, lua_CFunction close);
/* Pushes a zeroed handle with two user values, for what it must keep alive. */
void *br_new_handle(lua_State *L, const char *type, size_t size);
/* Gives the pointer in a handle, or raises if the handle is closed. */
void *br_check_handle(lua_State *L, int index, const char *type);
/* Pushes a zeroed handle that is closed when the calling binding returns or raises. */
void *br_push_scoped(lua_State *L, const char *type, size_t size, lua_CFunction close);
br_buf *br_push_buffer(lua_State *L);  /* An empty buffer, scoped in the same way. */
br_arena *br_push_arena(lua_State *L); /* An empty arena, likewise. */

/* Gives the string at `index`, and raises if it holds a NUL. */
const char *br_check_text(lua_State *L, int index);

static inline br_slice br_check_bytes(lua_State *L, int index) {
    size_t size;
    const char *bytes = luaL_checklstring(L, index, &size);
    return (br_slice){(const uint8_t *)bytes, size};
}

static inline void br_push_bytes(lua_State *L, br_slice bytes) {
    lua_pushlstring(L, (const char *)bytes.data, bytes.size);
}

/* These read a member of the table at `index`, and give NULL, empty or 0 when it is absent. The table keeps
 * the strings alive. */
const char *br_text_member(lua_State *L, int index, const char *name);
br_slice br_bytes_member(lua_State *L, int index, const char *name);
lua_Integer br_integer_member(lua_State *L, int index, const char *name);
double br_seconds_member(lua_State *L, int index, const char *name);
bool br_flag_member(lua_State *L, int index, const char *name);
/* Gives the place of a member's text in a NULL-ended list, or -1 when the member is absent. */
int br_choice_member(lua_State *L, int index, const char *name, const char *const *choices);

/* The first two read a table of strings by name, or nil. The last reads a list of strings, and ends it with
 * NULL. Each pushes the owner of its result, which must stay on the stack while the result is used. */
const br_parameters *br_check_parameters(lua_State *L, int index);
const br_parameters *br_parameters_member(lua_State *L, int index, const char *name);
const char **br_texts_member(lua_State *L, int index, const char *name);
