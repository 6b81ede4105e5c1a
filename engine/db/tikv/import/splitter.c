#include "db/tikv/import/splitter.h"

#include "db/tikv/client/router.h"
#include "tikv_import.pb-c.h"

enum { KEYS_PER_CALL = 256 };
/* A region that is not spread only makes the restore slower, so PD is not waited for long. */
static const double scatter_retry_seconds = 10, longest_scatter_seconds = 180, scatter_poll_seconds = 0.1;

typedef struct {
    br_route route;
    size_t store_count;
    BR_LIST(uint64_t) scattered;
} splitter;

/* PD hears of a new region only once that has elected a leader, and skips it in a scatter until then. */
static br_status await_report(const splitter *self, const Pd__Region *region, br_backoff *backoff,
                              br_error *err) {
    br_grpc_reply reply = {0};
    br_status status;
    double started = br_monotonic();
    do {
        status = br_pd_locate(self->route.view->cluster->pd, scatter_retry_seconds,
                              br_slice_from_proto(region->start_key), &reply, err);
        if (status == BR_OK && ((const Pd__Location *)reply.message)->region->id != region->id)
            status = br_fail(err, BR_UNAVAILABLE, "PD has not heard of a new region");
    } while (status != BR_OK && br_backoff_wait(backoff, started, err) == BR_OK);
    br_grpc_reply_free(&reply);
    return status;
}

/* Where every store has a replica anyway, there is nothing to spread. */
static br_status scatter(splitter *self, const Ingest__Split *made, br_error *err) {
    size_t first = self->scattered.count;
    br_backoff backoff = br_tikv_backoff(scatter_retry_seconds);
    for (size_t i = 0; i < made->n_regions; i++) {
        const Pd__Region *region = made->regions[i];
        if (region->id == self->route.context.region_id || region->n_peers >= self->store_count) continue;
        if (await_report(self, region, &backoff, err) != BR_OK) break;
        if (!BR_PUSH(&self->scattered, region->id)) return br_fail_memory(err);
    }
    if (self->scattered.count > first &&
        br_pd_scatter(self->route.view->cluster->pd, scatter_retry_seconds, self->scattered.items + first,
                      self->scattered.count - first, err) != BR_OK)
        self->scattered.count = first;
    return br_loop_check(err);
}

/* Makes one try at the first keys, as far as they lie in one region, and says how many are done with. */
static br_status split_one_region(splitter *self, const br_slice *keys, size_t count, size_t *done,
                                  br_error *err) {
    br_route *route = &self->route;
    *done = 0;
    BR_TRY(br_route_locate(route, (br_range){keys[0], {0}}, err));
    br_view_to_boundary(route->view, keys[0], &route->boundary);
    BR_TRY(br_buf_check(&route->boundary, err));
    const Pd__Region *region = ((const Pd__Location *)route->location.message)->region;
    if (br_compare(br_slice_from_proto(region->start_key), br_buf_slice(&route->boundary)) == 0) {
        *done = 1;
        return BR_OK;
    }
    ProtobufCBinaryData inside[KEYS_PER_CALL];
    Ingest__SplitRequest request = INGEST__SPLIT_REQUEST__INIT;
    request.context = &route->context;
    request.keys = inside;
    for (size_t i = 0; i < BR_MIN(count, BR_COUNT(inside)) && br_before_end(keys[i], route->part.to); i++)
        inside[request.n_keys++] = br_slice_to_proto(keys[i]);
    BR_TRY(br_route_call(route, "tikvpb.Tikv/SplitRegion", &request.base, &ingest__split__descriptor, err));
    BR_TRY(br_route_check_size(route, err));
    if (!route->answer) return BR_OK;
    *done = request.n_keys;
    route->is_located = false;
    return scatter(self, route->answer, err);
}

/* A region that moves changes its epoch, which voids the files that were written for it. */
static br_status await_scatter(const splitter *self, br_error *err) {
    br_pd *pd = self->route.view->cluster->pd;
    double end = br_monotonic() + longest_scatter_seconds;
    for (size_t i = 0; i < self->scattered.count && br_monotonic() < end;) {
        bool is_moving;
        if (br_pd_is_scattering(pd, scatter_retry_seconds, self->scattered.items[i], &is_moving, err) !=
            BR_OK)
            break;
        if (is_moving)
            BR_TRY(br_loop_sleep(scatter_poll_seconds, err));
        else
            i++;
    }
    return br_loop_check(err);
}

br_status br_split_regions(br_view *view, const br_slice *keys, size_t count, br_error *err) {
    splitter self = {0};
    br_route_init(&self.route, view);
    br_grpc_reply stores = {0};
    br_status status = br_pd_stores(view->cluster->pd, view->cluster->retry_for, &stores, err);
    if (status == BR_OK) self.store_count = ((const Pd__Stores *)stores.message)->n_stores;
    br_grpc_reply_free(&stores);
    for (size_t at = 0, done = 0; status == BR_OK && at < count; at += done)
        status = split_one_region(&self, keys + at, count - at, &done, err);
    if (status == BR_OK) status = await_scatter(&self, err);
    br_route_free(&self.route);
    free(self.scattered.items);
    return status == BR_OK ? BR_OK : br_wrap(err, "split");
}
