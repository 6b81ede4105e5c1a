#include "job/result.h"

#include "base/os/clock.h"
#include "base/secret.h"
#include "base/version.h"

#include <inttypes.h>
#include <stdio.h>

enum { SCHEMA = 1 };

/* RFC 3339 in UTC, to the millisecond. */
static json_object *timestamp(struct timespec time) {
    char text[64];
    struct tm utc;
    size_t size = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&time.tv_sec, &utc));
    snprintf(text + size, sizeof text - size, ".%03ldZ", time.tv_nsec / 1000000);
    return br_json_string(text);
}

br_status br_result_new(const char *operation, const char *const *discarded, br_result **out, br_error *err) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    br_id id;
    *out = NULL;
    BR_TRY(br_id_new(now.tv_sec, &id, err));
    br_result *result = *out = malloc(sizeof *result);
    if (!result) return br_fail_memory(err);
    *result = (br_result){
        .id = id, .record = json_object_new_object(), .discarded = discarded, .started = br_monotonic()};
    br_result_set_count(result, "schema", SCHEMA);
    br_result_set(result, "operation", br_json_string(operation));
    br_result_set(result, "status", br_json_string("running"));
    br_result_set(result, "id", br_json_string(id.text));
    br_result_set(result, "brlua_version", br_json_string(BRLUA_VERSION));
    br_result_set(result, "started_at", timestamp(now));
    br_result_set(result, "warnings", json_object_new_array());
    return BR_OK;
}

void br_result_free(br_result *result) {
    if (result) json_object_put(result->record);
    free(result);
}

void br_result_set(br_result *result, const char *name, json_object *value) {
    br_json_set(result->record, name, value, &result->out_of_memory);
}

void br_result_set_count(br_result *result, const char *name, uint64_t count) {
    br_result_set(result, name, json_object_new_uint64(count));
}

void br_result_set_totals(br_result *result, br_totals totals) {
    br_json_set_totals(result->record, totals, &result->out_of_memory);
}

void br_result_drop_totals(br_result *result) {
    static const char *const totals[] = {"total_kvs", "total_bytes", "crc64xor"};
    for (size_t i = 0; result->record && i < BR_COUNT(totals); i++)
        json_object_object_del(result->record, totals[i]);
}

void br_result_count_ranges(br_result *result, uint64_t ranges, uint64_t succeeded) {
    br_result_set_count(result, "total_ranges", result->ranges += ranges);
    br_result_set_count(result, "ranges_succeeded", result->ranges_succeeded += succeeded);
    br_result_set_count(result, "ranges_failed", result->ranges - result->ranges_succeeded);
}

void br_result_restart_count(br_result *result) {
    result->ranges = result->ranges_succeeded = 0;
    result->progress.kvs = result->progress.bytes = 0;
}

static json_object *masked(br_slice text) {
    br_buf shown = {0};
    br_append_masked(&shown, text);
    json_object *value = shown.failed ? NULL : br_json_text(br_buf_slice(&shown));
    br_buf_free(&shown);
    return value;
}

void br_result_warn(br_result *result, br_slice text) {
    br_json_push(json_object_object_get(result->record, "warnings"), masked(text), &result->out_of_memory);
}

void br_result_warn_of_no_keys(br_result *result, const char *outcome, const char *reason) {
    uint64_t dropped = result->progress.filtered_out;
    char text[256];
    if (dropped)
        snprintf(text, sizeof text, "%s: the filter matched no key, of %" PRIu64 " in the range", outcome,
                 dropped);
    else
        snprintf(text, sizeof text, "%s: %s", outcome, reason);
    br_result_warn(result, br_slice_of(text));
}

void br_result_warn_of(br_result *result, uint64_t count, const char *text) {
    char line[512];
    snprintf(line, sizeof line, "%s: %" PRIu64, text, count);
    if (count) br_result_warn(result, br_slice_of(line));
}

void br_result_describe_source(br_result *result, const br_source *source) {
    if (source->stored && source->engine) br_result_set(result, "engine", br_json_string(source->engine));
    if (source->position) br_result_set(result, "backup_ts", br_json_string(source->position));
    br_result_set(result, "consistent", json_object_new_boolean(source->consistent));
    for (size_t i = 0; i < source->warnings.list.count; i++)
        br_result_warn(result, br_slice_of(source->warnings.list.items[i]));
}

void br_result_describe_catalogue(br_result *result, const br_catalogue *catalogue) {
    br_catalogue_sum sum = br_catalogue_total(catalogue);
    br_result_set(result, "mode", br_json_string(catalogue->copies.count ? "file" : "scan"));
    if (!catalogue->totals_unknown) br_result_set_totals(result, sum.totals);
    br_result_set_count(result, "files", sum.files);
    br_result_set_count(result, "stored_bytes", sum.stored_bytes);
    size_t included = br_catalogue_included_files(catalogue);
    if (included) br_result_set_count(result, "included_files", included);
    if (catalogue->database_folder)
        br_result_set(result, "database_folder", br_json_string(catalogue->database_folder));
}

void br_result_catch_up(br_result *result) {
    if (result->catch_up) result->catch_up(result->catch_up_context);
    result->catch_up = NULL;
}

void br_result_fail(br_result *result, const char *kind, br_slice message) {
    if (result->failed) return;
    br_result_catch_up(result);
    result->failed = true;
    result->finished = false; /* A backup is finished before its commit, which may then fail. */
    for (const char *const *name = result->discarded; result->record && *name; name++)
        json_object_object_del(result->record, *name);
    br_result_set(result, "status", br_json_string("failure"));
    json_object *error =
        br_json_set(result->record, "error", json_object_new_object(), &result->out_of_memory);
    br_json_set(error, "kind", br_json_string(kind), &result->out_of_memory);
    br_json_set(error, "message", masked(message), &result->out_of_memory);
}

br_status br_result_note(br_result *result, br_status status, const br_error *err) {
    if (status != BR_OK) br_result_fail(result, br_status_name(status), br_slice_of(err->text));
    return status;
}

void br_result_finish(br_result *result) {
    br_result_catch_up(result);
    if (result->finished) return;
    result->finished = true;
    double seconds = br_monotonic() - result->started;
    char text[32];
    /* %f would use the decimal separator of a locale that the policy has set. */
    long milliseconds = (long)(seconds * 1000);
    snprintf(text, sizeof text, "%ld.%03ld", milliseconds / 1000, milliseconds % 1000);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    br_result_set(result, "finished_at", timestamp(now));
    br_result_set(result, "duration_seconds", br_json_verbatim(text));
    if (result->failed) return;
    const json_object *bytes = json_object_object_get(result->record, "total_bytes");
    if (!bytes) bytes = json_object_object_get(result->record, "stored_bytes");
    if (bytes)
        br_result_set_count(result, "bytes_per_second", (uint64_t)(json_object_get_double(bytes) / seconds));
    br_result_set(result, "status", br_json_string("success"));
}

br_status br_result_json(br_result *result, const char **out, br_error *err) {
    br_result_catch_up(result);
    *out = result->out_of_memory ? NULL : br_json_print(result->record);
    return *out ? BR_OK : br_fail_memory(err);
}

const char *br_result_finish_failed(br_result *result) {
    br_result_finish(result);
    return result->out_of_memory ? NULL : br_json_print(result->record);
}
