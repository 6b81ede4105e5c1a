/* Parses JSON without loss, or says at which byte it fails. json-c parses, but even when strict it accepts
 * NaN, 'quotes' and 01, clamps large integers and cuts a name at \u0000, so each token is checked first. */
#pragma once

#include "format/json.h"

enum { BR_JSON_DEPTH_LIMIT = 200 };

/* Stands for NUL in the names and strings of what is parsed. No UTF-8 holds this byte. */
enum { BR_JSON_NUL = 0xff };

/* `*out` is NULL for null. The text must be UTF-8. */
BR_MUST_USE br_status br_json_parse_exact(br_slice text, json_object **out, br_error *err);
