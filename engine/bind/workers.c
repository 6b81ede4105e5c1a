#include "bind/workers.h"

#include "base/os/clock.h"
#include "base/threads/loop.h"
#include "bind/counter.h"

#include <lualib.h>
#include <signal.h>
#include <unistd.h>

#define CHECK_SIGNAL (SIGRTMIN + 1)

/* Keys in a worker's registry. */
static const char function_key, check_key;

struct br_lua_worker {
    br_lua lua; /* First, so that br_lua_of gives the worker. */
    lua_State *L;
    br_lua_workers *workers;
    br_lua_worker *next_idle;
    br_buf answer; /* Of the last call to the main thread. */
    bool started;
    lua_Integer pairs_until_check;
};

/* The user values keep alive what it points to. */
struct br_lua_workers {
    pthread_mutex_t mutex;
    br_lua_worker *idle;
    br_slice image;
    br_lua_ref serve;
    size_t counter_count;
    atomic_llong *counters[];
};

static br_lua_worker *worker_of(lua_State *L) {
    return (br_lua_worker *)br_lua_of(L);
}

/* Pushes copies of all the values of `from`, which is waiting and is not changed. */
static int copy_scalars(lua_State *from, lua_State *to) {
    int count = lua_gettop(from);
    luaL_checkstack(to, count, NULL);
    for (int i = 1; i <= count; i++) {
        if (lua_type(from, i) == LUA_TSTRING)
            br_push_bytes(to, br_check_bytes(from, i));
        else if (lua_isinteger(from, i))
            lua_pushinteger(to, lua_tointeger(from, i));
        else if (lua_isboolean(from, i))
            lua_pushboolean(to, lua_toboolean(from, i));
        else
            lua_pushnil(to);
    }
    return count;
}

static int serve_worker(lua_State *L) {
    lua_State *caller = lua_touserdata(L, 1);
    br_lua_worker *worker = worker_of(caller);
    br_lua_push_ref(L, &worker->workers->serve);
    lua_call(L, copy_scalars(caller, L), 1);
    br_buf_assign(&worker->answer, br_check_bytes(L, -1));
    return 0;
}

/* call_main(...) passes strings, integers and booleans to `serve` on the main thread, and gives its string.
 */
static int call_main(lua_State *L) {
    br_lua_worker *self = worker_of(L);
    br_error err;
    if (br_lua_call(self->workers->serve.lua, serve_worker, L, &err) != BR_OK ||
        br_buf_check(&self->answer, &err) != BR_OK)
        return br_raise(L, &err);
    br_push_bytes(L, br_buf_slice(&self->answer));
    return 1;
}

static int start(lua_State *L) {
    br_lua_worker *self = worker_of(L);
    const br_lua_workers *workers = self->workers;
    luaL_openlibs(L);
    br_preload_modules(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "brlua.api.parallel.worker");
    lua_call(L, 1, 1);
    br_push_bytes(L, workers->image);
    lua_newtable(L);
    for (size_t i = 0; i < workers->counter_count; i++) {
        br_push_counter(L, workers->counters[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_pushcfunction(L, call_main);
    lua_call(L, 3, 2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &check_key);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &function_key);
    /* A worker's heap is so small that, at the usual 20% of growth, it would collect every few pairs. */
    lua_gc(L, LUA_GCGEN, 100, 0);
    self->started = true;
    return 0;
}

void br_worker_push_function(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &function_key);
}

static int check_unchanged(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &check_key);
    lua_call(L, 0, 1);
    worker_of(L)->pairs_until_check = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return 0;
}

void br_worker_count_pair(lua_State *L) {
    if (--worker_of(L)->pairs_until_check <= 0) check_unchanged(L);
}

/* The state that this thread is running. A permanent hook for cancellation would halve Lua's speed, and only
 * the thread that runs a state may set a hook. So a timer signals that thread, whose handler sets the hook.
 * The hook removes itself, or after a stop stays and keeps raising. */
static _Thread_local _Atomic(br_lua *) watched;

