/* Backup, restore, verify and copy. */
#include "bind/handles.h"
#include "job/backup/backup.h"
#include "job/copy.h"
#include "job/restore/salvage.h"
#include "job/verify.h"

#define BACKUP_TYPE "brlua.backup"

/* A callback may close a source that the workers are still reading, so a job retains its sources. Nothing may
 * raise before release_sources. */
static void retain_sources(br_scan_list scans) {
    for (size_t i = 0; i < scans.count; i++)
        if (scans.items[i].source) br_source_retain(scans.items[i].source);
}

static void release_sources(br_scan_list scans) {
    for (size_t i = 0; i < scans.count; i++) br_source_release(scans.items[i].source);
}

/* Reads the member `compression`. If it is absent, sets zstd and returns false. */
static bool codec_member(lua_State *L, int index, br_codec *out) {
    static const char *const names[] = {"zstd", "lz4", "snappy", "none", NULL};
    static const br_codec codecs[] = {BR_CODEC_ZSTD, BR_CODEC_LZ4, BR_CODEC_SNAPPY, BR_CODEC_NONE};
    int choice = br_choice_member(L, index, "compression", names);
    *out = codecs[choice < 0 ? 0 : choice];
    return choice >= 0;
}

static unsigned workers_member(lua_State *L, int index, const char *name) {
    lua_Integer workers = br_integer_member(L, index, name);
    luaL_argcheck(L, workers > 0 && workers <= UINT16_MAX, index, "concurrency is out of range");
    return (unsigned)workers;
}

static int close_backup(lua_State *L) {
    br_backup **slot = luaL_checkudata(L, 1, BACKUP_TYPE);
    br_backup_close(*slot);
    *slot = NULL;
    return 0;
}

/* begin_backup(result, access, source or nil, options) */
static int begin_backup(lua_State *L) {
    br_result *result = br_check_handle(L, 1, BR_RESULT_TYPE);
    br_source *source = lua_isnil(L, 3) ? NULL : br_check_handle(L, 3, BR_SOURCE_TYPE);
    br_backup_options options = {.in_repository = br_flag_member(L, 2, "in_repository"),
                                 .rate_limit = (uint64_t)br_integer_member(L, 4, "rate_limit"),
                                 .send_credentials = br_flag_member(L, 4, "send_credentials"),
                                 .allow_damaged = br_flag_member(L, 4, "allow_damaged"),
                                 .plan = br_text_member(L, 4, "plan"),
                                 .level = (int)br_integer_member(L, 4, "compression_level"),
                                 .file_size = (uint64_t)br_integer_member(L, 4, "file_size"),
                                 .workers = workers_member(L, 4, "concurrency"),
                                 .transform_workers = workers_member(L, 4, "transform_concurrency")};
    const char *resumed = br_text_member(L, 4, "resumed");
    luaL_argcheck(L, !resumed || (options.plan && br_id_parse(resumed, '\0', &options.resumed)), 4,
                  "no id to resume");
    luaL_argcheck(L, options.file_size > 0, 4, "no file_size");
    codec_member(L, 4, &options.codec);
    br_access access = br_check_access(L, 2);
    br_backup **slot = br_new_handle(L, BACKUP_TYPE, sizeof *slot);
    /* The backup keeps the result and the source alive. Being newer, it is finalized before them. */
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, 3);
    lua_setiuservalue(L, -2, 2);
    br_error err;
    return br_backup_begin(&access, source, options, result, slot, &err) == BR_OK ? 1 : br_raise(L, &err);
}

static int release_written_files(lua_State *L) {
    br_written_files_free(lua_touserdata(L, 1));
    return 0;
}

