#pragma once

#include "db/etcd/client.h"
#include "db/source.h"

/* Opens a source of the cluster's keys at no fixed revision, as a target's `existing`. It gives values only
 * if `with_values`. `*etcd` is its client, which it owns. Release `*out` whatever the outcome. */
BR_MUST_USE br_status br_etcd_open_keys(const br_url *url, const br_parameters *parameters, bool with_values,
                                        br_source **out, br_etcd **etcd, br_error *err);
