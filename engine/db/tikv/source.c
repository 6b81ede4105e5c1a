#include "db/tikv/driver.h"

#include "base/text.h"
#include "db/tikv/export/push_down.h"
#include "db/tikv/tidb/history.h"
#include "db/tikv/tidb/tables.h"
#include "db/tikv/view_source.h"
#include "storage/schemes.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_HOLD_SECONDS = 300, DEFAULT_STREAMS = 4, MOST_STREAMS = 256 };

#define MISSING_FILE_ADVICE                                                                                  \
    "With local:// each store writes to its own disk, so all of them and this host must mount one shared "   \
    "directory at that path; or use " BR_CLOUD_SCHEMES

typedef enum { RAW, TXN, TIDB, KIND_COUNT } kind;
static const char *const kind_names[KIND_COUNT] = {"raw", "txn", "tidb"};

typedef struct {
    br_view_source view_source;
    kind kind;
    br_export_plan plan;
    br_export_ops exports;
    br_tidb_schema schema;
    br_tidb_history history;
    br_tidb_records records;
    char position[24], cluster_version[80];
} source;

static br_status write_tables(br_source *base, const br_export_request *request, br_exported *out,
                              br_error *err) {
    source *self = (source *)base;
    br_export_request rest = *request;
    for (; self->kind == TIDB && rest.range_count && br_starts_with(rest.ranges->from, BR_TIDB_RECORDS);
         rest.ranges++)
        rest.range_count--;
    return br_push_down(&self->plan, &rest, out, err);
}

static br_status describe(br_source *base, const br_export_contents *contents, Backup__BackupMeta *meta,
                          json_object *facts, br_error *err) {
    source *self = (source *)base;
    const br_view *view = self->plan.view;
    meta->cluster_id = br_pd_cluster_id(view->cluster->pd);
    meta->cluster_version = self->cluster_version;
    meta->start_version = self->plan.since;
    meta->end_version = view->timestamp;
    meta->is_raw_kv = self->kind == RAW;
    meta->is_txn_kv = self->kind == TXN;
    /* TiDB's keys have no keyspace even in a cluster of API V2, and BR refuses them in a backup marked V2. */
    meta->api_version = self->kind == TIDB ? BACKUP__API_VERSION__V1 : self->plan.file_api;
    const char *jobs = self->history.jobs ? br_json_print(self->history.jobs) : "[]";
    if (!jobs) return br_fail_memory(err);
    meta->ddls = br_slice_to_proto(br_slice_of(jobs));

    bool out_of_memory = false;
    br_json_set(facts, "kind", br_json_string(kind_names[self->kind]), &out_of_memory);
    br_json_set(facts, "cluster_id", br_json_decimal(meta->cluster_id), &out_of_memory);
    br_json_set(facts, "api_version", br_json_string(br_api_name(self->plan.file_api)), &out_of_memory);
    if (self->plan.since)
        br_json_set(facts, "last_backup_ts", br_json_decimal(self->plan.since), &out_of_memory);
    if (out_of_memory) return br_fail_memory(err);
    return self->kind == TIDB ? br_tidb_describe(&self->schema, contents, &self->records, meta, facts, err)
                              : BR_OK;
}

static br_status read_pairs(br_source *base, size_t family, br_range range, bool to_count, br_cursor **out,
                            br_error *err) {
    const source *self = (source *)base;
    *out = NULL;
    if (self->plan.since)
        return br_fail(err, BR_ARGUMENT,
                       "only the stores can tell what has changed, so lastbackupts cannot go with iterating, "
                       "filter or map");
    return br_view_source_read(base, family, range, to_count, out, err);
}

static br_status confirm(br_source *base, br_error *err) {
    return br_gc_hold_renew(((source *)base)->view_source.view.hold, err);
}

static void linger(br_source *base) {
    br_gc_hold_let_lapse(((source *)base)->view_source.view.hold);
}

static br_status query(br_source *base, const br_parameters *parameters, json_object **answer,
                       br_error *err) {
    const source *self = (source *)base;
    if (self->kind == TIDB) return br_tidb_query(&self->schema, parameters, answer, err);
    return br_fail(err, BR_ARGUMENT, "only a source of kind tidb has tables, and this one is %s",
                   kind_names[self->kind]);
}

