/* The Lua states in which a function from br.parallel runs: a state for each thread that calls it.
 * lua/brlua/api/parallel/ makes an image of the function, and rebuilds it in each state. */
#pragma once

#include "bind/callbacks.h"

#define BR_WORKERS_TYPE "brlua.workers"

typedef struct br_lua_workers br_lua_workers; /* The userdata of that type. */
typedef struct br_lua_worker br_lua_worker;

/* Like br_lua_call_here, in the state `*worker`. If that is NULL it borrows a state, which must be given back
 * whatever the outcome. The call ends soon after the run is cancelled or this thread's pool has stopped. */
BR_MUST_USE br_status br_worker_call(br_lua_workers *workers, br_lua_worker **worker, br_lua_call_args call,
                                     br_error *err);
/* Returns a borrowed state. Fails if the function has changed a value that was copied in with it. */
BR_MUST_USE br_status br_worker_give_back(br_lua_workers *workers, br_lua_worker *worker, br_error *err);

/* Pushes the br.parallel function. This and the next are for the C function that br_worker_call runs. */
void br_worker_push_function(lua_State *L);
/* Call it after each pair. Now and then it raises as br_worker_give_back would fail. */
void br_worker_count_pair(lua_State *L);
