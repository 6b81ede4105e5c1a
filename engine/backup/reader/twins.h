/* A shared object's twin is another object with the same tag: the same file, which a later backup sent again,
 * usually because the first had been found damaged. Readers use a sound twin in place of a damaged object. */
#pragma once

#include "backup/hashed_object.h"
#include "backup/names.h"

#include <pthread.h>

typedef struct {
    const char *name;    /* Of the object, borrowed from the catalogue. */
    br_object_name twin; /* Empty if the object itself is to be read. */
    br_iv iv;
} br_twin_choice;

/* Initialise the mutex and zero the rest. Safe from any thread. */
typedef struct {
    pthread_mutex_t mutex;
    bool refused; /* Use no twins: the operation is looking for damage, not for data. */
    bool listed;
    br_listing listing;
    BR_LIST(br_twin_choice) choices;
} br_twins;

/* If `object` is damaged or missing and has a sound twin, `*out` is a file with the bytes that `object`
 * should have; else NULL. The object is read and checked only if the listing shows a twin. */
BR_MUST_USE br_status br_twins_open(br_twins *twins, br_storage *shared, const br_key *key,
                                    const br_hashed_object *object, br_file **out, br_error *err);
void br_twins_free(br_twins *twins); /* Accepts NULL. */
