#include "db/rocksdb/source.h"

#include "db/lsm/blob_file.h"
#include "db/rocksdb/cursor.h"
#include "db/rocksdb/facts.h"
#include "db/rocksdb/family_options.h"
#include "db/rocksdb/file_check.h"
#include "db/rocksdb/file_list.h"
#include "db/rocksdb/follow/feed.h"
#include "db/rocksdb/own_files.h"
#include "db/rocksdb/range_inputs.h"

static br_status split(br_source *source, size_t family, br_range range, br_split_points *points,
                       br_error *err) {
    br_rocksdb *self = (br_rocksdb *)source;
    if (br_rocksdb_check_scannable(self, family, err) == BR_OK &&
        br_tree_split(&self->trees[family], range, points, err) == BR_OK)
        return BR_OK;
    return br_rocksdb_wrap_scan_error(self, err);
}

static br_status read_range(br_source *source, size_t family, br_range range, bool to_count, br_cursor **out,
                            br_error *err) {
    br_rocksdb *self = (br_rocksdb *)source;
    *out = NULL;
    if (br_rocksdb_check_scannable(self, family, err) == BR_OK &&
        br_tree_cursor_open(&self->trees[family], range, self, to_count, out, err) == BR_OK)
        return BR_OK;
    return br_rocksdb_wrap_scan_error(self, err);
}

static br_status family_options(br_source *source, json_object **out, br_error *err) {
    return br_record_family_options((br_rocksdb *)source, out, err);
}

static br_status check_file(br_source *source, const char *name, br_file_stream *stream, br_error *err) {
    return br_rocksdb_check_own_file((br_rocksdb *)source, name, stream, err);
}

static br_status was_same_file(const char *name, br_file *damaged, br_file *sound, bool *same,
                               br_error *err) {
    uint64_t number;
    *same = false;
    return br_parse_file_name(name, BR_BLOB_FILE, &number) ? br_blob_file_was_same(damaged, sound, same, err)
                                                           : BR_OK;
}

static br_status reopen(br_source *source, const br_file_set *set, br_source **out, br_error *err) {
    br_parameters orders = {0};
    br_source_options options = ((br_rocksdb *)source)->options;
    options.parameters = &orders;
    json_object *record;
    br_status status = family_options(source, &record, err);
    if (status == BR_OK) status = br_declare_recorded_orders(record, &orders, err);
    if (status == BR_OK) status = br_rocksdb_source_from_files(set, source->url, &options, out, err);
    json_object_put(record);
    br_parameters_free(&orders);
    return status;
}

static bool owns(br_source *source, int folder, const char *name) {
    return br_rocksdb_owns((br_rocksdb *)source, folder, name);
}

static br_status range_inputs(br_source *source, size_t family, br_range range, br_range_inputs *out,
                              br_error *err) {
    return br_rocksdb_range_inputs((br_rocksdb *)source, family, range, out, err);
}

static br_status list_files(br_source *source, br_source_files *out, br_error *err) {
    static const br_source_file_ops ops = {.check = check_file,
                                           .owns = owns,
                                           .check_unscanned = br_rocksdb_check_unscanned,
                                           .was_same = was_same_file,
                                           .reopen = reopen,
                                           .range_inputs = range_inputs};
    br_rocksdb *self = (br_rocksdb *)source;
    out->ops = &ops;
    out->directory = self->path;
    return br_rocksdb_list_files(self, out, err) == BR_OK ? BR_OK : br_rocksdb_wrap_error(self, err);
}

static br_status add_facts(br_source *source, json_object *members, br_error *err) {
    br_rocksdb *self = (br_rocksdb *)source;
    return br_rocksdb_add_facts(self, members, err) == BR_OK ? BR_OK : br_rocksdb_wrap_error(self, err);
}

static br_status open_feed(br_source *source, const br_feed_options *options, br_feed **out, br_error *err) {
    return br_rocksdb_feed_open((br_rocksdb *)source, options, out, err);
}

static void destroy(br_source *source) {
    br_rocksdb *self = (br_rocksdb *)source;
    for (size_t i = 0; i < self->tree_count; i++) br_tree_free(&self->trees[i]);
    free(self->trees);
    br_file_close(self->current);
    br_file_close(self->portable_manifest);
    br_file_close(self->portable_options);
    br_unflushed_free(&self->unflushed);
    br_snapshot_free(&self->snapshot);
    free(self);
}

/* Reads `set` if it is given, and else the directory at `path`. */
static br_status open_database(const char *url, const char *path, const br_file_set *set,
                               const br_source_options *options, br_liveness liveness, br_source **out,
                               br_error *err) {
    static const br_source_ops ops = {.split = split,
                                      .read = read_range,
                                      .family_options = family_options,
                                      .destroy = destroy,
                                      .files = list_files,
                                      .changes = open_feed,
                                      .facts = add_facts};
    br_rocksdb *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (br_rocksdb){.base = {.ops = &ops, .consistent = true}, .options = *options};
    *out = &self->base;
    self->base.url = br_arena_text(&self->base.strings, br_slice_of(url));
    br_status status =
        set ? br_rocksdb_load_backup(self, set, err) : br_rocksdb_load_directory(self, path, liveness, err);
    return status == BR_OK ? BR_OK : br_rocksdb_wrap_error(self, err);
}

br_status br_rocksdb_open(const br_url *url, const br_source_options *options, br_liveness liveness,
                          br_source **out, br_error *err) {
    return open_database(url->text, url->path.text, NULL, options, liveness, out, err);
}

br_status br_rocksdb_source_open(const br_url *url, const br_source_options *options, br_source **out,
                                 br_error *err) {
    return br_rocksdb_open(url, options, BR_MAY_BE_LIVE, out, err);
}

br_status br_rocksdb_source_from_files(const br_file_set *set, const char *url,
                                       const br_source_options *options, br_source **out, br_error *err) {
    return open_database(url, NULL, set, options, BR_KNOWN_STOPPED, out, err);
}
