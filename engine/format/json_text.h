/* Works on JSON as text, for what a parsed tree cannot give: each token's place, and every byte kept. */
#pragma once

#include "base/bytes.h"

/* Takes the next token off `text`, and the white space before it. A token is one of {}[]:, or a string with
 * its quotes, or a run of other bytes. It is empty at the end. Nothing is checked, so a string may lack its
 * closing quote. */
br_slice br_json_next_token(br_slice *text);

/* Appends `text` to `out`, with `replacement` for the value of each member at `path`, and counts those.
 * `path` is names joined by dots, and passes through arrays. Flawed JSON is read as far as possible, since a
 * missed member would leak its value. Text that does not start as an object or an array has no members. */
size_t br_json_replace(br_slice text, br_slice path, br_slice replacement, br_buf *out);
