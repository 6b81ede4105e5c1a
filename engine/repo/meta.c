#include "repo/meta.h"

#include "base/text.h"
#include "base/version.h"

/* BR does not merge RawRanges, so one must span each family. An empty one still records the family. */
static br_range span_of(const br_catalogue_family *family) {
    static const uint8_t lowest_bound[1];
    if (family->ranges.count == 0) return (br_range){{lowest_bound, 1}, {lowest_bound, 1}};
    return (br_range){family->ranges.items[0].from, family->ranges.items[family->ranges.count - 1].to};
}

static void describe_range(Backup__RawRange *out, const br_catalogue_family *family) {
    backup__raw_range__init(out);
    out->start_key = br_slice_to_proto(span_of(family).from);
    out->end_key = br_slice_to_proto(span_of(family).to);
    out->cf = (char *)family->name;
}

br_status br_meta_write(const br_catalogue *catalogue, const char *result, br_buf *out, br_error *err) {
    size_t family_count = catalogue->families.count, file_count = br_catalogue_total(catalogue).files;
    Backup__BackupMeta meta = BACKUP__BACKUP_META__INIT;
    meta.is_raw_kv = true;
    meta.ddls = br_slice_to_proto(br_slice_of("[]"));
    meta.br_version = "brlua " BRLUA_VERSION;
    meta.backup_result = (char *)result;
    meta.raw_ranges = calloc(family_count + 1, sizeof *meta.raw_ranges);
    meta.files = calloc(file_count + 1, sizeof *meta.files);
    Backup__RawRange *ranges = calloc(family_count + 1, sizeof *ranges);
    Backup__File *files = calloc(file_count + 1, sizeof *files);

    bool allocated = meta.raw_ranges && meta.files && ranges && files;
    for (size_t i = 0; allocated && i < family_count; i++) {
        const br_catalogue_family *family = &catalogue->families.items[i];
        describe_range(meta.raw_ranges[meta.n_raw_ranges++] = &ranges[i], family);
        for (size_t at = 0; at < family->files.count; at++, meta.n_files++)
            br_data_file_to_proto(&family->files.items[at], family->name,
                                  meta.files[meta.n_files] = &files[meta.n_files]);
    }
    br_status status = allocated ? br_backupmeta_encode(&meta, out, err) : br_fail_memory(err);
    free(meta.raw_ranges);
    free(meta.files);
    free(ranges);
    free(files);
    return status;
}

static br_status check_kind(const Backup__BackupMeta *meta, br_error *err) {
    const char *kind = !meta->is_raw_kv                               ? "of transactions or TiDB tables"
                       : meta->api_version != BACKUP__API_VERSION__V1 ? "of TiKV API V1TTL or V2"
                       : meta->version != 0 || meta->file_index       ? "with meta v2 index files"
                       : meta->mode != BACKUP__BACKUP_MODE__SCAN      ? "in BR's file mode"
                                                                      : NULL;
    return kind ? br_fail(err, BR_UNSUPPORTED, "it is a backup %s; brlua reads only raw backups of API V1",
                          kind)
                : BR_OK;
}

/* BR takes a missing family name for the default one. */
static br_status family_of(br_catalogue *catalogue, const char *name, br_catalogue_family **out,
                           br_error *err) {
    return br_catalogue_family_named(catalogue, name && *name ? name : "default", 0, out, err);
}

static br_status claim_raw_ranges(const Backup__BackupMeta *meta, br_catalogue *catalogue, br_error *err) {
    for (size_t i = 0; i < meta->n_raw_ranges; i++) {
        const Backup__RawRange *raw = meta->raw_ranges[i];
        br_catalogue_family *family;
        BR_TRY(family_of(catalogue, raw->cf, &family, err));
        br_range range = {br_slice_from_proto(raw->start_key), br_slice_from_proto(raw->end_key)};
        BR_TRY(br_catalogue_claim(catalogue, family, range, err));
    }
    return BR_OK;
}

static br_status claim_recorded_range(const json_object *range, br_catalogue *catalogue,
                                      br_catalogue_family *family, br_error *err) {
    const char *start = br_json_get_string(range, "start_key"), *end = br_json_get_string(range, "end_key");
    br_buf from = {0}, to = {0};
    br_status status;
    if (!start || !end || !br_append_unhex(&from, start) || !br_append_unhex(&to, end))
        status = br_fail(err, BR_CORRUPT, "its result holds a malformed range");
    else if (from.failed || to.failed)
        status = br_fail_memory(err);
    else
        status =
            br_catalogue_claim(catalogue, family, (br_range){br_buf_slice(&from), br_buf_slice(&to)}, err);
    br_buf_free(&from);
    br_buf_free(&to);
    return status;
}

static size_t length_of(const json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static br_status claim_recorded_ranges(const json_object *families, br_catalogue *catalogue, br_error *err) {
    for (size_t i = 0; i < length_of(families); i++) {
        const json_object *recorded = json_object_array_get_idx(families, i);
        const json_object *ranges = json_object_object_get(recorded, "ranges");
        br_catalogue_family *family;
        BR_TRY(family_of(catalogue, br_json_get_string(recorded, "name"), &family, err));
        for (size_t at = 0; at < length_of(ranges); at++)
            BR_TRY(claim_recorded_range(json_object_array_get_idx(ranges, at), catalogue, family, err));
    }
    return BR_OK;
}

static br_status enter_file(const Backup__File *file, br_catalogue *catalogue, br_error *err) {
    br_data_file entry;
    BR_TRY(br_data_file_from_proto(file, &entry, err));
    br_catalogue_family *family;
    BR_TRY(family_of(catalogue, file->cf, &family, err));
    return br_catalogue_add(catalogue, family, entry, err);
}

static bool agrees(const json_object *result, const char *name, uint64_t sum) {
    const json_object *recorded = json_object_object_get(result, name);
    return !recorded || json_object_get_uint64(recorded) == sum;
}

br_status br_meta_read(const Backup__BackupMeta *meta, const json_object *result, br_catalogue *catalogue,
                       br_error *err) {
    BR_TRY(check_kind(meta, err));
    const json_object *families = json_object_object_get(result, "families");
    BR_TRY(families ? claim_recorded_ranges(families, catalogue, err)
                    : claim_raw_ranges(meta, catalogue, err));
    for (size_t i = 0; i < meta->n_files; i++) BR_TRY(enter_file(meta->files[i], catalogue, err));
    br_catalogue_sum sum = br_catalogue_total(catalogue);
    if (agrees(result, "files", sum.files) && agrees(result, "total_kvs", sum.totals.kvs) &&
        agrees(result, "total_bytes", sum.totals.bytes))
        return BR_OK;
    return br_fail(err, BR_CORRUPT, "its files do not add up to its result");
}
