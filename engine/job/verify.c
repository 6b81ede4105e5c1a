#include "job/verify.h"

#include "base/text.h"
#include "base/threads/loop.h"
#include "db/stored/kind.h"
#include "job/file_notes.h"
#include "job/tally.h"

#include <stdio.h>

typedef struct {
    const br_copied_file *copy;
    char *damage;    /* What was found wrong, or NULL. */
    char *unchecked; /* Why only its hash could be checked, or NULL. */
    bool checked, skipped;
} file_check;

typedef struct {
    const br_source *backup;
    br_progress *progress;
    file_check *checks;
} file_verification;

/* Damage does not stop the other checks, so that every bad file is marked and the next backup resends it. */
static br_status check_one_file(void *context, size_t index, br_error *err) {
    file_verification *self = context;
    file_check *one = &self->checks[index];
    if (one->checked || one->skipped) return BR_OK;
    br_error unchecked = {0};
    br_status status =
        self->backup->kind->check_file(self->backup->stored, one->copy, self->progress, &unchecked, err);
    if (unchecked.status != BR_OK && !(one->unchecked = strdup(unchecked.text))) return br_fail_memory(err);
    if (status == BR_DAMAGED && !(one->damage = strdup(err->text))) return br_fail_memory(err);
    one->checked = status == BR_OK || status == BR_DAMAGED;
    return one->checked ? BR_OK : status;
}

/* A shared file's key in `verdicts`: its hash and its name. The value may give reasons in `damage` and
 * `unchecked`. */
static br_path verdict_name(const br_copied_file *copy) {
    br_path name;
    br_hex(br_digest_slice(&copy->object.sha256), name.text);
    snprintf(name.text + strlen(name.text), sizeof name.text / 2, "%s", copy->object.name);
    return name;
}

static br_status recall_verdict(const json_object *verdicts, file_check *one, br_error *err) {
    const json_object *verdict =
        one->copy->object.shared ? json_object_object_get(verdicts, verdict_name(one->copy).text) : NULL;
    one->checked = verdict != NULL;
    const char *damage = br_json_get_string(verdict, "damage"),
               *unchecked = br_json_get_string(verdict, "unchecked");
    if (damage && !(one->damage = strdup(damage))) return br_fail_memory(err);
    return !unchecked || (one->unchecked = strdup(unchecked)) ? BR_OK : br_fail_memory(err);
}

static void remember_verdict(json_object *verdicts, const file_check *one, bool *failed) {
    json_object *verdict = json_object_new_object();
    bool incomplete = false;
    if (one->damage) br_json_set(verdict, "damage", br_json_string(one->damage), &incomplete);
    if (one->unchecked) br_json_set(verdict, "unchecked", br_json_string(one->unchecked), &incomplete);
    br_json_set(verdicts, verdict_name(one->copy).text, br_json_unless(incomplete, verdict), failed);
}

static br_status check_files(const br_source *backup, const br_verify_options *options, br_result *result,
                             br_error *err) {
    const br_stored *stored = backup->stored;
    json_object *verdicts = options->verdicts;
    const char *const *skipped =
        options->reads_once && !br_stored_is_marked(stored) ? options->skipped : NULL;
    uint64_t unread_bytes = 0;
    size_t count = stored->catalogue.copies.count, sound = 0;
    file_verification self = {backup, &result->progress, calloc(count, sizeof *self.checks)};
    if (!self.checks) return br_fail_memory(err);
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < count; i++) {
        self.checks[i].copy = &stored->catalogue.copies.items[i];
        status = recall_verdict(verdicts, &self.checks[i], err);
        const br_hashed_object *object = &self.checks[i].copy->object;
        if (skipped && *skipped && object->shared && strcmp(*skipped, object->name) == 0) {
            skipped++;
            self.checks[i].skipped = !self.checks[i].checked;
        }
        if (self.checks[i].checked || self.checks[i].skipped)
            unread_bytes += object->size;
        else
            result->progress.weight += object->size;
    }
    br_result_set_count(result, "read_bytes",
                        br_catalogue_total(&stored->catalogue).stored_bytes - unread_bytes);
    if (status == BR_OK) status = br_loop_run(check_one_file, &self, count, options->workers, err);
    bool out_of_memory = false;
    br_file_notes unchecked = {0};
    for (file_check *one = self.checks; one < self.checks + count; one++) {
        if (verdicts && one->checked && one->copy->object.shared)
            remember_verdict(verdicts, one, &out_of_memory);
        if (one->unchecked) br_file_notes_add(&unchecked, one->copy->name, one->unchecked);
        if (one->damage && status == BR_OK) status = br_fail(err, BR_DAMAGED, "%s", one->damage);
        sound += one->skipped || (one->checked && !one->damage);
        free(one->damage);
        free(one->unchecked);
    }
    br_file_notes_warn(
        &unchecked,
        "these files are as they were copied, but could not be checked for damage from before that", result);
    free(self.checks);
    br_result_count_ranges(result, count, sound);
    return status == BR_OK && out_of_memory ? br_fail_memory(err) : status;
}

