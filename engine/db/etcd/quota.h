/* Keeps a restore from filling etcd's quota, which would stop the writes of every client. */
#pragma once

#include "base/batch.h"
#include "db/etcd/client.h"

/* Set `etcd`, `mutex` and maybe `configured`, and zero the rest. */
typedef struct {
    br_etcd *etcd;
    double configured; /* The quota in bytes, if the user gave it. */
    double reported;   /* The quota that a member last reported. */
    bool assumed;      /* The quota is not known, so etcd's default was used. */
    bool sizes_hidden; /* The user may not ask for the members' sizes, as etcd 3.6 can decide. */
    pthread_mutex_t mutex;
    double allowance,
        recheck_at; /* How many bytes may be written, and until when, before the sizes are measured again. */
} br_etcd_quota;

/* Fails unless `expected` fits on every member that answers. */
BR_MUST_USE br_status br_etcd_quota_admit(br_etcd_quota *quota, br_totals expected, br_error *err);
/* Fails unless `write` fits now: the estimate may be off, and others write too. Safe from any thread. */
BR_MUST_USE br_status br_etcd_quota_reserve(br_etcd_quota *quota, br_totals write, br_error *err);
