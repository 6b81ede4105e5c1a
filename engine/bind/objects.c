/* The single objects of a repository, for sync and repair. Names are from the repository's root. */
#include "backup/reader/stored.h"
#include "base/text.h"
#include "base/threads/loop.h"
#include "bind/handles.h"
#include "repo/confirm_shared.h"
#include "repo/contents.h"
#include "repo/index.h"
#include "repo/object_copy.h"
#include "repo/reused_files.h"
#include "storage/replacements.h"

#define COPIES_TYPE "brlua.copies"
#define READING_TYPE "brlua.reading"

static br_repository *check_repository(lua_State *L, int index) {
    return br_check_handle(L, index, BR_REPOSITORY_TYPE);
}

static br_status describe_objects(const br_index *index, json_object *out, br_error *err) {
    bool failed = false;
    for (size_t i = 0; i < index->listing.list.count; i++) {
        const br_object *object = &index->listing.list.items[i];
        bool replaced;
        BR_TRY(br_is_replaced(index->repository->storage, object->name, &replaced, err));
        json_object *entry = br_json_set(out, object->name, json_object_new_object(), &failed);
        br_json_set(entry, "size", json_object_new_uint64(object->size), &failed);
        if (object->archived) br_json_set(entry, "archived", json_object_new_boolean(true), &failed);
        if (index->referred_to[i]) br_json_set(entry, "used", json_object_new_boolean(true), &failed);
        if (replaced) br_json_set(entry, "replaced", json_object_new_boolean(true), &failed);
    }
    return failed ? br_fail_memory(err) : BR_OK;
}

/* repository:inventory() gives its backups, and its objects by name, from one listing. */
static int inventory(lua_State *L) {
    br_repository *repository = check_repository(L, 1);
    json_object **backups = br_new_json(L), *objects = *br_new_json(L) = json_object_new_object();
    br_index index = {0};
    br_error err;
    br_status status = br_index_list(&index, repository, &err);
    if (status == BR_OK) status = br_index_read(&index, &err);
    if (status == BR_OK) status = describe_objects(&index, objects, &err);
    if (status == BR_OK) *backups = br_index_json(&index);
    br_index_free(&index);
    if (status != BR_OK) return br_raise(L, &err);
    br_push_json(L, *backups);
    br_push_json(L, objects);
    return 2;
}

/* repository:names(folder, its subfolder or nil) gives the size of each object in it, by name. */
static int names(lua_State *L) {
    br_storage *root = check_repository(L, 1)->storage, *folder = NULL, *inner = NULL;
    const char *name = br_check_text(L, 2), *inner_name = lua_isnoneornil(L, 3) ? NULL : br_check_text(L, 3);
    json_object *sizes = *br_new_json(L) = json_object_new_object();
    br_listing listing = {0};
    br_error err;
    br_status status = root->ops->at(root, name, &folder, &err);
    if (status == BR_OK && inner_name) status = folder->ops->at(folder, inner_name, &inner, &err);
    if (status == BR_OK) status = br_storage_list(inner ? inner : folder, BR_SHALLOW, &listing, &err);
    bool failed = false;
    for (size_t i = 0; i < listing.list.count; i++)
        br_json_set(sizes, listing.list.items[i].name, json_object_new_uint64(listing.list.items[i].size),
                    &failed);
    br_listing_free(&listing);
    br_storage_close(inner);
    br_storage_close(folder);
    return status == BR_OK ? br_push_json(L, failed ? NULL : sizes) : br_raise(L, &err);
}

typedef struct {
    const char *name;
    br_buf bytes;
    bool found;
} small_object;

typedef struct {
    br_repository *repository;
    BR_LIST(small_object) objects;
} reading;

static int close_reading(lua_State *L) {
    reading *self = luaL_checkudata(L, 1, READING_TYPE);
    for (size_t i = 0; i < self->objects.count; i++) br_buf_free(&self->objects.items[i].bytes);
    free(self->objects.items);
    *self = (reading){0};
    return 0;
}

static br_status read_one(void *context, size_t index, br_error *err) {
    const reading *self = context;
    small_object *object = &self->objects.items[index];
    const char *name = object->name;
    br_storage *folder = br_repository_folder_of(self->repository, &name);
    BR_TRY(br_loop_check(err));
    br_status status = br_storage_get(folder, name, &object->bytes, err);
    object->found = status == BR_OK || status == BR_CORRUPT;
    if (status != BR_OK) object->bytes.size = 0;
    return object->found || status == BR_NOT_FOUND || status == BR_ARCHIVED ? BR_OK : status;
}

