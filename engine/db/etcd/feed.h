/* A feed of the writes after a given etcd revision, from a watch of all keys. A position is a revision, and a
 * batch is its events, as format/pair_changes.h encodes them. */
#pragma once

#include "db/etcd/client.h"
#include "db/feed.h"

/* The feed makes its own client. Without a bookmark it starts after `revision` of cluster `cluster_id`. */
BR_MUST_USE br_status br_etcd_feed_open(const br_url *url, const br_parameters *parameters,
                                        uint64_t cluster_id, int64_t revision, const br_feed_options *options,
                                        br_feed **out, br_error *err);

extern const br_batch_format br_etcd_batch_format;
