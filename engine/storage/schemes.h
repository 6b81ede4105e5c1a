/* The list of storage schemes, and the choice of a driver for a URL. */
#pragma once

#include "storage/storage.h"

#define BR_CLOUD_SCHEMES "s3://, gcs:// or azure://" /* For advice in messages. */

BR_MUST_USE br_status br_storage_parse_url(const char *text, br_url *out, br_error *err);
/* Opens the storage at `url`, touching nothing. `options` may be NULL; see lua/brlua/api/storage.lua. */
BR_MUST_USE br_status br_storage_open(const char *url, const br_parameters *options, br_storage **out,
                                      br_error *err);
/* Refuses text such as "s3:bucket", which br_url_parse takes for the name of a local directory. */
BR_MUST_USE br_status br_refuse_mistyped_cloud_url(const char *text, br_error *err);
