#include "bind/steps.h"

#include "bind/workers.h"
#include "job/rekey.h"

typedef enum { FILTER, MAP, REKEY } step_kind;
static const char *const kind_names[] = {"filter", "map", "rekey", NULL};

/* A brlua.Stage: steps that run on the main thread, or one step that runs on workers. */
typedef struct {
    br_transform base;
    br_lua_ref table;
    br_lua_workers *workers;
    const char *family;
    int step_count;
    step_kind *kinds;
    bool skips_key, skips_value; /* Its one function never looks at that argument. */
    atomic_bool warned;
} stage;

typedef struct {
    stage *stage;
    const br_batch *in;
    size_t *at;
    br_batch *out;
    br_callback_site site;
} stage_call;

static int warn_of_second_string(lua_State *L) {
    const stage_call *call = lua_touserdata(L, 1);
    br_lua_push_ref(L, &call->stage->table);
    lua_getfield(L, -1, "ignored_string");
    br_push_bytes(L, call->site.key);
    lua_call(L, 1, 0);
    return 0;
}

static bool contains(br_slice text, br_slice part) {
    return text.size >= part.size && memmem(text.data, text.size, part.data, part.size);
}

/* Whether a map returned a key and a value by mistake. `return masked, value` is correct, so the old value in
 * second place is no proof: `first` must also hold the key's second half, as a re-prefixed key would. */
static bool are_key_and_value(br_slice first, br_slice second, br_pair given) {
    enum { SHORTEST_TAIL = 4 }; /* Fewer bytes could match by chance. */
    if (br_compare(first, given.key) == 0) return br_compare(first, given.value) != 0;
    if (given.key.size < SHORTEST_TAIL || br_compare(second, given.value) != 0) return false;
    size_t size = BR_MAX(given.key.size / 2, (size_t)SHORTEST_TAIL);
    br_slice tail = {given.key.data + given.key.size - size, size};
    return contains(first, tail) && !contains(given.value, tail);
}

/* The two results of a map are on top of the stack, and the second is a string. */
static void check_second_string(lua_State *L, stage_call *call, br_pair given) {
    if (are_key_and_value(br_check_bytes(L, -2), br_check_bytes(L, -1), given))
        br_raise_new(L, BR_ARGUMENT,
                     "map must return only the new value, but it returned a key and a value; to change keys, "
                     "use rekey");
    br_error err;
    if (!call->stage->warned && !atomic_exchange(&call->stage->warned, true) &&
        br_lua_call(call->stage->table.lua, warn_of_second_string, call, &err) != BR_OK)
        br_raise(L, &err);
}

static void push_unless(lua_State *L, bool skipped, br_slice bytes) {
    if (skipped)
        lua_pushnil(L);
    else
        br_push_bytes(L, bytes);
}

/* Runs the steps on one pair. Their functions lie just below `family`, which is on top of the stack. What
 * they return stays on the stack, which keeps those bytes alive. */
static void run_pair(lua_State *L, stage_call *call, int family) {
    const stage *self = call->stage;
    br_pair pair = br_batch_pair(call->in, *call->at);
    br_slice new_key = {0};
    call->site.key = pair.key;
    bool shared = self->step_count > 1; /* Several steps share the two strings. */
    int key = family + 1, value = family + 2;
    if (shared) br_push_bytes(L, pair.key);
    if (shared) br_push_bytes(L, pair.value);
    for (int step = 0; step < self->step_count; step++) {
        step_kind kind = self->kinds[step];
        call->site.callback = kind_names[kind];
        lua_pushvalue(L, family - self->step_count + step);
        if (shared) {
            lua_pushvalue(L, key);
            lua_pushvalue(L, value);
        } else {
            push_unless(L, self->skips_key, pair.key);
            push_unless(L, self->skips_value, pair.value);
        }
        lua_pushvalue(L, family);
        lua_call(L, 3, 2);
        if (kind == FILTER) {
            if (!lua_toboolean(L, -2)) return;
        } else if (kind == MAP) {
            br_slice mapped =
                br_require_string(L, -2, "map must return the new value as a string", &call->site);
            if (lua_type(L, -1) == LUA_TSTRING) check_second_string(L, call, pair);
            pair.value = mapped;
            if (shared) value = lua_gettop(L) - 1;
        } else {
            new_key = br_require_string(L, -2, "rekey must return the new key as a string", &call->site);
            /* The count that gsub returns is harmless. Anything else was meant to replace the value. */
            if (!lua_isnil(L, -1) && !lua_isinteger(L, -1))
                pair.value = br_require_string(L, -1, "a new value from rekey must be a string", &call->site);
        }
    }
    br_error err;
    bool rekeys = self->kinds[self->step_count - 1] == REKEY;
    if ((rekeys ? br_rekey_add(call->out, new_key, pair, &err)
                : br_batch_add(call->out, pair.key, pair.value, &err)) != BR_OK)
        br_raise(L, &err);
    br_batch_set_lifetime(call->out, br_batch_lifetime(call->in, *call->at));
}

