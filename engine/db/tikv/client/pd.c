#include "db/tikv/client/pd.h"

#include "base/text.h"
#include "db/tikv/client/message.h"
#include "etcd.pb-c.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum { MOST_MEMBERS = 32, REGIONS_PER_PAGE = 1024 };
static const double first_contact_seconds = 1, election_seconds = 10, members_call_seconds = 3,
                    call_seconds = 10;

typedef struct {
    br_address members[MOST_MEMBERS], leader; /* The leader is empty while it is not known. */
    size_t count;
} member_list;

struct br_pd {
    br_grpc *grpc;
    Pd__Header header;     /* Fixed once it is open. */
    pthread_mutex_t mutex; /* Guards what follows. */
    member_list known;
};

static br_address address_of(br_slice text) {
    br_address made;
    snprintf(made.text, sizeof made.text, "%.*s", (int)text.size, text.data);
    return made;
}

static void add_member(member_list *known, br_address member) {
    for (size_t i = 0; i < known->count; i++)
        if (strcmp(known->members[i].text, member.text) == 0) return;
    if (known->count < MOST_MEMBERS) known->members[known->count++] = member;
}

static br_status check_header(const br_pd *pd, const char *member, const br_grpc_reply *reply,
                              br_error *err) {
    const Pd__Header *header = br_submessage(reply->message, "header");
    if (!header) return br_fail(err, BR_UNAVAILABLE, "%s: the reply has no header", member);
    const Pd__Problem *problem = header->problem;
    if (problem && problem->type == PD__PROBLEM__TYPE__NOT_BOOTSTRAPPED)
        return br_fail(err, BR_NOT_FOUND, "%s: no TiKV store has joined the cluster yet", member);
    if (problem && problem->type == PD__PROBLEM__TYPE__REGION_NOT_FOUND &&
        ((const ProtobufCMessage *)reply->message)->descriptor == &pd__operator__descriptor)
        return BR_OK; /* This is how PD says that it is doing nothing to the region. */
    if (problem && problem->type != PD__PROBLEM__TYPE__NONE)
        return br_fail(err, BR_UNAVAILABLE, "%s: %s", member, br_quote(br_slice_of(problem->message)).text);
    if (pd->header.cluster_id && header->cluster_id != pd->header.cluster_id)
        return br_fail(err, BR_ARGUMENT, "%s belongs to cluster %" PRIu64 ", not to cluster %" PRIu64, member,
                       header->cluster_id, pd->header.cluster_id);
    return BR_OK;
}

static br_status send_to(br_pd *pd, const br_grpc_request *request, br_grpc_reply *reply, br_error *err) {
    BR_TRY(br_grpc_call(pd->grpc, request, reply, err));
    if (request->reply_type == &etcd__range_reply__descriptor) return BR_OK; /* Its header is etcd's. */
    return check_header(pd, request->address, reply, err);
}

static br_status update_members(br_pd *pd, const Pd__Members *members, br_error *err) {
    if (pd->header.cluster_id == 0) pd->header.cluster_id = members->header->cluster_id;
    bool has_leader = members->leader && members->leader->n_client_urls;
    pthread_mutex_lock(&pd->mutex);
    for (size_t i = 0; i < members->n_members; i++) {
        char *const *urls = members->members[i]->client_urls;
        if (members->members[i]->n_client_urls) add_member(&pd->known, address_of(br_slice_of(*urls)));
    }
    if (has_leader) pd->known.leader = address_of(br_slice_of(*members->leader->client_urls));
    pthread_mutex_unlock(&pd->mutex);
    return has_leader ? BR_OK : br_fail(err, BR_UNAVAILABLE, "it has no leader");
}

/* A member that answers moves to the front, so that a dead one is not waited for every time. */
static void promote(br_pd *pd, size_t index) {
    pthread_mutex_lock(&pd->mutex);
    br_address first = pd->known.members[0];
    pd->known.members[0] = pd->known.members[index];
    pd->known.members[index] = first;
    pthread_mutex_unlock(&pd->mutex);
}

static member_list copy_members(br_pd *pd) {
    pthread_mutex_lock(&pd->mutex);
    member_list known = pd->known;
    pthread_mutex_unlock(&pd->mutex);
    return known;
}

