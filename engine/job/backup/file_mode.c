/* Fills a backup with copies of the source's own files. */
#include "base/threads/loop.h"
#include "job/backup/count_files.h"
#include "job/backup/include.h"
#include "job/backup/reused_files.h"

typedef struct {
    br_file_store store;
    const br_copy_options *options;
    br_application_files application;
    br_stored_file *files; /* One for each listed file, and then one that is all zero. */
    br_stored_file **order;
    size_t postponed_count;      /* While the postponed files are sent, they are the first of `order`. */
    br_range_count *early_count; /* The count that ran meanwhile, or NULL. */
    atomic_uint_fast64_t succeeded;
} copying;

static br_status list_files(void *context, size_t index, br_error *err) {
    (void)index;
    copying *self = context;
    br_file_store *store = &self->store;
    br_source *source = store->backup->source;
    BR_TRY(source->ops->files(source, &store->listed, err));
    BR_TRY(br_find_application_files(source, &store->listed, self->options, &self->application, err));
    br_repository *repository = &store->backup->repository;
    return repository->storage ? br_shared_files_open(&store->shared, repository, err) : BR_OK;
}

/* Files that a live writer may cut short go first, then the largest, so that the workers finish together. */
static int compare_copy_order(const void *a, const void *b) {
    const br_source_file *first = (*(br_stored_file *const *)a)->file,
                         *second = (*(br_stored_file *const *)b)->file;
    int order = BR_ORDER(first->immutable, second->immutable);
    return order ? order : BR_ORDER(second->file->size, first->file->size);
}

static br_status copy_file(void *context, size_t index, br_error *err) {
    copying *self = context;
    br_stored_file *one = self->order[index];
    BR_TRY(br_loop_check(err));
    if (br_store_file(&self->store, one, err) != BR_OK)
        return br_wrap(err, "copy %s of %s", one->file->name, self->store.backup->source->url);
    if (!one->postponed) self->succeeded++;
    return BR_OK;
}

/* Stores the first `count` files of `order`. */
static br_status copy_in_order(copying *self, size_t count, br_error *err) {
    br_backup *backup = self->store.backup;
    br_progress *progress = &backup->result->progress;
    progress->weight = progress->weight_done = 0;
    for (size_t i = 0; i < count; i++) progress->weight += self->order[i]->file->file->size;
    qsort(self->order, count, sizeof(br_stored_file *), compare_copy_order);
    return br_loop_run(copy_file, self, count, backup->options.workers, err);
}

static br_status send_postponed(copying *self, br_error *err) {
    return br_loop_run(copy_file, self, self->postponed_count, self->store.backup->options.workers, err);
}

static br_status send_or_count(void *context, size_t task, br_error *err) {
    copying *self = context;
    if (task == 0) return send_postponed(self, err);
    br_range_count_read(self->early_count);
    return BR_OK;
}

/* Sending mostly waits for a disk or a network, so the count has the cores meanwhile. */
static br_status send_while_counting(copying *self, br_error *err) {
    br_backup *backup = self->store.backup;
    bool met_damage = false;
    for (size_t i = 0; i < self->store.listed.list.count; i++) {
        br_stored_file *one = self->order[i];
        met_damage |= one->verdict == BR_FILE_DAMAGED || one->verdict == BR_FILE_REPLACED;
        if (one->postponed) self->order[self->postponed_count++] = one;
    }
    if (self->postponed_count == 0) return BR_OK;
    /* A count of a damaged source would be thrown away. */
    if (met_damage) return send_postponed(self, err);
    self->early_count = br_range_count_plan(&self->store, self->files, backup->source, self->options->ranges);
    if (!self->early_count) return br_fail_memory(err);
    br_progress *progress = &backup->result->progress;
    progress->weight += br_range_count_weight(self->early_count);
    BR_TRY(br_loop_run(send_or_count, self, 2, 2, err));
    progress->weight_done = progress->weight; /* The count's weight was only an estimate. */
    return BR_OK;
}

