#include "db/dry_run_target.h"

#include "base/dry_run.h"

/* A refusal has no use for its arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define WRITE "write to a database"

typedef struct {
    br_target base;
    br_target_ops ops;
    br_target *inner;
} dry_run_target;

static br_target *inner_of(br_target *target) {
    return ((dry_run_target *)target)->inner;
}

static br_status refuse_load(br_target *target, size_t family, br_range range, br_cursor *pairs,
                             br_load_report *report, br_error *err) {
    return br_dry_run_forbid(WRITE, err);
}

static br_status refuse_file(br_target *target, const char *name, br_upload **out, br_error *err) {
    *out = NULL;
    return br_dry_run_forbid(WRITE, err);
}

static br_status refuse_commit(br_target *target, br_error *err) {
    return br_dry_run_forbid(WRITE, err);
}

static br_status dry_run_admit(br_target *target, br_totals expected, br_error *err) {
    br_status status = inner_of(target)->ops->admit(inner_of(target), expected, err);
    target->warnings = inner_of(target)->warnings;
    return status;
}

static br_status dry_run_survey(br_target *target, br_cursor *pairs, br_error *err) {
    return inner_of(target)->ops->survey(inner_of(target), pairs, err);
}

static void dry_run_destroy(br_target *target) {
    inner_of(target)->ops->destroy(inner_of(target));
    free(target);
}

br_status br_dry_run_target(br_target **target, br_error *err) {
    br_target *inner = *target;
    dry_run_target *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    /* An operation that is added later is absent here, so it cannot reach the database. */
    br_target_ops ops = {.load = refuse_load,
                         .commit = refuse_commit,
                         .create_file = inner->ops->create_file ? refuse_file : NULL,
                         .survey = inner->ops->survey ? dry_run_survey : NULL,
                         .admit = inner->ops->admit ? dry_run_admit : NULL,
                         .destroy = dry_run_destroy};
    *self = (dry_run_target){*inner, ops, inner};
    self->base.ops = &self->ops;
    *target = &self->base;
    return BR_OK;
}
