/* No message of a watch says that it has caught up. So each poll asks the leader for the latest revision, and
 * reads until that arrives: in a watch of all keys, every revision has an event. */
#include "db/etcd/feed.h"

#include "base/crypto/checksum.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "db/etcd/leases.h"
#include "format/pair_changes.h"

#include <inttypes.h>

/* A failed poll is simply repeated, so its calls give up early. A stop then need not wait for them. */
static const double longest_retry = 6;
/* A watch that owes events and sends none for this long is opened again. */
static const double longest_silence = 3;

typedef struct {
    br_feed base;
    br_etcd etcd;
    br_etcd_leases leases;
    br_grpc_streams *watch; /* NULL while there is none. */
    br_grpc_event event;

    br_buf batch; /* The events so far of the revision `building`, or of none if that is 0. */
    int64_t building;
    uint64_t checksum; /* Of those events. */
    /* The checksum of the revision at the position, or 0. A new watch reads that revision again, to tell this
     * history from that of a cluster that was restored and has reached the same revision. */
    uint64_t last_checksum;
    bool expects_last;
} etcd_feed;

static void close_watch(etcd_feed *self) {
    br_grpc_streams_close(self->watch);
    self->watch = NULL;
    self->building = 0;
}

static br_status start_watch(void *context, const br_grpc_request *request, br_grpc_reply *reply,
                             br_error *err) {
    etcd_feed *self = context;
    br_grpc_request lasting = *request;
    lasting.idle_timeout = 0;
    lasting.timeout = 24 * 3600;
    close_watch(self);
    br_grpc_reply_clear(reply);
    BR_TRY(br_grpc_streams_open(self->etcd.grpc, &self->watch, err));
    return br_grpc_streams_start(self->watch, &lasting, NULL, err);
}

static br_status open_watch(etcd_feed *self, br_error *err) {
    Etcd__Watch watch = ETCD__WATCH__INIT;
    watch.key = watch.end = br_slice_to_proto((br_slice){(const uint8_t *)"", 1});
    self->expects_last = self->last_checksum != 0;
    watch.first_revision = (int64_t)self->base.position + !self->expects_last;
    watch.fragment = true;
    Etcd__WatchRequest request = ETCD__WATCH_REQUEST__INIT;
    request.create = &watch;
    br_etcd_call call = {.method = "Watch/Watch",
                         .message = &request.base,
                         .reply_type = &etcd__watch_reply__descriptor,
                         .reply_limit = 128 * BR_MIB,
                         .once = true,
                         .stream = start_watch,
                         .stream_context = self};
    br_grpc_reply reply = {0};
    br_status status = br_etcd_send(&self->etcd, &call, &reply, err);
    br_grpc_reply_free(&reply);
    return status;
}

static br_status fail_compacted(etcd_feed *self, uint64_t revision, br_error *err) {
    return br_fail_gap(&self->base.gap, BR_GAP_COMPACTED, err, "revision %" PRIu64 " has been compacted",
                       revision);
}

static br_status finish_revision(etcd_feed *self, br_buf *records, br_error *err) {
    br_feed *feed = &self->base;
    uint64_t revision = (uint64_t)self->building;
    bool is_last = self->expects_last && revision == feed->position;
    self->building = 0;
    self->expects_last = false;
    if (is_last && self->checksum == self->last_checksum) return BR_OK;
    if (revision <= feed->position)
        return br_fail_gap(&feed->gap, BR_GAP_REPLACED, err, "revision %" PRIu64 " is not what it was",
                           revision);
    if (revision > feed->position + 1) return fail_compacted(self, feed->position + 1, err);
    feed->position = revision;
    self->last_checksum = self->checksum;
    br_put_batch(records, revision, br_buf_slice(&self->batch));
    BR_TRY(br_buf_check(&self->batch, err));
    return br_buf_check(records, err);
}

