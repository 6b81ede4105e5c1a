/* Sources, and reading them from Lua. */
#include "bind/handles.h"
#include "bind/steps.h"
#include "db/database.h"
#include "db/stored/merged_source.h"

#define CURSOR_TYPE "brlua.cursor"

/* The user value keeps the merge function alive. Whoever reads the source must keep this handle alive. */
typedef struct {
    br_source *source;
    br_lua_ref merge;
} source_handle;

static int close_source(lua_State *L) {
    br_source **slot = luaL_checkudata(L, 1, BR_SOURCE_TYPE);
    br_source_release(*slot);
    *slot = NULL;
    return 0;
}

br_source **br_new_source(lua_State *L, int merge, br_source_options *options) {
    source_handle *self = br_new_handle(L, BR_SOURCE_TYPE, sizeof *self);
    if (lua_isfunction(L, merge)) {
        self->merge = br_lua_ref_of(L, merge);
        options->merge = br_lua_merge;
        options->merge_context = &self->merge;
    }
    lua_pushvalue(L, merge);
    lua_setiuservalue(L, -2, 1);
    return &self->source;
}

/* open_database(url, parameters, merge function or nil) */
static int open_database(lua_State *L) {
    lua_settop(L, 3);
    const char *url = br_check_text(L, 1);
    br_source_options options = {.parameters = br_check_parameters(L, 2)};
    br_source **slot = br_new_source(L, 3, &options);
    br_error err;
    return br_source_open(url, options, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
}

/* Leaves the list of its backups on the stack. */
static br_merged_part check_part(lua_State *L, int index) {
    br_merged_part part = {br_bytes_member(L, index, "old_prefix"), br_bytes_member(L, index, "new_prefix"),
                           NULL, 0};
    luaL_argcheck(L, lua_getfield(L, index, "sources") == LUA_TTABLE && lua_rawlen(L, -1), 2, "no backups");
    part.backup_count = lua_rawlen(L, -1);
    part.backups = lua_newuserdatauv(L, part.backup_count * sizeof(br_source *), 0);
    for (size_t i = 0; i < part.backup_count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        br_source *backup = part.backups[i] = br_check_handle(L, -1, BR_SOURCE_TYPE);
        luaL_argcheck(L, backup->stored && backup->families.count == 1, 2, "not a backup of a cluster");
        lua_pop(L, 1);
    }
    return part;
}

/* merge_backups(the newest backup, { { old_prefix, new_prefix, sources }, ... }) */
static int merge_backups(lua_State *L) {
    lua_settop(L, 2);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_rawlen(L, 2);
    br_merged_part *parts = lua_newuserdatauv(L, count * sizeof *parts, 0);
    lua_newtable(L); /* Keeps each part's list of backups alive. */
    for (size_t i = 0; i < count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, 2, (lua_Integer)i + 1) == LUA_TTABLE, 2, "a part is no table");
        parts[i] = check_part(L, 5);
        lua_rawseti(L, 4, (lua_Integer)i + 1);
        lua_settop(L, 4);
    }
    br_source **slot = br_new_source(L, 4, &(br_source_options){0});
    const br_source *newest = br_check_handle(L, 1, BR_SOURCE_TYPE);
    br_error err;
    return br_merged_source_open(newest, parts, count, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
}

static int source_info(lua_State *L) {
    const br_source *source = br_check_handle(L, 1, BR_SOURCE_TYPE);
    json_object *info = *br_new_json(L) = json_object_new_object();
    bool failed = false;
    br_json_set(info, "url", br_json_string(source->url), &failed);
    if (source->position) br_json_set(info, "backup_ts", br_json_string(source->position), &failed);
    br_json_set(info, "consistent", json_object_new_boolean(source->consistent), &failed);
    br_json_set(info, "partial", json_object_new_boolean(source->partial), &failed);
    json_object *list = br_json_set(info, "families", json_object_new_array(), &failed);
    for (size_t i = 0; i < source->families.count; i++)
        br_json_push(list, br_json_string(source->families.items[i].name), &failed);
    list = br_json_set(info, "warnings", json_object_new_array(), &failed);
    for (size_t i = 0; i < source->warnings.list.count; i++)
        br_json_push(list, br_json_string(source->warnings.list.items[i]), &failed);
    return br_push_json(L, failed ? NULL : info);
}

static int source_query(lua_State *L) {
    br_source *source = br_check_handle(L, 1, BR_SOURCE_TYPE);
    luaL_argcheck(L, source->ops->query, 1, "it answers no questions");
    const br_parameters *question = br_check_parameters(L, 2);
    json_object **answer = br_new_json(L);
    br_error err;
    return source->ops->query(source, question, answer, &err) == BR_OK ? br_push_json(L, *answer)
                                                                       : br_raise(L, &err);
}

