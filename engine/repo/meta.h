/* Between a catalogue and BR's raw layout, meta v1. */
#pragma once

#include "repo/catalogue.h"

/* `result` is JSON. */
BR_MUST_USE br_status br_meta_write(const br_catalogue *catalogue, const char *result, br_buf *out,
                                    br_error *err);
/* Fills an empty catalogue. `result` is brlua's own, or NULL. Any error but BR_UNSUPPORTED and BR_NOMEM means
 * that the description contradicts itself. */
BR_MUST_USE br_status br_meta_read(const Backup__BackupMeta *meta, const json_object *result,
                                   br_catalogue *catalogue, br_error *err);
