/* What the bindings share. Together they make the module brlua.native, which lua/brlua wraps.
 *
 * Lua raises errors by longjmp. So a binding gives Lua the owner of a resource before it acquires it, and the
 * engine enters Lua only through br_lua_call. */
#pragma once

#include "base/parameters.h"

#include <lauxlib.h>
#include <lua.h>

/* The chunk names of embedded modules start with this. */
#define BR_LIBRARY_CHUNK "=[brlua] "

/* Each adds its functions to the table on top of the stack. */
void br_bind_errors(lua_State *L);
void br_bind_interrupt(lua_State *L);
void br_bind_system(lua_State *L);
void br_bind_source(lua_State *L);
void br_bind_stored(lua_State *L);
void br_bind_repository(lua_State *L);
void br_bind_result(lua_State *L);
void br_bind_jobs(lua_State *L);

/* Makes `require` find the embedded modules, and brlua.native. */
void br_preload_modules(lua_State *L);

/* Pushes an error object, which remembers the policy's line. */
void br_push_error(lua_State *L, const char *kind, const char *message);
int br_raise(lua_State *L, const br_error *err);
/* Turns the error value on top of the stack into `err`, without raising. */
br_status br_catch(lua_State *L, br_error *err);

/* The thread or coroutine that is running. */
lua_State *br_lua_running(void);

/* Runs `function`, protected, on the main thread, with `context` as its one argument. Safe from any thread.
 */
BR_MUST_USE br_status br_lua_call(lua_CFunction function, void *context, br_error *err);
/* A name for a table or function that a callback can turn back into the value. It does not keep it alive. */
void *br_lua_remember(lua_State *L, int index);
void br_lua_recall(lua_State *L, void *name);

/* A handle is a userdata that starts with a pointer, NULL once closed. `close` also serves as __gc. */
void br_define_handle(lua_State *L, const char *type, const luaL_Reg *methods, lua_CFunction close);
/* Pushes a zeroed handle with one user value. */
void *br_new_handle(lua_State *L, const char *type, size_t size);
/* The pointer in a handle; raises if it is closed. */
void *br_check_handle(lua_State *L, int index, const char *type);

/* Raises on a string that holds a NUL. */
const char *br_check_text(lua_State *L, int index);

static inline br_slice br_check_bytes(lua_State *L, int index) {
    size_t size;
    const char *bytes = luaL_checklstring(L, index, &size);
    return (br_slice){(const uint8_t *)bytes, size};
}

static inline void br_push_bytes(lua_State *L, br_slice bytes) {
    lua_pushlstring(L, (const char *)bytes.data, bytes.size);
}

/* Members of the table at `index`: NULL, empty or 0 when absent. The table keeps the strings alive. */
const char *br_text_member(lua_State *L, int index, const char *name);
br_slice br_bytes_member(lua_State *L, int index, const char *name);
lua_Integer br_integer_member(lua_State *L, int index, const char *name);
bool br_flag_member(lua_State *L, int index, const char *name);
/* A table of strings, or nil. Pushes their owner, which must stay on the stack while they are used. */
const br_parameters *br_check_parameters(lua_State *L, int index);
const br_parameters *br_parameters_member(lua_State *L, int index, const char *name);
/* The place of a member's text in a NULL-ended list, or -1 when absent. */
int br_choice_member(lua_State *L, int index, const char *name, const char *const *choices);
