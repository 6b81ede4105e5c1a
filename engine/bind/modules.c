/* Serves the embedded modules to `require`, ahead of any file. */
#include "bind/bind.h"
#include "bind/embedded.h"

static void bind_policies(lua_State *L) {
    lua_newtable(L);
    for (const br_embedded_module *policy = br_embedded_policies; policy->name; policy++) {
        lua_pushlstring(L, (const char *)policy->code, policy->size);
        lua_setfield(L, -2, policy->name);
    }
    lua_setfield(L, -2, "policies");
}

static int open_native(lua_State *L) {
    lua_newtable(L);
    luaL_setfuncs(L, br_definitions_functions, 0);
    luaL_setfuncs(L, br_json_functions, 0);
    luaL_setfuncs(L, br_network_functions, 0);
    luaL_setfuncs(L, br_process_functions, 0);
    luaL_setfuncs(L, br_rekey_functions, 0);
    luaL_setfuncs(L, br_secrets_functions, 0);
    luaL_setfuncs(L, br_stored_functions, 0);
    br_bind_changes(L);
    br_bind_counter(L);
    br_bind_errors(L);
    br_bind_files(L);
    br_bind_interrupt(L);
    br_bind_jobs(L);
    br_bind_mysql(L);
    br_bind_new_file(L);
    br_bind_repository(L);
    br_bind_result(L);
    br_bind_rows(L);
    br_bind_source(L);
    br_bind_system(L);
    br_bind_unfinished(L);
    br_bind_workers(L);
    bind_policies(L);
    return 1;
}

static int open_embedded(lua_State *L) {
    const br_embedded_module *module = lua_touserdata(L, lua_upvalueindex(1));
    if (luaL_loadbufferx(L, (const char *)module->code, module->size, module->name, "b") != LUA_OK)
        return lua_error(L);
    lua_pushstring(L, module->name);
    lua_call(L, 1, 1);
    return 1;
}

void br_preload_modules(lua_State *L) {
    luaL_requiref(L, "brlua.native", open_native, false);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (const br_embedded_module *module = br_embedded_modules; module->name; module++) {
        lua_pushlightuserdata(L, (void *)module);
        lua_pushcclosure(L, open_embedded, 1);
        lua_setfield(L, -2, module->name);
    }
    lua_pop(L, 2);
    br_offer_cjson(L);
}