static void destroy(br_source *base) {
    source *self = (source *)base;
    br_tidb_schema_free(&self->schema);
    br_tidb_history_free(&self->history);
    br_tidb_records_free(&self->records);
    br_view_source_destroy(base);
}

static br_status choose_kind(source *self, const br_parameters *parameters, br_error *err) {
    static const char *const of_raw[] = {"dst-api-version", "keyspace", NULL};
    static const char *const of_transactions[] = {"backupts", "lastbackupts", "timeago-ms", NULL};
    const char *name = br_parameter(parameters, "kind");
    while (name && self->kind < KIND_COUNT && strcmp(name, kind_names[self->kind]) != 0) self->kind++;
    if (!name || self->kind == KIND_COUNT)
        return br_fail(err, BR_ARGUMENT, "say what the cluster holds: its kind must be raw, txn or tidb");
    for (const char *const *other = self->kind == RAW ? of_transactions : of_raw; *other; other++)
        if (br_parameter(parameters, *other))
            return br_fail(
                err, BR_ARGUMENT, "%s",
                self->kind == RAW
                    ? "raw pairs have no timestamps, so backupts, timeago and lastbackupts do not apply"
                    : "keyspace and dst_api_version apply only to raw pairs");
    return BR_OK;
}

/* Only API V1 lets raw pairs into the families that transactions use. */
static br_status choose_family(source *self, br_error *err) {
    br_view *view = &self->view_source.view;
    const char *name = self->view_source.base.families.items[0].name;
    if (strcmp(name, "default") == 0) return BR_OK;
    bool has_other_families = self->kind == RAW && view->cluster->api == BACKUP__API_VERSION__V1;
    view->cf = name;
    if (has_other_families && (strcmp(name, "write") == 0 || strcmp(name, "lock") == 0)) return BR_OK;
    return br_fail(err, BR_NOT_FOUND, "%s has no family %s; choose from default%s",
                   self->view_source.base.url, br_quote(br_slice_of(name)).text,
                   has_other_families ? ", write, lock" : "");
}

static br_status open_raw(source *self, const br_parameters *parameters, br_error *err) {
    br_view *view = &self->view_source.view;
    br_export_plan *plan = &self->plan;
    Backup__ApiVersion api = view->cluster->api;
    view->reads_expiries = api != BACKUP__API_VERSION__V1;
    BR_TRY(br_api_parameter(parameters, "dst-api-version", &plan->file_api, err));
    if (plan->file_api != api && plan->file_api != BACKUP__API_VERSION__V2)
        return br_fail(err, BR_ARGUMENT, "the cluster's API version is %s, which can only become V2, not %s",
                       br_api_name(api), br_api_name(plan->file_api));
    self->view_source.base.export_prefix = plan->file_prefix =
        br_cluster_raw_prefix(view->cluster, plan->file_api);
    self->exports.plain = plan->file_api == BACKUP__API_VERSION__V1;
    if (plan->checksum && (plan->file_api != api || *view->cf))
        return br_fail(err, BR_ARGUMENT,
                       "the stores have no checksum for another API version or family; turn checksum off");
    return BR_OK;
}

static br_status choose_timestamp(source *self, const br_parameters *parameters, uint64_t *out,
                                  br_error *err) {
    const br_cluster *cluster = self->view_source.view.cluster;
    uint64_t now, ago = 0;
    BR_TRY(br_pd_now(cluster->pd, cluster->retry_for, &now, err));
    BR_TRY(br_number_parameter(parameters, "timeago-ms", 0, (now >> BR_TSO_LOGICAL_BITS) - 1, &ago, err));
    *out = now - (ago << BR_TSO_LOGICAL_BITS);
    BR_TRY(br_number_parameter(parameters, "backupts", 1, UINT64_MAX, out, err));
    BR_TRY(br_number_parameter(parameters, "lastbackupts", 1, UINT64_MAX, &self->plan.since, err));
    if (*out > now)
        return br_fail(err, BR_ARGUMENT,
                       "timestamp %" PRIu64 " is in the future; the cluster's clock is at %" PRIu64, *out,
                       now);
    if (self->plan.since >= *out)
        return br_fail(err, BR_ARGUMENT,
                       "lastbackupts %" PRIu64 " is not before this backup's timestamp %" PRIu64,
                       self->plan.since, *out);
    return BR_OK;
}

