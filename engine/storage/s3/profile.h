/* Reads profiles from AWS's credentials and config files. The inih library is not used: it would cut a line
 * with a session token, which is far over its limit. */
#pragma once

#include "storage/cloud/client/credentials.h"

/* Adds the profile's settings: from the credentials file, then the config file. Either may be missing. */
BR_MUST_USE br_status br_aws_read_profile(const char *name, br_parameters *out, br_error *err);
/* Adds the settings of the config file's section [services NAME], under names such as "s3.endpoint_url". */
BR_MUST_USE br_status br_aws_read_services(const char *name, br_parameters *out, br_error *err);
