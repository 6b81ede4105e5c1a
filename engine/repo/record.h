/* What is stored in the clear beside backups that may be encrypted. */
#pragma once

#include "format/json.h"
#include "storage/storage.h"

/* A result without `custom`, keys or values. If `encrypted`, it has no free text at all. NULL when
 * memory runs out. */
json_object *br_public_result(const char *result, bool encrypted);

/* A record is a line of JSON, followed by one with its SHA-256. `value` is NULL if memory ran out. */
BR_MUST_USE br_status br_record_put(br_storage *storage, const char *name, json_object *value, br_error *err);
/* A record that has been changed is BR_CORRUPT. The caller releases `*out`. */
BR_MUST_USE br_status br_record_get(br_storage *storage, const char *name, json_object **out, br_error *err);