static br_status open_transactions(source *self, const br_parameters *parameters, br_error *err) {
    br_view *view = &self->view_source.view;
    br_cluster *cluster = view->cluster;
    if (cluster->api == BACKUP__API_VERSION__V1TTL)
        return br_fail(err, BR_ARGUMENT,
                       "the cluster's API version is V1TTL, which holds no transactions; back it up as raw");
    uint64_t timestamp, hold_seconds = DEFAULT_HOLD_SECONDS, since;
    BR_TRY(br_number_parameter(parameters, "gcttl", 1, INT32_MAX, &hold_seconds, err));
    BR_TRY(choose_timestamp(self, parameters, &timestamp, err));
    since = self->plan.since;
    br_view_at(view, cluster, timestamp);
    br_hold_name name;
    BR_TRY(br_hold_name_of(NULL, &name, err));
    BR_TRY(
        br_gc_hold_take(cluster, name, since ? since : timestamp, (int64_t)hold_seconds, &view->hold, err));
    if (since) self->plan.checksum = false; /* The stores count all pairs, not the changes. */
    snprintf(self->position, sizeof self->position, "%" PRIu64, timestamp);
    self->view_source.base.position = self->position;
    self->view_source.base.consistent = true;
    return BR_OK;
}

static br_status open_tables(source *self, br_error *err) {
    br_view *view = &self->view_source.view;
    const br_tidb_schema *schema = &self->schema;
    BR_TRY(br_view_check_region(view, br_slice_of(BR_TIDB_RECORDS), err));
    BR_TRY(br_tidb_schema_read(view, &self->schema, err));
    if (self->plan.since) BR_TRY(br_tidb_history_read(view, schema, self->plan.since, &self->history, err));
    self->plan.whole = self->history.whole.items;
    self->plan.whole_count = self->history.whole.count;
    br_family *family = self->view_source.base.families.items;
    family->ranges = schema->ranges.items;
    family->range_count = schema->ranges.count;
    view->spans = schema->ranges.items + schema->marker_count;
    view->span_count = schema->ranges.count - schema->marker_count;
    if (schema->new_collations) return BR_OK;
    return br_source_warn(
        &self->view_source.base, err,
        "mysql.tidb does not say whether the new collations are on, so br restore will need "
        "--check-requirements=false");
}

static br_status open_source(source *self, const br_url *url, const br_parameters *parameters,
                             br_error *err) {
    BR_TRY(choose_kind(self, parameters, err));
    uint64_t streams = DEFAULT_STREAMS, checksum = self->kind == TIDB;
    BR_TRY(br_number_parameter(parameters, "concurrency", 1, MOST_STREAMS, &streams, err));
    BR_TRY(br_number_parameter(parameters, "checksum", 0, 1, &checksum, err));
    BR_TRY(br_view_source_open(&self->view_source, url, parameters, err));
    br_view *view = &self->view_source.view;
    self->view_source.base.cluster_id = br_pd_cluster_id(view->cluster->pd);
    BR_TRY(choose_family(self, err));
    /* BR records the version as PD prints it: a JSON string and a newline. */
    snprintf(self->cluster_version, sizeof self->cluster_version, "\"%s\"\n", view->cluster->version);
    self->plan = (br_export_plan){
        .view = view, .file_api = view->cluster->api, .streams = (unsigned)streams, .checksum = checksum};
    if (self->kind == RAW) return open_raw(self, parameters, err);
    BR_TRY(open_transactions(self, parameters, err));
    return self->kind == TIDB ? open_tables(self, err) : BR_OK;
}

br_status br_tikv_source_open(const br_url *url, const br_source_options *options, br_source **out,
                              br_error *err) {
    static const br_source_ops ops = {.split = br_view_source_split,
                                      .read = read_pairs,
                                      .destroy = destroy,
                                      .confirm = confirm,
                                      .linger = linger,
                                      .query = query};
    source *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->exports = (br_export_ops){
        .write = write_tables, .describe = describe, .missing_file_advice = MISSING_FILE_ADVICE};
    self->view_source.base = (br_source){.ops = &ops, .exports = &self->exports};
    *out = &self->view_source.base;
    return open_source(self, url, options->parameters, err);
}
