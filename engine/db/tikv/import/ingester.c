#include "db/tikv/import/ingester.h"

#include "base/os/random.h"
#include "base/text.h"
#include "db/tikv/client/message.h"

#include <inttypes.h>

enum { UUID_SIZE = 16, HAS_WRITE = 1, HAS_DEFAULT = 2, HAS_OTHER = 4 };
/* Each ingest that fails can leave files on the stores' disks, so time alone must not limit them. */
enum { MOST_FAILED_INGESTS = 30 };
static const double longest_write_seconds = 120;

/* One try at getting some pairs into one region. No two have the same uuid: a store may still be at work on a
 * write that we have given up, and would put its shortened file in place of the whole one. */
typedef struct {
    Ingest__Table table;
    Tikv__Range range;
    Pd__Epoch epoch;
    uint8_t uuid[UUID_SIZE];
    unsigned families; /* For which the peers have files. */
} attempt;

void br_ingester_init(br_ingester *self, br_view *view) {
    *self = (br_ingester){0};
    br_route_init(&self->route, view);
}

void br_ingester_free(br_ingester *self) {
    br_route_free(&self->route);
    br_grpc_reply_free(&self->stores);
    br_buf_free(&self->frames);
    br_buf_free(&self->first_key);
    br_buf_free(&self->last_key);
}

static const Pd__Region *region_of(const br_ingester *self) {
    return ((const Pd__Location *)self->route.location.message)->region;
}

/* TiFlash takes these calls at its peer address. */
static br_status find_address(br_ingester *self, uint64_t store, const char **out, br_error *err) {
    const br_cluster *cluster = self->route.view->cluster;
    if (!self->stores.message) BR_TRY(br_pd_all_stores(cluster->pd, cluster->retry_for, &self->stores, err));
    const Pd__Stores *list = self->stores.message;
    for (size_t i = 0; i < list->n_stores; i++) {
        if (list->stores[i]->id != store) continue;
        *out = *list->stores[i]->peer_address ? list->stores[i]->peer_address : list->stores[i]->address;
        return BR_OK;
    }
    return br_fail(err, BR_UNAVAILABLE, "PD does not know store %" PRIu64, store);
}

static br_status prepare(br_ingester *self, const br_chunk *chunk, size_t first, size_t end, attempt *out,
                         br_error *err) {
    const Pd__Region *region = region_of(self);
    const br_view *view = self->route.view;
    self->first_key.size = self->last_key.size = 0;
    br_put_memcomparable(&self->first_key, br_chunk_key(chunk, first));
    br_put_memcomparable(&self->last_key, br_chunk_key(chunk, end - 1));
    BR_TRY(br_buf_check(&self->first_key, err));
    BR_TRY(br_buf_check(&self->last_key, err));
    br_range keys = {br_buf_slice(&self->first_key), br_buf_slice(&self->last_key)};
    if (!region->epoch || !region->n_peers || !br_range_holds(BR_RANGE_OF_PROTO(region), keys.from) ||
        !br_range_holds(BR_RANGE_OF_PROTO(region), keys.to))
        return br_fail(err, BR_CORRUPT, "PD describes region %" PRIu64 " wrongly", region->id);
    *out = (attempt){.table = INGEST__TABLE__INIT, .range = TIKV__RANGE__INIT, .epoch = PD__EPOCH__INIT};
    BR_TRY(br_random_fill(out->uuid, sizeof out->uuid, err));
    BR_SET_PROTO_RANGE(&out->range, keys);
    out->epoch.membership = region->epoch->membership;
    out->epoch.borders = region->epoch->borders;
    out->table.uuid = (ProtobufCBinaryData){sizeof out->uuid, out->uuid};
    out->table.range = &out->range;
    out->table.region_id = region->id;
    out->table.epoch = &out->epoch;
    out->table.api_version = view->cluster->api;
    return br_chunk_frames(chunk, first, end, &out->table, view->timestamp, &self->frames, err);
}

static br_status take_reply(attempt *files, const Ingest__Written *reply, br_error *err) {
    if (reply->problem)
        return br_fail(err, BR_UNAVAILABLE, "%s", br_quote(br_slice_of(reply->problem->message)).text);
    unsigned families = 0;
    for (size_t i = 0; i < reply->n_tables; i++) {
        const char *cf = reply->tables[i]->cf;
        families |= strcmp(cf, "write") == 0     ? HAS_WRITE
                    : strcmp(cf, "default") == 0 ? HAS_DEFAULT
                                                 : HAS_OTHER;
    }
    if ((families & ~(unsigned)HAS_DEFAULT) != HAS_WRITE || (files->families && families != files->families))
        return br_fail(err, BR_UNAVAILABLE, "it did not make the files that it was asked for");
    files->families = families;
    return BR_OK;
}

typedef struct {
    uint64_t store;
    bool has_files;
} peer_write;

static br_status take_event(attempt *files, const br_grpc_event *event, br_error *err) {
    peer_write *peer = event->tag;
    if (event->kind == BR_GRPC_MESSAGE) {
        peer->has_files = true;
        return take_reply(files, event->reply.message, err);
    }
    if (event->outcome.status == BR_OK)
        return peer->has_files ? BR_OK : br_fail(err, BR_UNAVAILABLE, "it gave no reply");
    if (strstr(event->reply.text, "DiskSpaceNotEnough")) return br_fail(err, BR_IO, "its disk is full");
    *err = event->outcome;
    return br_error_status(err);
}

static br_status start_write(br_ingester *self, br_grpc_streams *streams, peer_write *peer, br_error *err) {
    br_grpc_request request = {.method = "import_sstpb.ImportSST/Write",
                               .frames = br_buf_slice(&self->frames),
                               .reply_type = &ingest__written__descriptor,
                               .timeout = BR_MIN(longest_write_seconds, self->route.backoff.limit / 2)};
    BR_TRY(find_address(self, peer->store, &request.address, err));
    return br_grpc_streams_start(streams, &request, peer, err);
}