static br_status find_leader(br_pd *pd, br_error *err) {
    member_list known = copy_members(pd);
    Pd__Question message = PD__QUESTION__INIT;
    message.header = &pd->header;
    br_grpc_request request = {.method = "pdpb.PD/GetMembers",
                               .message = &message.base,
                               .reply_type = &pd__members__descriptor,
                               .timeout = members_call_seconds};
    br_grpc_reply reply = {0};
    br_status status = br_fail(err, BR_ARGUMENT, "name its address, as in tikv://HOST:PORT");
    for (size_t i = 0; i < known.count && (i == 0 || status == BR_UNAVAILABLE); i++) {
        request.address = known.members[i].text;
        status = send_to(pd, &request, &reply, err);
        if (status == BR_OK) status = update_members(pd, reply.message, err);
        if (status == BR_OK) promote(pd, i);
    }
    br_grpc_reply_free(&reply);
    return status;
}

/* Checks a reply. PD's view lags behind the stores, so an incomplete reply is BR_UNAVAILABLE. */
typedef br_status (*reply_check)(void *message, br_slice key, br_error *err);

typedef struct {
    const char *method;
    const ProtobufCMessage *message;
    const ProtobufCMessageDescriptor *reply_type;
    reply_check accept; /* May be NULL. */
    br_slice key;
} pd_call;

static br_status call_leader(br_pd *pd, double seconds, pd_call call, br_grpc_reply *reply, br_error *err) {
    br_backoff backoff = br_tikv_backoff(seconds);
    for (bool is_retry = false;; is_retry = true) {
        double started = br_monotonic();
        br_status status = is_retry ? find_leader(pd, err) : BR_OK;
        br_address leader = copy_members(pd).leader;
        br_grpc_request request = {.address = leader.text,
                                   .method = call.method,
                                   .message = call.message,
                                   .reply_type = call.reply_type,
                                   .timeout = BR_MIN(call_seconds, seconds / 2)};
        if (status == BR_OK) status = send_to(pd, &request, reply, err);
        if (status == BR_OK && call.accept) status = call.accept(reply->message, call.key, err);
        if (status == BR_OK) return BR_OK;
        if (br_backoff_wait(&backoff, started, err) != BR_OK) return br_wrap(err, "PD");
    }
}

static br_status connect_to_leader(br_pd *pd, br_error *err) {
    for (br_backoff backoff = br_tikv_backoff(0);;) {
        double started = br_monotonic();
        if (find_leader(pd, err) == BR_OK) return BR_OK;
        bool has_answered = pd->header.cluster_id != 0;
        backoff.limit = has_answered ? election_seconds : first_contact_seconds;
        br_error cause = *err;
        if (br_backoff_wait(&backoff, started, err) == BR_OK) continue;
        if (err->status != BR_UNAVAILABLE || has_answered) return br_wrap(err, "cannot reach PD");
        const char *advice = br_grpc_tls(pd->grpc)->ca
                                 ? "that it uses TLS, and that {option:ca} holds its authority's certificate"
                                 : "and give {option:ca} if it uses TLS";
        return br_fail(err, BR_UNAVAILABLE, "cannot reach PD: %s; check the address, %s", cause.text, advice);
    }
}