/* Counting early doubles the threads, so it is not done for a user who has asked to leave cores free. */
static bool counts_early(const copying *self) {
    return br_counts_by_range(&self->store, self->options->ranges) && !self->store.listed.damage &&
           self->store.backup->options.workers >= BR_MAX(br_core_count(), 2U);
}

static br_status copy_all(copying *self, br_error *err) {
    size_t count = self->store.listed.list.count;
    self->files = calloc(count + 1, sizeof *self->files);
    self->order = calloc(count + 1, sizeof(br_stored_file *));
    if (!self->files || !self->order) return br_fail_memory(err);
    bool may_postpone = counts_early(self);
    for (size_t i = 0; i < count; i++) {
        const br_source_file *file = &self->store.listed.list.items[i];
        self->files[i] =
            (br_stored_file){.file = file, .suspect = file->suspect, .may_postpone = may_postpone};
        self->order[i] = &self->files[i];
    }
    br_status status = copy_in_order(self, count, err);
    if (status == BR_OK) status = send_while_counting(self, err);
    br_result_count_ranges(self->store.backup->result, count, self->succeeded);
    return status;
}

/* A reused file is not read, so it is the count that meets its damage. This finds which file that was. */
static br_status check_reused_files(copying *self, br_error *err) {
    size_t count = 0;
    for (br_stored_file *one = self->files; one->file; one++) {
        if (one->stored.sent || one->suspect || one->verdict != BR_FILE_SOUND) continue;
        one->suspect = true;
        self->order[count++] = one;
    }
    return copy_in_order(self, count, err);
}

static bool is_damaged(const copying *self) {
    for (const br_stored_file *one = self->files; one->file; one++)
        if (one->verdict == BR_FILE_DAMAGED) return true;
    return self->store.listed.damage;
}

static void warn_uncounted(br_result *result, br_error *cause) {
    /* The advice to use file mode has been followed already. */
    char *advice = strstr(cause->text, ". " BR_FILE_MODE_ADVICE);
    if (advice) *advice = '\0';
    br_error_prefix(cause,
                    "the keys were not counted, so a guard has only the entry counts or the size to go by");
    br_result_warn(result, br_slice_of(cause->text));
}

/* A damaged backup has no totals, nor has one that cannot be counted, and then `*out` is NULL. */
static br_status count_pairs(copying *self, br_totals **out, br_error *err) {
    br_result *result = self->store.backup->result;
    uint64_t ranges = result->ranges;
    for (bool retried = false; !is_damaged(self); retried = true) {
        br_status status = br_count_files(&self->store, self->files, self->options->ranges,
                                          retried ? NULL : self->early_count, out, err);
        if (status == BR_OK) return BR_OK;
        bool gives_up = status == BR_UNSUPPORTED && self->options->count == BR_COUNT_IF_POSSIBLE;
        if (!gives_up && (status != BR_CORRUPT || retried))
            return br_wrap(err, "{option:count} cannot read the keys");
        free(*out);
        *out = NULL;
        br_result_restart_count(result);
        br_result_count_ranges(result, ranges, ranges);
        if (gives_up) {
            warn_uncounted(result, err);
            return BR_OK;
        }
        BR_TRY(check_reused_files(self, err));
    }
    return BR_OK;
}

static void warn_of(const copying *self, br_file_verdict verdict, const char *lead) {
    br_file_notes notes = {0};
    for (const br_stored_file *one = self->files; one->file; one++)
        if (one->verdict == verdict) br_file_notes_add(&notes, one->file->name, one->cause);
    br_file_notes_warn(&notes, lead, self->store.backup->result);
}

