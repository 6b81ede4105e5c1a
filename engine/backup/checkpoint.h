/* A checkpoint is a small object in which a run records work that it has finished, so that the next run can
 * continue it. It is bound to a plan: a text that holds everything on which that work depends. */
#pragma once

#include "base/crypto/cipher.h"
#include "format/json.h"
#include "storage/storage.h"

/* Work of fewer bytes than this is not worth resuming: redoing it is quick, and puzzles nobody. */
#define BR_WORTH_RESUMING (8 * BR_MIB)

/* Borrows all three. With `key`, checkpoints are encrypted and authenticated: they hold database keys. */
typedef struct {
    br_storage *storage;
    const br_key *key;
    const char *plan;
} br_checkpoints;

BR_MUST_USE br_status br_checkpoint_put(br_checkpoints place, const char *name, json_object *content,
                                        br_error *err);
/* `*out` is NULL if the checkpoint is missing or damaged, or is of another plan or key. */
BR_MUST_USE br_status br_checkpoint_get(br_checkpoints place, const char *name, json_object **out,
                                        br_error *err);
