/* The one record of how an operation went. A failure sticks: nothing turns it into a success.
 * lua/brlua/run/result.lua declares its members. Only `progress` may be touched off the main thread. */
#pragma once

#include "backup/catalogue_json.h"
#include "backup/names.h"
#include "db/source.h"

typedef struct {
    br_id id;
    br_progress progress;
    bool finished, failed;

    json_object *record;
    const char *const *discarded;
    bool out_of_memory; /* Memory ran out, so the record lacks something. */
    double started;
    uint64_t ranges, ranges_succeeded;
    /* Sets the members that cost too much to keep current. NULL while none is out of date. */
    void (*catch_up)(void *context);
    void *catch_up_context;
} br_result;

/* Borrows `discarded`, the NULL-ended names of the members that a failure removes. */
BR_MUST_USE br_status br_result_new(const char *operation, const char *const *discarded, br_result **out,
                                    br_error *err);
void br_result_free(br_result *result); /* Accepts NULL. */

/* Takes ownership of `value`, which is NULL if memory ran out. */
void br_result_set(br_result *result, const char *name, json_object *value);
void br_result_set_count(br_result *result, const char *name, uint64_t count);
void br_result_set_totals(br_result *result, br_totals totals);
void br_result_drop_totals(br_result *result);
void br_result_count_ranges(br_result *result, uint64_t ranges, uint64_t succeeded);
/* Forgets the ranges and the progress of a pass that only checked, before the pass that writes. */
void br_result_restart_count(br_result *result);
void br_result_warn(br_result *result, br_slice text);
/* Warns with "text: count", unless that is 0. */
void br_result_warn_of(br_result *result, uint64_t count, const char *text);
/* Warns with "outcome: reason". If it was a filter that left no keys, that is the reason instead. */
void br_result_warn_of_no_keys(br_result *result, const char *outcome, const char *reason);
/* Sets the totals, if they were measured, and `files` and `stored_bytes`. */
void br_result_describe_catalogue(br_result *result, const br_catalogue *catalogue);
/* Takes over a source's point in time and its warnings. */
void br_result_describe_source(br_result *result, const br_source *source);

/* Only the first failure is recorded. */
void br_result_fail(br_result *result, const char *kind, br_slice message);
/* Records `status`, unless it is BR_OK, and returns it. */
br_status br_result_note(br_result *result, br_status status, const br_error *err);
/* Records the time of the end, and success if nothing has failed. A later failure still overrides that. */
void br_result_finish(br_result *result);

/* Whoever reads all of `record` calls this first. Failing, finishing and printing do so themselves. */
void br_result_catch_up(br_result *result);
/* The record so far, as one line of JSON, which is valid until the result next changes. */
BR_MUST_USE br_status br_result_json(br_result *result, const char **out, br_error *err);
/* Finishes a result that has failed, and gives its record; NULL if memory ran out. */
const char *br_result_finish_failed(br_result *result);