/* The mark is for releases that do not know `damaged_files`. */
static br_status record_damage(const copying *self, br_error *err) {
    br_backup *backup = self->store.backup;
    const br_source_files *listed = &self->store.listed;
    json_object *names = json_object_new_array();
    br_file_notes notes = {0};
    bool failed = false;
    if (listed->damage) {
        br_json_push(names, br_json_string(listed->damaged_name), &failed);
        br_file_notes_add(&notes, listed->damaged_name, listed->damage);
    }
    for (const br_stored_file *one = self->files; one->file; one++) {
        if (one->verdict != BR_FILE_DAMAGED ||
            (listed->damage && strcmp(one->file->name, listed->damaged_name) == 0))
            continue;
        br_json_push(names, br_json_string(one->file->name), &failed);
        br_file_notes_add(&notes, one->file->name, one->cause);
    }
    br_result_set(backup->result, "damaged_files", br_json_unless(failed, names));
    br_file_notes_warn(
        &notes,
        "this backup is damaged, and never counts as a good one, because of these files of the source",
        backup->result);
    if (!backup->repository.storage) return BR_OK;
    return br_storage_put(backup->writer.storage, br_own_name(&backup->writer.id, BR_DAMAGE_SUFFIX).text,
                          br_slice_of("its source was damaged\n"), err);
}

static br_status report_verdicts(const copying *self, br_error *err) {
    warn_of(self, BR_FILE_UNCHECKED, "these files were copied, but could not be checked for damage");
    warn_of(
        self, BR_FILE_REPLACED,
        "the database needs repair. This backup is whole, because the repository has a sound copy of each "
        "of these files, which are damaged in the source");
    return is_damaged(self) ? record_damage(self, err) : BR_OK;
}

static br_status add_copies(copying *self, br_error *err) {
    br_backup *backup = self->store.backup;
    for (const br_stored_file *copy = self->files; copy->file; copy++) {
        br_copied_file entry = {copy->file->name, copy->stored.object, .immutable = copy->file->immutable};
        BR_TRY(br_catalogue_add_copy(&backup->catalogue, entry, err));
        if (!copy->stored.sent) backup->reused_bytes += entry.object.size;
    }
    json_object *list = br_copies_json(&backup->catalogue);
    const char *text = list ? br_json_print(list) : NULL;
    br_sidecar sidecar = {.kind = BR_SIDECAR_COPIES,
                          .extended = backup->source->engine || self->application.included.count};
    br_status status =
        text ? br_writer_put_sidecar(&backup->writer, sidecar, br_slice_of(text), &backup->catalogue, err)
             : br_fail_memory(err);
    json_object_put(list);
    return status;
}

static br_status add_families(br_backup *backup, const br_totals *totals, br_error *err) {
    for (size_t i = 0; i < backup->source->families.count; i++) {
        br_catalogue_family *family;
        BR_TRY(br_backup_family(backup, backup->source->families.items[i].name, &family, err));
        BR_TRY(br_catalogue_claim(&backup->catalogue, family, (br_range){0}, err));
        if (totals) family->counted = totals[i];
    }
    return BR_OK;
}

br_status br_backup_take_files(br_backup *backup, const br_copy_options *options, br_error *err) {
    backup->copied = true;
    const char *engine = backup->source->engine;
    if (engine) br_result_set(backup->result, "engine", br_json_string(engine));
    copying self = {.store = {.backup = backup,
                              .will_count = options->count != BR_COUNT_NEVER,
                              .known = options->ranges ? options->ranges->earlier_files : NULL},
                    .options = options};
    br_totals *totals = NULL;
    br_status status = br_loop_run(list_files, &self, 1, 1, err);
    if (status == BR_OK) status = copy_all(&self, err);
    if (status == BR_OK) status = br_include_files(&self.store, &self.application, err);
    if (status == BR_OK && self.store.will_count) status = count_pairs(&self, &totals, err);
    backup->catalogue.totals_unknown = !totals;
    if (status == BR_OK) status = report_verdicts(&self, err);
    if (status == BR_OK) status = add_copies(&self, err);
    if (status == BR_OK) status = br_backup_protect_reused_files(backup, err);
    if (status == BR_OK) status = add_families(backup, totals, err);
    free(totals);
    br_range_count_free(self.early_count);
    for (br_stored_file *one = self.files; one && one->file; one++) free(one->cause);
    free(self.files);
    free(self.order);
    br_application_files_free(&self.application);
    br_listing_free(&self.store.shared.listing);
    br_source_files_free(&self.store.listed);
    return status;
}
