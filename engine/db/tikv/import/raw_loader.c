#include "db/tikv/import/raw_loader.h"

#include "base/text.h"
#include "db/tikv/client/checksum.h"
#include "db/tikv/client/cursor.h"

/* How far the stores' clocks may be from ours, when judging whether a pair may have expired. */
enum { CLOCK_SKEW_SECONDS = 2 };

typedef struct {
    br_view *view;
    br_route route;
    br_batch mixed; /* Pairs and deletions, which are sent apart. */
    bool deleting;  /* Which of the two `plain` holds. */
    br_batch plain, prefixed;
    br_batch *wire;    /* One of those two. */
    size_t most_pairs; /* In one write. */
    Tikv__Pair pairs[BR_BATCH_PAIRS], *pointers[BR_BATCH_PAIRS];
    ProtobufCBinaryData keys[BR_BATCH_PAIRS];
    uint64_t ttls[BR_BATCH_PAIRS];
    br_buf key;
} loader;

static br_status put_in_wire_form(loader *self, br_error *err) {
    br_slice prefix = br_view_prefix(self->view);
    self->wire = prefix.size ? &self->prefixed : &self->plain;
    br_batch_clear(&self->prefixed);
    for (size_t i = 0; prefix.size && i < self->plain.count; i++) {
        br_pair pair = br_batch_pair(&self->plain, i);
        br_buf_assign(&self->key, prefix);
        br_buf_append(&self->key, pair.key);
        BR_TRY(br_buf_check(&self->key, err));
        BR_TRY(br_batch_add(&self->prefixed, br_buf_slice(&self->key), pair.value, err));
    }
    return BR_OK;
}

/* Takes the pairs from `first` on that lie in the located region. A pair that has just expired gets a TTL of
 * one second, since 0 would keep it for ever. */
static void fill_request(loader *self, size_t first, Tikv__PutRequest *request) {
    uint64_t now = (uint64_t)time(NULL);
    size_t most = BR_MIN(self->wire->count - first, self->most_pairs), count = 0;
    bool expires = false;
    for (; count < most; count++) {
        br_pair pair = br_batch_pair(self->wire, first + count);
        if (!br_before_end(pair.key, self->route.part.to)) break;
        tikv__pair__init(self->pointers[count] = &self->pairs[count]);
        self->keys[count] = self->pairs[count].key = br_slice_to_proto(pair.key);
        self->pairs[count].value = br_slice_to_proto(pair.value);
        uint64_t expiry = br_batch_lifetime(&self->plain, first + count).expiry;
        self->ttls[count] = expiry > now ? expiry - now : expiry != 0;
        expires |= expiry != 0;
    }
    request->n_pairs = count;
    request->n_ttls = expires ? count : 0;
}

static br_status send_request(loader *self, const Tikv__PutRequest *pairs, br_error *err) {
    br_route *route = &self->route;
    if (!self->deleting)
        return br_route_call(route, "tikvpb.Tikv/RawBatchPut", &pairs->base, &tikv__put__descriptor, err);
    Tikv__DeleteRequest request = TIKV__DELETE_REQUEST__INIT;
    request.context = &route->context;
    request.keys = self->keys;
    request.n_keys = pairs->n_pairs;
    return br_route_call(route, "tikvpb.Tikv/RawBatchDelete", &request.base, &tikv__put__descriptor, err);
}

/* Writes or deletes some of the pairs from `*next` on, and moves it past them. */
static br_status put_some(loader *self, size_t *next, br_error *err) {
    br_route *route = &self->route;
    Tikv__PutRequest request = TIKV__PUT_REQUEST__INIT;
    request.context = &route->context;
    request.pairs = self->pointers;
    request.ttls = self->ttls;
    do {
        BR_TRY(br_route_locate(route, (br_range){.from = br_batch_pair(self->wire, *next).key}, err));
        fill_request(self, *next, &request);
        BR_TRY(send_request(self, &request, err));
        if (request.n_pairs == 1) BR_TRY(br_route_check_size(route, err));
        if (route->too_large) self->most_pairs = request.n_pairs / 2;
    } while (!route->answer);
    BR_TRY(br_route_check_error(route, ((const Tikv__Put *)route->answer)->problem, err));
    *next += request.n_pairs;
    return BR_OK;
}

static br_status fail_not_stored(const loader *self, size_t index, const char *what, br_error *err) {
    return br_fail(
        err, BR_CORRUPT,
        "the checksum failed: the cluster does not hold %s that was just written for the key %s; if "
        "an application writes to these keys meanwhile, turn checksum off",
        what, br_quote(br_batch_pair(&self->plain, index).key).text);
}

static bool may_have_expired(const loader *self, size_t index) {
    uint64_t expiry = br_batch_lifetime(&self->plain, index).expiry;
    return expiry && expiry <= (uint64_t)time(NULL) + CLOCK_SKEW_SECONDS;
}

typedef struct {
    const loader *written;
    size_t next;
} comparison;

/* Passes over the written pairs before `key`, which the cluster lacks, and fails unless they may have
 * expired. An empty key means all that remain. */
static br_status skip_missing(comparison *self, br_slice key, br_error *err) {
    const br_batch *batch = &self->written->plain;
    for (; self->next < batch->count && br_before_end(br_batch_pair(batch, self->next).key, key);
         self->next++)
        if (!may_have_expired(self->written, self->next))
            return fail_not_stored(self->written, self->next, "the pair", err);
    return BR_OK;
}

