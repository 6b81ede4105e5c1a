/* Finds which of a backup's objects are damaged, and opens what is left of them. */
#pragma once

#include "backup/reader/stored.h"
#include "format/sst/table.h"

typedef struct {
    /* Its plaintext, which no hash guards; empty if it is missing. Safe from any thread, and closed with the
     * survey. Open for each damaged object, and for each of a database's own files. */
    br_file file;
    br_hashed_object recorded;
    bool damaged;    /* It fails its hash, or was stored from a damaged file. */
    br_table *table; /* For a damaged data file, once it is salvaged: its sound blocks, or NULL. */
    br_checked_file opened;
} br_surveyed_object;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_surveyed_object) objects; /* In the order of br_catalogue_visit. */
    BR_LIST(br_surveyed_object *) damaged;
} br_survey;

/* Checks one of a database's own files, by its hash and by its own checksums. */
typedef br_status (*br_copy_check)(const br_stored *stored, const br_copied_file *copy, br_progress *progress,
                                   br_error *unchecked, br_error *err);

/* Reads every object to find the damaged ones, which get damage marks as in any read. `check_copy` may be
 * NULL if the backup has no copied files. Free the survey whatever the outcome. */
BR_MUST_USE br_status br_survey_take(br_survey *survey, const br_stored *stored, br_copy_check check_copy,
                                     unsigned workers, br_progress *progress, br_error *err);
/* NULL if that object is sound, or `survey` is NULL. */
br_surveyed_object *br_survey_damaged(const br_survey *survey, const char *object_name);
void br_survey_free(br_survey *survey);
