/* Change feeds and log backups follow a cluster's writes, and never see ingested pairs. */
#pragma once

#include "db/tikv/client/cluster.h"

/* Fails if the cluster has one. `url` names the cluster in the error. */
BR_MUST_USE br_status br_check_no_followers(br_cluster *cluster, const char *url, br_error *err);