static br_status write_side_by_side(br_ingester *self, attempt *files, peer_write *peers, size_t count,
                                    br_error *err) {
    br_grpc_streams *streams;
    BR_TRY(br_grpc_streams_open(self->route.view->cluster->grpc, &streams, err));
    br_grpc_event event = {0};
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < count; i++) status = start_write(self, streams, &peers[i], err);
    for (size_t running = count; status == BR_OK && running; running -= event.kind == BR_GRPC_ENDED) {
        status = br_grpc_streams_next(streams, 1, &event, err);
        if (status != BR_OK || event.kind == BR_GRPC_NOTHING || take_event(files, &event, err) == BR_OK)
            continue;
        self->suspect = ((peer_write *)event.tag)->store;
        status = br_wrap(err, "store %" PRIu64, self->suspect);
    }
    br_grpc_reply_free(&event.reply);
    br_grpc_streams_close(streams);
    return status;
}

/* A store that has just failed goes first and alone, or each try would leave files on all the others. */
static br_status write_to_peers(br_ingester *self, attempt *files, br_error *err) {
    const Pd__Region *region = region_of(self);
    peer_write *peers = calloc(region->n_peers, sizeof *peers);
    if (!peers) return br_fail_memory(err);
    size_t suspects = 0, others = region->n_peers;
    for (size_t i = 0; i < region->n_peers; i++) {
        uint64_t store = region->peers[i]->store_id;
        peers[store == self->suspect ? suspects++ : --others].store = store;
    }
    br_status status = suspects ? write_side_by_side(self, files, peers, suspects, err) : BR_OK;
    if (status == BR_OK)
        status = write_side_by_side(self, files, peers + suspects, region->n_peers - suspects, err);
    free(peers);
    if (status == BR_OK) self->suspect = 0;
    return status;
}

/* Whether the ingest was refused before the leader proposed anything. After any other failure the files may
 * have been consumed, and to ingest them again would panic the peers. */
static bool left_files_untouched(const br_route *route) {
    const Ingest__Ingested *reply = route->reply.message;
    return reply && reply->region_error && (reply->region_error->busy || reply->region_error->not_leader);
}

static bool is_same_region(const br_ingester *self, const attempt *files) {
    const Pd__Region *region = region_of(self);
    return region->id == files->table.region_id && region->epoch &&
           region->epoch->membership == files->epoch.membership &&
           region->epoch->borders == files->epoch.borders;
}

/* Has the leader ingest the files. Leaves the route without an `answer` if the pairs must be written again,
 * which does no harm if they went in after all, since they get the same timestamp. */
static br_status ingest_files(br_ingester *self, const attempt *files, br_range keys, br_error *err) {
    br_route *route = &self->route;
    Ingest__Table write = files->table, values = files->table, *tables[] = {&write, &values};
    write.cf = "write";
    values.cf = "default";
    Ingest__IngestRequest request = INGEST__INGEST_REQUEST__INIT;
    request.context = &route->context;
    request.tables = tables;
    request.n_tables = files->families & HAS_DEFAULT ? 2 : 1;
    do {
        br_grpc_reply_clear(&route->reply);
        BR_TRY(br_route_call(route, "import_sstpb.ImportSST/MultiIngest", &request.base,
                             &ingest__ingested__descriptor, err));
        BR_TRY(br_route_check_size(route, err));
        if (route->answer) break;
        route->problem = *err;
        if (!left_files_untouched(route)) break;
        BR_TRY(br_route_locate(route, keys, err));
    } while (is_same_region(self, files));
    return BR_OK;
}

static br_status wait_after_failed_write(br_ingester *self, double started, br_error *err) {
    br_route *route = &self->route;
    route->is_located = false;
    br_grpc_reply_clear(&self->stores);
    br_error_prefix(err, "every peer must take the keys from %s, in region %" PRIu64,
                    br_quote(route->part.from).text, route->context.region_id);
    return br_backoff_wait(&route->backoff, started, err);
}

/* Ingests the first of the pairs [*next, limit), as far as they lie in one region, and moves `*next` past
 * them. */
static br_status ingest_into_region(br_ingester *self, const br_chunk *chunk, size_t *next, size_t limit,
                                    br_error *err) {
    br_route *route = &self->route;
    br_range keys = {br_chunk_key(chunk, *next), {0}};
    for (unsigned failed_ingests = 0; failed_ingests < MOST_FAILED_INGESTS;) {
        BR_TRY(br_gc_hold_check(route->view->hold, err));
        BR_TRY(br_route_locate(route, keys, err));
        double started = br_monotonic();
        size_t end = BR_MIN(BR_MAX(br_chunk_count_before(chunk, route->part.to), *next + 1), limit);
        attempt files;
        BR_TRY(prepare(self, chunk, *next, end, &files, err));
        if (write_to_peers(self, &files, err) != BR_OK) {
            BR_TRY(wait_after_failed_write(self, started, err));
            continue;
        }
        BR_TRY(ingest_files(self, &files, keys, err));
        if (route->answer) {
            *next = end;
            return BR_OK;
        }
        failed_ingests++;
    }
    *err = route->problem;
    return br_wrap(err, "an ingest failed %d times", MOST_FAILED_INGESTS);
}

br_status br_ingest_pairs(br_ingester *self, const br_chunk *chunk, size_t *next, size_t end, br_error *err) {
    while (*next < end) BR_TRY(ingest_into_region(self, chunk, next, end, err));
    return BR_OK;
}