/* Gives the text at a place in the list at `index`, which keeps it alive. */
static const char *text_at(lua_State *L, int index, size_t place) {
    luaL_argcheck(L, lua_rawgeti(L, index, (lua_Integer)place + 1) == LUA_TSTRING, index,
                  "a name is no text");
    const char *text = br_check_text(L, -1);
    lua_pop(L, 1);
    return text;
}

/* repository:read(names) gives the bytes of those small objects by name, without the missing and archived. */
static int read_objects(lua_State *L) {
    br_repository *repository = check_repository(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    reading *self = br_push_scoped(L, READING_TYPE, sizeof *self, close_reading);
    self->repository = repository;
    for (size_t i = 0; i < lua_rawlen(L, 2); i++) {
        small_object object = {.name = text_at(L, 2, i)};
        if (!BR_PUSH(&self->objects, object)) return br_raise_new(L, BR_NOMEM, "out of memory");
    }
    br_error err;
    if (br_loop_run(read_one, self, self->objects.count, BR_RECORD_READERS, &err) != BR_OK)
        return br_raise(L, &err);
    lua_newtable(L);
    for (size_t i = 0; i < self->objects.count; i++) {
        if (!self->objects.items[i].found) continue;
        br_push_bytes(L, br_buf_slice(&self->objects.items[i].bytes));
        lua_setfield(L, -2, self->objects.items[i].name);
    }
    return 1;
}

/* repository:contents(id, whether to use the key) */
static int contents(lua_State *L) {
    br_repository *repository = check_repository(L, 1);
    br_id id = br_check_id(L, 2);
    br_key key = lua_toboolean(L, 3) ? repository->access.key : (br_key){0};
    json_object **slot = br_new_json(L);
    br_error err;
    return br_backup_contents(repository, &id, &key, slot, &err) == BR_OK ? br_push_json(L, *slot)
                                                                          : br_raise(L, &err);
}

/* repository:matching_seal(id, backupmeta's bytes) gives nil if they match no seal. */
static int matching_seal(lua_State *L) {
    br_id id = br_check_id(L, 2);
    br_seal seal;
    br_error err;
    if (br_matching_seal(check_repository(L, 1), &id, br_check_bytes(L, 3), &seal, &err) != BR_OK)
        return br_raise(L, &err);
    lua_pushstring(L, *seal.text ? seal.text : NULL);
    return 1;
}

/* repository:discard(name) */
static int discard(lua_State *L) {
    const char *name = br_check_text(L, 2);
    br_storage *folder = br_repository_folder_of(check_repository(L, 1), &name);
    br_error err;
    return br_remove_or_hide(folder, name, &err) == BR_OK ? 0 : br_raise(L, &err);
}

/* repository:settle(name) */
static int settle(lua_State *L) {
    const char *name = br_check_text(L, 2);
    br_storage *folder = br_repository_folder_of(check_repository(L, 1), &name);
    bool stays;
    br_error err;
    return br_replacement_settle(folder, name, &stays, &err) == BR_OK ? 0 : br_raise(L, &err);
}

/* repository:protect(a new object, { names = the shared objects that its backup reuses }) gives warnings. */
static int protect(lua_State *L) {
    br_repository *repository = check_repository(L, 1);
    const char *model = br_check_text(L, 2), **reused = br_texts_member(L, 3, "names");
    br_reused_files files = {.shared = repository->shared, .names = reused};
    while (reused[files.count]) files.count++;
    br_error err;
    if (br_protect_reused_files(&files, repository->storage, model, &err) != BR_OK) return br_raise(L, &err);
    lua_newtable(L);
    for (size_t i = 0; i < files.warning_count; i++) {
        lua_pushstring(L, files.warnings[i].text);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* twins_used(backup) gives the name of each twin that was read, by that of the damaged object. */
static int twins_used(lua_State *L) {
    const br_source *source = br_check_handle(L, 1, BR_SOURCE_TYPE);
    br_twins *twins = source->stored ? source->stored->twins : NULL;
    json_object *used = *br_new_json(L) = json_object_new_object();
    if (!twins) return br_push_json(L, used);
    bool failed = false;
    pthread_mutex_lock(&twins->mutex);
    for (size_t i = 0; i < twins->choices.count; i++) {
        const br_twin_choice *choice = &twins->choices.items[i];
        if (*choice->twin.text) br_json_set(used, choice->name, br_json_string(choice->twin.text), &failed);
    }
    pthread_mutex_unlock(&twins->mutex);
    return br_push_json(L, failed ? NULL : used);
}

/* confirm_shared(backup) */
static int confirm_shared(lua_State *L) {
    const br_source *source = br_check_handle(L, 1, BR_SOURCE_TYPE);
    luaL_argcheck(L, source->stored, 1, "it is no backup");
    json_object **slot = br_new_json(L);
    br_error err;
    return br_confirm_shared(source->stored, slot, &err) == BR_OK ? br_push_json(L, *slot)
                                                                  : br_raise(L, &err);
}

/* repository:digest(purpose, bytes) gives their MAC under the repository's key, or else their SHA-256. */
static int digest(lua_State *L) {
    const br_key *key = &check_repository(L, 1)->access.key;
    br_digest found;
    br_error err;
    if (br_key_digest(key, br_check_text(L, 2), br_check_bytes(L, 3), &found, &err) != BR_OK)
        return br_raise(L, &err);
    br_push_bytes(L, br_digest_slice(&found));
    return 1;
}

/* repository:put(name, bytes) creates a small object. */
static int put(lua_State *L) {
    br_storage *storage = check_repository(L, 1)->storage;
    br_error err;
    return br_storage_put(storage, br_check_text(L, 2), br_check_bytes(L, 3), &err) == BR_OK
               ? 0
               : br_raise(L, &err);
}

/* repository:remove({ names = one batch of objects }), under the exclusive lock. */
static int remove_objects(lua_State *L) {
    br_storage *storage = check_repository(L, 1)->storage;
    const char **batch = br_texts_member(L, 2, "names");
    size_t count = 0;
    while (batch[count]) count++;
    br_error err;
    br_status status = br_loop_check(&err);
    if (status == BR_OK) status = storage->ops->check_lock(storage, &err);
    if (status == BR_OK) status = storage->ops->remove(storage, batch, count, &err);
    return status == BR_OK ? 0 : br_raise(L, &err);
}

static int lock_shared(lua_State *L) {
    br_storage *storage = check_repository(L, 1)->storage;
    br_error err;
    return storage->ops->lock(storage, BR_LOCK_SHARED, &err) == BR_OK ? 0 : br_raise(L, &err);
}

static int check_lock(lua_State *L) {
    br_storage *storage = check_repository(L, 1)->storage;
    br_error err;
    return storage->ops->check_lock(storage, &err) == BR_OK ? 0 : br_raise(L, &err);
}

typedef struct {
    br_source *database;
    br_source_files files;
    BR_LIST(br_object_copy) list;
    br_buf unhexed;
} copies;

static int close_copies(lua_State *L) {
    copies *self = luaL_checkudata(L, 1, COPIES_TYPE);
    for (size_t i = 0; i < self->list.count; i++) free(self->list.items[i].problem);
    free(self->list.items);
    br_source_files_free(&self->files);
    br_buf_free(&self->unhexed);
    *self = (copies){0};
    return 0;
}

static br_status list_files(void *context, size_t index, br_error *err) {
    (void)index;
    copies *self = context;
    return self->database->ops->files(self->database, &self->files, err);
}

/* Text that is not hex of the right size leaves `out` zero, which then matches no object. */
static void read_hex(lua_State *L, copies *self, const char *member, void *out, size_t size) {
    const char *hex = br_text_member(L, -1, member);
    self->unhexed.size = 0;
    bool valid = hex && br_append_unhex(&self->unhexed, hex);
    if (self->unhexed.failed) br_raise_new(L, BR_NOMEM, "out of memory");
    if (valid && self->unhexed.size == size) memcpy(out, self->unhexed.data, size);
}

static br_file *file_named(const copies *self, const char *name) {
    static br_file absent; /* Empty, so it is never read and matches no object that has bytes. */
    for (size_t i = 0; i < self->files.list.count; i++)
        if (strcmp(self->files.list.items[i].name, name) == 0) return self->files.list.items[i].file;
    return &absent;
}

/* Reads the brlua.ObjectCopy on top of the stack. */
static br_object_copy read_copy(lua_State *L, copies *self, br_repository *to) {
    br_object_copy copy = {.to = to,
                           .from_name = br_text_member(L, -1, "from_name"),
                           .bytes = br_bytes_member(L, -1, "bytes"),
                           .object.name = br_text_member(L, -1, "name"),
                           .object.size = (uint64_t)br_integer_member(L, -1, "size"),
                           .first = (uint64_t)br_integer_member(L, -1, "first"),
                           .last = (uint64_t)br_integer_member(L, -1, "last"),
                           .only_check = br_flag_member(L, -1, "only_check"),
                           .replace = br_flag_member(L, -1, "replace")};
    luaL_argcheck(L, copy.object.name, 3, "a copy has no name");
    if (!copy.from_name) copy.from_name = copy.object.name;
    read_hex(L, self, "sha256", &copy.object.sha256, sizeof copy.object.sha256);
    read_hex(L, self, "iv", &copy.object.iv, sizeof copy.object.iv);
    read_hex(L, self, "from_iv", &copy.from_iv, sizeof copy.from_iv);
    const char *file = br_text_member(L, -1, "from_file");
    if (file) copy.file = file_named(self, file);
    if (lua_getfield(L, -1, "from") != LUA_TNIL) copy.from = check_repository(L, -1);
    lua_pop(L, 1);
    return copy;
}

static const char *name_of_finding(br_status finding) {
    switch (finding) {
    case BR_OK:
        return NULL;
    case BR_EXISTS:
        return "exists";
    case BR_NOT_FOUND:
        return "missing";
    case BR_CORRUPT:
        return "damaged";
    case BR_ARCHIVED:
        return "archived";
    default:
        return "unreadable";
    }
}

/* repository:copy_in(result, copies, workers, database or nil) sets each copy's `finding` and `problem`. */
static int copy_in(lua_State *L) {
    lua_settop(L, 5);
    br_repository *to = check_repository(L, 1);
    br_result *result = br_check_handle(L, 2, BR_RESULT_TYPE);
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t count = lua_rawlen(L, 3), workers = (size_t)luaL_checkinteger(L, 4);
    copies *self = br_push_scoped(L, COPIES_TYPE, sizeof *self, close_copies);
    br_error err;
    self->database = lua_isnil(L, 5) ? NULL : br_check_handle(L, 5, BR_SOURCE_TYPE);
    if (self->database && !self->database->ops->files)
        return br_raise_new(L, BR_UNSUPPORTED, "%s has no files to repair from", self->database->url);
    if (self->database && br_loop_run(list_files, self, 1, 1, &err) != BR_OK) return br_raise(L, &err);
    for (size_t i = 0; i < count; lua_pop(L, 1), i++) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        br_object_copy copy = read_copy(L, self, to);
        if (!BR_PUSH(&self->list, copy)) return br_raise_new(L, BR_NOMEM, "out of memory");
    }
    if (br_copy_objects(self->list.items, count, workers, &result->progress, &err) != BR_OK)
        return br_raise(L, &err);
    for (size_t i = 0; i < count; lua_pop(L, 1), i++) {
        const br_object_copy *copy = &self->list.items[i];
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        lua_pushstring(L, name_of_finding(copy->finding));
        lua_setfield(L, -2, "finding");
        lua_pushstring(L, copy->problem);
        lua_setfield(L, -2, "problem");
        lua_pushboolean(L, copy->stays);
        lua_setfield(L, -2, "stays");
    }
    return 0;
}

void br_bind_objects(lua_State *L) {
    static const luaL_Reg methods[] = {{"inventory", inventory},
                                       {"names", names},
                                       {"read", read_objects},
                                       {"contents", contents},
                                       {"matching_seal", matching_seal},
                                       {"digest", digest},
                                       {"put", put},
                                       {"remove", remove_objects},
                                       {"discard", discard},
                                       {"settle", settle},
                                       {"protect", protect},
                                       {"lock_shared", lock_shared},
                                       {"check_lock", check_lock},
                                       {"copy_in", copy_in},
                                       {NULL, NULL}};
    luaL_getmetatable(L, BR_REPOSITORY_TYPE);
    luaL_setfuncs(L, methods, 0);
    lua_pop(L, 1);
    lua_pushcfunction(L, twins_used);
    lua_setfield(L, -2, "twins_used");
    lua_pushcfunction(L, confirm_shared);
    lua_setfield(L, -2, "confirm_shared");
}