static void stop_if_asked(lua_State *L, lua_Debug *frame) {
    (void)frame;
    br_error err;
    if (br_loop_check(&err) != BR_OK) br_raise(L, &err);
    lua_sethook(L, NULL, 0, 0);
}

static void on_check_signal(int number) {
    (void)number;
    br_lua *lua = watched;
    if (lua) lua_sethook(lua->running, stop_if_asked, LUA_MASKCOUNT, 1);
}

static br_status call_watched(br_lua_worker *self, br_lua_call_args call, br_error *err) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = CHECK_SIGNAL};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return br_fail_errno(err, "create a timer");
    sigset_t check, before;
    sigemptyset(&check);
    sigaddset(&check, CHECK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &check, &before);
    watched = &self->lua;
    struct timespec period = br_timespec(BR_CHECK_SECONDS);
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    br_status status = br_lua_call_here(&self->lua, call, err);
    timer_delete(timer);
    watched = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static br_lua_worker *borrow(br_lua_workers *workers) {
    pthread_mutex_lock(&workers->mutex);
    br_lua_worker *worker = workers->idle;
    if (worker) workers->idle = worker->next_idle;
    pthread_mutex_unlock(&workers->mutex);
    if (worker || !(worker = calloc(1, sizeof *worker))) return worker;
    worker->workers = workers;
    worker->L = br_lua_open(&worker->lua);
    if (worker->L) return worker;
    free(worker);
    return NULL;
}

static void close_worker(br_lua_worker *worker) {
    br_lua_close(worker->L);
    br_buf_free(&worker->answer);
    free(worker);
}

br_status br_worker_call(br_lua_workers *workers, br_lua_worker **worker, br_lua_call_args call,
                         br_error *err) {
    if (!*worker && !(*worker = borrow(workers))) return br_fail_memory(err);
    if (!(*worker)->started) BR_TRY(call_watched(*worker, (br_lua_call_args){.function = start}, err));
    return call_watched(*worker, call, err);
}

br_status br_worker_give_back(br_lua_workers *workers, br_lua_worker *worker, br_error *err) {
    br_status status = BR_OK;
    if (worker->started)
        status = br_lua_call_here(&worker->lua, (br_lua_call_args){.function = check_unchanged}, err);
    if (status != BR_OK || !worker->started) {
        close_worker(worker);
        return status;
    }
    pthread_mutex_lock(&workers->mutex);
    worker->next_idle = workers->idle;
    workers->idle = worker;
    pthread_mutex_unlock(&workers->mutex);
    return BR_OK;
}

/* Closes the idle Lua states of a br.parallel function. No operation may be using these workers. */
static int close_workers(lua_State *L) {
    br_lua_workers *self = luaL_checkudata(L, 1, BR_WORKERS_TYPE);
    for (br_lua_worker *worker; (worker = self->idle); close_worker(worker)) self->idle = worker->next_idle;
    return 0;
}

/* new_workers(image, counters, serve) */
static int new_workers(lua_State *L) {
    br_slice image = br_check_bytes(L, 1);
    size_t count = (size_t)luaL_len(L, 2);
    br_lua_workers *self = br_new_handle(L, BR_WORKERS_TYPE, sizeof *self + count * sizeof *self->counters);
    *self = (br_lua_workers){PTHREAD_MUTEX_INITIALIZER, NULL, image, br_lua_ref_of(L, 3), count};
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_geti(L, 2, (lua_Integer)i + 1);
        self->counters[i] = br_check_counter(L, -1);
    }
    lua_createtable(L, 3, 0);
    for (int i = 1; i <= 3; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    lua_setiuservalue(L, -2, 1);
    sigaction(CHECK_SIGNAL, &(struct sigaction){.sa_handler = on_check_signal, .sa_flags = SA_RESTART}, NULL);
    return 1;
}

void br_bind_workers(lua_State *L) {
    br_define_handle(L, BR_WORKERS_TYPE, NULL, close_workers);
    lua_pushcfunction(L, new_workers);
    lua_setfield(L, -2, "new_workers");
}
