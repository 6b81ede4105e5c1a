#include "storage/dry_run_storage.h"

#include "storage/noop.h"

typedef struct {
    br_storage base;
    br_storage_ops ops;
    br_storage *inner;
} dry_run_storage;

static br_storage *inner_of(br_storage *storage) {
    return ((dry_run_storage *)storage)->inner;
}

static br_status dry_run_open(br_storage *storage, const char *name, br_file **out, br_error *err) {
    return inner_of(storage)->ops->open(inner_of(storage), name, out, err);
}

static br_status dry_run_list(br_storage *storage, br_depth depth, br_listing *out, br_error *err) {
    return inner_of(storage)->ops->list(inner_of(storage), depth, out, err);
}

static br_status dry_run_at(br_storage *storage, const char *folder, br_storage **out, br_error *err) {
    BR_TRY(inner_of(storage)->ops->at(inner_of(storage), folder, out, err));
    return br_dry_run_storage(out, err);
}

static void dry_run_destroy(br_storage *storage) {
    br_storage_close(inner_of(storage));
    free(storage);
}

br_status br_dry_run_storage(br_storage **storage, br_error *err) {
    br_storage *inner = *storage;
    dry_run_storage *self = malloc(sizeof *self);
    *storage = (br_storage *)self;
    if (!self) {
        br_storage_close(inner);
        return br_fail_memory(err);
    }
    /* The table starts as noop's, so an operation added later does nothing unless it is named here. */
    *self = (dry_run_storage){{.ops = &self->ops, .url = inner->url, .discards = true}, br_noop_ops, inner};
    /* `inspect` stays noop's too, since a backup asks it about objects that it has just written. */
    self->ops.open = dry_run_open;
    self->ops.list = dry_run_list;
    self->ops.at = dry_run_at;
    self->ops.destroy = dry_run_destroy;
    return BR_OK;
}
