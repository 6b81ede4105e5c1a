#include "db/tikv/export/push_down.h"

#include "base/text.h"
#include "db/tikv/client/locks.h"
#include "db/tikv/client/message.h"
#include "db/tikv/export/exported_files.h"
#include "db/tikv/export/store_folder.h"

#include <inttypes.h>
#include <stdio.h>

enum { RANGES_PER_REQUEST = 1024, GAPS_IN_MESSAGE = 3 };
enum { MOST_CALLS_AT_ONCE = 64 };
static const double accept_seconds = 0.1, unexplained_failure_seconds = 30;

/* What is known of one store, across rounds. */
typedef struct {
    uint64_t id;
    double failing_since; /* When its errors of an unknown kind began; 0 if none. */
    /* The rest is of the current round. */
    const char *address; /* NULL if PD no longer lists it. */
    size_t next_gap, open_streams;
    char last_error[400];
} store;

typedef struct {
    const br_export_plan *plan;
    br_store_request base_request;
    br_exported_files written;
    br_backoff backoff;
    double progressed_at;
    size_t ranges_per_request;
    BR_LIST(store) stores;

    /* The rest is of the current round. */
    br_grpc_reply listing;
    br_grpc_streams *streams;
    br_grpc_event event;
    br_ranges requested;
    size_t open_streams;
    bool is_round_abandoned;
    BR_LIST(Tikv__Lock) locks;
    br_arena lock_keys;
    atomic_bool has_resolved_lock;
} push_down;

static br_status list_stores(push_down *self, br_error *err) {
    const br_cluster *cluster = self->plan->view->cluster;
    BR_TRY(br_pd_stores(cluster->pd, cluster->retry_for, &self->listing, err));
    for (size_t i = 0; i < self->stores.count; i++) {
        store *one = &self->stores.items[i];
        *one = (store){.id = one->id, .failing_since = one->failing_since};
    }
    const Pd__Stores *listed = self->listing.message;
    for (size_t i = 0; i < listed->n_stores; i++) {
        size_t at = 0;
        while (at < self->stores.count && self->stores.items[at].id != listed->stores[i]->id) at++;
        if (at == self->stores.count) {
            BR_TRY(br_store_folder_make(&self->base_request, listed->stores[i]->id, err));
            if (!BR_PUSH(&self->stores, (store){.id = listed->stores[i]->id})) return br_fail_memory(err);
        }
        self->stores.items[at].address = listed->stores[i]->address;
    }
    return BR_OK;
}

/* A whole range starts at 1, since from 0 a store would leave out the deletes. */
static uint64_t start_version_of(const br_export_plan *plan, br_range gap) {
    return br_ranges_cover(plan->whole, plan->whole_count, gap) ? 1 : plan->since;
}

static br_status request_next_gaps(push_down *self, store *one, br_error *err) {
    size_t count = BR_MIN(self->requested.count - one->next_gap, self->ranges_per_request);
    if (count == 0) return BR_OK;
    const br_range *gaps = self->requested.items + one->next_gap;
    uint64_t start_version = start_version_of(self->plan, gaps[0]);
    for (size_t i = 1; i < count; i++)
        if (start_version_of(self->plan, gaps[i]) != start_version) count = i;
    Tikv__Range ranges[RANGES_PER_REQUEST], *pointers[RANGES_PER_REQUEST];
    for (size_t i = 0; i < count; i++) {
        tikv__range__init(pointers[i] = &ranges[i]);
        BR_SET_PROTO_RANGE(&ranges[i], gaps[i]);
    }
    Store__Request request = self->base_request.request;
    request.start_version = start_version;
    request.start_key = ranges[0].start_key;
    request.end_key = ranges[count - 1].end_key;
    request.sub_ranges = pointers;
    request.n_sub_ranges = count > 1 ? count : 0;
    /* A healthy store is silent on this stream while it works on other requests, so the idle timeout is the
     * whole retry limit. collect_events ends a round that makes no progress. */
    br_grpc_request call = {.address = one->address,
                            .method = "backup.Backup/backup",
                            .message = &request.base,
                            .reply_type = &store__piece__descriptor,
                            .idle_timeout = self->backoff.limit};
    BR_TRY(br_grpc_streams_start(self->streams, &call, one, err));
    one->next_gap += count;
    one->open_streams++;
    self->open_streams++;
    return BR_OK;
}

