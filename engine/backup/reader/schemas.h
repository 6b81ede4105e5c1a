/* The definitions in a backup of TiDB's tables, whether backupmeta holds them itself or in index files. */
#pragma once

#include "backup/reader/stored.h"

/* Gives a JSON object: `schemas` lists objects with the JSON texts `db` and `table`, `ddls` lists JSON texts,
 * and `in_keyspace` says if the keys have a keyspace prefix. The caller owns `*out`, even on failure. */
BR_MUST_USE br_status br_stored_schemas(const br_stored *stored, json_object **out, br_error *err);
