#include "db/etcd/cursor.h"

#include "base/text.h"
#include "db/etcd/window.h"

#include <inttypes.h>

/* A limit counts keys, and the member builds a whole page in memory, however large its values turn out. So
 * pages start small and stay modest. */
enum { FIRST_PAGE_KEYS = 16, MOST_PAGE_KEYS = 1000, NEAR_END_PAGES = 4, KNOWN_LEASES = 1021 };
#define PAGE_BYTES (4 * BR_MIB)
#define PAGE_LIMIT (32 * BR_MIB)

typedef struct {
    br_cursor base;
    const br_etcd_view *view;
    br_range range;
    br_etcd_window window;
    br_buf from, end, last_key;
    size_t page_keys;
    bool overflowed; /* A page was too large once, so they now grow slowly. */
    bool counted, ended;
    int64_t left; /* The keys from `from` on, once `counted`. */
    br_grpc_reply reply;
    Etcd__Pair **pairs;
    size_t pair_count, at;
    br_life leases[KNOWN_LEASES]; /* By id, and the latest wins. */
} cursor;

static br_status explain(const br_etcd_view *view, br_range range, const br_grpc_reply *reply,
                         br_error *err) {
    const char *url = view->etcd->url;
    if (br_etcd_said(reply, "has been compacted"))
        return br_fail(err, view->chosen ? BR_NOT_FOUND : BR_UNAVAILABLE,
                       "%s has compacted its history past revision %" PRId64 "; %s", url, view->revision,
                       view->chosen ? "choose a later one"
                                    : "try again, and if it recurs let etcd keep its history for longer");
    if (reply->code != BR_GRPC_PERMISSION_DENIED) return br_error_status(err);
    return br_fail(err, BR_DENIED,
                   "%s: permission denied to read all the keys from %s to %s; choose a range that the user's "
                   "roles cover, as with --prefix",
                   url, range.from.size ? br_quote(range.from).text : "the start",
                   range.to.size ? br_quote(range.to).text : "the end");
}

/* A limit of 0 only counts. */
static br_status ask(const br_etcd_view *view, br_range range, size_t limit, br_grpc_reply *reply,
                     br_error *err) {
    static const br_slice no_bound = {(const uint8_t *)"", 1};
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = br_etcd_bytes(range.from.size ? range.from : no_bound);
    if (!range.from.size || !br_range_is_point(range))
        request.end = br_etcd_bytes(range.to.size ? range.to : no_bound);
    request.limit = (int64_t)limit;
    request.count_only = limit == 0;
    request.revision = view->revision;
    request.keys_only = view->revision == 0;
    /* A past revision is the same on every member that has it, so an election does not hold the reading up.
     */
    request.serializable = view->revision != 0;
    br_etcd_call call = {.method = "KV/Range",
                         .message = &request.base,
                         .reply_type = &etcd__range_reply__descriptor,
                         .reply_limit = limit > 1 ? PAGE_LIMIT : BR_ETCD_ONE_PAIR,
                         .without_leader = request.serializable};
    return br_etcd_send(view->etcd, &call, reply, err) == BR_OK ? BR_OK : explain(view, range, reply, err);
}

/* etcd has no empty key, and would take an end of one zero byte for none. */
static bool holds_no_key(br_range range) {
    return br_range_is_empty(range) || (range.to.size == 1 && range.to.data[0] == 0);
}

br_status br_etcd_count(const br_etcd_view *view, br_range range, uint64_t *out, br_error *err) {
    *out = 0;
    if (holds_no_key(range)) return BR_OK;
    br_grpc_reply reply = {0};
    br_status status = ask(view, range, 0, &reply, err);
    if (status == BR_OK) *out = (uint64_t)((const Etcd__RangeReply *)reply.message)->count;
    br_grpc_reply_free(&reply);
    return status;
}

static br_status next_range(cursor *self, br_range *out, br_error *err) {
    *out = (br_range){br_buf_slice(&self->from), self->range.to};
    if (self->left <= (int64_t)(NEAR_END_PAGES * self->page_keys)) return BR_OK;
    br_etcd_window_end(&self->window, out->from, &self->end);
    *out = br_range_intersect(*out, (br_range){.to = br_buf_slice(&self->end)});
    return br_buf_check(&self->end, err);
}

static br_status request_page(cursor *self, br_range range, br_error *err) {
    for (br_grpc_reply *reply = &self->reply;; self->page_keys = BR_MAX(self->page_keys / 16, 1)) {
        br_status status = ask(self->view, range, self->page_keys, reply, err);
        bool too_large = reply->code == BR_GRPC_TOO_LARGE || br_etcd_said(reply, "larger than max");
        if (status == BR_OK || !too_large || self->page_keys == 1) return status;
        self->overflowed = true;
    }
}

static br_status check_order(cursor *self, br_range range, const Etcd__RangeReply *page, br_error *err) {
    br_slice previous = br_buf_slice(&self->last_key);
    for (size_t i = 0; i < page->n_pairs; i++) {
        br_slice key = br_etcd_slice(page->pairs[i]->key);
        if (br_compare(previous, key) >= 0 || !br_range_holds(range, key))
            return br_fail(err, BR_CORRUPT, "%s sent the key %s out of order", self->view->etcd->url,
                           br_quote(key).text);
        if (previous.size) br_etcd_window_observe(&self->window, previous, key);
        previous = key;
    }
    return BR_OK;
}