static void note_error(store *one, const char *message) {
    snprintf(one->last_error, sizeof one->last_error, "%.*s", (int)sizeof one->last_error - 1, message);
}

static bool mentions(const char *text, const char *const *phrases, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasestr(text, phrases[i])) return true;
    return false;
}

/* A store reports such an error only as text, so it is classified by what the text contains. */
static br_status classify_error(const push_down *self, store *one, const char *message, br_error *err) {
    static const char *const transient[] = {"connection",    "timeout",     "timed out", "broken pipe",
                                            "InternalError", "InvalidPart", "SlowDown"};
    static const char *const denied[] = {"PermissionDenied", "credential info not found", "AccessDenied",
                                         "InvalidAccessKeyId", "SignatureDoesNotMatch"};
    static const char *const missing[] = {"NotFound", "NoSuchBucket"};
    br_quoted quoted = br_quote(br_slice_of(message));
    if (strcasestr(message, "invalid backup version"))
        return br_fail(err, BR_ARGUMENT, "its API version is not %s: %s",
                       br_api_name(self->plan->view->cluster->api), quoted.text);
    if (mentions(message, denied, BR_COUNT(denied)))
        return br_fail(err, BR_DENIED, "it may not write to the storage: %s", quoted.text);
    if (mentions(message, missing, BR_COUNT(missing)))
        return br_fail(
            err, BR_NOT_FOUND, "it cannot find the storage%s: %s",
            self->base_request.backend.local ? ", which must be mounted at the same path on every store" : "",
            quoted.text);
    note_error(one, quoted.text);
    if (mentions(message, transient, BR_COUNT(transient))) return BR_OK;
    if (one->failing_since == 0) one->failing_since = br_monotonic();
    if (br_monotonic() - one->failing_since < BR_MIN(unexplained_failure_seconds, self->backoff.limit / 2))
        return BR_OK;
    return br_fail(err, BR_IO, "it keeps failing: %s", quoted.text);
}

static br_status keep_lock(push_down *self, store *one, const Tikv__Lock *found, br_error *err) {
    Tikv__Lock lock = TIKV__LOCK__INIT;
    lock.primary = br_slice_to_proto(br_arena_copy(&self->lock_keys, br_slice_from_proto(found->primary)));
    lock.key = br_slice_to_proto(br_arena_copy(&self->lock_keys, br_slice_from_proto(found->key)));
    lock.start_ts = found->start_ts;
    lock.ttl_ms = found->ttl_ms;
    br_fail_locked(found, err);
    note_error(one, err->text);
    return BR_PUSH(&self->locks, lock) ? br_arena_check(&self->lock_keys, err) : br_fail_memory(err);
}

static br_status take_failure(push_down *self, store *one, const Store__Failure *failure, br_error *err) {
    if (failure->other_cluster) return br_fail(err, BR_ARGUMENT, "it belongs to another cluster");
    if (failure->key_error && failure->key_error->lock)
        return keep_lock(self, one, failure->key_error->lock, err);
    if (!failure->region_error && !failure->key_error)
        return classify_error(self, one, failure->message, err);
    const char *message = failure->region_error ? failure->region_error->message : "";
    note_error(one, br_quote(br_slice_of(*message ? message : failure->message)).text);
    return BR_OK;
}

static br_status take_piece(push_down *self, store *one, const Store__Piece *piece, br_error *err) {
    if (piece->failure) return take_failure(self, one, piece->failure, err);
    br_range range = BR_RANGE_OF_PROTO(piece);
    if (!br_range_is_empty(range) && br_ranges_cover(self->requested.items, self->requested.count, range)) {
        one->failing_since = 0;
        return br_exported_files_offer(&self->written, piece, err);
    }
    note_error(one, "it wrote a range that it was not asked for");
    /* The store may not support sub-ranges, and be writing all that lies between them. Start a new round. */
    self->is_round_abandoned = self->ranges_per_request > 1;
    self->ranges_per_request = 1;
    return BR_OK;
}

static br_status take_end(push_down *self, store *one, const br_error *outcome, br_error *err) {
    one->open_streams--;
    self->open_streams--;
    if (outcome->status == BR_OK) return request_next_gaps(self, one, err);
    *err = *outcome;
    if (outcome->status != BR_UNAVAILABLE) return br_error_status(err);
    one->next_gap = self->requested.count;
    note_error(one, outcome->text);
    return BR_OK;
}

