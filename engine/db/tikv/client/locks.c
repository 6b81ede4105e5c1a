#include "db/tikv/client/locks.h"

#include "base/text.h"

#include <inttypes.h>

/* There are two routes because the primary lock lives in the answer of `primary` while `others` is in use. */
typedef struct {
    br_view *view;
    const Tikv__Lock *lock;
    br_route primary, others;
    Tikv__StatusRequest check;
} resolver;

br_status br_fail_key_error(const Tikv__KeyError *error, br_error *err) {
    const char *message = *error->abort ? error->abort : error->retryable;
    return br_fail(err, *error->abort ? BR_IO : BR_UNAVAILABLE, "a store refused the request: %s",
                   br_quote(br_slice_of(message)).text);
}

br_status br_fail_locked(const Tikv__Lock *lock, br_error *err) {
    return br_fail(err, BR_UNAVAILABLE, "the key %s is locked by the transaction that began at %" PRIu64,
                   br_quote(br_slice_from_proto(lock->key)).text, lock->start_ts);
}

static bool has_expired(uint64_t start_ts, uint64_t ttl_ms, uint64_t now) {
    uint64_t started = start_ts >> BR_TSO_LOGICAL_BITS, physical = now >> BR_TSO_LOGICAL_BITS;
    return physical >= started && physical - started >= ttl_ms;
}

/* Applies the outcome to all of the transaction's locks in the region of `key`. */
static br_status resolve_in_region(resolver *self, ProtobufCBinaryData key, uint64_t commit_ts,
                                   br_error *err) {
    if (commit_ts && commit_ts <= self->lock->start_ts)
        return br_fail(err, BR_CORRUPT,
                       "the transaction that began at %" PRIu64 " is said to end at %" PRIu64,
                       self->lock->start_ts, commit_ts);
    Tikv__ResolveRequest request = TIKV__RESOLVE_REQUEST__INIT;
    request.context = &self->others.context;
    request.start_ts = self->lock->start_ts;
    request.commit_ts = commit_ts;
    BR_TRY(br_route_call_for_key(&self->others, br_slice_from_proto(key), "tikvpb.Tikv/KvResolveLock",
                                 &request.base, &tikv__resolved__descriptor, err));
    const Tikv__Resolved *answer = self->others.answer;
    return answer->error ? br_fail_key_error(answer->error, err) : BR_OK;
}

/* An async-commit transaction has committed once all of its keys were locked. Checking a key that is not
 * locked also prevents it from being locked later. `*is_async` is cleared if the transaction has fallen back
 * to two-phase commit. */
static br_status check_secondaries(resolver *self, const Tikv__Lock *primary, uint64_t *commit_ts,
                                   bool *is_async, br_error *err) {
    Tikv__SecondariesRequest request = TIKV__SECONDARIES_REQUEST__INIT;
    request.context = &self->others.context;
    request.start_ts = self->lock->start_ts;
    request.n_keys = 1;
    *commit_ts = primary->min_commit_ts;
    for (size_t i = 0; i < primary->n_secondaries && *is_async; i++) {
        request.keys = &primary->secondaries[i];
        BR_TRY(br_route_call_for_key(&self->others, br_slice_from_proto(*request.keys),
                                     "tikvpb.Tikv/KvCheckSecondaryLocks", &request.base,
                                     &tikv__secondaries__descriptor, err));
        const Tikv__Secondaries *answer = self->others.answer;
        if (answer->error) return br_fail_key_error(answer->error, err);
        if (answer->n_locks == 0) {
            *commit_ts = answer->commit_ts;
            return BR_OK;
        }
        *is_async = answer->locks[0]->async_commit;
        *commit_ts = BR_MAX(*commit_ts, answer->locks[0]->min_commit_ts);
    }
    if (*is_async && *commit_ts == 0)
        return br_fail(err, BR_CORRUPT, "the locks of the transaction that began at %" PRIu64 " name no end",
                       self->lock->start_ts);
    return BR_OK;
}

