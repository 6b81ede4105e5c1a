/* The part of a result that may be stored in the clear, beside backups that may be encrypted. */
#pragma once

#include "format/json.h"

/* Parses `result` and drops `custom`, keys, values and, if `encrypted`, free text. NULL if that fails. */
json_object *br_public_result(const char *result, bool encrypted);
