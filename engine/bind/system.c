/* Small bindings: clocks, the terminal, hashes, URLs, progress ticks, the dry run, and facts of this host. */
#include "base/crypto/checksum.h"
#include "base/dry_run.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/threads/loop.h"
#include "base/version.h"
#include "bind/callbacks.h"
#include "db/database.h"
#include "storage/schemes.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

static int monotonic(lua_State *L) {
    lua_pushnumber(L, br_monotonic());
    return 1;
}

static int now(lua_State *L) {
    lua_pushnumber(L, br_clock_seconds(CLOCK_REALTIME));
    return 1;
}

static int sleep_seconds(lua_State *L) {
    br_error err;
    return br_loop_sleep(luaL_checknumber(L, 1), &err) == BR_OK ? 0 : br_raise(L, &err);
}

static int terminal_width(lua_State *L) {
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
    return 1;
}

static int close_stream(lua_State *L) {
    return luaL_fileresult(L, fclose(((luaL_Stream *)lua_touserdata(L, 1))->f) == 0, NULL);
}

/* Gives a file for standard output, and sends whatever else is written there, by any program, to standard
 * error. */
static int reserve_stdout(lua_State *L) {
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
    stream->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    stream->f = fd < 0 ? NULL : fdopen(fd, "w");
    if (stream->f) stream->closef = close_stream;
    if (stream->f && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) return 1;
    br_error err;
    br_error_set_errno(&err, "take over standard output");
    return br_raise(L, &err);
}

static int hex(lua_State *L) {
    br_slice bytes = br_check_bytes(L, 1);
    luaL_Buffer out;
    br_hex(bytes, luaL_buffinitsize(L, &out, 2 * bytes.size + 1));
    luaL_pushresultsize(&out, 2 * bytes.size);
    return 1;
}

static int sha256(lua_State *L) {
    br_digest digest;
    br_error err;
    if (br_sha256_of(br_check_bytes(L, 1), &digest, &err) != BR_OK) return br_raise(L, &err);
    br_push_bytes(L, br_digest_slice(&digest));
    return 1;
}

static int push_url(lua_State *L, br_status (*parse)(const char *, br_url *, br_error *)) {
    br_url url;
    br_error err;
    if (parse(br_check_text(L, 1), &url, &err) != BR_OK) return br_raise(L, &err);
    lua_pushstring(L, url.text);
    return 1;
}

static int database_url(lua_State *L) {
    return push_url(L, br_database_parse_url);
}

static int storage_url(lua_State *L) {
    return push_url(L, br_storage_parse_url);
}

static int in_callback(lua_State *L) {
    lua_pushboolean(L, br_loop_is_running());
    return 1;
}

static const char tick_key;

static int call_tick(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &tick_key);
    lua_call(L, 0, 0);
    return 0;
}

static void tick(void *lua) {
    br_error err; /* Progress that cannot be shown is no reason to stop. */
    (void)!br_lua_call(lua, call_tick, NULL, &err);
}

static int on_tick(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &tick_key);
    br_loop_set_tick(tick, br_lua_of(L));
    return 0;
}

static int begin_dry_run(lua_State *L) {
    (void)L;
    br_dry_run_begin();
    return 0;
}

void br_raise_in_dry_run(lua_State *L, const char *action) {
    br_error err;
    if (br_dry_run_forbid(action, &err) != BR_OK) br_raise(L, &err);
}

void br_bind_system(lua_State *L) {
    static const luaL_Reg functions[] = {{"monotonic", monotonic},
                                         {"now", now},
                                         {"sleep", sleep_seconds},
                                         {"terminal_width", terminal_width},
                                         {"reserve_stdout", reserve_stdout},
                                         {"hex", hex},
                                         {"sha256", sha256},
                                         {"database_url", database_url},
                                         {"storage_url", storage_url},
                                         {"in_callback", in_callback},
                                         {"on_tick", on_tick},
                                         {"begin_dry_run", begin_dry_run},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    struct utsname machine;
    lua_pushstring(L, uname(&machine) == 0 ? machine.nodename : "unknown");
    lua_setfield(L, -2, "host");
    lua_pushliteral(L, BRLUA_VERSION);
    lua_setfield(L, -2, "version");
    lua_pushliteral(L, BR_LIBROCKSDB_VERSION);
    lua_setfield(L, -2, "librocksdb_version");
    lua_pushinteger(L, br_core_count());
    lua_setfield(L, -2, "cores");
}