/* Reads a brlua.ScanSpec. The scan borrows from that table and from `pairs`. */
static void check_scan(lua_State *L, int index, br_scan *scan, br_lua_pairs *pairs) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    luaL_checktype(L, index, LUA_TTABLE);
    *scan = (br_scan){.family_name = br_text_member(L, index, "into")};
    luaL_argcheck(L, scan->family_name, index, "no family to go into");
    if (lua_getfield(L, index, "pairs") == LUA_TFUNCTION) {
        *pairs = br_lua_pairs_of(br_lua_ref_of(L, -1));
        scan->pairs = &pairs->base;
    } else {
        lua_getfield(L, index, "source");
        scan->source = br_check_handle(L, -1, BR_SOURCE_TYPE);
        const char *family = br_text_member(L, index, "cf");
        scan->family = br_source_find_family(scan->source, family ? family : "");
        luaL_argcheck(L, scan->family < scan->source->families.count, index, "no such family");
        scan->range = (br_range){br_bytes_member(L, index, "from"), br_bytes_member(L, index, "to")};
        scan->transform = br_check_stages(L, index);
        if (lua_getfield(L, index, "origin") != LUA_TNIL)
            scan->origin = br_check_handle(L, -1, BR_SOURCE_TYPE);
    }
    lua_settop(L, top);
}

br_scan_list br_check_scans(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    size_t count = lua_rawlen(L, index);
    br_scan *scans = lua_newuserdatauv(L, count * sizeof *scans, 0);
    br_lua_pairs *pairs = lua_newuserdatauv(L, count * sizeof *pairs, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        check_scan(L, -1, &scans[i], &pairs[i]);
        lua_pop(L, 1);
    }
    return (br_scan_list){scans, count};
}

/* The user value keeps alive the brlua.ScanSpec that `scan` borrows from. */
typedef struct {
    br_source *source;
    br_scan scan;
    br_lua_pairs pairs;
    br_stream stream;
    bool reading;
} lua_cursor;

static void release_cursor(lua_cursor *self) {
    br_cursor_close(self->stream.cursor);
    br_buf_free(&self->stream.batch.bytes);
    br_source_release(self->source);
    self->stream.cursor = NULL;
    self->source = NULL;
}

static lua_cursor *check_idle_cursor(lua_State *L) {
    lua_cursor *self = luaL_checkudata(L, 1, CURSOR_TYPE);
    if (self->reading) br_raise_new(L, BR_ARGUMENT, "a scan cannot be iterated from inside its own callback");
    return self;
}

static int close_cursor(lua_State *L) {
    release_cursor(check_idle_cursor(L));
    return 0;
}

static int open_cursor(lua_State *L) {
    lua_cursor *self = br_new_handle(L, CURSOR_TYPE, sizeof *self);
    check_scan(L, 1, &self->scan, &self->pairs);
    luaL_argcheck(L, self->scan.source, 1, "no source");
    self->source = br_source_retain(self->scan.source);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    br_error err;
    return br_scan_open(&self->scan, self->scan.range, NULL, &self->stream.cursor, &err) == BR_OK
               ? 1
               : br_raise(L, &err);
}

/* An error closes the cursor, so that the next call raises too and does not look like the end. */
static int next_pair(lua_State *L) {
    lua_cursor *self = check_idle_cursor(L);
    br_stream *stream = &self->stream;
    if (stream->ended) return 0;
    if (!self->source) br_check_handle(L, 1, CURSOR_TYPE);
    br_error err;
    self->reading = true;
    br_status status = br_stream_fetch(stream, &err);
    self->reading = false;
    if (status != BR_OK || stream->ended) {
        release_cursor(self);
        return status == BR_OK ? 0 : br_raise(L, &err);
    }
    br_pair pair = br_batch_pair(&stream->batch, stream->at++);
    br_push_bytes(L, pair.key);
    br_push_bytes(L, pair.value);
    return 2;
}

void br_bind_source(lua_State *L) {
    static const luaL_Reg source_methods[] = {{"info", source_info}, {"query", source_query}, {NULL, NULL}};
    static const luaL_Reg cursor_methods[] = {{"next", next_pair}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open_database", open_database},
                                         {"merge_backups", merge_backups},
                                         {"open_cursor", open_cursor},
                                         {NULL, NULL}};
    br_define_handle(L, BR_SOURCE_TYPE, source_methods, close_source);
    br_define_handle(L, CURSOR_TYPE, cursor_methods, close_cursor);
    luaL_setfuncs(L, functions, 0);
}