static int run_stage(lua_State *L) {
    stage_call *call = lua_touserdata(L, 1);
    const stage *self = call->stage;
    /* The caching allocator starts here, since only these functions gain by it. */
    lua_setallocf(L, br_allocate, &br_lua_of(L)->allocator);
    luaL_checkstack(L, LUA_MINSTACK + 3 * self->step_count, "too many filters and maps");
    if (self->workers) {
        br_worker_push_function(L);
    } else {
        br_lua_push_ref(L, &self->table);
        lua_getfield(L, -1, "functions");
        for (int step = 1; step <= self->step_count; step++) lua_geti(L, -step, step);
    }
    lua_pushstring(L, self->family);
    for (int family = lua_gettop(L); *call->at < call->in->count && !br_batch_is_full(call->out);
         ++*call->at) {
        run_pair(L, call, family);
        lua_settop(L, family);
        call->site.callback = NULL;
        if (self->workers) br_worker_count_pair(L);
    }
    return 0;
}

static br_status apply(br_transform *transform, void **worker, const br_batch *in, size_t *at, br_batch *out,
                       br_error *err) {
    stage *self = (stage *)transform;
    stage_call call = {self, in, at, out, {.family = self->family}};
    br_lua_call_args args = {run_stage, &call, &call.site};
    if (!self->workers) return br_lua_call_main(self->table.lua, args, err);
    br_lua_worker *borrowed = *worker;
    br_status status = br_worker_call(self->workers, &borrowed, args, err);
    *worker = borrowed;
    return status;
}

static br_status give_back(br_transform *transform, void *worker, br_error *err) {
    return br_worker_give_back(((stage *)transform)->workers, worker, err);
}

/* Reads the brlua.Stage on top of the stack, which keeps what is given. */
static stage *check_stage(lua_State *L, br_transform *earlier) {
    int table = lua_gettop(L);
    lua_getfield(L, table, "native"); /* The scans of several ranges share their stages. */
    stage *self = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (self) return self;
    lua_getfield(L, table, "kinds");
    int count = (int)luaL_len(L, -1);
    luaL_argcheck(L, count > 0, table, "a stage has no steps");
    self = lua_newuserdatauv(L, sizeof *self + (size_t)count * sizeof(step_kind), 0);
    lua_setfield(L, table, "native");
    lua_getfield(L, table, "workers");
    br_lua_workers *workers = luaL_testudata(L, -1, BR_WORKERS_TYPE);
    *self = (stage){.base = {apply, give_back, earlier, !workers || (earlier && earlier->waits)},
                    .table = br_lua_ref_of(L, table),
                    .workers = workers,
                    .family = br_text_member(L, table, "cf"),
                    .step_count = count,
                    .skips_key = br_flag_member(L, table, "skips_key"),
                    .skips_value = br_flag_member(L, table, "skips_value"),
                    .kinds = (step_kind *)(self + 1)};
    for (int step = 0; step < count; step++, lua_pop(L, 1)) {
        lua_geti(L, table + 1, step + 1);
        self->kinds[step] = (step_kind)luaL_checkoption(L, -1, NULL, kind_names);
    }
    lua_settop(L, table);
    return self;
}

br_transform *br_check_stages(lua_State *L, int index) {
    br_transform *last = NULL;
    lua_Integer count = lua_getfield(L, index, "stages") == LUA_TTABLE ? luaL_len(L, -1) : 0;
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 1)) {
        lua_geti(L, -1, i);
        last = &check_stage(L, last)->base;
    }
    lua_pop(L, 1);
    return last;
}