static br_status resolve_all_keys(resolver *self, const Tikv__Lock *primary, uint64_t commit_ts,
                                  br_error *err) {
    for (size_t i = 0; i < primary->n_secondaries; i++)
        BR_TRY(resolve_in_region(self, primary->secondaries[i], commit_ts, err));
    return resolve_in_region(self, self->lock->primary, commit_ts, err);
}

/* Lets reads ignore the transaction's locks. False if the list is full, or already has the transaction: a
 * store that still reports its lock is too old to ignore locks. */
static bool add_passed_lock(br_view *view, uint64_t start_ts) {
    br_passed_locks *passed = &view->passed;
    pthread_mutex_lock(&view->cluster->mutex);
    size_t count = passed->count, at = 0;
    while (at < count && passed->start_ts[at] != start_ts) at++;
    bool is_new = at == count && count < BR_MOST_PASSED_LOCKS;
    if (is_new) {
        passed->start_ts[count] = start_ts;
        passed->count = count + 1;
    }
    pthread_mutex_unlock(&view->cluster->mutex);
    return is_new;
}

/* Resolves the lock by the status of its primary. Sets `*again` if `check` has changed and must be resent. */
static br_status check_txn_status(resolver *self, bool *again, br_error *err) {
    const br_cluster *cluster = self->view->cluster;
    const Tikv__Lock *lock = self->lock;
    Tikv__StatusRequest *check = &self->check;
    uint64_t now;
    BR_TRY(br_pd_now(cluster->pd, cluster->retry_for, &now, err));
    check->current_ts = lock->ttl_ms ? now : UINT64_MAX;
    BR_TRY(br_route_call_for_key(&self->primary, br_slice_from_proto(lock->primary),
                                 "tikvpb.Tikv/KvCheckTxnStatus", &check->base, &tikv__status__descriptor,
                                 err));
    const Tikv__Status *status = self->primary.answer;

    if (status->error) {
        if (!status->error->txn_not_found) return br_fail_key_error(status->error, err);
        if (check->roll_back_if_absent || !has_expired(lock->start_ts, lock->ttl_ms, now))
            return br_fail_locked(lock, err);
        check->roll_back_if_absent = *again = true;
        return BR_OK;
    }
    if (status->primary && status->primary->async_commit && !check->force_sync_commit) {
        if (!has_expired(lock->start_ts, status->ttl_ms, now)) return br_fail_locked(lock, err);
        uint64_t commit_ts;
        bool is_async = true;
        BR_TRY(check_secondaries(self, status->primary, &commit_ts, &is_async, err));
        if (is_async) return resolve_all_keys(self, status->primary, commit_ts, err);
        check->force_sync_commit = *again = true;
        return BR_OK;
    }
    if (status->ttl_ms == 0 && !status->primary)
        return resolve_in_region(self, lock->key, status->commit_ts, err);
    bool is_passed =
        status->action == TIKV__STATUS__ACTION__COMMIT_PUSHED && add_passed_lock(self->view, lock->start_ts);
    return is_passed ? BR_OK : br_fail_locked(lock, err);
}

br_status br_lock_resolve(br_view *view, const Tikv__Lock *lock, br_error *err) {
    resolver self = {.view = view, .lock = lock, .check = TIKV__STATUS_REQUEST__INIT};
    br_route_init(&self.primary, view);
    br_route_init(&self.others, view);
    self.check.context = &self.primary.context;
    self.check.primary = lock->primary;
    self.check.start_ts = lock->start_ts;
    self.check.reader_ts = view->timestamp;
    self.check.verify_is_primary = true;
    br_status status = BR_OK;
    for (bool again = true; status == BR_OK && again;) {
        again = false;
        status = check_txn_status(&self, &again, err);
    }
    br_route_free(&self.primary);
    br_route_free(&self.others);
    return status;
}

br_status br_lock_resolve_or_wait(br_view *view, const Tikv__Lock *lock, br_backoff *backoff, br_error *err) {
    double started = br_monotonic();
    if (br_lock_resolve(view, lock, err) == BR_OK) {
        /* The next try can come at once, but the clock runs on in case the lock comes back every time. */
        backoff->pause = 0;
        br_fail_locked(lock, err);
    }
    return br_backoff_wait(backoff, started, err);
}
