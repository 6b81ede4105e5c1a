/* TiDB's stored form of JSON: a byte for the type, and then the value. */
#pragma once

#include "base/coding.h"

/* Takes one document. A wrong form sets `in->failed`. */
br_slice br_take_binary_json(br_decoder *in);
/* Appends the text that TiDB gives for a document. False if `document` is malformed. */
bool br_put_binary_json(br_buf *out, br_slice document);
/* Whether a document holds a time or a binary string. Its text shows those as JSON strings, and so would load
 * as a different document. Only for a document that br_put_binary_json has accepted. */
bool br_binary_json_has_sql_value(br_slice document);
/* Appends a JSON string. False unless `text` is UTF-8. */
bool br_put_json_string(br_buf *out, br_slice text);
