/* Opens an object as a file. Reading it in order fetches ahead, so a reader rarely waits for a reply. */
#pragma once

#include "storage/cloud/client/cloud.h"

BR_MUST_USE br_status br_cloud_open_object(br_cloud *cloud, const char *key, br_file **out, br_error *err);