static uint64_t opaque_kvs_of(const json_object *result) {
    return json_object_get_uint64(json_object_object_get(result, "opaque_kvs"));
}

/* Old releases of BR recorded no checksum, so the result gets the one that was just computed. */
static br_status verify_pairs(br_source *backup, unsigned workers, br_result *result, br_error *err) {
    br_totals *found, sum = {0}, recorded = br_catalogue_total(&backup->stored->catalogue).totals;
    uint64_t opaque = opaque_kvs_of(backup->stored->result);
    br_status status = br_count_source(backup, opaque > 0, workers, result, &found, err);
    if (status == BR_OK && opaque_kvs_of(result->record) != opaque)
        status = br_fail(err, BR_UNSUPPORTED, "the keys were counted without a merge function; leave it out");
    if (status == BR_OK && backup->kind->check_totals)
        status = backup->kind->check_totals(backup->stored, found, err);
    for (size_t i = 0; status == BR_OK && i < backup->families.count; i++) br_totals_add(&sum, found[i]);
    if (status == BR_OK && recorded.crc64xor == 0 && recorded.bytes == sum.bytes)
        br_result_set_totals(result, sum);
    free(found);
    return status;
}

/* A backup with a mark is always counted, since the mark may have come from a count. */
static br_status verify_files(br_source *backup, const br_verify_options *options, br_result *result,
                              br_error *err) {
    const br_stored *stored = backup->stored;
    BR_TRY(check_files(backup, options, result, err));
    const char *damaged = br_stored_damaged_file(stored);
    if (damaged)
        return br_fail(err, BR_DAMAGED, "%s is damaged: %s was so already in the source, which needs repair",
                       backup->url, damaged);
    if ((options->verdicts || options->reads_once) && !br_stored_is_marked(stored)) return BR_OK;
    bool has_totals = !stored->catalogue.totals_unknown && !backup->kind->pairs_refusal;
    br_status status = has_totals ? verify_pairs(backup, options->workers, result, err) : BR_OK;
    if (status != BR_OK && status != BR_UNSUPPORTED) return status;
    br_stored_clear_shared_marks(stored);
    if (status == BR_OK) {
        br_stored_clear_own_mark(stored);
        return BR_OK;
    }
    br_error_prefix(err, "every file is whole, but the totals were not checked%s",
                    br_stored_is_marked(stored) ? ", so the backup stays marked as damaged" : "");
    br_result_warn(result, br_slice_of(err->text));
    return BR_OK;
}

static br_status verify_sidecar(void *context, size_t index, br_error *err) {
    const br_stored *stored = context;
    return br_stored_send(stored, &stored->catalogue.sidecars.items[index].object, BR_DECRYPTED, NULL, NULL,
                          err);
}

static br_status verify(br_source *backup, const br_verify_options *options, br_result *result,
                        br_error *err) {
    unsigned workers = options->workers;
    const br_stored *stored = backup->stored;
    if (!stored) return br_fail(err, BR_ARGUMENT, "%s is a database, not a backup", backup->url);
    const br_catalogue *catalogue = &stored->catalogue;
    br_result_describe_source(result, backup);
    br_result_describe_catalogue(result, catalogue);
    BR_TRY(br_loop_run(verify_sidecar, (void *)stored, catalogue->sidecars.count, workers, err));
    if (backup->kind->check_meta) BR_TRY(backup->kind->check_meta(stored, err));
    if (backup->kind->check_file) return verify_files(backup, options, result, err);
    BR_TRY(verify_pairs(backup, workers, result, err));
    br_result_set_count(result, "read_bytes", br_catalogue_total(catalogue).stored_bytes);
    br_stored_clear_own_mark(stored);
    return BR_OK;
}

br_status br_verify(br_source *backup, const br_verify_options *options, br_result *result, br_error *err) {
    br_twins *twins = backup->stored ? backup->stored->twins : NULL;
    if (twins) twins->refused = true;
    br_status status = verify(backup, options, result, err);
    if (twins) twins->refused = false;
    return br_result_note(result, status, err);
}
