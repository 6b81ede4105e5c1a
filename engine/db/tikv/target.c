#include "db/tikv/driver.h"

#include "db/tikv/loader.h"
#include "db/tikv/view_source.h"

typedef struct {
    br_target base;
    br_view_source *viewed;
    bool checksum;
} target;

static br_status begin(br_target *base, const br_names *families, br_totals expected, br_error *err) {
    (void)base;
    (void)families;
    (void)expected;
    (void)err;
    return BR_OK;
}

static br_status load(br_target *base, size_t family, br_range range, br_cursor *pairs,
                      br_load_report *report, br_error *err) {
    (void)family;
    (void)range;
    target *self = (target *)base;
    return br_raw_load(&self->viewed->view, pairs, self->checksum, report, err);
}

/* Each write was durable, and was checked, when it was made. */
static br_status commit(br_target *base, br_error *err) {
    (void)base;
    (void)err;
    return BR_OK;
}

static void destroy(br_target *base) {
    br_source_release(base->existing);
    free(base);
}

static br_status open_target(target *self, const br_url *url, const br_parameters *parameters,
                             br_error *err) {
    static const br_source_ops ops = {
        .split = br_view_source_split, .read = br_view_source_read, .destroy = br_view_source_destroy};
    uint64_t checksum = true, drops_ttl = false;
    BR_TRY(br_number_parameter(parameters, "drop-ttl", 0, 1, &drops_ttl, err));
    BR_TRY(br_number_parameter(parameters, "checksum", 0, 1, &checksum, err));
    self->checksum = checksum;
    self->base.refuses_expiry = !drops_ttl;
    self->viewed = calloc(1, sizeof *self->viewed);
    if (!self->viewed) return br_fail_memory(err);
    self->base.existing = &self->viewed->base;
    self->base.existing->ops = &ops;
    BR_TRY(br_view_source_open(self->viewed, url, parameters, err));
    self->base.one_family = true;
    self->base.url = self->base.existing->url;
    self->base.keeps_expiry = self->viewed->view.cluster->api != BACKUP__API_VERSION__V1;
    return BR_OK;
}

br_status br_tikv_target_open(const br_url *url, const br_target_options *options, br_target **out,
                              br_error *err) {
    static const br_target_ops ops = {.begin = begin, .load = load, .commit = commit, .destroy = destroy};
    target *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->base.ops = &ops;
    br_status status = open_target(self, url, options->parameters, err);
    if (status == BR_OK)
        *out = &self->base;
    else
        destroy(&self->base);
    return status;
}
