/* Reads every key of a stored backup, and checks every hash and total. */
#pragma once

#include "job/result.h"

/* `verdicts` may be NULL. It is an object that a series of calls share, so that each shared file is read
 * once; the totals of a file-mode backup, which take reading all its files again, are then not checked. */
BR_MUST_USE br_status br_verify(br_source *backup, unsigned workers, json_object *verdicts, br_result *result,
                                br_error *err);
