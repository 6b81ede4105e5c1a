/* Chooses the driver for a database's URL. */
#pragma once

#include "base/url.h"
#include "db/target.h"

BR_MUST_USE br_status br_database_parse_url(const char *text, br_url *out, br_error *err);
BR_MUST_USE br_status br_source_open(const char *url, br_source_options options, br_source **out,
                                     br_error *err);
/* Opens as a source, without copying them, the files that a source's `files` once listed. Any fault in them
 * is BR_DAMAGED. Release `*out` whatever the outcome. */
BR_MUST_USE br_status br_source_from_files(const br_file_set *set, const char *url, br_source_options options,
                                           br_source **out, br_error *err);
/* Checks one listed file alone, as thoroughly as it can. The statuses are those of `check` in files.h. */
BR_MUST_USE br_status br_check_database_file(const char *name, br_file_stream *stream, br_error *err);
/* These name and write the extra log that carries a backup's `files` on to a later point. */
BR_MUST_USE br_status br_name_replay_file(const br_names *files, br_path *out, br_error *err);
BR_MUST_USE br_status br_write_replay_file(const struct br_replay *replay, br_sink *sink, br_error *err);
/* The format of the batches of the `engine` that a feed names; NULL if that engine is unknown. */
const br_batch_format *br_batch_format_of(const char *engine);
BR_MUST_USE br_status br_target_open(const char *url, br_target_options options, br_target **out,
                                     br_error *err);
void br_target_close(br_target *target); /* Accepts NULL. */
