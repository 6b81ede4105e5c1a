/* etcd v3 as a source and a target. lua/brlua/databases/etcd.lua gives the parameters. */
#pragma once

#include "base/url.h"
#include "db/target.h"

BR_MUST_USE br_status br_etcd_source_open(const br_url *url, const br_source_options *options,
                                          br_source **out, br_error *err);
BR_MUST_USE br_status br_etcd_target_open(const br_url *url, const br_target_options *options,
                                          br_target **out, br_error *err);