static int push_written_files(lua_State *L, const br_written_files *files) {
    json_object **described = br_new_json(L);
    br_push_json(L, *described = json_object_new_array());
    for (size_t i = 0; i < files->list.count; i++) {
        json_object_put(*described);
        *described = br_data_file_json(&files->list.items[i], "");
        br_push_json(L, *described);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* backup:write(scans, whether to describe the files) */
static int write_backup(lua_State *L) {
    br_backup *backup = br_check_handle(L, 1, BACKUP_TYPE);
    bool describe = lua_toboolean(L, 3);
    br_written_files *files = br_push_scoped(L, "brlua.written_files", sizeof *files, release_written_files);
    br_scan_list scans = br_check_scans(L, 2);
    br_error err;
    retain_sources(scans);
    br_status status = br_backup_write(backup, scans.items, scans.count, describe ? files : NULL, &err);
    release_sources(scans);
    return status == BR_OK ? push_written_files(L, files) : br_raise(L, &err);
}

/* backup:copy_files(options) gives its count, if the options have an `earlier_count`. */
static int copy_files(lua_State *L) {
    br_backup *backup = br_check_handle(L, 1, BACKUP_TYPE);
    static const char *const counts[] = {
        [BR_COUNT_NEVER] = "never", [BR_COUNT_ALWAYS] = "always", [BR_COUNT_IF_POSSIBLE] = "auto", NULL};
    int count = br_choice_member(L, 2, "count", counts);
    const char *earlier = br_text_member(L, 2, "earlier_count");
    json_object **parsed = br_new_json(L);
    br_range_counts ranges = {.found = br_new_json(L)};
    br_copy_options options = {count < 0 ? BR_COUNT_NEVER : (br_count_choice)count,
                               br_texts_member(L, 2, "include"), br_texts_member(L, 2, "ignore"),
                               earlier ? &ranges : NULL};
    br_error err;
    if (earlier && br_json_parse(earlier, parsed, &err) != BR_OK) return br_raise(L, &err);
    ranges.earlier = json_object_object_get(*parsed, "ranges");
    ranges.earlier_files = json_object_object_get(*parsed, "files");
    if (br_backup_copy_files(backup, &options, &err) != BR_OK) return br_raise(L, &err);
    return *ranges.found ? br_push_json(L, *ranges.found) : 0;
}

/* backup:attach(name, bytes) */
static int attach(lua_State *L) {
    br_backup *backup = br_check_handle(L, 1, BACKUP_TYPE);
    const char *name = br_check_text(L, 2);
    br_error err;
    return br_backup_attach(backup, name, br_check_bytes(L, 3), &err) == BR_OK ? 0 : br_raise(L, &err);
}

static int commit_backup(lua_State *L) {
    br_error err;
    return br_backup_commit(br_check_handle(L, 1, BACKUP_TYPE), &err) == BR_OK ? 0 : br_raise(L, &err);
}

/* restore(result, source, scans of it, target, options) */
static int restore(lua_State *L) {
    static const char *const existing[] = {[BR_EXISTING_FAIL] = "fail",
                                           [BR_EXISTING_KEEP] = "keep",
                                           [BR_EXISTING_OVERWRITE] = "overwrite",
                                           [BR_EXISTING_REPLACE] = "replace",
                                           NULL};
    static const char *const leases[] = {
        [BR_LEASES_SKIP] = "skip", [BR_LEASES_KEEP] = "keep", [BR_LEASES_PERMANENT] = "permanent", NULL};
    br_result *result = br_check_handle(L, 1, BR_RESULT_TYPE);
    int lease_choice = br_choice_member(L, 5, "leases", leases);
    const char *target = br_check_text(L, 4);
    int choice = br_choice_member(L, 5, "existing", existing);
    br_codec codec;
    br_restore_options options = {.target = {br_parameters_member(L, 5, "parameters"),
                                             codec_member(L, 5, &codec) ? &codec : NULL,
                                             choice < 0 ? BR_EXISTING_FAIL : (br_existing)choice},
                                  .old_prefix = br_bytes_member(L, 5, "old_prefix"),
                                  .new_prefix = br_bytes_member(L, 5, "new_prefix"),
                                  .leases = lease_choice < 0 ? BR_LEASES_SKIP : (br_lease_choice)lease_choice,
                                  .as_it_was = br_flag_member(L, 5, "as_it_was"),
                                  .plan = br_text_member(L, 5, "plan"),
                                  .reuse = br_text_member(L, 5, "reuse"),
                                  .may_be_empty = br_flag_member(L, 5, "may_be_empty"),
                                  .dry_run = br_flag_member(L, 5, "dry_run"),
                                  .workers = workers_member(L, 5, "concurrency")};
    bool salvages = br_flag_member(L, 5, "salvage");
    br_scan_list scans = br_check_scans(L, 3);
    br_source *source = br_source_retain(br_check_handle(L, 2, BR_SOURCE_TYPE));
    br_error err;
    br_status status = (salvages ? br_salvage : br_restore)(source, scans.items, scans.count, target,
                                                            &options, result, &err);
    br_source_release(source);
    return status == BR_OK ? 0 : br_raise(L, &err);
}

/* verify(result, source, options, repository or nil) */
static int verify(lua_State *L) {
    br_result *result = br_check_handle(L, 1, BR_RESULT_TYPE);
    bool reads_once = br_flag_member(L, 3, "reads_once");
    br_verify_options options = {.workers = workers_member(L, 3, "concurrency"),
                                 .verdicts = lua_isnoneornil(L, 4) ? NULL : br_repository_verdicts(L, 4),
                                 .reads_once = reads_once,
                                 .skipped = reads_once ? br_texts_member(L, 3, "skipped") : NULL};
    br_source *source = br_source_retain(br_check_handle(L, 2, BR_SOURCE_TYPE));
    br_error err;
    br_status status = br_verify(source, &options, result, &err);
    br_source_release(source);
    return status == BR_OK ? 0 : br_raise(L, &err);
}

/* copy(result, source, options, access to the destination) */
static int copy(lua_State *L) {
    br_result *result = br_check_handle(L, 1, BR_RESULT_TYPE);
    unsigned workers = workers_member(L, 3, "concurrency");
    br_access to = br_check_access(L, 4);
    br_source *source = br_source_retain(br_check_handle(L, 2, BR_SOURCE_TYPE));
    br_error err;
    br_status status = br_copy(source, to, workers, result, &err);
    br_source_release(source);
    return status == BR_OK ? 0 : br_raise(L, &err);
}

void br_bind_jobs(lua_State *L) {
    static const luaL_Reg methods[] = {{"write", write_backup},
                                       {"copy_files", copy_files},
                                       {"attach", attach},
                                       {"commit", commit_backup},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"begin_backup", begin_backup},
                                         {"restore", restore},
                                         {"verify", verify},
                                         {"copy", copy},
                                         {NULL, NULL}};
    br_define_handle(L, BACKUP_TYPE, methods, close_backup);
    luaL_setfuncs(L, functions, 0);
}