static br_status take_event(etcd_feed *self, const Etcd__Event *event, br_buf *records, br_error *err) {
    const Etcd__ChangedPair *pair = event->pair;
    if (!pair || pair->revision <= 0 || pair->key.len == 0)
        return br_fail(err, BR_CORRUPT, "%s sent a malformed event", self->etcd.url);
    if (self->building && self->building != pair->revision) BR_TRY(finish_revision(self, records, err));
    if (!self->building) self->batch.size = self->checksum = 0;
    self->building = pair->revision;
    br_pair_change change = {.key = br_slice_from_proto(pair->key),
                             .value = br_slice_from_proto(pair->value),
                             .deleted = event->deleted};
    if (pair->lease && !change.deleted)
        BR_TRY(br_etcd_find_lease(&self->leases, &self->etcd, false, pair->lease, &change.lifetime, err));
    br_put_pair_change(&self->batch, &change);
    self->checksum =
        (31 * self->checksum + 3 * br_crc64(change.key) + br_crc64(change.value) + change.deleted) | 1;
    return BR_OK;
}

static br_status take_reply(etcd_feed *self, const Etcd__WatchReply *reply, br_buf *records, br_error *err) {
    if (reply->compacted_revision) {
        /* If only the revision that was to be read again is gone, the next watch starts after it. */
        if (!self->expects_last) return fail_compacted(self, self->base.position + 1, err);
        self->last_checksum = 0;
        return br_fail(err, BR_UNAVAILABLE, "the watch must start later");
    }
    if (reply->cancelled)
        return br_fail(err, strstr(reply->reason, "permission denied") ? BR_DENIED : BR_UNAVAILABLE,
                       "%s refuses a watch of all keys: %s", self->etcd.url,
                       br_quote(br_slice_of(reply->reason)).text);
    for (size_t i = 0; i < reply->n_events; i++) BR_TRY(take_event(self, reply->events[i], records, err));
    return self->building && !reply->fragment ? finish_revision(self, records, err) : BR_OK;
}

/* Reads what has arrived, and waits for more until the position is `wanted`. */
static br_status read_watch(etcd_feed *self, uint64_t wanted, size_t budget, br_buf *records, br_error *err) {
    if (!self->watch) BR_TRY(open_watch(self, err));
    for (double heard = br_monotonic(); records->size < budget;) {
        bool is_owed = self->base.position < wanted;
        /* Compaction may have dropped the revision that is read again, so that is awaited only for a while.
         */
        if (!is_owed && br_monotonic() - heard > longest_silence / 2) self->expects_last = false;
        bool waits = is_owed || self->expects_last;
        BR_TRY(br_grpc_streams_next(self->watch, waits ? 0.1 : 0, &self->event, err));
        if (self->event.kind == BR_GRPC_ENDED)
            return br_fail(err, BR_UNAVAILABLE, "the watch of %s has ended", self->etcd.url);
        if (self->event.kind == BR_GRPC_MESSAGE) {
            BR_TRY(take_reply(self, self->event.reply.message, records, err));
            heard = br_monotonic();
        } else if (!waits) {
            break;
        } else if (br_monotonic() - heard > longest_silence) {
            return br_fail(err, BR_UNAVAILABLE, "the watch of %s is silent", self->etcd.url);
        }
    }
    return BR_OK;
}

/* Fails if `revision`, the one before the events just read, has been compacted. The watch may then have
 * started at exactly the compacted revision, whose deletes it silently omits. */
static br_status check_not_compacted(etcd_feed *self, uint64_t revision, br_error *err) {
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = br_slice_to_proto((br_slice){(const uint8_t *)"", 1});
    request.count_only = true;
    request.revision = (int64_t)revision;
    br_etcd_call call = {
        .method = "KV/Range", .message = &request.base, .reply_type = &etcd__reply__descriptor};
    br_grpc_reply reply = {0};
    br_status status = br_etcd_send(&self->etcd, &call, &reply, err);
    if (status != BR_OK && br_etcd_error_contains(&reply, "compacted"))
        status = fail_compacted(self, revision, err);
    br_grpc_reply_free(&reply);
    return status;
}

