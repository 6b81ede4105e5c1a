/* Keeps a restore from filling etcd's quota, which would stop the writes of every client. */
#pragma once

#include "base/batch.h"
#include "db/etcd/client.h"

/* Set `etcd`, `mutex` and maybe `stated`, and zero the rest. */
typedef struct {
    br_etcd *etcd;
    double stated;   /* The quota in bytes, if the user gave it. */
    double reported; /* The last that a member told. */
    bool assumed;    /* Nobody told the quota, so etcd's default was used. */
    pthread_mutex_t mutex;
    double allowance, look_by; /* What may be written, and until when, before the next look. */
} br_etcd_quota;

/* Fails unless all of it fits on every member that answers. */
BR_MUST_USE br_status br_etcd_quota_admit(br_etcd_quota *quota, br_totals expected, br_error *err);
/* Before each write, since the estimate may be off and others write too. Safe from any thread. */
BR_MUST_USE br_status br_etcd_quota_spend(br_etcd_quota *quota, br_totals write, br_error *err);
