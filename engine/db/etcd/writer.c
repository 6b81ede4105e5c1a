#include "db/etcd/writer.h"

#include "base/text.h"
#include "base/threads/async.h"
#include "db/etcd/pager.h"

/* Within etcd's defaults. No call tells a server's own limits, so ours are halved when it objects. */
enum { MOST_PUTS = 128, LEASE_CACHE_SIZE = 1021, MOST_LEASE_RETRIES = 3 };
#define MOST_BYTES BR_MIB

/* Writes one buffer of pairs at a time, in the background. */
typedef struct {
    br_async request;
    br_etcd *etcd;
    br_etcd_quota *quota;
    br_existing existing;
    br_load_report report;
    size_t most_puts, most_bytes;
    br_batch buffered;         /* Pairs taken from the input to fill one transaction. */
    size_t pending[MOST_PUTS]; /* Indexes of the pairs still to be written. */
    size_t pending_count;
    bool may_have_applied; /* Pending pairs may have been written by a try that seemed to fail. */
    unsigned retries;
    br_grpc_reply reply;
    int64_t granted[LEASE_CACHE_SIZE]; /* A cache of lease ids, indexed modulo its size. */
} writer;

static br_status refill_buffer(writer *self, br_stream *input, br_error *err) {
    br_batch *buffered = &self->buffered;
    br_batch_clear(buffered);
    for (; buffered->count < self->most_puts; input->at++) {
        BR_TRY(br_stream_fetch(input, err));
        if (input->ended) break;
        br_pair pair = br_batch_pair(&input->batch, input->at);
        if (pair.key.size == 0)
            return br_fail(err, BR_UNSUPPORTED,
                           "etcd cannot hold an empty key; leave it out with {option:from}");
        if (buffered->count && buffered->bytes.size + pair.key.size + pair.value.size > self->most_bytes)
            break;
        self->pending[buffered->count] = buffered->count;
        BR_TRY(br_batch_add(buffered, pair.key, pair.value, err));
        br_batch_set_lifetime(buffered, br_batch_lifetime(&input->batch, input->at));
    }
    self->pending_count = buffered->count;
    self->may_have_applied = false;
    self->retries = 0;
    return BR_OK;
}

static br_pair pending_pair(const writer *self, size_t at) {
    return br_batch_pair(&self->buffered, self->pending[at]);
}

static br_lifetime pending_lifetime(const writer *self, size_t at) {
    return br_batch_lifetime(&self->buffered, self->pending[at]);
}

static void drop_pending(writer *self, size_t at, size_t count) {
    self->pending_count -= count;
    memmove(self->pending + at, self->pending + at + count,
            (self->pending_count - at) * sizeof *self->pending);
}

static br_status grant_lease(writer *self, br_lifetime lifetime, br_error *err) {
    int64_t *known = &self->granted[(uint64_t)lifetime.lease % LEASE_CACHE_SIZE];
    if (!lifetime.lease || *known == lifetime.lease) return BR_OK;
    Etcd__GrantRequest request = ETCD__GRANT_REQUEST__INIT;
    request.id = lifetime.lease;
    request.seconds = lifetime.lease_seconds;
    br_etcd_call call = {
        .method = "Lease/LeaseGrant", .message = &request.base, .reply_type = &etcd__reply__descriptor};
    br_status status = br_etcd_send(self->etcd, &call, &self->reply, err);
    if (status != BR_OK && !br_etcd_error_contains(&self->reply, "lease already exists")) return status;
    *known = lifetime.lease;
    return BR_OK;
}

typedef struct {
    Etcd__Condition condition;
    Etcd__Operation operation;
    Etcd__Put put;
    Etcd__Delete removal;
} txn_entry;

