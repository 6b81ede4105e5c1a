/* The key ranges that a salvage cannot vouch for. */
#pragma once

#include "base/range.h"

#include <pthread.h>

typedef enum {
    BR_LOSS_MISSING,  /* Keys may be absent. Those that are there are right. */
    BR_LOSS_STALE,    /* Keys may also show older values, or ones that had been deleted. */
    BR_LOSS_LIFETIMES /* Keys may lack their expiry or lease. */
} br_loss_effect;

typedef struct {
    const char *family;
    br_range range;
    br_loss_effect effect;
} br_loss;

/* Set `mutex` and zero the rest. */
typedef struct {
    BR_LIST(br_loss) list;
    br_arena strings;
    pthread_mutex_t mutex;
} br_losses;

/* Copies the loss, unless its range is empty. Safe from any thread, as is the next. */
BR_MUST_USE br_status br_losses_add(br_losses *losses, br_loss loss, br_error *err);
/* Adds the keys from `first` to `last`, both included. */
BR_MUST_USE br_status br_losses_add_keys(br_losses *losses, const char *family, br_slice first, br_slice last,
                                         br_loss_effect effect, br_error *err);
/* Sorts the losses by family, effect and key, and joins those that touch. If over 10,000 remain, it also
 * joins neighbours across the sound keys between them. Adding a loss may do all this too. */
void br_losses_tidy(br_losses *losses);
void br_losses_free(br_losses *losses);
