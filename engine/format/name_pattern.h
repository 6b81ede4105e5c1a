/* Matches names against a regular expression of PCRE2. */
#pragma once

#include "format/json.h"

/* Sets each of `names` (ended by NULL) that matches `pattern` to true in the JSON object `found`. A bad
 * pattern is BR_ARGUMENT. */
BR_MUST_USE br_status br_match_names(const char *pattern, const char *const *names, json_object *found,
                                     br_error *err);