/* Unless keys are to be overwritten, the transaction writes nothing if any of its keys exists. */
static br_status send_txn(writer *self, size_t count, br_error *err) {
    txn_entry entries[MOST_PUTS];
    Etcd__Condition *conditions[MOST_PUTS];
    Etcd__Operation *operations[MOST_PUTS];
    for (size_t i = 0; i < count; i++) {
        BR_TRY(grant_lease(self, pending_lifetime(self, i), err));
        txn_entry *entry = &entries[i];
        *entry =
            (txn_entry){ETCD__CONDITION__INIT, ETCD__OPERATION__INIT, ETCD__PUT__INIT, ETCD__DELETE__INIT};
        entry->condition.target = ETCD__CONDITION__TARGET__CREATED;
        entry->condition.key = entry->put.key = entry->removal.key =
            br_slice_to_proto(pending_pair(self, i).key);
        entry->put.value = br_slice_to_proto(pending_pair(self, i).value);
        entry->put.lease = pending_lifetime(self, i).lease;
        if (br_is_deletion(pending_lifetime(self, i)))
            entry->operation.removal = &entry->removal;
        else
            entry->operation.put = &entry->put;
        conditions[i] = &entry->condition;
        operations[i] = &entry->operation;
    }
    Etcd__TxnRequest request = ETCD__TXN_REQUEST__INIT;
    request.conditions = conditions;
    bool overwrites = self->existing == BR_EXISTING_OVERWRITE || self->existing == BR_EXISTING_REPLACE;
    request.n_conditions = overwrites ? 0 : count;
    request.operations = operations;
    request.n_operations = count;
    br_etcd_call call = {
        .method = "KV/Txn", .message = &request.base, .reply_type = &etcd__txn_reply__descriptor};
    br_status status = br_etcd_send(self->etcd, &call, &self->reply, err);
    self->may_have_applied |= call.may_have_applied;
    return status;
}

/* `*out` is NULL if the key is absent. */
static br_status get(writer *self, br_slice key, const Etcd__Pair **out, br_error *err) {
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = br_slice_to_proto(key);
    br_etcd_call call = {.method = "KV/Range",
                         .message = &request.base,
                         .reply_type = &etcd__range_reply__descriptor,
                         .reply_limit = BR_ETCD_ONE_PAIR};
    BR_TRY(br_etcd_send(self->etcd, &call, &self->reply, err));
    const Etcd__RangeReply *found = self->reply.message;
    *out = found->n_pairs ? found->pairs[0] : NULL;
    return BR_OK;
}

static br_status account_for_existing(writer *self, size_t at, const Etcd__Pair *present, br_error *err) {
    br_pair pair = pending_pair(self, at);
    if (self->may_have_applied && br_compare(br_slice_from_proto(present->value), pair.value) == 0 &&
        present->lease == pending_lifetime(self, at).lease)
        self->report.written_kvs++;
    else if (self->existing == BR_EXISTING_KEEP)
        br_totals_count(&self->report.kept, &self->buffered, self->pending[at], self->pending[at] + 1);
    else
        return br_fail(err, BR_EXISTS, "another client wrote the key %s to %s during the restore",
                       br_quote(pair.key).text, self->etcd->url);
    return BR_OK;
}

/* After a transaction failed because one of its keys exists: drops the pending pairs whose keys do. */
static br_status drop_existing(writer *self, size_t count, br_error *err) {
    size_t before = self->pending_count;
    for (size_t at = count; at-- > 0;) {
        const Etcd__Pair *present;
        BR_TRY(get(self, pending_pair(self, at).key, &present, err));
        if (!present) continue;
        BR_TRY(account_for_existing(self, at, present, err));
        drop_pending(self, at, 1);
    }
    if (self->pending_count < before || ++self->retries <= MOST_PUTS) return BR_OK;
    return br_fail(err, BR_IN_USE, "another client of %s keeps writing and deleting a key from %s on",
                   self->etcd->url, br_quote(pending_pair(self, 0).key).text);
}

