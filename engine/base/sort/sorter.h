/* Sorts any amount of pairs by key in bounded memory: an external merge sort, over a spill file. Equal keys
 * are all kept, in no set order. */
#pragma once

#include "base/batch.h"
#include "base/range.h"

typedef struct br_sorter br_sorter;

typedef struct {
    const char *directory; /* For the spill file. */
    size_t memory;    /* For all the workers together. Each 64 KiB that is spilled takes 16 bytes more. */
    unsigned writers; /* How many threads add at a time. */
    unsigned readers; /* How many cursors are open at a time. */
} br_sorter_options;

/* Free `*out` whatever the outcome. */
BR_MUST_USE br_status br_sorter_new(br_sorter_options options, br_sorter **out, br_error *err);
void br_sorter_free(br_sorter *sorter); /* Accepts NULL. */

/* Takes all of a cursor's pairs, which may come in any order. Safe from several threads. */
BR_MUST_USE br_status br_sorter_add(br_sorter *sorter, br_cursor *pairs, br_error *err);
/* Ends the adding, and merges runs until readers can afford them. It runs workers of its own. */
BR_MUST_USE br_status br_sorter_finish(br_sorter *sorter, br_error *err);

/* The rest are for a sorter that is finished, and are safe from any thread. */
/* The smallest range that holds all the keys. It is empty if there are none. */
br_range br_sorter_extent(const br_sorter *sorter);
/* Opens a cursor over the pairs in `range`. The sorter and the range's bytes must outlive the cursor. */
BR_MUST_USE br_status br_sorter_read(const br_sorter *sorter, br_range range, br_cursor **out, br_error *err);
/* br_sorter_sample visits a few thousand keys at most, in any order. `bytes` estimates the data that lies
 * just before `key` and that no other sample counts. The last key is empty, and stands for the end. */
typedef br_status (*br_sample_visitor)(void *context, br_slice key, uint64_t bytes, br_error *err);
BR_MUST_USE br_status br_sorter_sample(const br_sorter *sorter, br_sample_visitor visit, void *context,
                                       br_error *err);
