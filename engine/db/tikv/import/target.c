#include "db/tikv/driver.h"

#include "base/text.h"
#include "db/tikv/client/cursor.h"
#include "db/tikv/import/raw_loader.h"
#include "db/tikv/import/txn_target.h"
#include "db/tikv/view_source.h"

typedef struct {
    br_target base;
    br_view_source *view_source;
    bool checksum;
} target;

static br_status load(br_target *base, size_t family, br_range range, br_cursor *pairs,
                      br_load_report *report, br_error *err) {
    (void)family, (void)range;
    target *self = (target *)base;
    return br_raw_load(&self->view_source->view, pairs, self->checksum, report, err);
}

static br_status refuse_transaction(void *url, br_pair pair, br_error *err) {
    return br_fail(err, BR_IN_USE,
                   "%s holds TiDB's tables or other transactions, such as the key %s, and under API V1 raw "
                   "pairs among them would damage it; check {option:pd}",
                   (const char *)url, br_quote(pair.key).text);
}

/* Refuses a cluster of API V1 that holds transactions, since V1 neither keeps raw pairs apart nor says which
 * it holds. Raw data must not be read as transactions, and encoded region boundaries are the only sign that
 * it is safe to look. A TiDB cluster always has such boundaries. */
static br_status check_free_of_transactions(br_cluster *cluster, const char *url, br_error *err) {
    if (cluster->api != BACKUP__API_VERSION__V1) return BR_OK;
    br_grpc_reply first = {0};
    br_status status = br_pd_locate(cluster->pd, cluster->retry_for, (br_slice){0}, &first, err);
    bool has_boundaries = status == BR_OK && ((const Pd__Location *)first.message)->region->end_key.len;
    br_grpc_reply_free(&first);
    if (!has_boundaries) return status;
    uint64_t now;
    BR_TRY(br_pd_now(cluster->pd, cluster->retry_for, &now, err));
    br_view view;
    br_view_at(&view, cluster, now);
    status = br_view_each(&view, (br_range){0}, refuse_transaction, (void *)url, err);
    return status == BR_ARGUMENT ? BR_OK : status; /* BR_ARGUMENT: a boundary that only raw data has. */
}

static br_status open_target(target *self, const br_url *url, const br_parameters *parameters,
                             br_error *err) {
    static const br_source_ops ops = {
        .split = br_view_source_split, .read = br_view_source_read, .destroy = br_view_source_destroy};
    uint64_t checksum = true, drops_ttl = false;
    BR_TRY(br_number_parameter(parameters, "drop-ttl", 0, 1, &drops_ttl, err));
    BR_TRY(br_number_parameter(parameters, "checksum", 0, 1, &checksum, err));
    self->checksum = checksum;
    if (!drops_ttl)
        self->base.expiry_refusal =
            "restore into a cluster with API V1TTL or V2, or choose {option:drop_ttl} to keep them for good";
    self->view_source = calloc(1, sizeof *self->view_source);
    if (!self->view_source) return br_fail_memory(err);
    self->base.existing = &self->view_source->base;
    self->base.existing->ops = &ops;
    BR_TRY(br_view_source_open(self->view_source, url, parameters, err));
    self->base.one_family = true;
    self->base.url = self->base.existing->url;
    self->base.keeps_expiry = self->view_source->view.cluster->api != BACKUP__API_VERSION__V1;
    return check_free_of_transactions(self->view_source->view.cluster, self->base.url, err);
}

br_status br_tikv_target_open(const br_url *url, const br_target_options *options, br_target **out,
                              br_error *err) {
    if (br_parameter(options->parameters, "ingest")) return br_txn_target_open(url, options, out, err);
    /* There is no commit: each write was durable, and was checked, when it was made. */
    static const br_target_ops ops = {.load = load, .destroy = br_target_destroy_base};
    target *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->base.ops = &ops;
    *out = &self->base;
    BR_TRY(open_target(self, url, options->parameters, err));
    /* A key whose TTL has changed is not as the backup has it. */
    self->view_source->view.reads_expiries =
        self->base.keeps_expiry && options->existing == BR_EXISTING_REPLACE;
    return BR_OK;
}
