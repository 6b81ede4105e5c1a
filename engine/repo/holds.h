/* Holds: marks that make prune keep a backup, placed by its successor when the change looks doubtful.
 *
 * A mark is a record in the held backup's own directory. So it outlasts the backup that placed it, and a copy
 * of that directory is held too. Lua decides what a mark says (its `terms`), and when it ends. */
#pragma once

#include "repo/repository.h"

/* Places a hold on the backup `id` for the backup `by`, whose run holds the shared lock. BR_NOT_FOUND if
 * there is no backup `id`. */
BR_MUST_USE br_status br_hold_place(br_repository *repository, const br_id *id, const br_id *by,
                                    json_object *terms, br_error *err);

/* Gives an array of { by, terms } for the holds on the backup `id`, or NULL if there are none. A damaged mark
 * has no `terms`. `listing` is the repository's deep listing, and must have that backup's `backupmeta`. The
 * caller releases `*out` whatever the outcome. */
BR_MUST_USE br_status br_holds_read(br_repository *repository, const br_listing *listing, const br_id *id,
                                    json_object **out, br_error *err);
