/* Reverses ascending pairs, a stretch at a time, for a family whose keys descend. */
#pragma once

#include "base/arena.h"
#include "base/batch.h"
#include "base/list.h"

/* Set `input.cursor` and zero the rest. `base` gives the current stretch, highest key first. */
typedef struct {
    br_cursor base;
    br_stream input;
    BR_LIST(br_pair) pairs;
    br_arena bytes;
} br_descending;

/* Reads the next stretch into memory. At the end of the input it leaves `pairs` empty. */
BR_MUST_USE br_status br_descending_load(br_descending *self, br_error *err);
void br_descending_free(br_descending *self);
