#include "db/tikv/tidb/jobs.h"

#include "base/text.h"
#include "db/tikv/client/cursor.h"
#include "db/tikv/tidb/definition.h"
#include "db/tikv/tidb/row.h"
#include "format/br/tikv_encoding.h"

#include <inttypes.h>
#include <stdio.h>

enum { STRING_RECORD = 's', HASH_ENTRY = 'h' };
enum { STATE_DONE = 4, STATE_SYNCED = 6, JOB_COLUMN = 5 };

/* Visits the one value of a string, or all the entries of a hash. */
static br_status each_record(br_view *view, const char *name, uint64_t kind, br_pair_visitor visit,
                             void *context, br_error *err) {
    br_buf prefix = {0};
    br_arena keys = {0};
    br_buf_append(&prefix, br_slice_of(BR_TIDB_RECORDS));
    br_put_memcomparable(&prefix, br_slice_of(name));
    br_put_big64(&prefix, kind);
    br_range range = br_prefix_range(&keys, br_buf_slice(&prefix));
    br_status status =
        prefix.failed || keys.failed ? br_fail_memory(err) : br_view_each(view, range, visit, context, err);
    br_arena_free(&keys);
    br_buf_free(&prefix);
    return status;
}

static br_status take_version(void *context, br_pair record, br_error *err) {
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)record.value.size, (const char *)record.value.data);
    if (br_parse_decimal(text, context)) return BR_OK;
    return br_fail(err, BR_CORRUPT, "TiDB's schema version is %s, which is no number",
                   br_quote(record.value).text);
}

static br_status note_found(void *context, br_pair record, br_error *err) {
    (void)record;
    (void)err;
    *(bool *)context = true;
    return BR_OK;
}

/* TiDB takes a version in a transaction of its own. The change follows in another, with its "Diff". */
br_status br_tidb_schema_version(br_view *view, int64_t *out, br_error *err) {
    uint64_t taken = 0;
    bool is_used = false;
    BR_TRY(each_record(view, "SchemaVersionKey", STRING_RECORD, take_version, &taken, err));
    char diff[32];
    snprintf(diff, sizeof diff, "Diff:%" PRIu64, taken);
    BR_TRY(each_record(view, diff, STRING_RECORD, note_found, &is_used, err));
    *out = (int64_t)(taken && !is_used ? taken - 1 : taken);
    return BR_OK;
}

typedef struct {
    int64_t after;
    br_tidb_jobs *jobs;
    br_buf text;
} reader;

static int64_t number(const json_object *object, const char *name) {
    return json_object_get_int64(json_object_object_get(object, name));
}

static br_status take_job(reader *self, br_slice encoded, br_error *err) {
    br_buf_assign(&self->text, encoded);
    br_buf_put(&self->text, 0);
    BR_TRY(br_buf_check(&self->text, err));
    json_object *json;
    BR_TRY(br_json_parse((const char *)self->text.data, &json, err));
    if (!json)
        return br_fail(err, BR_UNSUPPORTED,
                       "TiDB's history holds %s, which is no DDL job; take a full backup",
                       br_quote(encoded).text);
    const json_object *outcome = json_object_object_get(json, "binlog");
    br_definition database = {.json = json_object_object_get(outcome, "DBInfo")},
                  table = {.json = json_object_object_get(outcome, "TableInfo")};
    br_tidb_job job = {.json = json,
                       .id = number(json, "id"),
                       .type = number(json, "type"),
                       .database = number(json, "schema_id"),
                       .version = number(outcome, "SchemaVersion"),
                       .table_before = number(json, "table_id"),
                       .table_after = number(table.json, "id")};
    int64_t state = number(json, "state");
    if ((state != STATE_DONE && state != STATE_SYNCED) || job.version <= self->after ||
        (job.type >= BR_JOB_FIRST_OF_PLACEMENT && job.type <= BR_JOB_LAST_OF_PLACEMENT)) {
        json_object_put(json);
        return BR_OK;
    }
    br_definition_drop_placement(&database);
    br_definition_drop_placement(&table);
    if (!database.out_of_memory && !table.out_of_memory && BR_PUSH(self->jobs, job)) return BR_OK;
    json_object_put(json);
    return br_fail_memory(err);
}

static br_status take_past_job(void *context, br_pair record, br_error *err) {
    return take_job(context, record.value, err);
}

static br_status take_queued_job(void *context, br_pair row, br_error *err) {
    return take_job(context, br_tidb_text_column(row.value, JOB_COLUMN), err);
}

static int compare_jobs(const void *left, const void *right) {
    const br_tidb_job *a = left, *b = right;
    return a->version == b->version ? BR_ORDER(a->id, b->id) : BR_ORDER(a->version, b->version);
}

/* A job that is done stays in the queue until every server has the new schema. One transaction then moves it
 * to the history, so a view has it in exactly one of the two. */
br_status br_tidb_jobs_read(br_view *view, const br_tidb_schema *schema, int64_t after, br_tidb_jobs *out,
                            br_error *err) {
    reader self = {.after = after, .jobs = out};
    br_status status = each_record(view, "DDLJobHistory", HASH_ENTRY, take_past_job, &self, err);
    if (status == BR_OK)
        status = br_tidb_each_system_row(view, schema, "tidb_ddl_job", take_queued_job, &self, err);
    br_buf_free(&self.text);
    BR_SORT(out, compare_jobs);
    return status;
}

void br_tidb_jobs_free(br_tidb_jobs *jobs) {
    for (size_t i = 0; i < jobs->count; i++) json_object_put(jobs->items[i].json);
    free(jobs->items);
}