static br_status take_event(push_down *self, br_error *err) {
    br_grpc_event *event = &self->event;
    BR_TRY(br_grpc_streams_next(self->streams, accept_seconds, event, err));
    if (event->kind == BR_GRPC_NOTHING) return BR_OK;
    store *one = event->tag;
    br_status status = event->kind == BR_GRPC_MESSAGE ? take_piece(self, one, event->reply.message, err)
                                                      : take_end(self, one, &event->outcome, err);
    return status == BR_OK ? BR_OK : br_wrap(err, "store %" PRIu64 " at %s", one->id, one->address);
}

static br_status accept_pieces(push_down *self, br_error *err) {
    bool grew;
    BR_TRY(br_exported_files_accept_offered(&self->written, &grew, err));
    if (grew) {
        br_backoff_reset(&self->backoff);
        self->progressed_at = br_monotonic();
    }
    return br_gc_hold_check(self->plan->view->hold, err);
}

/* The round ends after half the retry limit without progress: a store that hangs loses its regions to others,
 * which must be asked again. */
static br_status collect_events(push_down *self, br_error *err) {
    double started = br_monotonic(), accepted_at = started;
    while (self->open_streams && !self->is_round_abandoned && self->written.coverage.gaps.count) {
        BR_TRY(take_event(self, err));
        if (br_monotonic() - accepted_at < accept_seconds) continue;
        BR_TRY(accept_pieces(self, err));
        accepted_at = br_monotonic();
        if (accepted_at - BR_MAX(started, self->progressed_at) > self->backoff.limit / 2) break;
    }
    for (size_t i = 0; i < self->stores.count; i++)
        if (self->stores.items[i].open_streams && !*self->stores.items[i].last_error)
            note_error(&self->stores.items[i], "it does not answer");
    return accept_pieces(self, err);
}

static br_status request_from_all_stores(push_down *self, br_error *err) {
    const br_ranges *gaps = &self->written.coverage.gaps;
    self->requested.count = self->open_streams = 0;
    for (size_t i = 0; i < gaps->count; i++)
        if (!BR_PUSH(&self->requested, gaps->items[i])) return br_fail_memory(err);
    self->is_round_abandoned = false;
    self->base_request.context.n_passed_locks = self->plan->view->passed.count;
    /* A store limits the rate of each request by itself. */
    unsigned streams = self->base_request.request.rate_limit ? 1 : self->plan->streams;
    for (size_t i = 0; i < self->stores.count; i++)
        for (unsigned n = 0; self->stores.items[i].address && n < streams; n++)
            BR_TRY(request_next_gaps(self, &self->stores.items[i], err));
    return BR_OK;
}

static br_status run_round(push_down *self, br_error *err) {
    BR_TRY(list_stores(self, err));
    BR_TRY(br_grpc_streams_open(self->plan->view->cluster->grpc, &self->streams, err));
    br_status status = request_from_all_stores(self, err);
    if (status == BR_OK) status = collect_events(self, err);
    br_grpc_streams_close(self->streams);
    return status;
}

static br_status resolve_lock(void *context, size_t index, br_error *err) {
    push_down *self = context;
    br_status status = br_lock_resolve(self->plan->view, &self->locks.items[index], err);
    if (status == BR_OK) self->has_resolved_lock = true;
    return status == BR_UNAVAILABLE ? BR_OK : status;
}

static size_t calls_at_once(const push_down *self) {
    return BR_MIN(BR_MAX(self->stores.count, (size_t)1) * self->plan->streams, (size_t)MOST_CALLS_AT_ONCE);
}

/* A store reports one lock of a region at a time, so the next round need not wait. */
static br_status resolve_locks(push_down *self, br_error *err) {
    self->has_resolved_lock = false;
    BR_TRY(br_loop_run_step(resolve_lock, self, self->locks.count, calls_at_once(self), err));
    if (self->has_resolved_lock) self->backoff.pause = 0;
    self->locks.count = 0;
    br_arena_free(&self->lock_keys);
    return BR_OK;
}

