/* A damaged backup as a source of all the pairs that can still be read. */
#pragma once

#include "backup/reader/survey.h"
#include "db/source.h"

/* Opens a source with the backup's families, and borrows its arguments. Keys in doubt go into `losses`, some
 * only as they are read. It reads damaged objects, so call it on a worker. Release `*out` even on failure. */
BR_MUST_USE br_status br_salvaged_source_open(br_source *backup, br_survey *survey, br_losses *losses,
                                              br_source **out, br_error *err);
