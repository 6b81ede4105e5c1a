/* TiDB's stored form of JSON: a byte for the type, and then the value. */
#pragma once

#include "base/coding.h"

/* Takes one document. A wrong form sets `in->failed`. */
br_slice br_take_binary_json(br_decoder *in);
/* Appends the text that TiDB gives for a document. False for bytes that are none. */
bool br_put_binary_json(br_buf *out, br_slice document);
/* Whether the text of a document would load as another, since it has a time or a binary string, which the
 * text shows as a string. Only for a document that br_put_binary_json has accepted. */
bool br_binary_json_has_sql_value(br_slice document);
/* Appends a JSON string. False unless `text` is UTF-8. */
bool br_put_json_string(br_buf *out, br_slice text);
