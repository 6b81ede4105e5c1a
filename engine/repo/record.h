/* The small checksummed documents that a repository keeps in the clear: of backups, runs and shared files. */
#pragma once

#include "backup/catalogue.h"
#include "backup/names.h"
#include "backup/seal.h"

/* Stores `value` as a line of JSON and a line with its SHA-256. A NULL `value` fails as out of memory. */
BR_MUST_USE br_status br_record_put(br_storage *storage, const char *name, json_object *value, br_error *err);
/* A record that has been changed is BR_CORRUPT. The caller releases `*out`. */
BR_MUST_USE br_status br_record_get(br_storage *storage, const char *name, json_object **out, br_error *err);

/* Builds the record that lies beside each backup, so that `list` and `prune` need no key: { "result": its
 * public result, "objects": { each object's name in the repository: its size }, "sha256": { each name: its
 * hash } }. The hashes leave out `backupmeta`, and shared objects, whose descriptors have them. NULL when
 * memory runs out. */
json_object *br_backup_record(const br_catalogue *catalogue, const br_id *id, uint64_t meta_size,
                              const char *result, bool encrypted);
/* Adds the SHA-256 of `backupmeta` and the seal to `record`, so that both can be checked without the key.
 * Gives `record`, or releases it and gives NULL when memory runs out. */
json_object *br_record_with_seal(json_object *record, const br_digest *meta, const br_seal *seal);
