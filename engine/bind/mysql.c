/* Connections to a server of the MySQL protocol. A handle's first user value is what its request borrows. */
#include "net/mysql.h"

#include "bind/bind.h"

#define CONNECTION_TYPE "brlua.connection"

static int close_connection(lua_State *L) {
    br_mysql **slot = luaL_checkudata(L, 1, CONNECTION_TYPE);
    br_mysql_close(*slot);
    *slot = NULL;
    return 0;
}

/* mysql_connect(brlua.Login) */
static int connect_to(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    br_mysql_login login = {.host = br_text_member(L, 1, "host"),
                            .port = (unsigned)br_integer_member(L, 1, "port"),
                            .user = br_text_member(L, 1, "user"),
                            .password = br_text_member(L, 1, "password"),
                            .ca = br_text_member(L, 1, "ca"),
                            .cert = br_text_member(L, 1, "cert"),
                            .key = br_text_member(L, 1, "key")};
    /* The library would fill in what is missing from its defaults and the environment. */
    luaL_argcheck(L, login.host && login.port && login.user && login.password, 1, "incomplete");
    br_mysql **slot = br_new_handle(L, CONNECTION_TYPE, sizeof(br_mysql *));
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    br_error err;
    return br_mysql_connect(&login, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
}

/* send(statement, whether it changes nothing that outlasts the session) */
static int send_statement(lua_State *L) {
    br_mysql *connection = br_check_handle(L, 1, CONNECTION_TYPE);
    br_slice statement = br_check_bytes(L, 2);
    if (!lua_toboolean(L, 3)) br_raise_in_dry_run(L, "change a database");
    br_error err;
    if (br_mysql_send(connection, statement, &err) != BR_OK) return br_raise(L, &err);
    lua_settop(L, 2);
    lua_setiuservalue(L, 1, 1);
    return 0;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static void push_reply(lua_State *L, br_mysql *connection, const br_mysql_reply *reply) {
    lua_newtable(L);
    if (reply->code) {
        set_integer(L, "code", reply->code);
        lua_pushstring(L, reply->message);
        lua_setfield(L, -2, "message");
        return;
    }
    set_integer(L, "affected_rows", (lua_Integer)reply->affected_rows);
    set_integer(L, "warning_count", reply->warning_count);
    for (lua_Integer row = 1; br_mysql_next_row(connection); row++) {
        lua_newtable(L);
        for (unsigned column = 0; column < reply->column_count; column++) {
            br_slice cell = br_mysql_cell(connection, column);
            if (!cell.data) continue;
            br_push_bytes(L, cell);
            lua_rawseti(L, -2, column + 1);
        }
        lua_rawseti(L, -2, row);
    }
}

/* mysql_await(connection...): gives the place of the first to have its reply, and that brlua.Reply. */
static int await_reply(lua_State *L) {
    br_mysql *connections[BR_MYSQL_MOST_AWAITED];
    int count = lua_gettop(L);
    luaL_argcheck(L, count <= BR_MYSQL_MOST_AWAITED, count, "too many");
    for (int i = 0; i < count; i++) connections[i] = br_check_handle(L, i + 1, CONNECTION_TYPE);
    size_t place;
    br_mysql_reply reply;
    br_error err;
    if (br_mysql_await(connections, (size_t)count, &place, &reply, &err) != BR_OK) return br_raise(L, &err);
    lua_pushinteger(L, (lua_Integer)place + 1);
    push_reply(L, connections[place], &reply);
    return 2;
}

void br_bind_mysql(lua_State *L) {
    static const luaL_Reg methods[] = {{"send", send_statement}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"mysql_connect", connect_to}, {"mysql_await", await_reply}, {NULL, NULL}};
    br_define_handle(L, CONNECTION_TYPE, methods, close_connection);
    luaL_setfuncs(L, functions, 0);
}
