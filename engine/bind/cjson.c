/* lua-cjson, which is linked into the binary. */
#include "bind/bind.h"

int luaopen_cjson(lua_State *L);
int luaopen_cjson_safe(lua_State *L);

static int find_cjson(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    bool safe = strcmp(name, "cjson.safe") == 0;
    if (!safe && strcmp(name, "cjson") != 0) return 0;
    lua_pushcfunction(L, safe ? luaopen_cjson_safe : luaopen_cjson);
    return 1;
}

/* The searcher comes last, so a newer lua-cjson on the policy's path still wins. */
void br_offer_cjson(lua_State *L) {
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    lua_pushcfunction(L, find_cjson);
    lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    lua_pop(L, 2);
}
