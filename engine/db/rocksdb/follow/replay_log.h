/* The one log that carries a file-mode backup on to a later point. RocksDB replays it when it opens the
 * restored directory, with the application's own comparator and merge operator. */
#pragma once

#include "backup/changes/replay.h"

/* Names the log, with a number above those of all the backup's `files`. */
BR_MUST_USE br_status br_rocksdb_name_replay_log(const br_names *files, br_path *out, br_error *err);
BR_MUST_USE br_status br_rocksdb_write_replay_log(const br_replay *replay, br_sink *sink, br_error *err);
