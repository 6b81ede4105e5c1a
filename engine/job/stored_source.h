/* A stored backup as a source, so that it is scanned, verified and restored by the code that reads databases.
 */
#pragma once

#include "db/source.h"
#include "repo/stored.h"

typedef struct {
    br_source base;
    br_stored stored;
} br_stored_source;

/* Release it through `base`. */
BR_MUST_USE br_status br_stored_source_open(const char *url, br_stored_source **out, br_error *err);
/* NULL for a source of another kind. */
const br_stored *br_source_as_stored(const br_source *source);
