/* Reuses Lua's small blocks without going through malloc. A filter or map makes two strings of each pair, and
 * the collector frees them by the thousand, which is more than malloc's own fast path holds. */
#pragma once

#include <lua.h>

/* From here on, for the process's one state. Calling it again changes nothing. */
void br_lua_recycle_memory(lua_State *L);
