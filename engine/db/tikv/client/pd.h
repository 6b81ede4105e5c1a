/* The client of PD, which keeps a cluster's timestamps, regions and stores. Safe from any thread.
 *
 * Each call goes to PD's leader, follows it through elections, and gives up after `retry_for` seconds. Where
 * a call fills a `reply`, its comment starts with the type of the reply's message. */
#pragma once

#include "base/range.h"
#include "base/threads/backoff.h"
#include "net/grpc.h"
#include "pd.pb-c.h"

/* A timestamp is Unix milliseconds, shifted to make room for a counter. */
enum { BR_TSO_LOGICAL_BITS = 18 };

/* The backoff of all calls to PD and to the stores. */
static inline br_backoff br_tikv_backoff(double retry_for) {
    return (br_backoff){.limit = retry_for, .first_pause = 0.025, .longest_pause = 2};
}

/* The address of a member of PD, or of a store. */
typedef struct {
    char text[300];
} br_address;

typedef struct br_pd br_pd;

/* `addresses` are separated by commas. Opening fails soon if none answers. `grpc` must outlive the client.
 * The client is one allocation: free `*out` whatever the outcome. */
BR_MUST_USE br_status br_pd_open(br_grpc *grpc, const char *addresses, br_pd **out, br_error *err);
uint64_t br_pd_cluster_id(const br_pd *pd);

BR_MUST_USE br_status br_pd_now(br_pd *pd, double retry_for, uint64_t *out, br_error *err);
/* Pd__Stores, with only those that hold TiKV's data. There is at least one. */
BR_MUST_USE br_status br_pd_stores(br_pd *pd, double retry_for, br_grpc_reply *reply, br_error *err);
/* The same, with TiFlash's too. */
BR_MUST_USE br_status br_pd_all_stores(br_pd *pd, double retry_for, br_grpc_reply *reply, br_error *err);
/* Pd__Location, of a region that holds the key and has a leader. Keys are in boundary form (view.h). */
BR_MUST_USE br_status br_pd_locate(br_pd *pd, double retry_for, br_slice key, br_grpc_reply *reply,
                                   br_error *err);

typedef br_status (*br_boundary_visitor)(void *context, br_slice boundary, br_error *err);
/* Visits the region boundaries that lie strictly inside the range, in order. */
BR_MUST_USE br_status br_pd_each_boundary(br_pd *pd, double retry_for, br_range range,
                                          br_boundary_visitor visit, void *context, br_error *err);

/* Has PD start to spread the regions' peers and leaders over the stores. */
BR_MUST_USE br_status br_pd_scatter(br_pd *pd, double retry_for, uint64_t *regions, size_t count,
                                    br_error *err);
BR_MUST_USE br_status br_pd_is_scattering(br_pd *pd, double retry_for, uint64_t region, bool *out,
                                          br_error *err);

/* Etcd__RangeReply, with the keys of PD's own etcd under a prefix. */
BR_MUST_USE br_status br_pd_read_prefix(br_pd *pd, double retry_for, const char *prefix, br_grpc_reply *reply,
                                        br_error *err);
/* Asks once who leads now, for a call over HTTP. */
BR_MUST_USE br_status br_pd_find_leader(br_pd *pd, br_address *out, br_error *err);

/* The GC safe point: older versions may have been collected. */
BR_MUST_USE br_status br_pd_safe_point(br_pd *pd, double retry_for, uint64_t *out, br_error *err);
/* Keeps the GC safe point at or before `safe_point` for `seconds`. `*oldest` is the earliest safe point of
 * any service, and is later than `safe_point` if the request came too late. */
BR_MUST_USE br_status br_pd_set_service_safe_point(br_pd *pd, double retry_for, const char *service,
                                                   uint64_t safe_point, int64_t seconds, uint64_t *oldest,
                                                   br_error *err);
