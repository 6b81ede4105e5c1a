/* A cluster as a target for transactional keys. They are ingested as if one transaction had committed them.
 */
#pragma once

#include "base/url.h"
#include "db/target.h"

/* Close `*out` whatever the outcome. */
BR_MUST_USE br_status br_txn_target_open(const br_url *url, const br_target_options *options, br_target **out,
                                         br_error *err);
