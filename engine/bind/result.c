/* The result of an operation, which the engine keeps and Lua adds to. */
#include "job/result.h"
#include "bind/handles.h"

static int close_result(lua_State *L) {
    br_result **slot = luaL_checkudata(L, 1, BR_RESULT_TYPE);
    br_result_free(*slot);
    *slot = NULL;
    return 0;
}

/* new_result(operation, declared): the handle keeps `declared` alive, since the result borrows its names. */
static int new_result(lua_State *L) {
    const char *operation = br_check_text(L, 1);
    br_result **slot = br_new_handle(L, BR_RESULT_TYPE, sizeof *slot);
    const char **discarded = br_texts_member(L, 2, "discarded_on_failure");
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, 2);
    br_error err;
    return br_result_new(operation, discarded, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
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

static int members(lua_State *L) {
    br_result *result = check_result(L);
    br_result_catch_up(result);
    return br_push_json(L, result->out_of_memory ? NULL : result->record);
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
                                       {"members", members},   {"progress", progress}, {NULL, NULL}};
    br_define_handle(L, BR_RESULT_TYPE, methods, close_result);
    lua_pushcfunction(L, new_result);
    lua_setfield(L, -2, "new_result");
}