br_status br_pd_open(br_grpc *grpc, const char *addresses, br_pd **out, br_error *err) {
    br_pd *pd = *out = malloc(sizeof *pd);
    if (!pd) return br_fail_memory(err);
    *pd = (br_pd){.grpc = grpc, .header = PD__HEADER__INIT, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (br_slice rest = br_slice_of(addresses); rest.size;) {
        br_slice one = br_cut(&rest, ',');
        if (one.size) add_member(&pd->known, address_of(one));
    }
    return connect_to_leader(pd, err);
}

uint64_t br_pd_cluster_id(const br_pd *pd) {
    return pd->header.cluster_id;
}

static br_status accept_time(void *message, br_slice key, br_error *err) {
    (void)key;
    const Pd__Time__Parts *parts = ((Pd__Time *)message)->parts;
    return parts && parts->physical > 0 ? BR_OK : br_fail(err, BR_UNAVAILABLE, "it gave no timestamp");
}

br_status br_pd_now(br_pd *pd, double retry_for, uint64_t *out, br_error *err) {
    Pd__TimeRequest request = PD__TIME_REQUEST__INIT;
    request.header = &pd->header;
    request.count = 1;
    pd_call call = {"pdpb.PD/Tso", &request.base, &pd__time__descriptor, accept_time, {0}};
    br_grpc_reply reply = {0};
    br_status status = call_leader(pd, retry_for, call, &reply, err);
    const Pd__Time *time = reply.message;
    if (status == BR_OK)
        *out = ((uint64_t)time->parts->physical << BR_TSO_LOGICAL_BITS) + (uint64_t)time->parts->logical;
    br_grpc_reply_free(&reply);
    return status;
}

static bool is_tiflash(const Pd__Store *store) {
    for (size_t i = 0; i < store->n_labels; i++)
        if (strcmp(store->labels[i]->key, "engine") == 0 &&
            br_starts_with(br_slice_of(store->labels[i]->value), "tiflash"))
            return true;
    return false;
}

static br_status accept_stores(void *message, br_slice key, br_error *err) {
    (void)key;
    Pd__Stores *list = message;
    size_t kept = 0;
    for (size_t i = 0; i < list->n_stores; i++)
        if (!is_tiflash(list->stores[i])) list->stores[kept++] = list->stores[i];
    list->n_stores = kept;
    return kept ? BR_OK : br_fail(err, BR_NOT_FOUND, "it knows no TiKV store");
}

static br_status list_stores(br_pd *pd, double retry_for, reply_check accept, br_grpc_reply *reply,
                             br_error *err) {
    Pd__StoresRequest request = PD__STORES_REQUEST__INIT;
    request.header = &pd->header;
    request.without_tombstones = true;
    pd_call call = {"pdpb.PD/GetAllStores", &request.base, &pd__stores__descriptor, accept, {0}};
    return call_leader(pd, retry_for, call, reply, err);
}

br_status br_pd_stores(br_pd *pd, double retry_for, br_grpc_reply *reply, br_error *err) {
    return list_stores(pd, retry_for, accept_stores, reply, err);
}

br_status br_pd_all_stores(br_pd *pd, double retry_for, br_grpc_reply *reply, br_error *err) {
    return list_stores(pd, retry_for, NULL, reply, err);
}

static br_status check_holds(const Pd__Region *region, br_slice key, br_error *err) {
    if (region && br_range_holds(BR_RANGE_OF_PROTO(region), key)) return BR_OK;
    return br_fail(err, BR_UNAVAILABLE, "it knows no region for the key %s", br_quote(key).text);
}

static br_status accept_location(void *message, br_slice key, br_error *err) {
    const Pd__Location *location = message;
    BR_TRY(check_holds(location->region, key, err));
    if (location->leader && location->leader->id) return BR_OK;
    return br_fail(err, BR_UNAVAILABLE, "region %" PRIu64 " has no leader", location->region->id);
}

br_status br_pd_locate(br_pd *pd, double retry_for, br_slice key, br_grpc_reply *reply, br_error *err) {
    Pd__LocationRequest request = PD__LOCATION_REQUEST__INIT;
    request.header = &pd->header;
    request.key = br_slice_to_proto(key);
    pd_call call = {"pdpb.PD/GetRegion", &request.base, &pd__location__descriptor, accept_location, key};
    return call_leader(pd, retry_for, call, reply, err);
}

/* A page's region, in the old form of the reply or the new; NULL past the last. */
static const Pd__Region *region_at(const Pd__Regions *page, size_t index) {
    if (page->n_entries) return index < page->n_entries ? page->entries[index]->region : NULL;
    return index < page->n_older_form ? page->older_form[index] : NULL;
}

static br_status accept_regions(void *message, br_slice key, br_error *err) {
    return check_holds(region_at(message, 0), key, err);
}

/* Goes as far as the regions follow each other without a hole, and leaves `from` empty at the range's end. */
static br_status visit_page(const Pd__Regions *page, br_buf *from, br_slice to, br_boundary_visitor visit,
                            void *context, br_error *err) {
    const Pd__Region *region;
    for (size_t i = 0; (region = region_at(page, i)); i++) {
        br_range bounds = BR_RANGE_OF_PROTO(region);
        if (!br_range_holds(bounds, br_buf_slice(from))) break;
        from->size = 0;
        if (br_compare_ends(bounds.to, to) >= 0) break;
        BR_TRY(visit(context, bounds.to, err));
        br_buf_append(from, bounds.to);
    }
    return br_buf_check(from, err);
}

br_status br_pd_each_boundary(br_pd *pd, double retry_for, br_range range, br_boundary_visitor visit,
                              void *context, br_error *err) {
    Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
    request.header = &pd->header;
    request.limit = REGIONS_PER_PAGE;
    br_buf from = {0};
    br_grpc_reply reply = {0};
    br_buf_assign(&from, range.from);
    br_status status = br_buf_check(&from, err);
    for (bool more = true; status == BR_OK && more; more = from.size > 0) {
        range.from = br_buf_slice(&from);
        BR_SET_PROTO_RANGE(&request, range);
        pd_call call = {"pdpb.PD/ScanRegions", &request.base, &pd__regions__descriptor, accept_regions,
                        range.from};
        status = call_leader(pd, retry_for, call, &reply, err);
        if (status == BR_OK) status = visit_page(reply.message, &from, range.to, visit, context, err);
    }
    br_grpc_reply_free(&reply);
    br_buf_free(&from);
    return status;
}

br_status br_pd_scatter(br_pd *pd, double retry_for, uint64_t *regions, size_t count, br_error *err) {
    Pd__ScatterRequest request = PD__SCATTER_REQUEST__INIT;
    request.header = &pd->header;
    request.region_ids = regions;
    request.n_region_ids = count;
    request.skip_store_limit = true;
    pd_call call = {"pdpb.PD/ScatterRegion", &request.base, &pd__question__descriptor, NULL, {0}};
    br_grpc_reply reply = {0};
    br_status status = call_leader(pd, retry_for, call, &reply, err);
    br_grpc_reply_free(&reply);
    return status;
}

br_status br_pd_is_scattering(br_pd *pd, double retry_for, uint64_t region, bool *out, br_error *err) {
    Pd__OperatorRequest request = PD__OPERATOR_REQUEST__INIT;
    request.header = &pd->header;
    request.region_id = region;
    pd_call call = {"pdpb.PD/GetOperator", &request.base, &pd__operator__descriptor, NULL, {0}};
    br_grpc_reply reply = {0};
    br_status status = call_leader(pd, retry_for, call, &reply, err);
    const Pd__Operator *found = reply.message;
    *out = status == BR_OK && found->status == PD__OPERATOR__STATUS__RUNNING &&
           br_equals(br_slice_from_proto(found->name), "scatter-region");
    br_grpc_reply_free(&reply);
    return status;
}

br_status br_pd_read_prefix(br_pd *pd, double retry_for, const char *prefix, br_grpc_reply *reply,
                            br_error *err) {
    br_arena keys = {0};
    br_range range = br_prefix_range(&keys, br_slice_of(prefix));
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = br_slice_to_proto(range.from);
    request.end = br_slice_to_proto(range.to);
    pd_call call = {"etcdserverpb.KV/Range", &request.base, &etcd__range_reply__descriptor, NULL, {0}};
    br_status status = br_arena_check(&keys, err);
    if (status == BR_OK) status = call_leader(pd, retry_for, call, reply, err);
    br_arena_free(&keys);
    return status;
}

br_status br_pd_find_leader(br_pd *pd, br_address *out, br_error *err) {
    BR_TRY(find_leader(pd, err));
    *out = copy_members(pd).leader;
    return BR_OK;
}

br_status br_pd_safe_point(br_pd *pd, double retry_for, uint64_t *out, br_error *err) {
    Pd__Question request = PD__QUESTION__INIT;
    request.header = &pd->header;
    pd_call call = {"pdpb.PD/GetGCSafePoint", &request.base, &pd__safe_point__descriptor, NULL, {0}};
    br_grpc_reply reply = {0};
    br_status status = call_leader(pd, retry_for, call, &reply, err);
    if (status == BR_OK) *out = ((const Pd__SafePoint *)reply.message)->timestamp;
    br_grpc_reply_free(&reply);
    return status;
}

br_status br_pd_set_service_safe_point(br_pd *pd, double retry_for, const char *service, uint64_t safe_point,
                                       int64_t seconds, uint64_t *oldest, br_error *err) {
    Pd__HoldRequest request = PD__HOLD_REQUEST__INIT;
    request.header = &pd->header;
    request.service_id = br_slice_to_proto(br_slice_of(service));
    request.seconds = seconds;
    request.safe_point = safe_point;
    pd_call call = {"pdpb.PD/UpdateServiceGCSafePoint", &request.base, &pd__hold__descriptor, NULL, {0}};
    br_grpc_reply reply = {0};
    br_status status = call_leader(pd, retry_for, call, &reply, err);
    if (status == BR_OK) *oldest = ((const Pd__Hold *)reply.message)->oldest_safe_point;
    br_grpc_reply_free(&reply);
    return status;
}
