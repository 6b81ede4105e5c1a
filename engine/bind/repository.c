/* Repositories: what they hold, their history, pins, holds and pruning. */
#include "bind/handles.h"
#include "repo/holds.h"
#include "repo/index.h"
#include "repo/linked_shared.h"
#include "repo/proof.h"
#include "repo/prune.h"

typedef struct {
    br_repository *open; /* Points to `repository`, or is NULL once the handle is closed. */
    br_repository repository;
    json_object *verdicts;
} repository_handle;

static int close_repository(lua_State *L) {
    repository_handle *self = luaL_checkudata(L, 1, BR_REPOSITORY_TYPE);
    br_repository_close(&self->repository);
    json_object_put(self->verdicts);
    *self = (repository_handle){0};
    return 0;
}

/* open_repository(access, whether to create it, whether its marker may be damaged) */
static int open_repository(lua_State *L) {
    br_opening opening = lua_toboolean(L, 2)   ? BR_CREATE_IF_ABSENT
                         : lua_toboolean(L, 3) ? BR_EVEN_IF_DAMAGED
                                               : BR_MUST_EXIST;
    br_access access = br_check_access(L, 1);
    repository_handle *self = br_new_handle(L, BR_REPOSITORY_TYPE, sizeof *self);
    br_error err;
    if (br_repository_open(&self->repository, &access, opening, &err) != BR_OK) return br_raise(L, &err);
    self->open = &self->repository;
    self->verdicts = json_object_new_object();
    return 1;
}

json_object *br_repository_verdicts(lua_State *L, int index) {
    br_check_handle(L, index, BR_REPOSITORY_TYPE);
    return ((repository_handle *)lua_touserdata(L, index))->verdicts;
}

static br_repository *check_repository(lua_State *L) {
    return br_check_handle(L, 1, BR_REPOSITORY_TYPE);
}

/* repository:backups(how many of the newest to read, or nil for all) */
static int list_backups(lua_State *L) {
    br_repository *repository = check_repository(L);
    size_t newest = (size_t)luaL_optinteger(L, 2, 0);
    json_object **slot = br_new_json(L);
    br_index index = {0};
    br_error err;
    br_status status = br_index_list(&index, repository, &err);
    br_index_keep_newest(&index, newest);
    if (status == BR_OK) status = br_index_read(&index, &err);
    if (status == BR_OK) *slot = br_index_json(&index);
    br_index_free(&index);
    return status == BR_OK ? br_push_json(L, *slot) : br_raise(L, &err);
}

static int list_runs(lua_State *L) {
    br_repository *repository = check_repository(L);
    json_object *runs = *br_new_json(L) = json_object_new_array();
    br_error err;
    return br_repository_read_runs(repository, runs, &err) == BR_OK ? br_push_json(L, runs)
                                                                    : br_raise(L, &err);
}

static int record_run(lua_State *L) {
    br_repository *repository = check_repository(L);
    br_result *result = br_check_handle(L, 2, BR_RESULT_TYPE);
    const char *text;
    br_error err;
    br_status status = br_result_json(result, &text, &err);
    if (status == BR_OK) status = br_repository_record_run(repository, &result->id, text, &err);
    return status == BR_OK ? 0 : br_raise(L, &err);
}

/* repository:pin(id, pinned) */
static int pin(lua_State *L) {
    br_id id = br_check_id(L, 2);
    br_error err;
    return br_repository_pin(check_repository(L), &id, lua_toboolean(L, 3), &err) == BR_OK
               ? 0
               : br_raise(L, &err);
}

/* repository:hold(id, by, terms as JSON) gives whether that backup is still there. */
static int hold(lua_State *L) {
    br_repository *repository = check_repository(L);
    br_id id = br_check_id(L, 2), by = br_check_id(L, 3);
    const char *text = br_check_text(L, 4);
    json_object **terms = br_new_json(L);
    *terms = br_json_parse_object(text);
    br_error err;
    br_status status = br_hold_place(repository, &id, &by, *terms, &err);
    if (status != BR_OK && status != BR_NOT_FOUND) return br_raise(L, &err);
    lua_pushboolean(L, status == BR_OK);
    return 1;
}

/* repository:prove(id) gives whether the seal was checked. */
static int prove(lua_State *L) {
    br_id id = br_check_id(L, 2);
    bool seal_checked = false;
    br_error err;
    if (br_prove_backup(check_repository(L), &id, &seal_checked, &err) != BR_OK) return br_raise(L, &err);
    lua_pushboolean(L, seal_checked);
    return 1;
}

static int lock(lua_State *L) {
    br_storage *storage = check_repository(L)->storage;
    br_error err;
    return storage->ops->lock(storage, BR_LOCK_EXCLUSIVE, &err) == BR_OK ? 0 : br_raise(L, &err);
}

/* repository:prune(result, ids, dry run) */
static int prune(lua_State *L) {
    br_repository *repository = check_repository(L);
    br_result *result = br_check_handle(L, 2, BR_RESULT_TYPE);
    luaL_checktype(L, 3, LUA_TTABLE);
    bool dry_run = lua_toboolean(L, 4);
    size_t count = lua_rawlen(L, 3);
    br_id *ids = lua_newuserdatauv(L, count * sizeof *ids, 0);
    for (size_t i = 0; i < count; lua_pop(L, 1), i++) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        ids[i] = br_check_id(L, -1);
    }
    br_pruned done;
    br_error err;
    br_status status = br_prune(repository, ids, count, dry_run, &done, &err);
    br_result_set_count(result, "removed_backups", done.backups);
    br_result_set_count(result, "removed_files", done.files);
    br_result_set_count(result, "removed_bytes", done.bytes);
    if (done.versioned) br_result_set(result, "versioned", json_object_new_boolean(true));
    if (done.shared_elsewhere)
        br_result_warn(result, br_slice_of("no shared file was removed, since " BR_SHARED_FOLDER
                                           " is a link to the folder of another repository; if this one was "
                                           "only moved, delete " BR_SHARED_FOLDER "/" BR_SHARED_NOTE_NAME));
    if (*done.unreadable.text)
        br_result_warn(
            result,
            br_slice_of(br_name("no shared file was removed, since it is unknown which ones backup %s needs",
                                done.unreadable.text)
                            .text));
    return br_result_note(result, status, &err) == BR_OK ? 0 : br_raise(L, &err);
}

void br_bind_repository(lua_State *L) {
    static const luaL_Reg methods[] = {{"backups", list_backups},
                                       {"runs", list_runs},
                                       {"record_run", record_run},
                                       {"pin", pin},
                                       {"hold", hold},
                                       {"prove", prove},
                                       {"lock", lock},
                                       {"prune", prune},
                                       {NULL, NULL}};
    br_define_handle(L, BR_REPOSITORY_TYPE, methods, close_repository);
    br_bind_objects(L);
    lua_pushcfunction(L, open_repository);
    lua_setfield(L, -2, "open_repository");
}
