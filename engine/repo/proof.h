/* The check that prune makes of a backup that it keeps, before it removes older backups. */
#pragma once

#include "repo/repository.h"

/* Checks that `backupmeta` matches its seal, and that every object has a readable last byte where the record
 * says. That finds objects that are lost, cut short, forbidden or archived; only a verify reads all the
 * bytes. Damage is BR_DAMAGED.
 *
 * The seal of an encrypted backup is a MAC. Without the key, `backupmeta` and the seal are compared with the
 * record. `*seal_checked` is false if an older release wrote the record without them. Main thread only. */
BR_MUST_USE br_status br_prove_backup(br_repository *repository, const br_id *id, bool *seal_checked,
                                      br_error *err);
