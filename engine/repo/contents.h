/* What a backup in a repository should consist of, according to its own `backupmeta`. These functions write
 * nothing, not even a damage mark. */
#pragma once

#include "repo/repository.h"

/* Gives { "seal", "record", "objects": { each name in the repository: { size, sha256, iv, file, descriptor }
 * } }, from which a lost record or descriptor can be written again. If the list of a file-mode backup's files
 * is damaged, only the objects that `backupmeta` itself names are given, and no "record". `key` is the
 * backup's own, or none. The caller releases `*out` whatever the outcome. */
BR_MUST_USE br_status br_backup_contents(br_repository *repository, const br_id *id, const br_key *key,
                                         json_object **out, br_error *err);

/* Gives the seal of the backup `id` if `meta`, a stored `backupmeta`, matches it; else an empty seal. */
BR_MUST_USE br_status br_matching_seal(br_repository *repository, const br_id *id, br_slice meta,
                                       br_seal *out, br_error *err);