/* The first page tells how many keys there are, which makes sure that no page, or member, loses any. */
static br_status check_count(cursor *self, bool reaches_end, const Etcd__RangeReply *page, br_error *err) {
    int64_t sent = (int64_t)page->n_pairs;
    bool agrees = page->more ? sent > 0 && page->count > sent : page->count == sent;
    if (self->counted && self->view->revision)
        agrees = agrees && (reaches_end ? page->count == self->left : page->count <= self->left);
    if (!agrees)
        return br_fail(err, BR_CORRUPT,
                       "%s contradicts itself on how many keys it holds; compare its members with etcdctl "
                       "endpoint hashkv",
                       self->view->etcd->url);
    self->left = (reaches_end ? page->count : self->left) - sent;
    self->counted = true;
    return BR_OK;
}

static void adapt(cursor *self, const Etcd__RangeReply *page) {
    size_t count = page->n_pairs;
    if (page->more) {
        br_slice first = count > 1 ? br_etcd_slice(page->pairs[0]->key) : br_buf_slice(&self->last_key);
        br_etcd_window_fit(&self->window, first, br_etcd_slice(page->pairs[count - 1]->key));
    } else if (count <= self->page_keys / 4) {
        br_etcd_window_widen(&self->window);
    }
    if (count == 0) return;
    size_t grown = self->page_keys + (self->overflowed ? count / 8 + 1 : 3 * count);
    size_t fitting = PAGE_BYTES * count / self->reply.bytes.size;
    self->page_keys = BR_MAX(BR_MIN(BR_MIN(grown, fitting), (size_t)MOST_PAGE_KEYS), 1);
}

static br_status turn_page(cursor *self, br_error *err) {
    br_range range;
    BR_TRY(next_range(self, &range, err));
    BR_TRY(request_page(self, range, err));
    const Etcd__RangeReply *page = self->reply.message;
    bool reaches_end = br_compare_ends(range.to, self->range.to) == 0;
    BR_TRY(check_order(self, range, page, err));
    BR_TRY(check_count(self, reaches_end, page, err));
    adapt(self, page);
    self->pairs = page->pairs;
    self->pair_count = page->n_pairs;
    self->at = 0;
    if (page->n_pairs) br_buf_assign(&self->last_key, br_etcd_slice(page->pairs[page->n_pairs - 1]->key));
    br_buf_assign(&self->from, page->more ? br_buf_slice(&self->last_key) : range.to);
    if (page->more) br_buf_put(&self->from, 0);
    self->ended = reaches_end && !page->more;
    BR_TRY(br_buf_check(&self->last_key, err));
    return br_buf_check(&self->from, err);
}

static br_status find_lease(cursor *self, int64_t id, br_life *out, br_error *err) {
    br_life *known = &self->leases[(uint64_t)id % KNOWN_LEASES];
    if (known->lease != id) {
        Etcd__LeaseRequest request = ETCD__LEASE_REQUEST__INIT;
        request.id = id;
        br_etcd_call call = {.method = "Lease/LeaseTimeToLive",
                             .message = &request.base,
                             .reply_type = &etcd__lease_reply__descriptor,
                             .once = self->view->stale};
        br_grpc_reply reply = {0};
        br_status status = br_etcd_send(self->view->etcd, &call, &reply, err);
        int64_t seconds = status == BR_OK ? ((const Etcd__LeaseReply *)reply.message)->granted_seconds : 0;
        br_grpc_reply_free(&reply);
        /* Only a leader knows a lease's time. */
        if (status != BR_OK && !(status == BR_UNAVAILABLE && self->view->stale)) return status;
        *known = (br_life){.lease = id, .lease_seconds = BR_MAX(seconds, 0)};
    }
    *out = *known;
    return BR_OK;
}

static br_status fill(br_cursor *base, br_batch *batch, br_error *err) {
    cursor *self = (cursor *)base;
    while (self->at == self->pair_count && !self->ended) BR_TRY(turn_page(self, err));
    while (self->at < self->pair_count && !br_batch_is_full(batch)) {
        const Etcd__Pair *pair = self->pairs[self->at++];
        BR_TRY(br_batch_add(batch, br_etcd_slice(pair->key), br_etcd_slice(pair->value), err));
        if (!pair->lease || !self->view->revision) continue;
        br_life life;
        BR_TRY(find_lease(self, pair->lease, &life, err));
        br_batch_set_life(batch, life);
    }
    batch->weight = batch->count;
    return BR_OK;
}

static void destroy(br_cursor *base) {
    cursor *self = (cursor *)base;
    br_buf_free(&self->window.branches);
    br_buf_free(&self->from);
    br_buf_free(&self->end);
    br_buf_free(&self->last_key);
    br_grpc_reply_free(&self->reply);
    free(self);
}

br_status br_etcd_read(const br_etcd_view *view, br_range range, br_cursor **out, br_error *err) {
    static const br_cursor_ops ops = {fill, destroy};
    *out = NULL;
    cursor *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (cursor){.base = {&ops},
                     .view = view,
                     .range = range,
                     .page_keys = FIRST_PAGE_KEYS,
                     .ended = holds_no_key(range)};
    br_buf_assign(&self->from, range.from);
    if (self->from.failed) {
        destroy(&self->base);
        return br_fail_memory(err);
    }
    *out = &self->base;
    return BR_OK;
}
