/* What an interrupted backup has left: a header (start time, cluster and timestamp), and checkpoints that
 * list its finished pieces. Both are objects of that backup, so whatever clears its files clears them too. */
#pragma once

#include "backup/access.h"
#include "job/resume.h"

br_object_name br_header_name(const br_id *id);
br_object_name br_checkpoint_name(const br_id *id, uint64_t serial);
bool br_is_checkpoint_name(const br_id *id, const char *name);

/* Reads the backup `id` from `place`, of which `found` is a deep listing. `*header` is NULL if the backup is
 * of another plan, or has begun to commit. The caller frees `*header` and `pieces` whatever the outcome. */
BR_MUST_USE br_status br_unfinished_read(br_checkpoints place, const br_listing *found, const br_id *id,
                                         json_object **header, br_finished_pieces *pieces, br_error *err);

/* Finds the newest unfinished backup of `plan` that no run is at work on. `*out` is NULL, or else its header
 * with `id`, `stopped_at` in Unix seconds, and `witnesses`. The caller frees it whatever the outcome. */
BR_MUST_USE br_status br_unfinished_find(const br_access *access, bool in_repository, const char *plan,
                                         json_object **out, br_error *err);
/* Fails with BR_NOT_FOUND unless `source`, opened at the timestamp in `found`, is the same cluster and still
 * has the witness pairs. `found` is from br_unfinished_find. */
BR_MUST_USE br_status br_unfinished_confirm(const json_object *found, br_source *source, br_error *err);
/* Removes the header in a repository, so that nothing continues that backup. Prune clears the rest. */
BR_MUST_USE br_status br_unfinished_disown(const br_access *repository, const br_id *id, br_error *err);

/* A pair by which to tell later that the source is still the same. NULL when memory runs out. */
json_object *br_witness_json(br_slice key, uint64_t value_crc64);
