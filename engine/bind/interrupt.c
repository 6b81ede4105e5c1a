/* Carries cancellation into Lua. Once a run is cancelled, a hook raises an error before every instruction of
 * the policy, so that no pcall can swallow it. The library's own code runs on, to record what happened. */
#include "base/os/fs.h"
#include "base/threads/cancel.h"
#include "base/threads/leftover.h"
#include "base/threads/loop.h"
#include "bind/bind.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* The state that signals interrupt. It is global because a signal handler is given no context. */
static _Atomic(br_lua *) main_state;

static void stop_policy(lua_State *L, lua_Debug *frame) {
    br_error err;
    if (br_cancel_check(&err) == BR_OK) {
        lua_sethook(L, NULL, 0, 0);
        if (!br_is_cancelled()) return;
        lua_sethook(L, stop_policy, LUA_MASKCOUNT, 1); /* A signal came just as the hook was removed. */
    } else if (lua_getinfo(L, "S", frame) && !br_starts_with(br_slice_of(frame->source), BR_LIBRARY_CHUNK)) {
        br_raise(L, &err);
    }
}

/* Runs in a signal handler, from which Lua allows lua_sethook. */
static void interrupt(void) {
    br_lua *lua = main_state;
    if (lua) lua_sethook(lua->running, stop_policy, LUA_MASKCOUNT, 1);
}

static void switch_to(lua_State *L) {
    br_lua_of(L)->running = L;
    if (br_is_cancelled()) lua_sethook(L, stop_policy, LUA_MASKCOUNT, 1);
}

/* A hook belongs to one coroutine, and a permanent hook on each would halve Lua's speed. So the functions
 * that enter a coroutine are replaced by this one, which notes the coroutine that is running. Upvalues: the
 * stock function, and the coroutine unless it is the first argument. */
static int call_into_coroutine(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(2));
    if (!coroutine) {
        luaL_checktype(L, 1, LUA_TTHREAD);
        coroutine = lua_tothread(L, 1);
    }
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    switch_to(coroutine);
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    switch_to(L);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wrap_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    lua_getupvalue(L, -1, 1); /* The stock wrapper keeps its coroutine there. */
    lua_pushcclosure(L, call_into_coroutine, 2);
    return 1;
}

static void replace_function(lua_State *L, const char *name, lua_CFunction replacement) {
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, replacement, 1);
    lua_setfield(L, -2, name);
}

/* Replaces os.execute, whose stock version ignores SIGINT and waits through a timeout. */
static int execute(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        lua_pushboolean(L, true);
        return 1;
    }
    char *const arguments[] = {"sh", "-c", (char *)br_check_text(L, 1), NULL};
    pid_t child;
    errno = posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ);
    if (errno) return luaL_execresult(L, -1);
    br_error err;
    for (int status; br_cancel_check(&err) == BR_OK;) {
        if (waitpid(child, &status, 0) == child) {
            errno = 0;
            return luaL_execresult(L, status);
        }
        if (errno != EINTR) return luaL_execresult(L, -1);
    }
    kill(child, SIGTERM);
    return br_raise(L, &err);
}

static int cancellation(lua_State *L) {
    br_error err;
    if (br_cancel_check(&err) == BR_OK) return 0;
    br_push_error(L, br_status_name(err.status), err.text);
    return 1;
}

static int signal_received(lua_State *L) {
    int number = br_cancel_signal();
    if (!number) return 0;
    lua_pushinteger(L, number);
    lua_pushfstring(L, "SIG%s", sigabbrev_np(number));
    return 2;
}

static int set_deadline(lua_State *L) {
    br_cancel_set_deadline(luaL_checknumber(L, 1));
    return 0;
}

static int set_grace(lua_State *L) {
    br_cancel_set_grace(luaL_checknumber(L, 1));
    return 0;
}

static int cancel(lua_State *L) {
    (void)L;
    br_cancel_request();
    return 0;
}

static int resume(lua_State *L) {
    br_cancel_resume(luaL_checknumber(L, 1));
    return 0;
}

/* A coroutine that is ready to call the function given to on_stuck. The stuck one can never be used again. */
static lua_State *spare;

static void prepare_spare(lua_State *L) {
    lua_State *coroutine = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    spare = coroutine;
}

static int on_stuck(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &spare);
    prepare_spare(L);
    return 0;
}

static int call_on_stuck(lua_State *L) {
    prepare_spare(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &spare);
    lua_call(L, 0, 1);
    return 1;
}

/* Ends a stuck run on a new thread. The parked main thread is inside a C function, so the Lua state is as
 * sound as during any callback. No finalizer may run: it could wait for the storage that is stuck, or free
 * what a worker still uses. */
static void end_stuck_run(void) {
    lua_State *L = main_state ? spare : NULL;
    int code = br_cancel_signal() ? 128 + br_cancel_signal() : 1;
    br_loop_disown();
    (void)!br_write_all(
        STDERR_FILENO,
        br_slice_of("brlua: error: still stuck after the grace period; leaving that work behind\n"));
    if (L) {
        lua_gc(L, LUA_GCSTOP);
        switch_to(L);
        lua_pushcfunction(L, call_on_stuck);
        if (lua_pcall(L, 0, 1, 0) == LUA_OK) code = (int)lua_tointeger(L, -1);
    }
    _exit(code);
}

static int clear_leftovers(lua_State *L) {
    (void)L;
    br_leftovers_clear();
    return 0;
}

static int forget_main_state(lua_State *L) {
    (void)L;
    main_state = NULL;
    return 0;
}

void br_catch_signals(lua_State *L) {
    /* The finalizer keeps the signal handler from touching a state that has been closed. */
    br_define_handle(L, "brlua.main_state", NULL, forget_main_state);
    br_new_handle(L, "brlua.main_state", sizeof(void *));
    luaL_ref(L, LUA_REGISTRYINDEX);
    main_state = br_lua_of(L);
    br_error err;
    if (br_cancel_install(interrupt, end_stuck_run, &err) != BR_OK) br_raise(L, &err);
}

void br_bind_interrupt(lua_State *L) {
    static const luaL_Reg functions[] = {{"cancellation", cancellation},
                                         {"signal", signal_received},
                                         {"set_deadline", set_deadline},
                                         {"set_grace", set_grace},
                                         {"cancel", cancel},
                                         {"resume", resume},
                                         {"on_stuck", on_stuck},
                                         {"clear_leftovers", clear_leftovers},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    lua_getglobal(L, "coroutine");
    replace_function(L, "resume", call_into_coroutine);
    replace_function(L, "close", call_into_coroutine);
    replace_function(L, "wrap", wrap_coroutine);
    lua_getglobal(L, "os");
    lua_pushcfunction(L, execute);
    lua_setfield(L, -2, "execute");
    lua_pop(L, 2);
}