/* After etcd refused a transaction: gives BR_OK if another try is worthwhile, or else explains the error. */
static br_status handle_refusal(writer *self, size_t count, br_error *err) {
    const br_grpc_reply *reply = &self->reply;
    const char *url = self->etcd->url;
    br_pair first = pending_pair(self, 0), last = pending_pair(self, count - 1);
    bool too_large = reply->code == BR_GRPC_CUT_OFF ||
                     br_etcd_error_contains(reply, "request is too large") ||
                     br_etcd_error_contains(reply, "larger than max");
    if (count > 1 && (too_large || br_etcd_error_contains(reply, "too many operations"))) {
        if (too_large)
            self->most_bytes = (size_t)(last.value.data + last.value.size - first.key.data) / 2;
        else
            self->most_puts = count / 2;
        return BR_OK;
    }
    if (br_etcd_error_contains(reply, "lease not found") && ++self->retries <= MOST_LEASE_RETRIES) {
        memset(self->granted, 0, sizeof self->granted);
        return BR_OK;
    }
    if (too_large)
        return br_fail(
            err, BR_UNSUPPORTED,
            "the key %s and its value of %zu bytes are too large for %s; raise its --max-request-bytes",
            br_quote(first.key).text, first.value.size, url);
    if (br_etcd_error_contains(reply, "database space exceeded"))
        return br_fail(
            err, BR_IO,
            "%s has filled its quota and takes no writes; compact and defragment it, then run etcdctl "
            "alarm disarm",
            url);
    if (reply->code != BR_GRPC_PERMISSION_DENIED) return br_error_status(err);
    return br_fail(err, BR_DENIED, "%s: permission denied to write all the keys from %s to %s", url,
                   br_quote(first.key).text, br_quote(last.key).text);
}

/* How many of the pending pairs, and of their bytes, fit into the next transaction. */
static br_totals next_txn_size(const writer *self) {
    br_totals size = {0};
    for (; size.kvs < BR_MIN(self->pending_count, self->most_puts); size.kvs++) {
        br_pair pair = pending_pair(self, size.kvs);
        if (size.kvs && size.bytes + pair.key.size + pair.value.size > self->most_bytes) break;
        size.bytes += pair.key.size + pair.value.size;
    }
    return size;
}

static br_status write_next_txn(writer *self, br_error *err) {
    br_totals size = next_txn_size(self);
    BR_TRY(br_etcd_quota_reserve(self->quota, size, err));
    if (send_txn(self, size.kvs, err) != BR_OK) return handle_refusal(self, size.kvs, err);
    if (!((const Etcd__TxnReply *)self->reply.message)->succeeded) return drop_existing(self, size.kvs, err);
    self->report.written_kvs += size.kvs;
    drop_pending(self, 0, size.kvs);
    return BR_OK;
}

static br_status write_buffer(void *context, br_error *err) {
    writer *self = context;
    while (self->pending_count) BR_TRY(write_next_txn(self, err));
    return BR_OK;
}

static br_status start_writing(writer *self, br_stream *input, br_error *err) {
    BR_TRY(refill_buffer(self, input, err));
    return self->pending_count ? br_async_start(&self->request, write_buffer, self, err) : BR_OK;
}

/* The first buffer goes alone, so that one writer finds the server's limits for all. */
static br_status write_in_turn(writer *writers, size_t count, br_stream *input, br_error *err) {
    BR_TRY(refill_buffer(writers, input, err));
    BR_TRY(write_buffer(writers, err));
    for (size_t i = 1; i < count; i++) {
        writers[i].most_puts = writers->most_puts;
        writers[i].most_bytes = writers->most_bytes;
    }
    for (size_t turn = 0; !input->ended; turn = (turn + 1) % count) {
        BR_TRY(br_async_wait(&writers[turn].request, err));
        BR_TRY(start_writing(&writers[turn], input, err));
    }
    return BR_OK;
}

br_status br_etcd_write(br_etcd_quota *quota, br_existing existing, size_t at_once, br_cursor *pairs,
                        br_load_report *report, br_error *err) {
    writer *writers = calloc(at_once, sizeof *writers);
    if (!writers) return br_fail_memory(err);
    for (writer *self = writers; self < writers + at_once; self++)
        *self = (writer){.etcd = quota->etcd,
                         .quota = quota,
                         .existing = existing,
                         .most_puts = MOST_PUTS,
                         .most_bytes = MOST_BYTES};
    br_stream input = {.cursor = pairs};
    br_status status = write_in_turn(writers, at_once, &input, err);
    /* Even after a failure the others finish their buffers, so that the report counts what they wrote. */
    for (writer *self = writers; self < writers + at_once; self++) {
        br_error failure;
        if (br_async_wait(&self->request, &failure) != BR_OK && status == BR_OK)
            status = (*err = failure).status;
        report->written_kvs += self->report.written_kvs;
        br_totals_add(&report->kept, self->report.kept);
        br_buf_free(&self->buffered.bytes);
        br_grpc_reply_free(&self->reply);
    }
    br_buf_free(&input.batch.bytes);
    free(writers);
    return status;
}