static void describe_gaps(const push_down *self, FILE *text) {
    const br_ranges *gaps = &self->written.coverage.gaps;
    for (size_t i = 0; i < BR_MIN(gaps->count, (size_t)GAPS_IN_MESSAGE); i++)
        fprintf(text, "%s %s to %s", i ? "," : "no store has written",
                gaps->items[i].from.size ? br_quote(gaps->items[i].from).text : "the start",
                gaps->items[i].to.size ? br_quote(gaps->items[i].to).text : "the end");
    if (gaps->count > GAPS_IN_MESSAGE) fprintf(text, " and %zu more ranges", gaps->count - GAPS_IN_MESSAGE);
}

static void describe_stores(const push_down *self, FILE *text) {
    const store *all = self->stores.items;
    bool has_error = false;
    for (size_t i = 0; i < self->stores.count; i++) {
        if (!*all[i].last_error) continue;
        fprintf(text, "; store %" PRIu64 " at %s: %s", all[i].id, all[i].address, all[i].last_error);
        has_error = true;
    }
    if (!has_error) fputs("; their regions have no leader among", text);
    for (size_t i = 0; !has_error && i < self->stores.count; i++)
        if (all[i].address)
            fprintf(text, "%s store %" PRIu64 " at %s", i ? "," : "", all[i].id, all[i].address);
}

static br_status fail_unfinished(const push_down *self, br_error *err) {
    char message[sizeof err->text] = {0};
    FILE *text = fmemopen(message, sizeof message - 1, "w");
    if (!text) return br_fail_memory(err);
    describe_gaps(self, text);
    describe_stores(self, text);
    fclose(text);
    return br_fail(err, BR_UNAVAILABLE, "%s", message);
}

static br_status run(push_down *self, const br_export_request *options, br_exported *out, br_error *err) {
    const br_ranges *gaps = &self->written.coverage.gaps;
    BR_TRY(br_store_request_init(&self->base_request, self->plan, options, err));
    BR_TRY(br_exported_files_expect(&self->written, options->ranges, options->range_count, err));
    BR_TRY(br_exported_files_take_earlier(&self->written, err));
    self->progressed_at = br_monotonic();
    while (gaps->count) {
        BR_TRY(run_round(self, err));
        if (gaps->count == 0) break;
        BR_TRY(resolve_locks(self, err));
        fail_unfinished(self, err);
        BR_TRY(br_backoff_wait(&self->backoff, self->progressed_at, err));
    }
    /* Only after success: a store that is still at work would re-create its folder as TiKV's user. */
    for (size_t i = 0; i < self->stores.count; i++)
        br_store_folder_drop_if_empty(&self->base_request, self->stores.items[i].id);
    return br_exported_files_finish(&self->written, calls_at_once(self), out, err);
}

/* These releases ignore sub-ranges, or stop at the first one that they do not lead. */
static bool takes_sub_ranges(br_cluster *cluster) {
    return !br_cluster_has_release(cluster, 0, BR_TIKV_RELEASE(6, 5, 11)) &&
           !br_cluster_has_release(cluster, BR_TIKV_RELEASE(6, 6, 0), BR_TIKV_RELEASE(7, 1, 6)) &&
           !br_cluster_has_release(cluster, BR_TIKV_RELEASE(7, 2, 0), BR_TIKV_RELEASE(7, 5, 3)) &&
           !br_cluster_has_release(cluster, BR_TIKV_RELEASE(7, 6, 0), BR_TIKV_RELEASE(8, 1, 1));
}

br_status br_push_down(const br_export_plan *plan, const br_export_request *options, br_exported *out,
                       br_error *err) {
    br_cluster *cluster = plan->view->cluster;
    push_down self = {.plan = plan,
                      .written = {.plan = plan, .request = options},
                      .backoff = br_tikv_backoff(cluster->retry_for),
                      .ranges_per_request = takes_sub_ranges(cluster) ? RANGES_PER_REQUEST : 1};
    br_status status = run(&self, options, out, err);
    bool grew;
    br_error ignored; /* The last pieces may still serve the next run. */
    if (status != BR_OK && out->files.count == 0)
        (void)!br_exported_files_accept_offered(&self.written, &grew, &ignored);
    br_exported_files_free(&self.written);
    br_grpc_reply_free(&self.listing);
    br_grpc_reply_free(&self.event.reply);
    br_arena_free(&self.lock_keys);
    free(self.stores.items);
    free(self.requested.items);
    free(self.locks.items);
    return status;
}