static br_status compare_pair(void *context, br_pair held, br_error *err) {
    comparison *self = context;
    const br_batch *batch = &self->written->plain;
    if (held.key.size) BR_TRY(skip_missing(self, held.key, err));
    if (self->next == batch->count) return BR_OK;
    br_pair written = br_batch_pair(batch, self->next);
    if (br_compare(written.key, held.key) != 0) return BR_OK;
    if (br_compare(written.value, held.value) != 0)
        return fail_not_stored(self->written, self->next, "the value", err);
    self->next++;
    return BR_OK;
}

/* The range of a batch's keys. It is valid until `self->key` changes. */
static br_range extent_of(loader *self, const br_batch *batch) {
    br_buf_assign(&self->key, br_batch_pair(batch, batch->count - 1).key);
    br_buf_put(&self->key, 0);
    return (br_range){br_batch_pair(batch, 0).key, br_buf_slice(&self->key)};
}

static br_status check_pairs(loader *self, br_error *err) {
    br_range extent = extent_of(self, self->wire);
    BR_TRY(br_buf_check(&self->key, err));
    br_totals written = {0}, held;
    br_totals_count_all(&written, self->wire);
    BR_TRY(br_view_checksum(self->view, extent, &held, err));
    if (br_totals_match(written, held)) return BR_OK;
    comparison progress = {self, 0};
    BR_TRY(br_view_each(self->view, extent_of(self, &self->plain), compare_pair, &progress, err));
    return skip_missing(&progress, (br_slice){0}, err);
}

/* No checksum covers TTLs, and an old store silently ignores the TTLs of a batch. Reading one key's TTL back
 * detects that. */
static br_status check_ttl(loader *self, br_error *err) {
    if (self->plain.lifetime_count == 0 || !self->view->cluster->is_api_confirmed) return BR_OK;
    size_t index = self->plain.lifetime_count - 1;
    uint64_t seconds;
    bool found;
    BR_TRY(br_read_ttl(&self->route, br_batch_pair(self->wire, index).key, &seconds, &found, err));
    bool is_lost = found && seconds == 0 && br_batch_lifetime(&self->plain, index).expiry;
    return is_lost ? fail_not_stored(self, index, "the TTL", err) : BR_OK;
}

static br_status refuse_undeleted(void *context, br_pair held, br_error *err) {
    comparison *self = context;
    const br_batch *deleted = &self->written->plain;
    int order = 1;
    while (self->next < deleted->count &&
           (order = br_compare(br_batch_pair(deleted, self->next).key, held.key)) < 0)
        self->next++;
    if (order != 0) return BR_OK;
    return br_fail(err, BR_CORRUPT,
                   "the checksum failed: the cluster still holds the key %s, which was just deleted; if an "
                   "application writes to these keys meanwhile, turn checksum off",
                   br_quote(held.key).text);
}

static br_status check_deletions(loader *self, br_error *err) {
    br_range extent = extent_of(self, &self->plain);
    BR_TRY(br_buf_check(&self->key, err));
    return br_view_each(self->view, extent, refuse_undeleted, &(comparison){self, 0}, err);
}

/* Leaves in `plain` only the pairs of `mixed`, or only its deletions. */
static br_status choose(loader *self, bool deleting, br_error *err) {
    self->deleting = deleting;
    br_batch_clear(&self->plain);
    for (size_t i = 0; i < self->mixed.count; i++) {
        br_pair pair = br_batch_pair(&self->mixed, i);
        br_lifetime lifetime = br_batch_lifetime(&self->mixed, i);
        if (br_is_deletion(lifetime) != deleting) continue;
        BR_TRY(br_batch_add(&self->plain, pair.key, pair.value, err));
        br_batch_set_lifetime(&self->plain, lifetime);
    }
    return BR_OK;
}

static br_status send_batch(loader *self, bool checksum, br_load_report *report, br_error *err) {
    BR_TRY(put_in_wire_form(self, err));
    for (size_t next = 0; next < self->plain.count;) {
        size_t first = next;
        BR_TRY(put_some(self, &next, err));
        report->written_kvs += next - first;
    }
    if (!checksum || self->plain.count == 0) return BR_OK;
    if (self->deleting) return check_deletions(self, err);
    BR_TRY(check_pairs(self, err));
    return check_ttl(self, err);
}

static br_status load(loader *self, br_cursor *pairs, bool checksum, br_load_report *report, br_error *err) {
    for (;;) {
        self->deleting = false;
        BR_TRY(br_cursor_next(pairs, &self->plain, err));
        if (self->plain.count == 0) return BR_OK;
        if (self->plain.lifetime_count) {
            br_buf spare = self->mixed.bytes;
            self->mixed = self->plain;
            self->plain.bytes = spare;
            BR_TRY(choose(self, true, err));
            BR_TRY(send_batch(self, checksum, report, err));
            BR_TRY(choose(self, false, err));
        }
        BR_TRY(send_batch(self, checksum, report, err));
    }
}

br_status br_raw_load(br_view *view, br_cursor *pairs, bool checksum, br_load_report *report, br_error *err) {
    loader *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->view = view;
    self->most_pairs = BR_BATCH_PAIRS;
    br_route_init(&self->route, view);
    br_status status = load(self, pairs, checksum, report, err);
    br_route_free(&self->route);
    br_buf_free(&self->mixed.bytes);
    br_buf_free(&self->plain.bytes);
    br_buf_free(&self->prefixed.bytes);
    br_buf_free(&self->key);
    free(self);
    return status;
}