static br_status catch_up(etcd_feed *self, size_t budget, br_buf *records, br_error *err) {
    br_feed *feed = &self->base;
    uint64_t start = feed->position;
    int64_t latest;
    if (br_etcd_revision(&self->etcd, false, &latest, err) != BR_OK) {
        if (err->status == BR_ARGUMENT) feed->gap = BR_GAP_REPLACED; /* The cluster's id has changed. */
        return br_error_status(err);
    }
    if ((uint64_t)latest < start)
        return br_fail_gap(&feed->gap, BR_GAP_REPLACED, err,
                           "its revision went back from %" PRIu64 " to %" PRId64, start, latest);
    br_status status = read_watch(self, (uint64_t)latest, budget, records, err);
    /* A watch omits a whole revision in the same way, and then seems merely silent. */
    if (status == BR_UNAVAILABLE && feed->position == start && (uint64_t)latest > start) {
        br_error cause;
        if (check_not_compacted(self, start, &cause) != BR_OK) return (*err = cause).status;
    }
    BR_TRY(status);
    if (feed->position > start) BR_TRY(check_not_compacted(self, start, err));
    feed->current = feed->position >= (uint64_t)latest;
    feed->more = !feed->current;
    return BR_OK;
}

static br_status update_bookmark(etcd_feed *self, br_error *err) {
    br_buf *bookmark = &self->base.bookmark;
    bookmark->size = 0;
    br_put_varint(bookmark, self->base.position);
    br_put_varint(bookmark, self->etcd.cluster_id);
    br_put_varint(bookmark, self->last_checksum);
    return br_buf_check(bookmark, err);
}

/* The cluster keeps its history, so a failing member or a full buffer costs only the watch. */
static br_status poll_cluster(br_feed *feed, size_t budget, br_buf *records, br_error *err) {
    etcd_feed *self = (etcd_feed *)feed;
    uint64_t position = feed->position, checksum = self->last_checksum;
    size_t size = records->size;
    feed->current = feed->more = false;
    br_status status = budget ? catch_up(self, size + budget, records, err) : BR_OK;
    if (status != BR_OK && status != BR_UNAVAILABLE) return status;
    if (status != BR_OK || !budget) close_watch(self);
    if (status != BR_OK && feed->position != position) {
        records->size = size;
        feed->position = position;
        self->last_checksum = checksum;
    }
    if (status != BR_OK) self->etcd.current = (self->etcd.current + 1) % self->etcd.members.list.count;
    return update_bookmark(self, err);
}

static void destroy(br_feed *feed) {
    etcd_feed *self = (etcd_feed *)feed;
    close_watch(self);
    br_grpc_reply_free(&self->event.reply);
    br_etcd_close(&self->etcd);
    br_buf_free(&self->batch);
    free(self);
}

static br_status start(etcd_feed *self, uint64_t cluster_id, br_slice bookmark, br_error *err) {
    self->etcd.retry_for = BR_MIN(self->etcd.retry_for, longest_retry);
    self->etcd.cluster_id = cluster_id;
    BR_TRY(br_feed_add_family(&self->base, 0, br_slice_of("default"), err));
    if (bookmark.size) {
        br_decoder in = br_decode(bookmark);
        self->base.position = br_take_varint(&in);
        self->etcd.cluster_id = br_take_varint(&in);
        self->last_checksum = br_take_varint(&in);
        if (in.failed) return br_fail(err, BR_DAMAGED, "the bookmark in its last segment is malformed");
    }
    return update_bookmark(self, err);
}

br_status br_etcd_feed_open(const br_url *url, const br_parameters *parameters, uint64_t cluster_id,
                            int64_t revision, const br_feed_options *options, br_feed **out, br_error *err) {
    static const br_feed_ops ops = {.poll = poll_cluster, .destroy = destroy};
    *out = NULL;
    etcd_feed *self = calloc(1, sizeof *self);
    if (!self) return br_fail_memory(err);
    self->base = (br_feed){.ops = &ops, .engine = "etcd", .position = (uint64_t)revision};
    br_status status = br_etcd_open(&self->etcd, url, parameters, err);
    if (status == BR_OK) status = start(self, cluster_id, options->bookmark, err);
    if (status == BR_OK)
        *out = &self->base;
    else
        br_feed_close(&self->base);
    return status;
}

static br_status take_write(br_decoder *in, br_write *out, br_error *err) {
    br_pair_change change;
    BR_TRY(br_take_pair_change(in, &change, err));
    *out = (br_write){change.deleted ? "delete" : "put", 0, change.key, change.value};
    return BR_OK;
}

const br_batch_format br_etcd_batch_format = {.take_write = take_write};
