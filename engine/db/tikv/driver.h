/* tikv://: a TiKV or TiDB cluster, by the addresses of its PD. lua/brlua/databases/tikv/init.lua has the
 * parameters. */
#pragma once

#include "base/url.h"
#include "db/target.h"

BR_MUST_USE br_status br_tikv_source_open(const br_url *url, const br_source_options *options,
                                          br_source **out, br_error *err);
/* The target takes raw pairs, or transactional keys if it has the parameter "ingest". */
BR_MUST_USE br_status br_tikv_target_open(const br_url *url, const br_target_options *options,
                                          br_target **out, br_error *err);
