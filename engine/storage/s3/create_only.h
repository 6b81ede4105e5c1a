/* Writes that must not replace an object. Amazon enforces that by If-None-Match. Some other servers ignore
 * that header or refuse it, so with a custom endpoint a key that two runs might use is looked up first. */
#pragma once

#include "storage/cloud/client/request.h"

/* Whether the text holds the id of a backup, which no other run has. */
bool br_has_backup_id(const char *text);

/* Sends the request that makes `object` visible. BR_EXISTS if its key is taken. */
BR_MUST_USE br_status br_s3_create_only(br_cloud *cloud, const br_new_object *object, br_request *request,
                                        br_error *err);
