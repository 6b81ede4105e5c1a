/* The handles and descriptions that several bindings take as arguments. */
#pragma once

#include "backup/access.h"
#include "bind/callbacks.h"
#include "format/json.h"
#include "job/scan.h"

#define BR_SOURCE_TYPE "brlua.source"
#define BR_RESULT_TYPE "brlua.result"
#define BR_REPOSITORY_TYPE "brlua.repository"

/* Pushes a source's handle and gives its empty slot. If the value at index `merge` is a function, it becomes
 * the merge operator in `options`. */
br_source **br_new_source(lua_State *L, int merge, br_source_options *options);
/* Reads a brlua.Access. Pushes the owner of its parameters, which must stay on the stack. */
br_access br_check_access(lua_State *L, int index);
br_id br_check_id(lua_State *L, int index);
/* Adds the methods of objects.c to those of a repository. */
void br_bind_objects(lua_State *L);
/* The verdicts on shared files that were verified through this handle, so that each is read only once. */
json_object *br_repository_verdicts(lua_State *L, int index);

typedef struct {
    br_scan *items;
    size_t count;
} br_scan_list;
/* Reads an array of brlua.ScanSpec into memory that stays on the stack. */
br_scan_list br_check_scans(lua_State *L, int index);

/* Pushes an owner that releases a JSON value when the calling binding ends, and gives its empty slot. */
json_object **br_new_json(lua_State *L);
/* Pushes the Lua value that br.json.decode would give for `value`, and returns 1. A NULL `value` means that
 * memory ran out, and raises. */
int br_push_json(lua_State *L, json_object *value);
