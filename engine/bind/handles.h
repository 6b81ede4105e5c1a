/* The handles and descriptions that several bindings take as arguments. */
#pragma once

#include "bind/bind.h"
#include "bind/callbacks.h"
#include "job/scan.h"

#define BR_SOURCE_TYPE "brlua.source"
#define BR_RESULT_TYPE "brlua.result"

/* Reads a brlua.ScanSpec. The scan borrows from the table, and from `pairs` if it has a function. */
void br_check_scan(lua_State *L, int index, br_scan *scan, br_lua_pairs *pairs);

/* Pushes a handle that owns a JSON value, and gives its empty slot. */
json_object **br_new_json(lua_State *L);
/* Pushes the value's text. NULL stands for a lack of memory. */
int br_push_json(lua_State *L, json_object *value);
