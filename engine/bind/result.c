/* Results, which cross into Lua as JSON text. */
#include "bind/handles.h"

#define JSON_TYPE "brlua.json"

static int close_json(lua_State *L) {
    json_object **slot = luaL_checkudata(L, 1, JSON_TYPE);
    json_object_put(*slot);
    *slot = NULL;
    return 0;
}

json_object **br_new_json(lua_State *L) {
    json_object **slot = br_new_handle(L, JSON_TYPE, sizeof *slot);
    lua_toclose(L, -1);
    return slot;
}

int br_push_json(lua_State *L, json_object *value) {
    const char *text = value ? br_json_print(value) : NULL;
    if (text) {
        lua_pushstring(L, text);
        return 1;
    }
    br_error err;
    br_error_set(&err, BR_NOMEM, "out of memory");
    return br_raise(L, &err);
}

static int close_result(lua_State *L) {
    br_result **slot = luaL_checkudata(L, 1, BR_RESULT_TYPE);
    br_result_free(*slot);
    *slot = NULL;
    return 0;
}

static int new_result(lua_State *L) {
    const char *operation = br_check_text(L, 1);
    br_result **slot = br_new_handle(L, BR_RESULT_TYPE, sizeof *slot);
    br_error err;
    return br_result_new(operation, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
}

static br_result *check_result(lua_State *L) {
    return br_check_handle(L, 1, BR_RESULT_TYPE);
}

static int set_text(lua_State *L) {
    br_result *result = check_result(L);
    const char *name = br_check_text(L, 2);
    br_result_set(result, name, br_json_text(br_check_bytes(L, 3)));
    return 0;
}

static int set_json(lua_State *L) {
    br_result *result = check_result(L);
    const char *name = br_check_text(L, 2);
    br_result_set(result, name, br_json_verbatim(br_check_text(L, 3)));
    return 0;
}

static int warn(lua_State *L) {
    br_result_warn(check_result(L), br_check_bytes(L, 2));
    return 0;
}

static int fail(lua_State *L) {
    br_result_fail(check_result(L), br_check_text(L, 2), br_check_bytes(L, 3));
    return 0;
}

static int failed(lua_State *L) {
    lua_pushboolean(L, check_result(L)->failed);
    return 1;
}

static int finish(lua_State *L) {
    br_result_finish(check_result(L));
    return 0;
}

static int json(lua_State *L) {
    const char *text;
    br_error err;
    if (br_result_json(check_result(L), &text, &err) != BR_OK) return br_raise(L, &err);
    lua_pushstring(L, text);
    return 1;
}

static int progress(lua_State *L) {
    const br_progress *now = &check_result(L)->progress;
    lua_pushinteger(L, (lua_Integer)now->kvs);
    lua_pushinteger(L, (lua_Integer)now->bytes);
    lua_pushinteger(L, (lua_Integer)now->weight_done);
    lua_pushinteger(L, (lua_Integer)now->weight);
    return 4;
}

void br_bind_result(lua_State *L) {
    static const luaL_Reg methods[] = {{"set_text", set_text}, {"set_json", set_json}, {"warn", warn},
                                       {"fail", fail},         {"failed", failed},     {"finish", finish},
                                       {"json", json},         {"progress", progress}, {NULL, NULL}};
    br_define_handle(L, JSON_TYPE, (luaL_Reg[]){{NULL, NULL}}, close_json);
    br_define_handle(L, BR_RESULT_TYPE, methods, close_result);
    lua_pushcfunction(L, new_result);
    lua_setfield(L, -2, "new_result");
}
