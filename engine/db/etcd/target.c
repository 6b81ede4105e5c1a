#include "backup/reader/stored.h"
#include "base/text.h"
#include "db/etcd/driver.h"
#include "db/etcd/source.h"
#include "db/etcd/writer.h"

#include <inttypes.h>
#include <stdio.h>

/* A transaction mostly waits for the members' disks, and those that arrive together share a sync. So a load
 * sends several at once, unless enough other loads are running. */
enum { TRANSACTIONS_AT_ONCE = 8, MOST_PIPELINED_LOADS = 2 };

typedef struct {
    br_target base;
    br_existing existing;
    br_etcd_quota quota;
    atomic_uint loads;       /* Those that are running. */
    int64_t backup_revision; /* 0 unless the backup is of an etcd. */
} target;

static int64_t revision_of(const br_source *origin) {
    const char *url = origin && origin->stored ? br_json_get_string(origin->stored->result, "source") : NULL;
    return url && br_starts_with(br_slice_of(url), "etcd://") && origin->position
               ? strtoll(origin->position, NULL, 10)
               : 0;
}

static br_status warn_of_lower_revision(target *self, br_error *err) {
    int64_t revision = 0;
    if (self->backup_revision) BR_TRY(br_etcd_revision(self->quota.etcd, false, &revision, err));
    if (revision >= self->backup_revision) return BR_OK;
    br_message warning;
    snprintf(
        warning.text, sizeof warning.text,
        "etcd was at revision %" PRId64 ", below the backup's %" PRId64
        ". A client that remembers a revision of the old cluster, as Kubernetes does, will miss changes or "
        "keep stale data; restart every client",
        revision, self->backup_revision);
    return br_names_add(&self->base.warnings, br_slice_of(warning.text), err);
}

static br_status admit(br_target *base, br_totals expected, br_error *err) {
    target *self = (target *)base;
    BR_TRY(br_etcd_quota_admit(&self->quota, expected, err));
    BR_TRY(warn_of_lower_revision(self, err));
    if (!self->quota.assumed && !self->quota.sizes_hidden) return BR_OK;
    br_message warning = br_name_options(
        self->quota.sizes_hidden
            ? "etcd tells its size only to the role root, so the room in its quota was not checked"
            : "etcd did not tell its quota, so 2 GiB was assumed; {option:quota} sets it");
    return br_names_add(&base->warnings, br_slice_of(warning.text), err);
}

static br_status load(br_target *base, size_t family, br_range range, br_cursor *pairs,
                      br_load_report *report, br_error *err) {
    (void)family, (void)range;
    target *self = (target *)base;
    size_t at_once = ++self->loads <= MOST_PIPELINED_LOADS ? TRANSACTIONS_AT_ONCE : 1;
    br_status status = br_etcd_write(&self->quota, self->existing, at_once, pairs, report, err);
    self->loads--;
    return status;
}

br_status br_etcd_target_open(const br_url *url, const br_target_options *options, br_target **out,
                              br_error *err) {
    /* There is no commit: each transaction was durable when it returned. */
    static const br_target_ops ops = {.admit = admit, .load = load, .destroy = br_target_destroy_base};
    const char *quota = br_parameter(options->parameters, "quota");
    if (quota && quota[strspn(quota, "0123456789")])
        return br_fail(err, BR_ARGUMENT, "in a URL, quota is a number of bytes");
    target *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (target){
        .base = {.ops = &ops, .one_family = true, .keeps_leases = true},
        .existing = options->existing,
        .backup_revision = revision_of(options->origin),
        .quota = {.configured = quota ? strtod(quota, NULL) : 0, .mutex = PTHREAD_MUTEX_INITIALIZER}};
    *out = &self->base;
    BR_TRY(br_etcd_open_keys(url, options->parameters, options->existing == BR_EXISTING_REPLACE,
                             &self->base.existing, &self->quota.etcd, err));
    self->base.url = self->base.existing->url;
    return BR_OK;
}
