#include "job/backup/count_files.h"

#include "base/threads/loop.h"
#include "job/tally.h"

/* The source's file, or the repository's copy of it. The mended source keeps it open. */
typedef struct {
    br_file base;
    br_file *original; /* NULL if it is replaced. */
    br_checked_file copy;
} stand_in;

typedef struct {
    const br_file_store *store;
    const br_stored_file *files;
    br_names names;
    br_source *source;
} mending;

static br_status read_stand_in(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    stand_in *self = (stand_in *)file;
    return self->original ? self->original->ops->read(self->original, offset, size, out, err)
                          : br_checked_file_peek(&self->copy, offset, size, out, err);
}

static void close_stand_in(br_file *file) {
    br_checked_file_close(&((stand_in *)file)->copy);
    free(file);
}

static br_status open_stand_in(void *context, const char *name, br_file **out, br_error *err) {
    static const br_file_ops ops = {.read = read_stand_in, .destroy = close_stand_in};
    const mending *self = context;
    const br_stored_file *one = self->files, *end = one + self->store->listed.list.count;
    while (one < end && strcmp(one->file->name, name) != 0) one++;
    if (one == end) return br_fail(err, BR_NOT_FOUND, "%s is missing", name);
    stand_in *file = malloc(sizeof *file);
    if (!file) return br_fail_memory(err);
    *file = (stand_in){.base = {&ops, one->stored.object.size}};
    if (one->verdict != BR_FILE_REPLACED) file->original = one->file->file;
    br_status status =
        file->original ? BR_OK : br_shared_file_open(&self->store->shared, &one->stored, &file->copy, err);
    if (status == BR_OK)
        *out = &file->base;
    else
        close_stand_in(&file->base);
    return status;
}

static br_status open_mended(void *context, size_t index, br_error *err) {
    (void)index;
    mending *self = context;
    const br_source_files *listed = &self->store->listed;
    for (size_t i = 0; i < listed->list.count; i++)
        BR_TRY(br_names_add(&self->names, br_slice_of(listed->list.items[i].name), err));
    br_file_set set = {&self->names, open_stand_in, .context = self};
    return listed->ops->reopen(self->store->backup->source, &set, &self->source, err);
}

bool br_counts_by_range(const br_file_store *store, const br_range_counts *ranges) {
    return store->will_count && ranges && store->listed.ops->range_inputs;
}

static br_status count_source(const mending *self, br_source *source, br_range_counts *ranges,
                              br_totals **out, br_error *err) {
    br_backup *backup = self->store->backup;
    if (!br_counts_by_range(self->store, ranges))
        return br_count_source(source, true, backup->options.workers, backup->result, out, err);
    br_range_count *count = br_range_count_plan(self->store, self->files, source, ranges);
    br_status status = count ? br_range_count_finish(count, out, err) : br_fail_memory(err);
    br_range_count_free(count);
    return status;
}

br_status br_count_files(const br_file_store *store, const br_stored_file *files, br_range_counts *ranges,
                         br_range_count *early, br_totals **out, br_error *err) {
    bool replaced = false;
    for (size_t i = 0; i < store->listed.list.count; i++) replaced |= files[i].verdict == BR_FILE_REPLACED;
    *out = NULL;
    mending self = {.store = store, .files = files};
    br_status status = replaced ? br_loop_run(open_mended, &self, 1, 1, err) : BR_OK;
    /* The early count read a damaged file, so its pairs are read again. */
    if (early && replaced) store->backup->result->progress.kvs = 0;
    if (early && !replaced)
        status = br_range_count_finish(early, out, err);
    else if (status == BR_OK)
        status = count_source(&self, replaced ? self.source : store->backup->source, ranges, out, err);
    br_source_release(self.source);
    br_names_free(&self.names);
    /* The mended source takes itself for a backup, but its faults are the database's. */
    return status == BR_DAMAGED ? (err->status = BR_CORRUPT) : status;
}
