/* Reads past the damage in a backup of a database's files, and notes which keys that puts in doubt. */
#pragma once

#include "db/lsm/tree.h"
#include "db/rocksdb/wal_replay.h"

/* Takes the place of br_replay_wals. It keeps the writes up to the first record that cannot be read. */
BR_MUST_USE br_status br_salvage_wals(const br_file_damage *damage, br_snapshot *snapshot, br_unflushed *out,
                                      br_error *err);
/* Loads each damaged table of a family with only its sound blocks. */
BR_MUST_USE br_status br_salvage_tree(const br_file_damage *damage, br_tree *tree, br_error *err);
/* Whether any damaged file is of that kind, judged by the prefix and suffix of its name. */
bool br_has_damaged(const br_file_damage *damage, br_file_kind kind);
